"""A trajectory as a list of entries, in which every text is whole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from casegraph.api.provenance import UNCONFIRMED, correction_in_words, provenance, with_note
from casegraph.api.readings import reading_in_words
from casegraph.api.trajectory_page_text import (
    CAUSE_ANCHOR,
    measured,
    step_anchor,
    step_heading,
    verdict,
)
from casegraph.graph_model.empty_checks import in_words
from casegraph.graph_model.models import (
    SIGNAL,
    WORKED,
    Decision,
    Episode,
    Evidence,
    Finding,
    Reflection,
)
from casegraph.graph_model.read_conditions import given_with
from casegraph.graph_model.steps import position_of
from casegraph.pages.diagnoses import spelled


class _Detail(NamedTuple):
    label: str
    text: str
    css_class: str = ""


@dataclass(frozen=True)
class TimelineEntry:
    css_class: str
    anchor: str | None
    time: datetime
    heading: str
    by: str | None
    text: str
    details: Sequence[_Detail]
    retractable: str | None = None
    """The id of its step, if that can be retracted."""


def _conditions(decision: Decision) -> list[str]:
    return [f"{name} = {spelled(value)}" for name, value in given_with(decision).items()]


def timeline(episode: Episode) -> Iterator[TimelineEntry]:
    """Each decision, followed by the causes that were proposed or confirmed before the next."""
    findings = sorted(episode.proposals + episode.confirmations, key=lambda each: each.time)
    for position, decision in enumerate(episode.decisions):
        yield _decision_entry(episode, decision, position)
        for finding in findings:
            if min(finding.after, len(episode.decisions)) == position + 1:
                yield _finding_entry(episode, finding)
    for correction in episode.corrections:
        yield TimelineEntry(
            css_class="guess",
            anchor=None,
            time=correction.time,
            heading="Corrected",
            by=None,
            text=correction_in_words(episode, correction),
            details=(),
        )


def _decision_entry(episode: Episode, decision: Decision, position: int) -> TimelineEntry:
    is_opening = position == 0
    can_be_retracted = not (is_opening or decision.retracted or decision.retracts)
    details = []
    conditions = _conditions(decision)
    if conditions:
        details.append(_Detail("conditions", "; ".join(conditions)))
    if decision.telemetry:
        details.append(_Detail("telemetry", reading_in_words(decision)))
    if decision.empty:
        details.append(_Detail("checked", in_words(decision.empty)))
    if decision.retracts:
        position_retracted = position_of(episode, decision.retracts)
        retracted = episode.decisions[position_retracted]
        details.append(_Detail("retracts", f"step {position_retracted}: {retracted.text}"))
    details += map(_evidence_detail, decision.evidence)
    if decision.expected is not None:
        details.append(_Detail("expected", spelled(decision.expected)))
    for outcome in decision.outcomes:
        reading = f"at {outcome.time:%Y-%m-%d %H:%M:%S}"
        if outcome.metric != WORKED:
            reading = f"{measured(outcome)}, {reading}"
        text = with_note(reading, provenance(episode, outcome))
        details.append(_Detail(verdict(outcome), text, css_class=verdict(outcome)))
        details += _lessons(outcome.reflections)
    if is_opening and episode.url:
        details.append(_Detail("link", episode.url))
    return TimelineEntry(
        css_class="decision retracted" if decision.retracted else "decision",
        anchor=step_anchor(position),
        time=decision.time,
        heading=with_note(step_heading(decision, position), provenance(episode, decision)),
        by=decision.agent,
        text=decision.text,
        details=details,
        retractable=decision.id if can_be_retracted else None,
    )


def _evidence_detail(evidence: Evidence) -> _Detail:
    if evidence.source_type == SIGNAL and evidence.summary and evidence.status == "ok":
        return _Detail("signal", evidence.summary, css_class="evidence")
    text = f"{evidence.source_type} {evidence.source_id}, relevance {evidence.relevance:.2g}"
    if evidence.summary:
        text += f": {evidence.summary}"
    if evidence.status == "ok":
        return _Detail("evidence", text, css_class="evidence")
    return _Detail("failed source", text, css_class="failed")


def _finding_entry(episode: Episode, finding: Finding) -> TimelineEntry:
    is_confirmation = any(finding is each for each in episode.confirmations)
    is_last_word = finding is (episode.confirmations or episode.proposals)[-1]
    details = []
    if finding.also:
        details.append(_Detail("also", "; ".join(finding.also)))
    if finding.component:
        details.append(_Detail("component", finding.component))
    if finding.detail:
        details.append(_Detail("detail", finding.detail))
    if finding.action:
        details.append(_Detail("fixed by", finding.action))
    if is_last_word:
        details += _lessons(episode.reflections)
    heading = "Confirmed" if is_confirmation else "Proposed"
    return TimelineEntry(
        css_class="cause" if is_confirmation else "guess",
        anchor=CAUSE_ANCHOR if is_last_word else None,
        time=finding.time,
        heading=with_note(heading, UNCONFIRMED if finding.late else ""),
        by=finding.by,
        text=finding.cause,
        details=details,
    )


def _lessons(reflections: Iterable[Reflection]) -> list[_Detail]:
    return [
        _Detail("lesson", f"{each.tag_type}: {each.suggestion}", css_class="lesson")
        for each in reflections
    ]
