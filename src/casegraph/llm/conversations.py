"""From a task: its intent, the facts and preferences that it states, and its summaries.

Summaries have two levels: one for each section of turns, and an overview of the sections.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from casegraph.core.keys import key_of
from casegraph.facts.models import EVERY_SCENE
from casegraph.llm import questions
from casegraph.llm.guard import prepared
from casegraph.llm.ledger import Source
from casegraph.llm.proposed_facts import ProposedFacts
from casegraph.llm.questions import Intent
from casegraph.llm.reading import Reading
from casegraph.working_memory.changes import changed
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import Gloss, GlossKind, Task, Turn

_USES = ("intent", "facts", "section", "overview")
# Both were chosen by judgement.
_SECTION_TURNS = 10
_SECTIONS_KEPT = 20
"""The overview carries on what older ones said."""


class _Stretch(NamedTuple):
    """Turns that fit one question. `end` counts the conversation's turns up to its last."""

    passages: list[str]
    end: int
    is_full: bool


def _source(use: str, task: Task, version: int = 0) -> Source:
    if task.clearings and use != "intent":
        version = key_of(str(task.clearings), str(version))
    return Source.named(use, task.run, version=version, episodes=[task.episode])


class Conversations:
    def __init__(self, reading: Reading, tasks: Tasks, facts: ProposedFacts) -> None:
        self._reading = reading
        self._tasks = tasks
        self._facts = facts

    def read_all(self) -> None:
        """Those that will expire first are read first."""
        tasks = sorted(self._tasks.live(), key=lambda task: task.expires)
        self._reading.forget_all_but(_USES, {key_of(task.run) for task in tasks})
        for task in tasks:
            if task.withheld:
                continue
            self._read_facts(task)
            if not task.finished:
                self._read_intent(task)
                self._summarise(task)

    def _read_intent(self, task: Task) -> None:
        if not task.intent.strip():
            return

        def parse() -> None:
            for intent in self._reading.ask(questions.INTENT, [task.intent]):
                self._gloss(task, "intent", _worded(intent), intent.quotes)

        self._reading.attend(_source("intent", task, key_of(task.intent)), parse)

    def _read_facts(self, task: Task) -> None:
        turns = self._tasks.transcript(task, task.turns_read)
        for stretch in _stretches(turns, task.turns_read, self._reading.room, len(turns)):
            source = _source("facts", task, stretch.end)
            if not self._reading.attend(source, partial(self._extract, task, stretch)):
                return
            self._note_progress(task, turns_read=stretch.end)
        if task.unread:
            self._tasks.annotate(task, partial(changed, unread=None))

    def _note_progress(self, task: Task, **counts: int) -> Task | None:
        """Not in a conversation that has been cleared since, whose turns are new ones."""

        def note(latest: Task) -> Task:
            return changed(latest, **counts) if latest.clearings == task.clearings else latest

        return self._tasks.annotate(task, note)

    def _extract(self, task: Task, stretch: _Stretch) -> None:
        for stated in self._reading.ask(questions.FACTS, stretch.passages):
            claim = stated.model_dump(exclude={"quotes"})
            claim["owner"] = task.owner
            claim["scene"] = EVERY_SCENE if stated.kind == "preference" else task.scene
            self._facts.propose(claim, stated.quotes, episodes=[task.episode], task=task.id)

    def _summarise(self, task: Task) -> None:
        """Only turns that have left the view need a summary."""
        start = task.turns_in_sections
        older = self._tasks.transcript(task, start)[: task.older_turns - start]
        for stretch in _stretches(older, start, self._reading.room, _SECTION_TURNS):
            source = _source("section", task, stretch.end)
            work = partial(self._section, task, stretch)
            if not stretch.is_full or not self._reading.attend(source, work):
                break
            latest = self._note_progress(task, turns_in_sections=stretch.end)
            if latest is None or latest.clearings != task.clearings:
                return
            task = latest
        sections = [gloss for gloss in task.glosses if gloss.kind == "section"]
        if len(sections) > 1:
            source = _source("overview", task, task.turns_in_sections)
            self._reading.attend(source, partial(self._overview, task, sections))

    def _section(self, task: Task, stretch: _Stretch) -> None:
        for summary in self._reading.ask(questions.SECTION, stretch.passages):
            self._gloss(task, "section", summary.text, summary.quotes, stretch.end)

    def _overview(self, task: Task, sections: list[Gloss]) -> None:
        earlier = [gloss for gloss in task.glosses if gloss.kind == "overview"]
        passages = [f"{gloss.text} ({' '.join(gloss.quotes)})" for gloss in earlier + sections]
        for summary in self._reading.ask(questions.OVERVIEW, passages):
            self._gloss(task, "overview", summary.text, summary.quotes, task.turns_in_sections)

    def _gloss(
        self, task: Task, kind: GlossKind, text: str, quotes: Sequence[str], end: int = 0
    ) -> None:
        """Its id follows from its words, so that nobody accepts words that they have not seen."""
        id = f"{key_of(task.run, kind, text, str(end)):x}"
        gloss = Gloss(id=id, kind=kind, text=text, quotes=tuple(quotes))

        def add(latest: Task) -> Task:
            if kind == "intent":
                is_stale = latest.intent != task.intent
            else:
                is_stale = latest.clearings != task.clearings
            if latest.finished or latest.withheld or is_stale:
                return latest
            most = _SECTIONS_KEPT if kind == "section" else 1
            alike = [each for each in latest.glosses if each.kind == kind and each.id != id]
            others = [each for each in latest.glosses if each.kind != kind]
            return changed(latest, glosses=(*others, *[*alike, gloss][-most:]))

        self._tasks.annotate(task, add)


def _stretches(turns: Sequence[Turn], start: int, room: int, most: int) -> Iterator[_Stretch]:
    passages: list[str] = []
    used = 0
    for before, turn in enumerate(turns, start):
        passage = prepared(f"{turn.role}: {turn.text}")[:room]
        if len(passages) == most or used + len(passage) > room:
            yield _Stretch(passages, before, is_full=True)
            passages = []
            used = 0
        passages.append(passage)
        used += len(passage)
    if passages:
        yield _Stretch(passages, start + len(turns), is_full=len(passages) == most)


def _worded(intent: Intent) -> str:
    parts = [f"Kind: {intent.kind}", f"Goal: {intent.goal.rstrip('.')}"]
    if intent.targets:
        parts.append(f"Targets: {', '.join(intent.targets)}")
    if intent.constraints:
        parts.append(f"Constraints: {'; '.join(intent.constraints)}")
    return ". ".join(parts)
