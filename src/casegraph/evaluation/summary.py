"""An evaluation in words and rows, for the terminal and the page alike."""

import shlex

from casegraph.evaluation.results import Evaluation, SceneEvaluation, Scores

Table = tuple[tuple[str, ...], list[tuple[str, ...]]]

_FEW = 100
_SPLITS = {
    "given": "and asked {asked:,} new",
    "time": "and asked the latest {asked:,}",
    "file order": "and asked the last {asked:,} in file order, as times are missing or all the same",
}


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def setup(scene: SceneEvaluation) -> str:
    ignored = f" Ignored: {_some(scene.ignored)}." if scene.ignored else ""
    cases = f"{scene.past:,} case{'' if scene.past == 1 else 's'}"
    return f"{scene.scene}: learned from {cases}, {_SPLITS[scene.split].format(asked=scene.asked)}.{ignored}"


def methods(scores: Scores) -> Table:
    rows: list[tuple[str, ...]] = [("casegraph", percent(scores.top1), percent(scores.top3))]
    for name, found in (
        ("Text only", scores.text_only),
        ("Commonest cause", scores.commonest_cause),
    ):
        rows.append(
            (name, percent(found.top1), percent(found.top3)) if found else (name, "no text", "")
        )
    return ("Method", "Top-1", "Top-3"), rows


def coverage(scores: Scores) -> Table:
    points = scores.coverage[(len(scores.coverage) - 1) % 2 :: 2]
    rows: list[tuple[str, ...]] = [
        (f"{p.coverage:.0%}", f"{p.threshold:.2f}", percent(p.accuracy)) for p in points
    ]
    return ("Coverage, surest first", "Probability at least", "Top-1"), rows


def scenes(evaluation: Evaluation) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            each.scene,
            f"{each.asked:,}",
            percent(each.top1),
            percent(each.top3),
            percent(each.text_only.top1 if each.text_only else None),
            percent(each.commonest_cause.top1),
            f"{each.calibration_error:.3f}",
            f"{each.abstained:,}",
            f"{each.unseen:,}",
        )
        for each in evaluation.scenes
    ]
    return (
        "Scene",
        "Asked",
        "Top-1",
        "Top-3",
        "Text only",
        "Commonest",
        "Calibration",
        "Abstained",
        "Unseen",
    ), rows


def findings(evaluation: Evaluation) -> list[str]:
    lines = [f"Calibration error: {evaluation.calibration_error:.3f}."]
    if small := tuple(each.scene for each in evaluation.scenes if not each.calibrated):
        lines[0] += f" Too few cases to calibrate in: {_some(small)}."
    lines.append(f"Abstained on {evaluation.abstained:,} of {evaluation.asked:,}.")
    if evaluation.abstained and evaluation.top1_when_answered is not None:
        lines[-1] += f" Top-1 on the rest: {percent(evaluation.top1_when_answered)}."
    lines.append(f"Cause never seen in the past: {evaluation.unseen:,} of {evaluation.asked:,}.")
    if unseen := tuple(cause for each in evaluation.scenes for cause in each.unseen_causes):
        lines[-1] += (
            f" These count as wrong, and it abstained on {evaluation.unseen_abstained:,}: {_some(unseen)}."
        )
    if len(unseen) > 10:
        lines.append(
            "If those are new wordings of old causes, import the cases and run `casegraph causes suggest`."
        )
    if evaluation.asked < _FEW:
        lines.append(f"With only {evaluation.asked:,} asked, these figures are rough.")
    return lines


def leaks(scene: SceneEvaluation) -> list[str]:
    """Each leak, then what to do about them."""
    lines = [
        f"Leak in {scene.scene}, {'the text' if leak.kind == 'text' else leak.condition}: {leak.reason}"
        for leak in scene.leaks
    ]
    if names := [leak.condition for leak in scene.leaks if leak.kind != "text"]:
        lines += [
            "A condition that is only known after the cause inflates these scores.",
            f"To measure without, add: {shlex.join(word for name in names for word in ('--ignore', name))}",
            f"To ignore in your memory: {shlex.join(['casegraph', 'ignore', *names, '--scene', scene.scene])}",
        ]
    if len(names) < len(scene.leaks):
        lines.append(
            "Use text that was written before the cause was known. For a table, --text chooses its column."
        )
    return lines


def _some(names: tuple[str, ...], count: int = 5) -> str:
    shown = ", ".join(name if len(name) <= 60 else name[:57] + "..." for name in names[:count])
    return shown + (f" and {len(names) - count:,} more" if len(names) > count else "")
