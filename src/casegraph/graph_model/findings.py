"""Which of an episode's words are findings: what was seen, and not what was meant or guessed.

A check's result is not among them. It is a condition, and a diagnosis reads it as words only where
the scene's model cannot read it as a value.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from casegraph.core.clauses import LONGEST_NOTE, Clause, Mood, clauses_of
from casegraph.core.names import name_key
from casegraph.core.terms import as_number
from casegraph.graph_model.models import (
    ALERT_UPDATE,
    ATTACHMENT,
    CHECK,
    CONFIRMATION,
    EPISODE_PREFIX,
    FIRED,
    RESOLVED,
    SIGNAL,
    TASK_NOTE,
    Decision,
    Episode,
    Outcome,
)
from casegraph.graph_model.told_attempts import verdict_in

MOST_FINDINGS = 100
MOST_CHARACTERS = 20_000
"""Of an episode's findings, only the latest are read. By judgement: some pages of notes."""
_MOST_NOTES = 500
"""The latest that are searched for findings."""

AUTHOR = "document"
"""Who is said to have proposed a postmortem's cause. It also begins the ids of its steps."""
HINDSIGHT = "hindsight"
"""The type of a step that holds what a postmortem's author wrote afterwards."""
OPINIONS = frozenset(
    {"hypothesis", "proposal", "propose", "guess", "diagnosis", "plan", "question", "thought"}
    | {HINDSIGHT}
)
"""Types of step whose text is the agent's own view, however it is worded."""
_ABOUT_OTHER_INCIDENTS = frozenset(
    {"runbook", "document", "doc", "manual", "fact", "skill", "episode", "precedent", "memory"}
)
"""Types of source that say what may be wrong, and have not looked."""
ANY_RESULT = frozenset({"result", "outcome", "finding", "observation", "status", "state", "note"})
"""Metrics that do not say what was looked at, so that the step's own text must."""
_LOOKS = frozenset({CHECK, "observation", "measurement", "inspection"})
"""Types of step that change nothing."""
_TASK_BOOKKEEPING = ("Task ", "Action: ")
_TASK_LABEL = re.compile("^(?:Step|Confirmed): ")


class Note(NamedTuple):
    """Words that may hold a finding."""

    text: str
    names_work: bool = False
    """Whether it is known to be about a fix or a check, even if it is not worded as one."""


def findings_in(episode: Episode) -> tuple[str, ...]:
    """Oldest first, each once."""
    notes = list(notes_in(episode))[-_MOST_NOTES:]
    latest_first = (note.text for note in reversed(notes) if _reports(note))
    return tuple(_first_within_bounds(latest_first)[::-1])


def latest_within_bounds(findings: Sequence[str]) -> list[str]:
    """Those that are read of so many. One that is repeated stands where it was last said."""
    return _first_within_bounds(reversed(findings))[::-1]


def said_of(name: str, value: str | bool) -> str:
    """A result as a finding, such as "strainer: clogged"."""
    if isinstance(value, bool):
        return f"{name}: {'yes' if value else 'no'}"
    return f"{name}: {value}"


def notes_in(episode: Episode) -> Iterator[Note]:
    """In order, and unread."""
    opening = episode.decisions[0]
    holds_alerts = episode.id.startswith(EPISODE_PREFIX)
    for step in (opening, *episode.standing_steps):
        is_from_alerts = holds_alerts and (step is opening or step.decision_type == ALERT_UPDATE)
        for item in step.evidence:
            is_an_alert = is_from_alerts and item.source_type in (FIRED, RESOLVED)
            if is_an_alert or (step.telemetry and item.source_type == SIGNAL):
                continue  # It counts already, as a condition.
            has_looked = name_key(item.source_type) not in _ABOUT_OTHER_INCIDENTS
            if item.summary and item.status == "ok" and item.relevance > 0 and has_looked:
                yield Note(item.summary)
        if step is not opening:
            yield from _in_the_text(step)
        for outcome in step.outcomes:
            yield from _in_an_outcome(outcome, step)


def lines_of_a_task(step: Decision) -> list[str]:
    """The steps and confirmed values in what a task leaves."""
    lines = (line for line in step.text.splitlines() if not line.startswith(_TASK_BOOKKEEPING))
    return [_TASK_LABEL.sub("", line) for line in lines]


def is_a_look(step: Decision) -> bool:
    """Whether it only looked, going by its type or else by its words."""
    if name_key(step.decision_type) in _LOOKS:
        return True
    clauses = clauses_of(step.text)
    return bool(clauses) and clauses[0].is_look and not any(map(_changes_something, clauses))


def _changes_something(clause: Clause) -> bool:
    return clause.is_repair and (not clause.is_look or "after" in clause.text.split())


def _in_the_text(step: Decision) -> Iterator[Note]:
    kind = name_key(step.decision_type)
    if step.rules_out:
        _, _, reason = step.text.partition(f"{step.rules_out} (")
        yield Note(reason.removesuffix(")"))
    elif kind == TASK_NOTE:
        yield from map(Note, lines_of_a_task(step))
    elif kind == CHECK and (step.added or step.empty):
        is_unworded = any(step.text == f"Check {name}" for name in step.added + step.empty)
        if not is_unworded:
            yield Note(step.text, names_work=True)
    elif kind not in OPINIONS and kind not in (ALERT_UPDATE, ATTACHMENT):
        yield Note(step.text, names_work=step.is_action and step.succeeded is not None)


def _in_an_outcome(outcome: Outcome, step: Decision) -> Iterator[Note]:
    value = outcome.value
    if not isinstance(value, str | bool) or as_number(value) is not None:
        return
    is_vague = name_key(outcome.metric) in ANY_RESULT
    is_told = is_vague and verdict_in(str(value)) is not None and not is_a_look(step)
    is_verdict = step.is_action and (outcome.success is not None or is_told)
    if outcome.metric == CONFIRMATION or (is_verdict and isinstance(value, bool)):
        return
    if is_vague and is_verdict:
        # "Replace the bearing: failed" would say that the bearing had.
        yield Note(str(value), names_work=len(str(value).split()) == 1)
    else:
        yield Note(said_of(step.text if is_vague else outcome.metric, value))


def _reports(note: Note) -> bool:
    clauses = clauses_of(note.text)
    if not note.names_work:
        return any(clause.mood is Mood.REPORT for clause in clauses)
    return any(clause.tells_of_a_discovery for clause in clauses) or any(
        clause.mood is Mood.REPORT and clause.has_verb for clause in clauses[1:]
    )


def _first_within_bounds(findings: Iterable[str]) -> list[str]:
    kept: list[str] = []
    room = MOST_CHARACTERS
    for text in (finding[:LONGEST_NOTE] for finding in findings):
        if text not in kept:
            kept.append(text)
            room -= len(text)
        if room <= 0 or len(kept) == MOST_FINDINGS:
            break
    return kept
