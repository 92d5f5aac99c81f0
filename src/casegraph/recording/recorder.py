"""Records an investigation, one step in one transaction."""

import getpass
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from casegraph.core.validation import Model, checked
from casegraph.core.values import MAX_WORD, Clock
from casegraph.errors import NotFoundError
from casegraph.graph_model import steps
from casegraph.graph_model.inputs import Case, GivenDecision, GivenFinding, GivenOutcome, accept
from casegraph.graph_model.models import OPENING, Episode, Outcome
from casegraph.graph_model.spellings import Spellings, entry_keys
from casegraph.recording.draft import Draft
from casegraph.recording.naming import Naming, spelled_in
from casegraph.recording.reflector import ENTRIES, Reflecting
from casegraph.recording.writer import Writer
from casegraph.reflection_rules.backtest import FailedPrecedents
from casegraph.reflection_rules.engine import NotUnderLockError, Runnable
from casegraph.settings import Settings
from casegraph.stores.store import Wanted

Fields = Mapping[str, Any]
ACTOR: ContextVar[str | None] = ContextVar("actor", default=None)
"""Who a server is acting for, in this request."""


class _Lookup(Model):
    id: Annotated[str, Field(max_length=MAX_WORD)]


class Recorder:
    def __init__(
        self, writer: Writer, settings: Settings, clock: Clock, failed_precedents: FailedPrecedents
    ) -> None:
        self._writer = writer
        self._naming = Naming(writer)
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
        wanted = (
            Wanted(episodes=[id.removesuffix(OPENING)])
            if id.endswith(OPENING)
            else Wanted(decisions=[id])
        )
        for holder in self._writer.read(wanted).snapshot.episodes:
            return holder
        raise NotFoundError(f"There is no decision {id!r}.")

    def start(self, fields: Fields) -> str:
        case = accept(Case, fields, scrub_secrets=self._scrub)
        id = case.id or _new_id("ep")
        write_hash, now, actor = case.write_hash(), self._now(), ACTOR.get()

        def change(draft: Draft) -> None:
            existing = draft.episode(id)
            if existing and existing.write_hash == write_hash:
                return
            with spelled_in(draft) as spellings:
                respelled = spellings.case(case)
            if existing is None:
                draft.put(steps.open_episode(respelled, id, write_hash, now, actor))
            elif existing.write_hash != respelled.write_hash():
                raise steps.conflict("Episode", id)

        self._naming.prepare()
        names = entry_keys(scene=case.scene, conditions=case.conditions, cause=case.cause)
        wanted = Wanted(episodes=[id] if case.id else [], entries=names)
        self._writer.write(wanted, change, [case.text] if case.text else [])
        return id

    def decide(self, episode_id: str, fields: Fields) -> str:
        given = accept(GivenDecision, fields, scrub_secrets=self._scrub)
        id = given.id or _new_id("d")
        taken = [id] if given.id else []

        def step(episode: Episode, draft: Draft) -> Episode:
            with spelled_in(draft) as spellings:
                conditions = spellings.conditions(given.conditions)
            respelled = given.model_copy(update={"conditions": conditions})
            return steps.decide(episode, respelled, id, self._now(), ACTOR.get())

        self._naming.prepare()
        self._revise(episode_id, step, taken, [given.text], entry_keys(conditions=given.conditions))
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

        def step(episode: Episode, draft: Draft) -> Episode:
            # A guess takes a known spelling, and never sets one.
            cause = Spellings(draft.snapshot.entries).known("cause", given.cause)
            return steps.propose(episode, given.model_copy(update={"cause": cause}), self._now())

        self._naming.prepare()
        return self._revise(episode_id, step, entries=entry_keys(cause=given.cause))

    def resolve(self, episode_id: str, fields: Fields) -> Episode:
        given = accept(GivenFinding, fields, scrub_secrets=self._scrub)

        blank = [name for name in steps.ABOUT_THE_CAUSE if _is_blank(fields.get(name))]

        def step(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
            with spelled_in(draft) as spellings:
                respelled = given.model_copy(update={"cause": spellings.one("cause", given.cause)})
            after = steps.resolve(
                episode, respelled, draft.curation, self.actor(), self._now(), blank
            )
            if after is episode:
                return after
            return after.model_copy(update={"reflections": reflecting.on_resolve(draft, after)})

        self._naming.prepare()
        return self._revise_and_reflect(episode_id, step, entry_keys(cause=given.cause))

    def actor(self) -> str:
        return ACTOR.get() or self._actor or _login_name()

    def _revise_and_reflect(
        self,
        id: str,
        step: Callable[[Episode, Draft, Reflecting], Episode],
        names: Sequence[str] = (),
    ) -> Episode:
        entries = [*ENTRIES, *names]
        reflecting = Reflecting([*self.functions.values()], self._failed_precedents, self._scrub)
        while True:
            try:
                after = self._revise(
                    id, lambda episode, draft: step(episode, draft, reflecting), entries=entries
                )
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


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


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
