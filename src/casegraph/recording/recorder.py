"""Records an investigation, one step in one transaction."""

import getpass
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from casegraph.errors import NotFoundError
from casegraph.graph_model import steps
from casegraph.graph_model.inputs import Case, GivenDecision, GivenFinding, GivenOutcome, accept
from casegraph.graph_model.models import OPENING, Episode, Outcome
from casegraph.graph_model.store import Wanted
from casegraph.graph_model.validation import Model, checked
from casegraph.graph_model.values import MAX_WORD, Clock
from casegraph.recording.draft import Draft
from casegraph.recording.reflector import ENTRIES, Reflecting
from casegraph.recording.writer import Writer
from casegraph.reflection_rules.backtest import FailedPrecedents
from casegraph.reflection_rules.engine import NotUnderLockError, Runnable
from casegraph.settings import Settings

Fields = Mapping[str, Any]
ACTOR: ContextVar[str | None] = ContextVar("actor", default=None)
"""Who a server is acting for, in this request."""


class _Lookup(Model):
    id: Annotated[str, Field(max_length=MAX_WORD)]


class Recorder:
    def __init__(self, writer: Writer, settings: Settings, clock: Clock, failed_precedents: FailedPrecedents) -> None:
        self._writer = writer
        self._scrub = settings.scrub_secrets
        self._actor = settings.actor
        self._now = clock
        self._failed_precedents = failed_precedents
        self.functions: dict[str, Runnable] = {}

    def get(self, id: str) -> Episode:
        id = checked(_Lookup, {"id": id}).id
        found = self._writer.read(Wanted(episodes=[id])).episode(id)
        if found is None:
            raise _no_episode(id)
        return found

    def holder_of(self, decision_id: str) -> str:
        """The id of the episode that a decision belongs to."""
        id = checked(_Lookup, {"id": decision_id}).id
        wanted = Wanted(episodes=[id.removesuffix(OPENING)]) if id.endswith(OPENING) else Wanted(decisions=[id])
        for holder in self._writer.read(wanted).snapshot.episodes:
            return holder
        raise NotFoundError(f"There is no decision {id!r}.")

    def start(self, fields: Fields) -> str:
        case = accept(Case, fields, scrub_secrets=self._scrub)
        id = case.id or _new_id("ep")
        episode = steps.open_episode(case, id, case.write_hash(), self._now(), ACTOR.get())

        def change(draft: Draft) -> None:
            existing = draft.episode(episode.id)
            if existing is None:
                draft.put(episode)
            elif existing.write_hash != episode.write_hash:
                raise steps.conflict("Episode", episode.id)

        self._writer.write(Wanted(episodes=[episode.id] if case.id else []), change, episode.texts)
        return episode.id

    def decide(self, episode_id: str, fields: Fields) -> str:
        given = accept(GivenDecision, fields, scrub_secrets=self._scrub)
        id = given.id or _new_id("d")
        taken = [id] if given.id else []
        self._revise(episode_id, lambda episode, _: steps.decide(episode, given, id, self._now(), ACTOR.get()), taken, [given.text])
        return id

    def observe(self, episode_id: str, decision_id: str, fields: Fields) -> Outcome:
        given = accept(GivenOutcome, fields, scrub_secrets=self._scrub)
        id = given.id or _new_id("o")

        def step(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
            after = steps.observe(episode, decision_id, given, id, self._now(), ACTOR.get())
            if after is episode:
                return after
            position = steps.position_of(after, decision_id)
            return steps.reflected(after, position, reflecting.on_outcome(draft, after, position))

        after = self._revise_and_reflect(episode_id, step)
        outcomes = after.decisions[steps.position_of(after, decision_id)].outcomes
        return next(outcome for outcome in outcomes if outcome.id == id)

    def propose(self, episode_id: str, fields: Fields) -> Episode:
        given = accept(GivenFinding, fields, scrub_secrets=self._scrub)
        return self._revise(episode_id, lambda episode, _: steps.propose(episode, given, self._now()))

    def resolve(self, episode_id: str, fields: Fields) -> Episode:
        given = accept(GivenFinding, fields, scrub_secrets=self._scrub)

        def step(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
            after = steps.resolve(episode, given, draft.curation, self.actor(), self._now())
            return (
                after
                if after is episode
                else after.model_copy(update={"reflections": reflecting.on_resolve(draft, after)})
            )

        return self._revise_and_reflect(episode_id, step)

    def actor(self) -> str:
        return ACTOR.get() or self._actor or _login_name()

    def _revise_and_reflect(self, id: str, step: Callable[[Episode, Draft, Reflecting], Episode]) -> Episode:
        reflecting = Reflecting([*self.functions.values()], self._failed_precedents, self._scrub)
        while True:
            try:
                after = self._revise(id, lambda episode, draft: step(episode, draft, reflecting), entries=ENTRIES)
            except NotUnderLockError:
                reflecting.catch_up()
            else:
                reflecting.finish()
                return after

    def _revise(
        self,
        id: str,
        step: Callable[[Episode, Draft], Episode],
        decisions: Sequence[str] = (),
        texts: Sequence[str] = (),
        entries: Sequence[str] = (),
    ) -> Episode:
        def change(draft: Draft) -> Episode:
            before = draft.episode(id)
            if before is None:
                raise _no_episode(id)
            after = step(before, draft)
            draft.put(after)
            return after

        return self._writer.write(Wanted([id], decisions, entries), change, texts)


def _new_id(kind: str) -> str:
    return f"{kind}-{uuid.uuid4().hex[:20]}"


def _no_episode(id: str) -> NotFoundError:
    return NotFoundError(f"There is no episode {id!r}.")


@cache
def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers often run as a user id that has no name.
        return "unknown"
