"""Records an investigation, one step in one transaction."""

import getpass
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Annotated, Any, Protocol

from pydantic import Field

from casegraph.core.ids import new_id
from casegraph.core.measuring import measured
from casegraph.core.validation import Model, checked
from casegraph.core.values import MAX_WORD, Clock, Conditions
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.graph_model import corrections, steps, trust
from casegraph.graph_model.duplicates import followed
from casegraph.graph_model.inputs import (
    GivenAttachment,
    GivenAttempt,
    GivenDecision,
    GivenFinding,
    GivenOutcome,
    GivenRetraction,
    GivenRuleOut,
    accept,
)
from casegraph.graph_model.models import OPENING, Correction, Decision, Episode, Outcome
from casegraph.graph_model.spellings import Spellings, entry_keys
from casegraph.index.kinds import Kinds
from casegraph.recording.actor import ACTOR as ACTOR
from casegraph.recording.draft import Draft
from casegraph.recording.naming import Naming, spelled_in
from casegraph.recording.openings import OPENINGS_KEY, announce
from casegraph.recording.reflector import ENTRIES, Reflecting
from casegraph.recording.rereading import NotYetReadError, Rereader
from casegraph.recording.scales import scales_for
from casegraph.recording.windows import (
    Fence,
    WindowStore,
    accept_case,
    bring,
    release_memory,
    with_spelled_reading,
)
from casegraph.recording.writer import Writer
from casegraph.reflection_rules.backtest import FailedPrecedents
from casegraph.reflection_rules.engine import NotUnderLockError, Runnable
from casegraph.settings import Settings
from casegraph.stores.store import Wanted
from casegraph.telemetry.sources import Paths, split_telemetry

Fields = Mapping[str, Any]


class _Lookup(Model):
    id: Annotated[str, Field(max_length=MAX_WORD)]


class _ReflectingStep(Protocol):
    def __call__(self, episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode: ...


class Recorder:
    def __init__(
        self,
        writer: Writer,
        windows: WindowStore,
        settings: Settings,
        clock: Clock,
        failed_precedents: FailedPrecedents,
    ) -> None:
        self._writer = writer
        self._windows = windows
        self.naming = Naming(writer)
        self._scrub = settings.scrub_secrets
        self._actor = settings.actor
        self._now = clock
        self._failed_precedents = failed_precedents
        self.functions: dict[str, Runnable] = {}

    @measured("episodic", "read")
    def get(self, id: str) -> Episode:
        id = checked(_Lookup, {"id": id}).id
        found = self._writer.read(Wanted(episodes=[id])).episode(id)
        if found is None:
            raise _no_episode(id)
        return found

    @measured("episodic", "read")
    def existing_id(self, id: str) -> str:
        """Refuses what `get` would, without parsing a record, which may be long."""
        id = checked(_Lookup, {"id": id}).id
        if id not in self._writer.read(Wanted(episodes=[id])).snapshot.episodes:
            raise _no_episode(id)
        return id

    def get_surviving(self, id: str) -> Episode:
        """The episode, or the one that it has been merged into."""
        episode = followed(self.get(id), self._writer.episode)
        if episode.duplicate_of:
            raise NotFoundError(
                f"Episode {id!r} was merged into {episode.duplicate_of!r}, which is gone."
            )
        return episode

    def holder_of(self, decision_id: str) -> str:
        """The id of the episode that a decision belongs to."""
        id = checked(_Lookup, {"id": decision_id}).id
        if id.endswith(OPENING):
            wanted = Wanted(episodes=[id.removesuffix(OPENING)])
        else:
            wanted = Wanted(decisions=[id])
        holders = list(self._writer.read(wanted).snapshot.episodes)
        if not holders:
            raise NotFoundError(f"There is no decision {id!r}.")
        return holders[0]

    @measured("episodic", "write")
    def start(self, fields: Fields, paths: Paths | None = None) -> str:
        now = self._now()
        case, brought = accept_case(fields, paths, now, scrub_secrets=self._scrub)
        id = case.id or new_id("ep")
        write_hash = case.write_hash()
        reading = brought.reading(case.time or now) if brought else None
        files = [brought.file(id)] if brought else []
        if brought:
            # Only the packed file is needed from here on, and the embedder needs the room.
            del brought
            release_memory()
        scales = scales_for(case.conditions, self._writer.index, lambda: case.scene)

        def change(fence: Fence, draft: Draft) -> None:
            fence.check(draft)
            existing = draft.episode(id)
            if existing and existing.write_hash == write_hash:
                return
            with spelled_in(draft) as spellings:
                respelled = spellings.case(case)
                conditions = scales.rescaled(respelled.conditions)
                rescaled = respelled.model_copy(update={"conditions": conditions})
                opened = steps.open_episode(rescaled, id, write_hash, now, ACTOR.get())
                if reading and existing is None:
                    opened = with_spelled_reading(opened, 0, reading, spellings)
            if existing is None:
                draft.put(opened)
                announce(draft, [opened], now)
            elif existing.write_hash != respelled.write_hash():
                raise steps.conflict("Episode", id)

        def commit(fence: Fence) -> None:
            conditions = [*case.conditions, *(reading.conditions if reading else ())]
            names = entry_keys(scene=case.scene, conditions=conditions, cause=case.cause)
            entries = [*names, *fence.entries, OPENINGS_KEY]
            wanted = Wanted(episodes=[id] if case.id else [], entries=entries)
            self._writer.write(wanted, partial(change, fence), [case.text] if case.text else [])

        self.naming.prepare()
        self._windows.keep(files, commit)
        return id

    def attach(self, episode_id: str, fields: Fields, paths: Paths | None = None) -> str:
        fields, telemetry = split_telemetry(fields)
        if not telemetry:
            raise InvalidInputError("Give series, logs, traces or a topology to attach.")
        before = self.get(episode_id)
        brought = bring(telemetry, paths, before.time, scrub_secrets=self._scrub)
        fields = {**fields, "window": brought.reference}
        given = accept(GivenAttachment, fields, scrub_secrets=self._scrub)
        id = given.id or new_id("d")
        rereader = Rereader(self._windows, brought)

        def step(episode: Episode, draft: Draft) -> Episode:
            after = steps.attach(episode, given, id, self._now(), ACTOR.get())
            return after if after is episode else rereader.applied(after, draft)

        def commit(fence: Fence) -> None:
            decisions = [id] if given.id else []
            self._revise_and_reread(episode_id, step, rereader, decisions, [given.text], fence)

        # Whatever can be refused is refused before a file is written.
        attached = steps.attach(before, given, id, self._now())
        if attached is before:
            return id
        rereader.read_ahead(attached)
        self.naming.prepare()
        self._windows.keep([brought.file(episode_id)], commit)
        return id

    def decide(self, episode_id: str, fields: Fields) -> str:
        given = accept(GivenDecision, fields, scrub_secrets=self._scrub)
        id = given.id or new_id("d")
        scales = self.scales_in(episode_id, given.conditions)

        def step(episode: Episode, draft: Draft) -> Episode:
            with spelled_in(draft) as spellings:
                conditions = spellings.conditions(
                    given.conditions, episode.scene, episode.decisions[-1].conditions
                )
                empty = [spellings.one("condition", name, episode.scene) for name in given.empty]
            respelled = given.model_copy(update={"conditions": conditions, "empty": tuple(empty)})
            rescaled = scales.rescaled(conditions)
            return steps.decide(episode, respelled, id, self._now(), ACTOR.get(), rescaled)

        self.naming.prepare()
        self._revise(
            episode_id,
            step,
            decisions=[id] if given.id else [],
            texts=[given.text],
            entries=entry_keys(conditions=[*given.conditions, *given.empty]),
        )
        return id

    def observe(self, episode_id: str, decision_id: str, fields: Fields) -> Outcome:
        given = accept(GivenOutcome, fields, scrub_secrets=self._scrub)
        id = given.id or new_id("o")

        def step(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
            after = steps.observe(episode, decision_id, given, id, self._now(), ACTOR.get())
            return after if after is episode else _reflected(after, decision_id, draft, reflecting)

        after = self._revise_and_reflect(episode_id, step)
        outcomes = after.decisions[steps.position_of(after, decision_id)].outcomes
        return next(outcome for outcome in outcomes if outcome.id == id)

    def attempt(self, episode_id: str, fields: Fields) -> Decision:
        """Returns the step, whose first outcome is the verdict and holds the reflections."""
        given = accept(GivenAttempt, fields, scrub_secrets=self._scrub)
        id = given.id or new_id("d")

        def step(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
            after = steps.attempt(episode, given, id, self._now(), ACTOR.get())
            return after if after is episode else _reflected(after, id, draft, reflecting)

        after = self._revise_and_reflect(
            episode_id, step, decisions=[id] if given.id else [], texts=[given.action]
        )
        return after.decisions[steps.position_of(after, id)]

    def rule_out(self, episode_id: str, fields: Fields) -> str:
        given = accept(GivenRuleOut, fields, scrub_secrets=self._scrub)
        id = given.id or new_id("d")

        def step(episode: Episode, draft: Draft) -> Episode:
            # Like a guess, it takes a known spelling, and never sets one.
            cause = Spellings(draft.snapshot.entries).known("cause", given.cause, episode.scene)
            return steps.rule_out(episode, given, cause, id, self._now(), ACTOR.get())

        self.naming.prepare()
        self._revise(
            episode_id,
            step,
            decisions=[id] if given.id else [],
            texts=[given.text],
            entries=entry_keys(cause=given.cause),
        )
        return id

    def retract(self, episode_id: str, fields: Fields, correction: Correction | None = None) -> str:
        """Returns the id of the retraction, which is an earlier one if there was one.

        A curator's comes with a `correction`, and counts at once even for a confirmed step.
        """
        given = accept(GivenRetraction, fields, scrub_secrets=self._scrub)
        id = given.id or new_id("d")
        rereader = Rereader(self._windows)

        def step(episode: Episode, draft: Draft) -> Episode:
            after = steps.retract(episode, given, id, self._now(), ACTOR.get())
            if correction:
                after = corrections.uphold_retraction(after, given.decision_id, correction)
            return after if after is episode else rereader.applied(after, draft)

        after = self._revise_and_reread(
            episode_id, step, rereader, decisions=[id] if given.id else [], texts=[given.text]
        )
        return next(each.id for each in after.decisions if each.retracts == given.decision_id)

    def propose(self, episode_id: str, fields: Fields) -> Episode:
        given = accept(GivenFinding, fields, scrub_secrets=self._scrub)

        def step(episode: Episode, draft: Draft) -> Episode:
            # A guess takes a known spelling, and never sets one.
            cause = Spellings(draft.snapshot.entries).known("cause", given.cause, episode.scene)
            return steps.propose(episode, given.model_copy(update={"cause": cause}), self._now())

        self.naming.prepare()
        return self._revise(episode_id, step, entries=entry_keys(cause=given.cause))

    def resolve(self, episode_id: str, fields: Fields, clear: Collection[str] = ()) -> Episode:
        given = accept(GivenFinding, fields, scrub_secrets=self._scrub)
        blank = [name for name in steps.ABOUT_THE_CAUSE if _is_blank(fields.get(name))]
        if any(name not in steps.ABOUT_THE_CAUSE or getattr(given, name) for name in clear):
            raise InvalidInputError(
                "`clear` lists those of component, detail and action that are not also given."
            )

        def step(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
            with spelled_in(draft) as spellings:
                cause = spellings.one("cause", given.cause, episode.scene)
                also = given.also and tuple(
                    spellings.known("cause", each, episode.scene) for each in given.also
                )
            respelled = given.model_copy(update={"cause": cause, "also": also})
            after = steps.resolve(
                episode, respelled, draft.curation, self.actor(), self._now(), blank, clear
            )
            if after is episode:
                return after
            return after.model_copy(update={"reflections": reflecting.on_resolve(draft, after)})

        self.naming.prepare()
        causes = (given.cause, *(given.also or ()))
        names = sorted({key for cause in causes for key in entry_keys(cause=cause)})
        resolved = self._revise_and_reflect(episode_id, step, names)
        confirmed = trust.confirmed_part(resolved) or resolved
        self.naming.hold_apart(confirmed.scene, confirmed.decisions[-1].conditions)
        return resolved

    def reflect_again(self, before: Episode, edited: Episode, decision_id: str) -> None:
        """Draw the lessons of an edited step afresh, and those that the edit took away."""
        for old, new in zip(before.decisions, edited.decisions, strict=True):
            if new.outcomes and (new.id == decision_id or new.outcomes != old.outcomes):
                self._revise_and_reflect(edited.id, partial(_reflected_again, new.id))
        # No rule runs on a cause that came with an imported case.
        if edited.confirmations and edited.confirmations[-1].write_hash:
            self._revise_and_reflect(edited.id, _resolution_reflected_again)

    def scales_in(self, episode_id: str, conditions: Conditions) -> Kinds:
        return scales_for(conditions, self._writer.index, lambda: self.get(episode_id).scene)

    def actor(self) -> str:
        return ACTOR.get() or self._actor or login_name()

    def reread(self, episode_id: str, version: int) -> bool:
        """Read again what an extractor before `version` read. False if there was nothing to do."""
        rereader = Rereader(self._windows, version=version)

        def step(episode: Episode, draft: Draft) -> Episode:
            after = rereader.applied(episode, draft)
            return after if after is episode else steps.revised(after)

        self.naming.prepare()
        self._revise_and_reread(episode_id, step, rereader)
        return rereader.changed_anything

    def _revise_and_reread(
        self,
        id: str,
        step: Callable[[Episode, Draft], Episode],
        rereader: Rereader,
        decisions: Sequence[str] = (),
        texts: Sequence[str] = (),
        fence: Fence | None = None,
    ) -> Episode:
        def fenced(episode: Episode, draft: Draft) -> Episode:
            if fence:
                fence.check(draft)
            return step(episode, draft)

        while True:
            entries = [*rereader.entries(), *(fence.entries if fence else ())]
            try:
                return self._revise(id, fenced, decisions, texts, entries)
            except NotYetReadError:
                rereader.catch_up()

    @measured("episodic", "write")
    def _revise_and_reflect(
        self,
        id: str,
        step: _ReflectingStep,
        names: Sequence[str] = (),
        decisions: Sequence[str] = (),
        texts: Sequence[str] = (),
    ) -> Episode:
        entries = [*ENTRIES, *names]
        reflecting = Reflecting([*self.functions.values()], self._failed_precedents, self._scrub)
        while True:
            try:
                after = self._revise(
                    id, partial(step, reflecting=reflecting), decisions, texts, entries
                )
            except NotUnderLockError:
                reflecting.catch_up()
            else:
                reflecting.finish()
                return after

    @measured("episodic", "write")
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
            steps.refuse_if_merged(before)
            after = step(before, draft)
            draft.put(after)
            return after

        return self._writer.write(Wanted([id], decisions, entries), change, texts)


def _reflected(episode: Episode, decision_id: str, draft: Draft, reflecting: Reflecting) -> Episode:
    """With the lessons of that decision's latest outcome. A retracted step teaches none."""
    position = steps.position_of(episode, decision_id)
    if episode.decisions[position].retracted:
        return episode
    return steps.reflected(episode, position, reflecting.on_outcome(draft, episode, position))


def _reflected_again(
    decision_id: str, episode: Episode, draft: Draft, reflecting: Reflecting
) -> Episode:
    """A confirmed outcome's lessons rest on confirmed steps alone."""
    position = steps.position_of(episode, decision_id)
    latest = episode.decisions[position].outcomes[-1]
    seen = (trust.confirmed_part(episode) if latest.confirmed else None) or episode
    seen_at = steps.position_of(seen, decision_id)
    if seen.decisions[seen_at].retracted:
        return episode
    lessons = reflecting.on_outcome(draft, seen, seen_at)
    if lessons == latest.reflections:
        return episode
    return steps.revised(steps.reflected(episode, position, lessons))


def _resolution_reflected_again(episode: Episode, draft: Draft, reflecting: Reflecting) -> Episode:
    confirmed = trust.confirmed_part(episode)
    lessons = reflecting.on_resolve(draft, confirmed) if confirmed else ()
    if lessons == episode.reflections:
        return episode
    return steps.revised(episode, reflections=lessons)


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _no_episode(id: str) -> NotFoundError:
    return NotFoundError(f"There is no episode {id!r}.")


@cache
def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers often run as a user id that has no name.
        return "unknown"
