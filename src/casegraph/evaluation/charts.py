"""The page's plots, as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from casegraph.evaluation.results import Period, SceneEvaluation, Scores

Points = Sequence[tuple[float, float]]
"""Pairs of x and y, each from 0 to 1."""

# The layout, in pixels from the picture's top left corner. All were chosen by eye.
_VIEW_BOX = "0 0 345 296"
_LEFT = 52
_TOP = 30
_WIDTH = 270
_HEIGHT = 220
_X_TICKS_Y = _TOP + _HEIGHT + 18
_X_TITLE_Y = _TOP + _HEIGHT + 38
_Y_TICKS_X = _LEFT - 7
_Y_TITLE_X = 11
_HALF_A_LETTER = 4
"""Text is placed by its baseline, so this much lower it is centred on a line."""
_LEGEND_Y = 10
_LEGEND_SPACING = 74
_SWATCH_WIDTH = 16
_SWATCH_GAP = 5
_MOST_TIME_TICKS = 4

_QUARTERS = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}


class _Curve(NamedTuple):
    name: str
    points: Points


def learning_curve(scene: SceneEvaluation) -> str:
    sizes = [point.past for point in scene.learning_curve]
    xs = _on_a_log_scale(sizes)
    placed = list(zip(xs, scene.learning_curve, strict=True))
    return _plot(
        title="Learning curve",
        x_title="Past cases (log scale)",
        x_ticks={x: f"{point.past:,}" for x, point in placed},
        curves=[
            _Curve("Top-1", [(x, point.top1) for x, point in placed]),
            _Curve("Top-3", [(x, point.top3) for x, point in placed]),
        ],
        guide=_level("Commonest cause", scene.commonest_cause.top1),
    )


def reliability_plot(scores: Scores) -> str:
    points = [(each.probability, each.accuracy) for each in scores.reliability]
    return _plot(
        title="Reliability",
        x_title="Stated probability",
        x_ticks=_QUARTERS,
        curves=[_Curve("Top-1", points)],
        guide=_Curve("Perfectly calibrated", [(0, 0), (1, 1)]),
    )


def coverage_plot(scores: Scores) -> str:
    points = [(each.coverage, each.accuracy) for each in scores.coverage]
    return _plot(
        title="Accuracy against coverage",
        x_title="Share answered, surest first",
        x_ticks=_QUARTERS,
        curves=[_Curve("Top-1", points)],
        guide=_level("All answers", scores.top1),
    )


def replay_plots(replay: Sequence[Period]) -> str:
    """Each period is drawn at its last case."""
    placed = {period.last / replay[-1].last: period for period in replay}
    top1 = _Curve("Top-1", [(x, period.top1) for x, period in placed.items()])
    top3 = _Curve("Top-3", [(x, period.top3) for x, period in placed.items()])
    commonest = [(x, period.commonest_cause.top1) for x, period in placed.items()]
    stated = [(x, period.probability) for x, period in placed.items()]
    error = [(x, period.calibration_error) for x, period in placed.items()]

    stride = math.ceil(len(replay) / _MOST_TIME_TICKS)
    ticks = {x: f"{placed[x].last:,}" for x in list(placed)[::-stride]}
    x_title = "Cases replayed"
    if replay[-1].until:
        x_title += f", until {replay[-1].until.date()}"
    accuracy = _plot(
        title="Accuracy over time",
        x_title=x_title,
        x_ticks=ticks,
        curves=[top1, top3],
        guide=_Curve("Commonest cause", commonest),
    )
    calibration = _plot(
        title="Calibration over time",
        x_title=x_title,
        x_ticks=ticks,
        curves=[top1, _Curve("Stated", stated)],
        guide=_Curve("Calibration error", error),
        y_title="Share",
    )
    return accuracy + calibration


def _on_a_log_scale(sizes: Sequence[int]) -> list[float]:
    """The smallest at 0 and the largest at 1. A lone size is at 1."""
    logs = [math.log(max(1, size)) for size in sizes]
    low = min(logs)
    span = max(logs) - low
    return [(log - low) / span if span else 1 for log in logs]


def _level(name: str, y: float) -> _Curve:
    return _Curve(name, [(0, y), (1, y)])


def _plot(
    title: str,
    x_title: str,
    x_ticks: Mapping[float, str],
    curves: Sequence[_Curve],
    guide: _Curve,
    y_title: str = "Right",
) -> str:
    """`guide` is a dashed line to compare the curves with. The page's style sheet colours them."""
    parts = _axes(x_title, x_ticks, y_title)
    for number, curve in enumerate(curves):
        style = f"s{number}"
        parts += _legend_entry(number, style, curve.name)
        parts.append(_line(style, curve.points))
        parts += [_dot(style, x, y) for x, y in curve.points]
    parts += _legend_entry(len(curves), "guide", guide.name)
    parts.append(_line("guide", guide.points))
    picture = f'<svg viewBox="{_VIEW_BOX}" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    return f"<figure><h3>{title}</h3>{picture}</figure>"


def _axes(x_title: str, x_ticks: Mapping[float, str], y_title: str) -> list[str]:
    # Turned a quarter, the picture's y runs along negative x.
    turned = _label(-(_TOP + _HEIGHT / 2), _Y_TITLE_X, y_title)
    parts = [
        _label(_LEFT + _WIDTH / 2, _X_TITLE_Y, x_title),
        f'<g transform="rotate(-90)">{turned}</g>',
    ]
    for y, text in _QUARTERS.items():
        parts.append(_line("grid", [(0, y), (1, y)]))
        parts.append(_label(_Y_TICKS_X, _pixel_y(y) + _HALF_A_LETTER, text, anchor="end"))
    parts += [_label(_pixel_x(x), _X_TICKS_Y, text) for x, text in x_ticks.items()]
    return parts


def _legend_entry(position: int, style: str, name: str) -> list[str]:
    start = _LEFT + _LEGEND_SPACING * position
    end = start + _SWATCH_WIDTH
    return [
        f'<polyline class="{style}" points="{start},{_LEGEND_Y} {end},{_LEGEND_Y}"/>',
        _label(end + _SWATCH_GAP, _LEGEND_Y + _HALF_A_LETTER, name, anchor="start"),
    ]


def _line(style: str, points: Points) -> str:
    pixels = " ".join(f"{_pixel_x(x)},{_pixel_y(y)}" for x, y in points)
    return f'<polyline class="{style}" points="{pixels}"/>'


def _dot(style: str, x: float, y: float) -> str:
    centre = f'cx="{_pixel_x(x)}" cy="{_pixel_y(y)}"'
    return f'<circle class="{style}" {centre} r="3"><title>{y:.1%}</title></circle>'


def _label(pixel_x: float, pixel_y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{pixel_x}" y="{pixel_y}" text-anchor="{anchor}">{text}</text>'


def _pixel_x(x: float) -> float:
    return round(_LEFT + x * _WIDTH, 1)


def _pixel_y(y: float) -> float:
    return round(_TOP + (1 - y) * _HEIGHT, 1)
