"""What the page's charts show."""

import math
from collections.abc import Sequence

from casegraph.evaluation.results import Period, SceneEvaluation
from casegraph.pages.charts import QUARTERS, Chart, level, reliability_chart, shares, thinned


def of_scene(scene: SceneEvaluation) -> list[Chart]:
    reliability = [(each.probability, each.accuracy) for each in scene.reliability]
    coverage = [(each.coverage, each.accuracy) for each in scene.coverage]
    charts = [
        reliability_chart("Reliability", shares("Top-1", reliability)),
        Chart(
            title="Accuracy against coverage",
            x_title="Share answered, surest first",
            x_ticks=QUARTERS,
            y_ticks=QUARTERS,
            curves=[shares("Top-1", coverage)],
            guide=level("All answers", scene.top1),
        ),
    ]
    return [_learning_curve(scene), *charts] if scene.learning_curve else charts


def of_replay(replay: Sequence[Period]) -> list[Chart]:
    """Each period is drawn at its last case."""
    placed = {period.last / replay[-1].last: period for period in replay}
    top1 = shares("Top-1", [(x, period.top1) for x, period in placed.items()])
    top3 = shares("Top-3", [(x, period.top3) for x, period in placed.items()])
    commonest = [(x, period.commonest_cause.top1) for x, period in placed.items()]
    stated = [(x, period.probability) for x, period in placed.items()]
    error = [(x, period.calibration_error) for x, period in placed.items()]

    ticks = thinned({x: f"{period.last:,}" for x, period in placed.items()})
    x_title = "Cases replayed"
    if replay[-1].until:
        x_title += f", until {replay[-1].until.date()}"
    accuracy = Chart(
        title="Accuracy over time",
        x_title=x_title,
        x_ticks=ticks,
        y_ticks=QUARTERS,
        curves=[top1, top3],
        guide=shares("Commonest cause", commonest),
    )
    calibration = Chart(
        title="Calibration over time",
        x_title=x_title,
        x_ticks=ticks,
        y_ticks=QUARTERS,
        curves=[top1, shares("Stated", stated)],
        guide=shares("Calibration error", error),
    )
    return [accuracy, calibration]


def _learning_curve(scene: SceneEvaluation) -> Chart:
    xs = _on_a_log_scale([point.past for point in scene.learning_curve])
    placed = list(zip(xs, scene.learning_curve, strict=True))
    return Chart(
        title="Learning curve",
        x_title="Past cases (log scale)",
        x_ticks={x: f"{point.past:,}" for x, point in placed},
        y_ticks=QUARTERS,
        curves=[
            shares("Top-1", [(x, point.top1) for x, point in placed]),
            shares("Top-3", [(x, point.top3) for x, point in placed]),
        ],
        guide=level("Commonest cause", scene.commonest_cause.top1),
    )


def _on_a_log_scale(sizes: Sequence[int]) -> list[float]:
    """The smallest at 0 and the largest at 1. A lone size is at 1."""
    logs = [math.log(max(1, size)) for size in sizes]
    low = min(logs)
    span = max(logs) - low
    return [(log - low) / span if span else 1 for log in logs]
