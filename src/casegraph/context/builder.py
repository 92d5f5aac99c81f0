"""Asks the three memories for a context. One that is down gives nothing, and the answer says so."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from casegraph.audit.access_log import AccessLog
from casegraph.context.items import episodic_items, semantic_items, working_items
from casegraph.context.packing import pack
from casegraph.context.results import Context, Item, Phase
from casegraph.core.values import Clock, Id
from casegraph.diagnosis.diagnoser import Diagnoser, incident_of
from casegraph.errors import EmbedderError, NotFoundError, StoreError
from casegraph.facts.models import EVERY_SCENE
from casegraph.facts.resolver import Viewpoint
from casegraph.facts.searcher import FactQuestion, Searcher
from casegraph.facts.usage import Used
from casegraph.graph_model.models import Episode
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import Task
from casegraph.working_memory.tokens import TokenCounter

_IMPORTANT_FACTS, _RELEVANT_FACTS = 5, 10
_QUESTION_LENGTH = 2000


class Request(Viewpoint):
    """`task` is here the task's id."""

    episode: Id | None = None
    budget: Annotated[int, Field(ge=0, le=10_000_000)] = 2000
    phase: Phase = "diagnosing"


@dataclass(frozen=True)
class ContextBuilder:
    keeper: Tasks
    diagnoser: Diagnoser
    searcher: Searcher
    log: AccessLog
    clock: Clock

    def build(self, request: Request, count: TokenCounter) -> Context:
        began, settings = time.perf_counter(), self.keeper.settings
        self.keeper.land_idle()
        down: dict[str, str] = {}
        items: list[Item] = []
        task = episode = None
        if request.task:
            with _noting("working", down):
                task, _ = self.keeper.read(request.task, request.episode)
                items += working_items(task)
        with _noting("episodic", down):
            if id := task.episode if task else request.episode:
                episode = self.keeper.recorder.get(id)
                diagnosis = self.diagnoser.unlogged(incident_of(episode))
                items += list(
                    episodic_items(episode, diagnosis, self._precedent, request.phase, self.clock())
                )
        with _noting("semantic", down):
            items += list(self._semantic(request, task, episode))

        notice = (
            f"Degraded: no {' or '.join(down)} memory. {settings.fallback_advice}\n" if down else ""
        )
        shares = settings.fixing_shares if request.phase == "fixing" else settings.diagnosing_shares
        kept, text = pack(items, notice, request.budget, shares, count)
        used: list[Used] = [
            ("fact" if item.memory == "semantic" else "episode", item.id, item.score)
            for item in kept
            if item.memory == "semantic" or item.kind in ("cause", "lesson", "precedent")
        ]
        return Context(
            text=text,
            tokens=count(text),
            items=tuple(kept),
            omitted=len(items) - len(kept),
            degraded=bool(down),
            reason=" ".join(dict.fromkeys(down.values())) or None,
            advice=settings.fallback_advice if down else None,
            query_id=self.log.record("context", request, used, began),
        )

    def _precedent(self, id: str) -> Episode | None:
        with suppress(NotFoundError):
            return self.keeper.recorder.get(id)
        return None

    def _semantic(
        self, request: Request, task: Task | None, episode: Episode | None
    ) -> Iterator[Item]:
        about = episode or task
        said = [task.intent, *(turn.text for turn in task.turns[-1:])] if task else []
        question = " ".join(
            part[:_QUESTION_LENGTH] for part in [*said, episode.text if episode else ""]
        ).strip()
        whole = " ".join([*said, episode.text if episode else ""])[-1_000_000:]
        if request.task and task is None:
            # The task cannot be read, and may be an emergency.
            whole = " ".join(
                word for words in self.keeper.settings.escalation_words.values() for word in words
            )
        scenes = (*request.scenes, about.scene if about else EVERY_SCENE)
        search = FactQuestion(
            text=question or scenes[-1],
            scenes=scenes,
            roles=request.roles,
            task=whole,
            owner=about.owner if about else None,
            general=True,
            k=_RELEVANT_FACTS,
        )
        important = self.searcher.important(search.model_copy(update={"k": _IMPORTANT_FACTS}))
        return semantic_items(important, self.searcher.search(search), self.clock())


@contextmanager
def _noting(memory: str, down: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except (StoreError, EmbedderError) as error:
        down[memory] = str(error)
