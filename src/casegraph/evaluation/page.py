"""An evaluation as one HTML page that needs no script and loads nothing."""

from collections.abc import Iterable
from html import escape

from casegraph.evaluation import charts, summary
from casegraph.evaluation.confusion_matrix import confusion_matrix
from casegraph.evaluation.results import Evaluation, SceneEvaluation

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1120px; margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 1px solid #8884; padding-top: 1rem; margin-top: 2rem }
h2, p { overflow-wrap: anywhere }
h3 { margin: 1.2rem 0 .3rem; font-size: 1rem }
p { margin: .3rem 0 }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid #8884 }
tr > :first-child { text-align: left; padding-left: 0 }
.wide { overflow-x: auto }
.leaks {
  border-left: 4px solid #e66e14; background: #e66e141a;
  padding: .4rem .8rem; margin: 1rem 0
}
.plots { display: flex; flex-wrap: wrap; gap: 0 1.5rem }
figure { margin: 0; width: 345px; max-width: 100% }
svg text { font-size: 12px; fill: currentColor }
polyline { fill: none; stroke-width: 2 }
.grid { stroke: #8884; stroke-width: 1 }
.guide { stroke: #888; stroke-width: 1.5; stroke-dasharray: 4 3 }
.s0 { stroke: #2578dc } circle.s0 { fill: #2578dc }
.s1 { stroke: #2a9d6f } circle.s1 { fill: #2a9d6f }
.matrix { font-size: 12px }
.matrix th, .matrix td {
  padding: 3px 2px; min-width: 22px; text-align: center; border: 1px solid #8883
}
.matrix tr > :first-child {
  text-align: right; font-weight: 400; padding: 3px 8px;
  min-width: 9em; max-width: 22em; overflow-wrap: anywhere
}
"""
_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    f"<title>casegraph evaluation</title><style>{_STYLE}</style>"
)


def to_html(evaluation: Evaluation) -> str:
    """The learning curve is on it if the evaluation has one."""
    lines = [
        "<!doctype html>",
        f'<html lang="en"><head>{_HEAD}</head><body>',
        "<h1>casegraph evaluation</h1>",
        _paragraphs(map(summary.setup, evaluation.scenes)),
    ]
    for scene in evaluation.scenes:
        if scene.leaks:
            lines.append(f'<div class="leaks">{_paragraphs(summary.leaks(scene))}</div>')
    lines.append(_table(summary.methods(evaluation)))
    if evaluation.wasted_cost:
        lines.append(_table(summary.policies(evaluation.wasted_cost)))
    lines.append(_paragraphs([*summary.findings(evaluation), *evaluation.notes]))
    has_several_scenes = len(evaluation.scenes) > 1
    if has_several_scenes:
        lines.append(_table(summary.scenes(evaluation)))
    if evaluation.replay:
        lines.append("<h2>Over time</h2>")
        lines.append(f'<div class="plots">{charts.replay_plots(evaluation.replay)}</div>')
        lines.append(_table(summary.over_time(evaluation.replay)))
    lines += [_scene(scene, has_several_scenes) for scene in evaluation.scenes]
    lines.append("</body></html>\n")
    return "\n".join(lines)


def _scene(scene: SceneEvaluation, is_one_of_several: bool) -> str:
    curve = charts.learning_curve(scene) if scene.learning_curve else ""
    plots = curve + charts.reliability_plot(scene) + charts.coverage_plot(scene)
    if is_one_of_several and len(scene.replay) > 1:
        plots = charts.replay_plots(scene.replay) + plots
    heading = f"<h2>{escape(scene.scene)}</h2>"
    if is_one_of_several and scene.wasted_cost:
        heading += _table(summary.policies(scene.wasted_cost))
    return f'{heading}<div class="plots">{plots}</div>{confusion_matrix(scene)}'


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _table(table: summary.SummaryTable) -> str:
    header = _row("th", table.header)
    body = "".join(_row("td", cells) for cells in table.rows)
    return f'<div class="wide"><table>{header}{body}</table></div>'


def _row(tag: str, cells: Iterable[str]) -> str:
    tagged = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
    return f"<tr>{tagged}</tr>"
