"""Asks the three memories for a context. One that is down gives nothing, and it says so."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from casegraph.audit.access_log import AccessLog
from casegraph.context.episodic import cited_precedents, episodic_items
from casegraph.context.packing import pack
from casegraph.context.results import Context, Item, Phase
from casegraph.context.semantic import pinned_items, semantic_items
from casegraph.context.small_talk import is_small_talk
from casegraph.context.standing import Standing
from casegraph.context.working import working_items
from casegraph.core.measuring import measured
from casegraph.core.values import MAX_TEXT, Clock, Id
from casegraph.diagnosis.diagnoser import Diagnoser
from casegraph.diagnosis.incident import incident_of
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import EmbedderError, NotFoundError, StoreError
from casegraph.facts.models import EVERY_SCENE
from casegraph.facts.resolver import Viewpoint
from casegraph.facts.searcher import FactQuestion, Searcher
from casegraph.facts.usage import Used
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.models import Decision, Episode
from casegraph.index.tenant import Index
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.landing import has_findings, landing
from casegraph.working_memory.models import Task
from casegraph.working_memory.tokens import TokenCounter

_QUESTION_PART_LENGTH = 2000
"""The characters that are searched for, of each of the intent, latest turn and episode's text."""
_CITE_AN_EPISODE = ("cause", "lesson", "precedent")
"""The kinds of item whose id is that of a past episode."""

_SKIPPED = "Retrieval skipped: the turn is only a greeting or thanks."


class Request(Viewpoint):
    """`task` is here the task's id."""

    episode: Id | None = None
    budget: Annotated[int, Field(ge=0, le=10_000_000)] = 2000
    phase: Phase = "diagnosing"


@dataclass(frozen=True)
class ContextBuilder:
    keeper: Tasks
    diagnoser: Diagnoser
    index: Index
    searcher: Searcher
    log: AccessLog
    clock: Clock

    def build(
        self, request: Request, count: TokenCounter, diagnosis: Diagnosis | None = None
    ) -> Context:
        """`diagnosis` is the episode's, where the caller has just made it and names no task."""
        began = time.perf_counter()
        settings = self.keeper.settings
        self.keeper.land_idle()
        down: dict[str, str] = {}
        items: list[Item] = []
        task = episode = standing = None
        if request.task:
            with _noting("working", down), measured("working", "context"):
                task, _ = self.keeper.read(request.task, request.episode)
                items += working_items(task)
        is_idle = task is not None and _ends_in_small_talk(task)
        with _noting("episodic", down), measured("episodic", "context"):
            episode_id = task.episode if task else request.episode
            if episode_id:
                episode = self.keeper.recorder.get_surviving(episode_id)
            if episode and task and is_idle:
                # A step since then means that the work has gone on.
                is_idle = all(step.time <= task.updated for step in episode.decisions)
            if episode and not is_idle:
                standing = self._standing(
                    _with_the_task(episode, task) if task else episode, diagnosis
                )
                items += self._episodic(standing, request.phase)
        with _noting("semantic", down), measured("semantic", "context"):
            question = self._fact_question(request, task, episode)
            if is_idle:
                items += pinned_items(self.searcher, question, None, self.clock())
            else:
                items += semantic_items(self.searcher, question, standing, self.clock())

        notice = f"{_SKIPPED}\n" if is_idle else ""
        if down:
            notice += f"Degraded: no {' or '.join(down)} memory. {settings.fallback_advice}\n"
        shares = settings.fixing_shares if request.phase == "fixing" else settings.diagnosing_shares
        kept, text = pack(items, notice, request.budget, shares, count)
        used: list[Used] = [
            ("fact" if item.memory == "semantic" else "episode", item.id, item.score)
            for item in kept
            if item.memory == "semantic" or item.kind in _CITE_AN_EPISODE
        ]
        return Context(
            text=text,
            tokens=count(text),
            items=tuple(kept),
            omitted=len(items) - len(kept),
            degraded=bool(down),
            reason=" ".join(dict.fromkeys(down.values())) or None,
            advice=settings.fallback_advice if down else None,
            skipped=_SKIPPED if is_idle else None,
            query_id=self.log.record("context", request, used, began),
        )

    def _standing(self, episode: Episode, diagnosis: Diagnosis | None) -> Standing:
        if diagnosis is None or diagnosis.degraded:
            incident = incident_of(episode)
            diagnosis = self.diagnoser.unlogged(incident)
            self.diagnoser.keep_if_first(incident, diagnosis)
        return Standing(episode, diagnosis, read_curation(self.index.view(episode.scene).entries))

    def _episodic(self, standing: Standing, phase: Phase) -> list[Item]:
        precedents = {}
        for id, _ in cited_precedents(standing):
            with suppress(NotFoundError):
                precedents[id] = self.keeper.recorder.get(id)
        return episodic_items(standing, precedents, phase, self.clock())

    def _fact_question(
        self, request: Request, task: Task | None, episode: Episode | None
    ) -> FactQuestion:
        said = []
        if task:
            said.append(task.intent)
            if task.turns:
                said.append(task.turns[-1].text)
        said.append(episode.text if episode else "")
        text = "\n".join(part[:_QUESTION_PART_LENGTH] for part in said).strip()
        if request.task and task is None:
            # The task cannot be read, and may be an emergency, so every scene is escalated.
            escalating = self.keeper.settings.escalation_words.values()
            said = [word for words in escalating for word in words]
        about = episode or task
        scene = about.scene if about else EVERY_SCENE
        return FactQuestion(
            text=text or scene,
            scenes=(*request.scenes, scene),
            roles=request.roles,
            task=" ".join(said)[-MAX_TEXT:],
            owner=about.owner if about else None,
            general=True,
            broad=episode is not None,
        )


def _ends_in_small_talk(task: Task) -> bool:
    """Whether that is the last thing to have happened in it."""
    if not task.turns:
        return False
    latest = task.turns[-1]
    return latest.time >= task.updated and is_small_talk(latest.text)


def _with_the_task(episode: Episode, task: Task) -> Episode:
    """As it will be once the task has ended and left its steps there."""
    if not has_findings(task) and not task.evidence:
        return episode
    recorded = {step.id for step in episode.decisions}
    known = episode.decisions[-1].conditions
    to_come = [
        Decision(**delivery.fields, conditions=known)
        for delivery in landing(task, "is open", task.updated)
        if delivery.fields["id"] not in recorded
    ]
    return episode.with_decisions([*episode.decisions, *to_come])


@contextmanager
def _noting(memory: str, down: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except (StoreError, EmbedderError) as error:
        down[memory] = str(error)
