"""The page's plots, as inline SVG, and its confusion matrix."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape

from casegraph.evaluation.results import SceneEvaluation, Scores

Points = Sequence[tuple[float, float]]
"""Each coordinate runs from 0 to 1."""

_LEFT, _TOP, _WIDTH, _HEIGHT = 52, 30, 270, 220
_QUARTERS = {step / 4: f"{step / 4:.0%}" for step in range(5)}
_MATRIX_CAUSES = 30


def learning_curve(scene: SceneEvaluation) -> str:
    curve = scene.learning_curve
    low, high = (math.log(max(1, curve[end].past)) for end in (0, -1))
    places = [(math.log(point.past) - low) / (high - low) if high > low else 1 for point in curve]
    lines = {
        "Top-1": [(x, point.top1) for x, point in zip(places, curve, strict=True)],
        "Top-3": [(x, point.top3) for x, point in zip(places, curve, strict=True)],
    }
    ticks = {x: f"{point.past:,}" for x, point in zip(places, curve, strict=True)}
    level = scene.commonest_cause.top1
    return _plot(
        "Learning curve",
        "Past cases (log scale)",
        ticks,
        lines,
        "Commonest cause",
        [(0, level), (1, level)],
    )


def reliability_plot(scores: Scores) -> str:
    lines = {"Top-1": [(each.probability, each.accuracy) for each in scores.reliability]}
    return _plot(
        "Reliability",
        "Stated probability",
        _QUARTERS,
        lines,
        "Perfectly calibrated",
        [(0, 0), (1, 1)],
    )


def coverage_plot(scores: Scores) -> str:
    lines = {"Top-1": [(each.coverage, each.accuracy) for each in scores.coverage]}
    guide = [(0, scores.top1), (1, scores.top1)]
    return _plot(
        "Accuracy against coverage",
        "Share answered, surest first",
        _QUARTERS,
        lines,
        "All answers",
        guide,
    )


def _plot(
    title: str,
    axis: str,
    ticks: Mapping[float, str],
    lines: Mapping[str, Points],
    guide: str,
    ends: Points,
) -> str:
    def at(x: float, y: float) -> tuple[float, float]:
        return round(_LEFT + x * _WIDTH, 1), round(_TOP + (1 - y) * _HEIGHT, 1)

    def line(style: str, places: Points) -> str:
        return f'<polyline class="{style}" points="{" ".join(f"{x},{y}" for x, y in places)}"/>'

    def label(x: float, y: float, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'

    parts = [label(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 38, axis)]
    parts.append(f'<g transform="rotate(-90)">{label(-_TOP - _HEIGHT / 2, 11, "Right")}</g>')
    for y, text in _QUARTERS.items():
        parts += [
            line("grid", [at(0, y), at(1, y)]),
            label(_LEFT - 7, at(0, y)[1] + 4, text, "end"),
        ]
    parts += [label(at(x, 0)[0], _TOP + _HEIGHT + 18, text) for x, text in ticks.items()]
    series = [(f"s{number}", name, points) for number, (name, points) in enumerate(lines.items())]
    for number, (style, name, points) in enumerate([*series, ("guide", guide, ends)]):
        key = _LEFT + 70 * number
        parts += [line(style, [(key, 10), (key + 16, 10)]), label(key + 21, 14, name, "start")]
        parts.append(line(style, [at(*point) for point in points]))
        for point in points if style != "guide" else ():
            x, y = at(*point)
            parts.append(
                f'<circle class="{style}" cx="{x}" cy="{y}" r="3"><title>{point[1]:.1%}</title></circle>'
            )
    picture = f'<svg viewBox="0 0 345 296" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    return f"<figure><h3>{title}</h3>{picture}</figure>"


def confusion_matrix(scene: SceneEvaluation) -> str:
    """Columns carry the rows' numbers, so that long names need no slanted headings."""
    totals: Counter[str] = Counter()
    for each in scene.confusion:
        totals[each.cause] += each.count
        if each.named is not None:
            totals[each.named] += 0
    names = sorted(totals, key=lambda name: (-totals[name], len(name), name))[:_MATRIX_CAUSES]
    place: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    rest, cells = len(names), Counter[tuple[int, int]]()
    for each in scene.confusion:
        cells[place.get(each.cause, rest), place.get(each.named, rest)] += each.count
    labels = [*names, "(any other, or none)"] if any(rest in pair for pair in cells) else names
    rows = [
        "<tr><th>Confirmed cause</th><th></th>",
        *(f"<th>{at + 1}</th>" for at in range(len(labels))),
        "</tr>",
    ]
    for row, name in enumerate(labels):
        total = sum(cells[row, column] for column in range(len(labels)))
        shown = escape(name if len(name) <= 90 else name[:89] + "…")
        rows.append(f'<tr><th title="{escape(name)}">{shown}</th><th>{row + 1}</th>')
        for column, named in enumerate(labels):
            if count := cells[row, column]:
                colour = (
                    "128 128 128"
                    if row == column == rest
                    else "37 120 220"
                    if row == column
                    else "230 110 20"
                )
                shade = f"background:rgb({colour}/{0.1 + 0.6 * count / total:.2f})"
                rows.append(
                    f'<td style="{shade}" title="Named {escape(named)}: {count} of {total}">{count}</td>'
                )
            else:
                rows.append("<td></td>")
        rows.append("</tr>")
    return (
        "<h3>Confusion matrix</h3><p>Each column is the cause that was named first, by its row's number. "
        "Blue is right, orange is wrong, and darker is a larger share of the row.</p>"
        f'<div class="wide"><table class="matrix">{"".join(rows)}</table></div>'
    )
