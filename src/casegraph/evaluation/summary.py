"""An evaluation in words and rows, for the terminal and the page alike."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from casegraph.core.wording import counted
from casegraph.evaluation.repairs import CHECK_COST, WRONG_FIX_COST
from casegraph.evaluation.results import (
    Accuracy,
    Evaluation,
    Period,
    SceneEvaluation,
    Scores,
    WastedCost,
)

_FEW_ASKED = 100
"""With fewer, the 95% interval of a top-1 near a half is wider than ten points either way."""

# All are by judgement.
_MANY_UNSEEN = 10
_NOTABLE_TWINS = 0.01
"""A smaller share of the asked cases moves top-1 by less than a point."""
_NAMES_SHOWN = 5
_NAME_LENGTH = 60

_SPLITS = {
    "given": "and asked {asked:,} new",
    "time": "and asked the latest {asked:,}",
    "file order": "and asked the last {asked:,} in file order, "
    "as times are missing or all the same",
}
_REPLAY_ORDERS = {
    "time": "in time order",
    "file order": "in file order, as times are missing or all the same",
}


class SummaryTable(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def cut_to(length: int, name: str, ellipsis: str) -> str:
    return name if len(name) <= length else name[: length - len(ellipsis)] + ellipsis


def setup(scene: SceneEvaluation) -> str:
    learned = f"learned from {counted(scene.past, 'case')}"
    if scene.replay:
        done = f"replayed {counted(scene.asked, 'case')} {_REPLAY_ORDERS[scene.split]}"
        if scene.past:
            done = f"{learned}, and {done}"
    else:
        done = f"{learned}, {_SPLITS[scene.split].format(asked=scene.asked)}"
    line = f"{scene.scene}: {done}."
    if scene.ignored:
        line += f" Ignored: {_some(scene.ignored)}."
    return line


def methods(scores: Scores) -> SummaryTable:
    def row(method: str, reached: Accuracy | None) -> tuple[str, ...]:
        if reached is None:
            return method, "no text", ""
        return method, percent(reached.top1), percent(reached.top3)

    rows = [
        row("casegraph", scores),
        row("Text only", scores.text_only),
        row("Commonest cause", scores.commonest_cause),
    ]
    if scores.suspects:
        rows.append(row("Suspects, for the component", scores.suspects))
    return SummaryTable(("Method", "Top-1", "Top-3"), rows)


def policies(wasted: WastedCost) -> SummaryTable:
    costs = {
        "Following next_step": wasted.next_step,
        "Best fixed number of checks, in hindsight": wasted.fixed_checks,
        "Commonest cause first": wasted.commonest_cause,
        "Every condition known for free": wasted.all_known,
    }
    rows = [(policy, f"{cost:.1f}") for policy, cost in costs.items() if cost is not None]
    return SummaryTable(("Policy", "Wasted cost"), rows)


def coverage(scores: Scores) -> SummaryTable:
    """Every second point, counted back from full coverage."""
    points = reversed(scores.coverage[::-2])
    rows = [
        (f"{point.coverage:.0%}", f"{point.threshold:.2f}", percent(point.accuracy))
        for point in points
    ]
    return SummaryTable(("Coverage, surest first", "Probability at least", "Top-1"), rows)


def over_time(replay: Sequence[Period]) -> SummaryTable:
    return _table([_period_cells(period) for period in replay])


def _period_cells(period: Period) -> dict[str, str]:
    cells = {"Cases": f"{period.first:,}-{period.last:,}"}
    if period.until:
        cells["Until"] = period.until.date().isoformat()
    return {
        **cells,
        "Top-1": percent(period.top1),
        "Top-3": percent(period.top3),
        "Stated": percent(period.probability),
        "Calibration": f"{period.calibration_error:.3f}",
        "Abstained": f"{period.abstained:,}",
    }


def scenes(evaluation: Evaluation) -> SummaryTable:
    return _table([_cells_by_heading(scene) for scene in evaluation.scenes])


def _table(rows: Sequence[dict[str, str]]) -> SummaryTable:
    return SummaryTable(tuple(rows[0]), [tuple(row.values()) for row in rows])


def _cells_by_heading(scene: SceneEvaluation) -> dict[str, str]:
    return {
        "Scene": scene.scene,
        "Asked": f"{scene.asked:,}",
        "Top-1": percent(scene.top1),
        "Top-3": percent(scene.top3),
        "Text only": percent(scene.text_only.top1 if scene.text_only else None),
        "Commonest": percent(scene.commonest_cause.top1),
        "Calibration": f"{scene.calibration_error:.3f}",
        "Abstained": f"{scene.abstained:,}",
        "Unseen": f"{scene.unseen:,}",
    }


def findings(evaluation: Evaluation) -> list[str]:
    lines = [_on_calibration(evaluation), _on_abstention(evaluation), *_on_unseen(evaluation)]
    if evaluation.suspects:
        asked = counted(evaluation.suspects.asked, "case")
        lines.append(
            f"Suspects are scored on {asked} with telemetry and a "
            "known component. They need not have been at fault before."
        )
    if evaluation.wasted_cost:
        repaired = counted(evaluation.wasted_cost.repaired, "case")
        lines.append(
            f"Wasted cost is the mean over {repaired}, from the "
            f"text and any telemetry to the right fix. A check costs {CHECK_COST} and a wrong fix "
            f"{WRONG_FIX_COST}."
        )
    if evaluation.replay:
        lines.append("Stated is the first cause's mean probability. It should be near top-1.")
    if evaluation.asked < _FEW_ASKED:
        lines.append(f"With only {evaluation.asked:,} asked, these figures are rough.")
    return lines


def _on_calibration(evaluation: Evaluation) -> str:
    line = f"Calibration error: {evaluation.calibration_error:.3f}."
    uncalibrated = [scene.scene for scene in evaluation.scenes if not scene.calibrated]
    if uncalibrated:
        line += f" Too few cases to calibrate in: {_some(uncalibrated)}."
    return line


def _on_abstention(evaluation: Evaluation) -> str:
    line = f"Abstained on {evaluation.abstained:,} of {evaluation.asked:,}."
    if evaluation.abstained and evaluation.top1_when_answered is not None:
        line += f" Top-1 on the rest: {percent(evaluation.top1_when_answered)}."
    return line


def _on_unseen(evaluation: Evaluation) -> list[str]:
    if evaluation.replay:
        return [
            f"First of their cause in their scene: {evaluation.unseen:,} of {evaluation.asked:,}. "
            f"It abstained on {evaluation.unseen_abstained:,} of them."
        ]
    line = f"Cause never seen in the past: {evaluation.unseen:,} of {evaluation.asked:,}."
    causes = [cause for scene in evaluation.scenes for cause in scene.unseen_causes]
    if causes:
        abstained = evaluation.unseen_abstained
        line += f" It abstained on {abstained:,} of them. Their causes: {_some(causes)}."
    if len(causes) <= _MANY_UNSEEN:
        return [line]
    advice = (
        "If those are new wordings of old causes, "
        "import the cases and run `casegraph causes suggest`."
    )
    return [line, advice]


def near_twins(scene: SceneEvaluation) -> list[str]:
    """How many there are, what they do to the figures, and what to do about them."""
    twins = scene.near_twins
    if twins is None or twins.count < _NOTABLE_TWINS * twins.compared:
        return []
    among = "asked cases" if twins.compared == scene.asked else "asked cases that were compared"
    if twins.top1_of_the_rest is None:
        effect = "No other case was asked, so the figures say nothing of a new event."
    else:
        effect = (
            f"Top-1 is {percent(twins.top1)} on them, and {percent(twins.top1_of_the_rest)} "
            "on the rest, which is what to expect of a new event."
        )
    remedy = (
        "give all its cases one time" if scene.replay else "put all its cases in one of two files"
    )
    return [
        f"Near-twins in {scene.scene}: {twins.count:,} of the {twins.compared:,} {among} "
        "are all but copies of a case that had been taught, which flatters the scores. "
        f"{effect} Keep one case of each event, or {remedy}."
    ]


def leaks(scene: SceneEvaluation) -> list[str]:
    """Each leak, then what to do about them."""
    lines = []
    for leak in scene.leaks:
        where = "the text" if leak.kind == "text" else leak.condition
        lines.append(f"Leak in {scene.scene}, {where}: {leak.reason}")
    conditions = [leak.condition for leak in scene.leaks if leak.kind != "text"]
    if conditions:
        options = shlex.join(word for name in conditions for word in ("--ignore", name))
        command = shlex.join(["casegraph", "ignore", *conditions, "--scene", scene.scene])
        lines += [
            "A condition that is only known after the cause inflates these scores.",
            f"To measure without, add: {options}",
            f"To ignore in your memory: {command}",
        ]
    if any(leak.kind == "text" for leak in scene.leaks):
        lines.append(
            "Use text that was written before the cause was known. "
            "For a table, --text chooses its column."
        )
    return lines


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(cut_to(_NAME_LENGTH, name, "...") for name in names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        shown += f" and {len(names) - _NAMES_SHOWN:,} more"
    return shown
