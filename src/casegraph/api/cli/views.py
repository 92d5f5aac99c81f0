"""Precedents and diagnoses, as the terminal shows them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from casegraph.api.cli.console import complain, say, shortened, show_table
from casegraph.api.provenance import UNCONFIRMED

if TYPE_CHECKING:
    from casegraph.diagnosis.results import Clue, Diagnosis, LikelyCause, NextCheck
    from casegraph.recall.precedents import Precedent

# All chosen by eye, so that an answer fits on one screen.
_TAGS_WIDTH = 60
_CELL_WIDTH = 50
_MOST_CLUES = 3
_MOST_CHECKS = 2
_MOST_RESULTS = 4
_LEAST_PROBABILITY = 0.01


def spelled(value: Any) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, list):
        return shortened(", ".join(map(spelled, value)), _TAGS_WIDTH) or "none"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def listed(conditions: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spelled(value)}" for name, value in conditions.items())


def first_few(items: Sequence[str], count: int = 3, separator: str = "\n") -> str:
    shown = list(items[:count])
    if len(items) > count:
        shown.append(f"and {len(items) - count} more")
    return separator.join(shown)


def show_precedents(precedents: "Sequence[Precedent]") -> None:
    if not precedents:
        say("No precedents.")
        return
    headers = ("Score", "Episode", "Cause", "Text", "Conditions that differ")
    show_table(headers, map(_precedent_row, precedents))


def show_diagnosis(diagnosis: "Diagnosis", most: int = 5) -> None:
    if diagnosis.causes:
        _show_causes(diagnosis, most)
    else:
        say(
            "No confirmed cause to go on. "
            "Import past cases, or confirm one with `casegraph resolve`."
        )
    for lesson in diagnosis.lessons[:most]:
        label = "" if lesson.confirmed else f", {UNCONFIRMED}"
        episodes = first_few(lesson.episodes, separator=", ")
        say(f"Lesson, {lesson.tag_type}: {lesson.suggestion} ({episodes}){label}")
    for warning in diagnosis.warnings:
        complain(warning)


def _precedent_row(found: "Precedent") -> tuple[str, ...]:
    cause = found.cause or "(open)"
    if found.cause and not found.confirmed:
        cause += f"\n({UNCONFIRMED} step matched)"
    differences = [f"{each.condition}: {spelled(each.precedent)}" for each in found.differences]
    text = shortened(found.episode.text)
    return f"{found.score:.3f}", found.id, cause, text, first_few(differences)


def _show_causes(diagnosis: "Diagnosis", most: int) -> None:
    if diagnosis.abstained:
        say(
            f"I have not seen this (novelty {diagnosis.novelty:.2f}). "
            "These are only the nearest known causes.",
            "bold",
        )
    likeliest, *others = diagnosis.causes
    shown = [likeliest, *(each for each in others if each.probability >= _LEAST_PROBABILITY)]
    headers = ("Cause", "Probability", "Precedents", "For", "Against", "Worked", "Failed")
    show_table(headers, map(_cause_row, shown[:most]), drop_empty=True)
    if not diagnosis.calibrated:
        say(
            "This scene has too few confirmed cases to calibrate: "
            "take the probabilities as a ranking."
        )
    for check in diagnosis.next_checks[:_MOST_CHECKS]:
        _show_check(check)


def _cause_row(cause: "LikelyCause") -> tuple[str, ...]:
    worked, failed = [], []
    for each in cause.actions:
        action = shortened(each.action, _CELL_WIDTH)
        if each.worked:
            worked.append(f"{action} ({len(each.worked)})")
        if each.failed:
            failed.append(f"{action} ({len(each.failed)})")
    lender = f"\n(borrowed from {cause.borrowed_from})" if cause.borrowed_from else ""
    return (
        cause.cause + lender,
        f"{cause.probability:.0%}",
        "\n".join(cause.precedents),
        _clues(cause.supporting),
        _clues(cause.opposing),
        first_few(worked),
        first_few(failed),
    )


def _show_check(check: "NextCheck") -> None:
    """Its likeliest results, left in their own order, in which ranges rise."""
    likeliest = sorted(check.results, key=lambda each: -each.chance)[:_MOST_RESULTS]
    shown = [each for each in check.results if each in likeliest]
    pointers = "; ".join(f"{_result(each.result)} -> {each.cause}" for each in shown)
    heading = f"Check {check.condition} ({check.bits:.2f} bits)"
    say(f"{heading}: {pointers}" if pointers else heading)


def _result(result: Any) -> str:
    """None, a value, or a range in the form that `where` takes."""
    from casegraph.api.compact import ANY_NUMBER
    from casegraph.graph_model.empty_checks import NOTHING_FOUND

    if result is None:
        return NOTHING_FOUND
    if not isinstance(result, dict):
        return spelled(result)
    if len(result) == 2:
        return " to ".join(dict.fromkeys(map(spelled, result.values())))
    bounds = [f"{test} {spelled(tag)}" for test, tag in result.items()]
    return " ".join(bounds) or ANY_NUMBER


def _clues(clues: "Sequence[Clue]") -> str:
    lines = []
    for clue in sorted(clues, key=lambda clue: -abs(clue.weight))[:_MOST_CLUES]:
        line = f"{clue.condition}={spelled(clue.value)}" if clue.condition else f'"{clue.value}"'
        lines.append(shortened(line, _CELL_WIDTH))
    return "\n".join(lines)
