"""A trajectory as one HTML page that needs no script and loads nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import NamedTuple

from casegraph.api.provenance import UNCONFIRMED, correction_in_words, provenance, with_note
from casegraph.api.readings import reading_in_words
from casegraph.api.trajectory_page_graph import graph_svg
from casegraph.api.trajectory_page_text import (
    CAUSE_ANCHOR,
    as_text,
    measured,
    shortened,
    spelled,
    step_anchor,
    step_heading,
    verdict,
)
from casegraph.graph_model.empty_checks import in_words
from casegraph.graph_model.models import SIGNAL, Decision, Episode, Evidence, Finding, Reflection
from casegraph.graph_model.read_conditions import given_with
from casegraph.graph_model.steps import position_of

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

# Chosen by eye, so that the graph starts on the first screen. Lengths are in characters.
_TITLE_LENGTH = 160
_CHIP_LENGTH = 60
_MOST_CHIPS = 10


class _Detail(NamedTuple):
    label: str
    text: str
    css_class: str = ""


@dataclass(frozen=True)
class _TimelineEntry:
    css_class: str
    anchor: str | None
    time: datetime
    heading: str
    by: str | None
    text: str
    details: Sequence[_Detail]

    def html(self) -> str:
        id = f' id="{self.anchor}"' if self.anchor else ""
        heading = f"{self.heading} · {self.by}" if self.by else self.heading
        details = "".join(
            f'<dt class="{each.css_class}">{each.label}</dt>'
            f'<dd dir="auto">{as_text(each.text)}</dd>'
            for each in self.details
        )
        return (
            f'<li class="{self.css_class}"{id}><time>{self.time:%Y-%m-%d %H:%M:%S}</time><div>'
            f"<b>{as_text(heading)}</b>"
            f'<p dir="auto">{as_text(self.text)}</p><dl>{details}</dl></div></li>\n'
        )


def to_html(episode: Episode) -> str:
    style = files("casegraph.api").joinpath("trajectory_page.css").read_text(encoding="utf-8")
    time = f"{episode.time:%Y-%m-%d %H:%M} UTC"
    about = filter(None, [episode.id, episode.scene, episode.status, time, episode.owner])
    title = shortened(episode.text or episode.id, _TITLE_LENGTH)
    timeline = "".join(entry.html() for entry in _timeline(episode))
    lines = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{as_text(episode.id)} · casegraph</title><style>{style}</style></head><body>",
        f'<p class="about">{as_text(" · ".join(about))}</p>',
        f'<h1 dir="auto">{as_text(title)}</h1>',
        f'<p class="chips">{_chips(episode)}</p>',
        f"<figure>{graph_svg(episode)}</figure>",
        f"<h2>Timeline</h2><ol>{timeline}</ol></body></html>\n",
    ]
    return "\n".join(lines)


def _chips(episode: Episode) -> str:
    conditions = _conditions(episode.decisions[0])
    chips = conditions[:_MOST_CHIPS]
    if len(conditions) > _MOST_CHIPS:
        chips.append(f"{len(conditions) - _MOST_CHIPS:,} more")
    if episode.telemetry and episode.telemetry.signals:
        chips.insert(0, f"onset {episode.telemetry.onset:%H:%M:%S} UTC")
    return "".join(f"<span>{as_text(shortened(chip, _CHIP_LENGTH))}</span>" for chip in chips)


def _conditions(decision: Decision) -> list[str]:
    return [f"{name} = {spelled(value)}" for name, value in given_with(decision).items()]


def _timeline(episode: Episode) -> Iterator[_TimelineEntry]:
    """Each decision, followed by the causes that were proposed or confirmed before the next."""
    findings = sorted(episode.proposals + episode.confirmations, key=lambda each: each.time)
    for position, decision in enumerate(episode.decisions):
        yield _decision_entry(episode, decision, position)
        for finding in findings:
            if min(finding.after, len(episode.decisions)) == position + 1:
                yield _finding_entry(episode, finding)
    for correction in episode.corrections:
        yield _TimelineEntry(
            css_class="guess",
            anchor=None,
            time=correction.time,
            heading="Corrected",
            by=None,
            text=correction_in_words(episode, correction),
            details=(),
        )


def _decision_entry(episode: Episode, decision: Decision, position: int) -> _TimelineEntry:
    is_opening = position == 0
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
        reading = f"{measured(outcome)}, at {outcome.time:%Y-%m-%d %H:%M:%S}"
        text = with_note(reading, provenance(episode, outcome))
        details.append(_Detail(verdict(outcome), text, css_class=verdict(outcome)))
        details += _lessons(outcome.reflections)
    if is_opening and episode.url:
        details.append(_Detail("link", episode.url))
    return _TimelineEntry(
        css_class="decision retracted" if decision.retracted else "decision",
        anchor=step_anchor(position),
        time=decision.time,
        heading=with_note(step_heading(decision, position), provenance(episode, decision)),
        by=decision.agent,
        text=decision.text,
        details=details,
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


def _finding_entry(episode: Episode, finding: Finding) -> _TimelineEntry:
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
    return _TimelineEntry(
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
