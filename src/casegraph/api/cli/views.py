"""Answers as people read them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.tree import Tree

from casegraph.api.cli.console import complain, safe, say, shortened, show, show_table

if TYPE_CHECKING:
    from casegraph.diagnosis.results import Clue, Diagnosis
    from casegraph.graph_model.models import Episode, Reflection
    from casegraph.recall.precedents import Precedent


def spelled(value: Any) -> str:
    if isinstance(value, list):
        return shortened(", ".join(map(spelled, value)), 60) or "none"
    return (
        "unknown" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    )


def listed(conditions: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spelled(value)}" for name, value in conditions.items())


def first_few(items: Sequence[str], count: int = 3, separator: str = "\n") -> str:
    return separator.join(
        [*items[:count], *([f"and {len(items) - count} more"] if len(items) > count else [])]
    )


def show_precedents(precedents: "Sequence[Precedent]") -> None:
    if not precedents:
        say("No precedents.")
        return
    rows = (
        (
            f"{found.score:.3f}",
            found.id,
            found.cause or "(open)",
            shortened(found.episode.text),
            first_few(
                [f"{each.condition}: {spelled(each.precedent)}" for each in found.differences]
            ),
        )
        for found in precedents
    )
    show_table(("Score", "Episode", "Cause", "Text", "Conditions that differ"), rows)


def show_diagnosis(diagnosis: "Diagnosis", most: int = 5) -> None:
    _show_causes(diagnosis, most)
    for lesson in diagnosis.lessons[:most]:
        label = "" if lesson.confirmed else ", unconfirmed"
        episodes = first_few(lesson.episodes, 3, ", ")
        say(f"Lesson, {lesson.tag_type}: {lesson.suggestion} ({episodes}){label}")
    for warning in diagnosis.warnings:
        complain(warning)


def _show_causes(diagnosis: "Diagnosis", most: int) -> None:
    if not diagnosis.causes:
        say(
            "No confirmed cause to go on. Import past cases, or confirm one with `casegraph resolve`."
        )
        return
    if diagnosis.abstained:
        say(
            f"I have not seen this (novelty {diagnosis.novelty:.2f}). These are only the nearest known causes.",
            "bold",
        )
    rows = (
        (
            cause.cause,
            f"{cause.probability:.0%}",
            "\n".join(cause.precedents),
            _clues(cause.supporting),
            _clues(cause.opposing),
            first_few(
                [
                    f"{shortened(each.action, 50)} ({len(each.worked)})"
                    for each in cause.actions
                    if each.worked
                ]
            ),
            first_few(
                [
                    f"{shortened(each.action, 50)} ({len(each.failed)})"
                    for each in cause.actions
                    if each.failed
                ]
            ),
        )
        for cause in [
            cause
            for at, cause in enumerate(diagnosis.causes[:most])
            if not at or cause.probability >= 0.01
        ]
    )
    show_table(
        ("Cause", "Probability", "Precedents", "For", "Against", "Worked", "Failed"),
        rows,
        drop_empty=True,
    )
    if not diagnosis.calibrated:
        say(
            "This scene has too few confirmed cases to calibrate: take the probabilities as a ranking."
        )
    for check in diagnosis.next_checks[:2]:
        results = sorted(check.results, key=lambda each: -each.chance)[:4]
        pointers = "; ".join(
            f"{_result(each.result)} -> {each.cause}" for each in check.results if each in results
        )
        say(f"Check {check.condition} ({check.bits:.2f} bits): {pointers}")


def _result(result: Any) -> str:
    if not isinstance(result, dict):
        return spelled(result)
    if result.keys() == {"gte", "lt"}:
        return f"{spelled(result['gte'])} to {spelled(result['lt'])}"
    words = {"gte": "from", "lt": "under"}
    return (
        " ".join(f"{words.get(test, test)} {spelled(value)}" for test, value in result.items())
        or "any value"
    )


def _clues(clues: "Sequence[Clue]") -> str:
    strongest = sorted(clues, key=lambda clue: -abs(clue.weight))[:3]
    return "\n".join(
        shortened(
            f"{clue.condition}={spelled(clue.value)}" if clue.condition else f'"{clue.value}"', 50
        )
        for clue in strongest
    )


def show_episode(episode: "Episode") -> None:
    tree = Tree(
        safe(
            f"{episode.id}  {episode.scene}  {episode.time:%Y-%m-%d %H:%M} UTC  {episode.status}",
            "bold",
        )
    )
    for position, decision in enumerate(episode.decisions):
        branch = tree.add(safe(f"{decision.decision_type}: {decision.text}".removesuffix(": ")))
        added = (
            {name: decision.conditions[name] for name in decision.added}
            if position
            else decision.conditions
        )
        if added:
            branch.add(safe(f"conditions: {listed(added)}"))
        if decision.expected is not None:
            branch.add(safe(f"expected: {spelled(decision.expected)}"))
        for item in decision.evidence:
            about = f"relevance {item.relevance:g}, {item.status}"
            branch.add(
                safe(
                    f"evidence: {item.source_type} {item.source_id} ({about}) {item.summary or ''}"
                )
            )
        for outcome in decision.outcomes:
            verdict = {True: "worked", False: "failed", None: ""}[outcome.success]
            line = f"outcome: {outcome.metric} = {spelled(outcome.value)} {outcome.unit or ''} {verdict}"
            _add_reflections(branch.add(safe(" ".join(line.split()))), outcome.reflections)
    for proposal in episode.proposals:
        tree.add(safe(f"proposed: {proposal.cause}"))
    if episode.cause:
        tree.add(
            safe(f"cause: {episode.cause} (confirmed by {episode.confirmations[-1].by})", "bold")
        )
    for name in ("detail", "action", "owner", "agent", "url", "metadata"):
        if value := getattr(episode, name):
            tree.add(safe(f"{name}: {value}"))
    _add_reflections(tree, episode.reflections)
    show(tree)


def _add_reflections(tree: Tree, reflections: "Sequence[Reflection]") -> None:
    for reflection in reflections:
        tree.add(safe(f"reflection: {reflection.tag_type}: {reflection.suggestion}"))
