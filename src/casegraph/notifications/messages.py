"""The words of each message. Every stored text goes through `inert`, and none begins a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from casegraph.core.addresses import path_step
from casegraph.diagnosis.results import Diagnosis
from casegraph.diagnosis.selection import SUREST, likely_cause
from casegraph.graph_model.models import Episode
from casegraph.notifications.inert import inert
from casegraph.notifications.news import News
from casegraph.notifications.outbox import Kind, Summary

Tone = Literal["info", "success", "warning", "failure"]
"""Apprise's types of notification, which chat programs show as colours."""

_NAME_WIDTH = 40
_HEADLINE_WIDTH = 90
"""Both by judgement, so that a title fits the 150 characters of a header in Slack."""
_SERIOUS_RIVAL = 0.25
"""By judgement: a second cause that is this likely should be in the reader's mind."""

_TITLES: dict[Kind, str] = {
    "opened": "Incident",
    "changed": "New diagnosis",
    "resolved": "Resolved",
}
_TONES: dict[Kind, Tone] = {"opened": "failure", "changed": "warning", "resolved": "success"}
_LEFT_OUT: dict[Kind, str] = {
    "opened": "Incidents opened",
    "changed": "Diagnoses changed",
    "resolved": "Resolved, and waiting for a cause to be confirmed",
}


class Link(NamedTuple):
    label: str
    url: str


@dataclass(frozen=True)
class Message:
    title: str
    lines: Sequence[str]
    links: Sequence[Link]
    tone: Tone = "info"

    def as_text(self) -> str:
        return "\n".join([*self.lines, *(f"{link.label}: {link.url}" for link in self.links)])

    def as_markdown(self) -> str:
        return "\n\n".join([*self.lines, *(f"[{link.label}]({link.url})" for link in self.links)])


def about_incident(kind: Kind, news: News, console: str) -> Message:
    title = f"{_TITLES[kind]} in {_headline(news.episode)}"
    page = _page_of(news.episode, console)
    diagnosis = news.diagnosis
    lead = _lead(diagnosis) if diagnosis else ["It could not be diagnosed just now."]
    if kind == "resolved":
        request = "Its alerts have resolved. Confirm the cause, so that the next diagnosis has it."
        return Message(title, [request, *lead], [Link("Confirm the cause", page)], _TONES[kind])
    advice = [*_next_step(diagnosis), *_precedent(diagnosis)] if diagnosis else []
    return Message(title, [*lead, *advice], [Link("Open the incident", page)], _TONES[kind])


def about_the_rest(summary: Summary, named: Sequence[Episode], console: str) -> Message:
    counts = summary.counts
    lines = [f"{words}: {counts[kind]:,}" for kind, words in _LEFT_OUT.items() if kind in counts]
    links = [Link(f"In {_headline(episode)}", _page_of(episode, console)) for episode in named]
    total = sum(counts.values())
    title = f"{total:,} {'notification was' if total == 1 else 'notifications were'} left out"
    return Message(title, lines, [*links, Link("All open incidents", f"{console}/")], "warning")


def about_a_test(route_name: str, console: str) -> Message:
    line = f"The route {inert(route_name)} works. This is no incident."
    return Message("A test from casegraph", [line], [Link("Open the console", f"{console}/")])


def _page_of(episode: Episode, console: str) -> str:
    return f"{console}/incidents/{path_step(episode.id)}"


def _headline(episode: Episode) -> str:
    first_line, _, _ = episode.text.strip().partition("\n")
    scene = inert(episode.scene, _NAME_WIDTH)
    return f"{scene}: {inert(first_line or episode.id, _HEADLINE_WIDTH)}"


def _lead(diagnosis: Diagnosis) -> list[str]:
    cause = likely_cause(diagnosis)
    if cause:
        chance = _percent(cause.probability)
        caveat = "" if diagnosis.calibrated else ", from few cases"
        lines = [f"Likely cause: {inert(cause.cause)} ({chance}{caveat})"]
        rivals = (each for each in diagnosis.causes[1:] if each.probability >= _SERIOUS_RIVAL)
        lines += [f"Or: {inert(each.cause)} ({_percent(each.probability)})" for each in rivals]
    else:
        lines = ["Likely cause: unknown. I have not seen this before."]
    if diagnosis.suspects:
        suspect = diagnosis.suspects[0]
        component = inert(suspect.component, _NAME_WIDTH)
        sign = f". {inert(suspect.signals[0].text)}" if suspect.signals else ""
        lines.append(f"Suspect: {component} ({_percent(suspect.probability)}){sign}")
    return lines


def _next_step(diagnosis: Diagnosis) -> list[str]:
    step = diagnosis.next_step
    if step is None:
        return []
    line = f"Next step: {inert(step.headline)}"
    if step.kind == "fix":
        return [f"{line} ({_percent(step.chance)} to work)"]
    return [f"{line}. {inert(step.reason)}" if step.kind == "escalate" else line]


def _precedent(diagnosis: Diagnosis) -> list[str]:
    if not diagnosis.precedents:
        return []
    nearest = diagnosis.precedents[0]
    text = inert(nearest.text or nearest.id, _HEADLINE_WIDTH)
    found = f"cause: {inert(nearest.cause, _HEADLINE_WIDTH)}" if nearest.cause else "unconfirmed"
    if nearest.action:
        found += f"; fix: {inert(nearest.action, _HEADLINE_WIDTH)}"
    return [f"Nearest precedent: {text} ({nearest.time:%Y-%m-%d}, {found})"]


def _percent(chance: float) -> str:
    return f"{min(chance, SUREST):.0%}"
