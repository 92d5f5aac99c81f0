"""An evaluation in words and rows, for the terminal and the page alike."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from casegraph.evaluation.results import Accuracy, Evaluation, SceneEvaluation, Scores

_FEW_ASKED = 100
"""With fewer, the 95% interval of a top-1 near a half is wider than ten points either way."""

# All are by judgement.
_MANY_UNSEEN = 10
_NAMES_SHOWN = 5
_NAME_LENGTH = 60

_SPLITS = {
    "given": "and asked {asked:,} new",
    "time": "and asked the latest {asked:,}",
    "file order": "and asked the last {asked:,} in file order, "
    "as times are missing or all the same",
}


class SummaryTable(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def cut_to(length: int, name: str, ellipsis: str) -> str:
    return name if len(name) <= length else name[: length - len(ellipsis)] + ellipsis


def setup(scene: SceneEvaluation) -> str:
    cases = "case" if scene.past == 1 else "cases"
    asked = _SPLITS[scene.split].format(asked=scene.asked)
    line = f"{scene.scene}: learned from {scene.past:,} {cases}, {asked}."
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
    return SummaryTable(("Method", "Top-1", "Top-3"), rows)


def coverage(scores: Scores) -> SummaryTable:
    """Every second point, counted back from full coverage."""
    points = reversed(scores.coverage[::-2])
    rows = [
        (f"{point.coverage:.0%}", f"{point.threshold:.2f}", percent(point.accuracy))
        for point in points
    ]
    return SummaryTable(("Coverage, surest first", "Probability at least", "Top-1"), rows)


def scenes(evaluation: Evaluation) -> SummaryTable:
    rows = [_cells_by_heading(scene) for scene in evaluation.scenes]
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
    line = f"Cause never seen in the past: {evaluation.unseen:,} of {evaluation.asked:,}."
    causes = [cause for scene in evaluation.scenes for cause in scene.unseen_causes]
    if causes:
        abstained = evaluation.unseen_abstained
        line += f" These count as wrong, and it abstained on {abstained:,}: {_some(causes)}."
    if len(causes) <= _MANY_UNSEEN:
        return [line]
    advice = (
        "If those are new wordings of old causes, "
        "import the cases and run `casegraph causes suggest`."
    )
    return [line, advice]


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
