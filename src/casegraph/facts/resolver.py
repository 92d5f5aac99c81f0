"""Resolves a fact: the hard filters, fresh values for stale ones, then the vote."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import combinations
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from casegraph.core.validation import Model
from casegraph.core.values import Clock, GivenTime, Name, Text, microseconds
from casegraph.errors import CasegraphError, ConflictError, StaleFactError
from casegraph.facts.misdated import has_unknown_age, present, redated
from casegraph.facts.models import EVERY_SCENE, Fact, GivenFact, Policy
from casegraph.facts.policies import Judge, PolicyVerdict
from casegraph.facts.results import Candidate, Resolution
from casegraph.facts.rows import FactRow, chain_name
from casegraph.facts.scenes import Scenes
from casegraph.facts.spellings import FactSpellings
from casegraph.facts.stores import Stores
from casegraph.facts.voting import Ballot, escalations
from casegraph.facts.writer import FactWriter
from casegraph.graph_model.inputs import accept
from casegraph.settings import Settings

LiveSource = Callable[[Fact], Any]
Names = Annotated[
    tuple[Name, ...],
    Field(max_length=1000),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
_SCENES_TO_PAIR = 12


class Viewpoint(Model):
    """Who asks, and for what task."""

    scenes: Names = ()
    roles: Names = ()
    task: Text = ""
    owner: Name | None = None

    def sees(self, fact: Fact) -> bool:
        mine = self.owner is None or fact.holder in ("", self.owner)
        return mine and (fact.role is None or fact.role in self.roles)


class Lookup(Viewpoint):
    subject: Name
    predicate: Name
    as_of: GivenTime | None = None
    policy: Policy | None = None


class Resolver:
    def __init__(
        self,
        stores: Stores,
        writer: FactWriter,
        spellings: FactSpellings,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self._stores, self._writer, self._spellings = stores, writer, spellings
        self._settings, self._scenes, self._clock = settings, Scenes(settings), clock
        self.judges: dict[str, tuple[Judge, float]] = {}
        self.sources: dict[str, LiveSource] = {}

    def resolve(self, lookup: Lookup) -> Resolution:
        in_force, now = self._in_force(lookup.subject, lookup.predicate, lookup.as_of)
        visible = [fact for fact in in_force if lookup.sees(fact)]
        facts = _that_count(self._scenes.facts_in(self.scenes_for(lookup), visible))
        # The asker's own preferences come before the general ones, and those before other people's.
        facts = [fact for fact in facts if fact.holder == (lookup.owner or "")] or facts
        stale = {fact.id for fact in facts if _is_stale(fact, lookup.as_of or now, now)}
        facts = [fact for fact in facts if fact.id not in stale or not _is_outdated(fact, facts)]
        failures: dict[str, StaleFactError] = {}
        for at, fact in enumerate(facts):
            if fact.id in stale:
                try:
                    facts[at] = self._refreshed(fact, lookup.as_of)
                except StaleFactError as error:
                    failures[fact.id] = error
        if not facts:
            others = ", ".join(sorted({fact.scene for fact in visible}))
            reason = "No fact applies." + f" Other scenes have one: {others}." * bool(others)
            return Resolution(
                subject=lookup.subject,
                predicate=lookup.predicate,
                scenes=lookup.scenes,
                reason=reason,
            )
        answer = self._settled(lookup, facts, list(failures))
        if answer.conflict and failures:
            raise next(iter(failures.values()))
        return answer

    def scenes_for(self, viewpoint: Viewpoint) -> set[str]:
        return {
            *viewpoint.scenes,
            EVERY_SCENE,
            *escalations(viewpoint.task, self._settings.escalation_words),
        }

    def conflicts(self, viewpoint: Viewpoint) -> list[Resolution]:
        now, found = self._clock(), list[Resolution]()
        topics: dict[tuple[str, str], list[FactRow]] = {}
        for row in self._stores.facts.by_topic(self._stores.facts.contested(microseconds(now))):
            topics.setdefault((row.topic, row.fact.holder if row.fact else ""), []).append(row)
        for rows in topics.values():
            at = present(now, rows)
            in_force = _holding(redated(rows, now), at)
            facts = [f for f in in_force if viewpoint.sees(f) and not _is_stale(f, at, at)]
            open_in: list[set[str]] = []
            for scenes in [viewpoint.scenes] if viewpoint.scenes else _scene_sets(facts):
                chosen = _that_count(self._scenes.facts_in({*scenes, EVERY_SCENE}, facts))
                if chosen and not any(each and each <= set(scenes) for each in open_in):
                    lookup = Lookup(
                        subject=chosen[0].subject, predicate=chosen[0].predicate, scenes=scenes
                    )
                    if (answer := self._settled(lookup, chosen, ())).conflict:
                        open_in.append(set(scenes))
                        found.append(answer)
        return sorted(found, key=lambda each: (each.subject, each.predicate, each.scenes))

    def _in_force(
        self, subject: str, predicate: str, as_of: datetime | None = None
    ) -> tuple[list[Fact], datetime]:
        """The facts that hold now or at `as_of`, and the time now."""
        now = self._clock()
        read = partial(self._stores.facts.current, at=microseconds(min(as_of or now, now)))
        rows = self._spellings.rows_of(subject, predicate, read)
        latest = present(now, rows)
        return _holding(redated(rows, now), as_of or latest), latest

    def _settled(self, lookup: Lookup, facts: Sequence[Fact], unknown: Sequence[str]) -> Resolution:
        escalated = escalations(lookup.task, self._settings.escalation_words)
        ballot = Ballot(
            priorities=self._scenes.respelled(self._settings.scene_priorities, facts),
            escalated=self._scenes.respelled(escalated, facts),
            policy=lookup.policy,
            judges=self.judges,
        )
        verdict, whys = ballot.decide(facts, unknown)
        if len({fact.holder for fact in facts}) > 1 and len({fact.answer for fact in facts}) > 1:
            verdict = PolicyVerdict((), "these are several owners' preferences, so name the owner")
            whys = dict.fromkeys(whys, verdict.why)
        oldest = min(facts, key=lambda fact: (fact.recorded, fact.id))
        won = {fact.id for fact in verdict.winners}
        candidates = (
            Candidate(
                **fact.model_dump(include={"id", "unit", "scene", "source", "trust", "valid_from"}),
                value=None if fact.id in unknown else fact.value,
                won=fact.id in won,
                why="it is stale, and could not change the answer"
                if fact.id in unknown
                else whys[fact.id],
            )
            for fact in sorted(
                facts, key=lambda fact: (fact.id not in won, fact.scene, fact.source)
            )
        )
        return Resolution(
            subject=oldest.subject,
            predicate=oldest.predicate,
            scenes=lookup.scenes,
            value=verdict.value if won else None,
            unit=verdict.unit,
            reason=f"{'Settled' if won else 'Open conflict'}: {verdict.why}.",
            conflict=not won,
            fact=verdict.winners[0] if won else None,
            candidates=tuple(candidates),
        )

    def _refreshed(self, fact: Fact, as_of: datetime | None) -> Fact:
        stale = f"{fact.subject} {fact.predicate} from {fact.source} is older than its {fact.fresh_for:g} s window"
        if as_of:
            raise StaleFactError(f"{stale} at that time. Leave as_of out to have it fetched.")
        fetch = self.sources.get(fact.live_source or "")
        if fetch is None:
            advice = (
                f"Register {fact.live_source!r} with facts.register_source."
                if fact.live_source
                else "Update it."
            )
            raise StaleFactError(f"{stale}. {advice}")
        try:
            given = accept(
                GivenFact,
                fact.claim() | {"value": fetch(fact)},
                scrub_secrets=self._settings.scrub_secrets,
            )
        except Exception as error:
            detail = (
                error if isinstance(error, CasegraphError) else f"{type(error).__name__}: {error}"
            )
            raise StaleFactError(f"{stale}, and {fact.live_source!r} failed: {detail}") from error
        try:
            # The swap fails if the fact was updated or erased during the fetch, so neither is undone.
            fresh = self._writer.add(given, fact.id)
        except ConflictError as error:
            others, now = self._in_force(fact.subject, fact.predicate)
            for other in others:
                is_successor = (chain_name(other), other.role) == (chain_name(fact), fact.role)
                if is_successor and not _is_stale(other, now, now):
                    return other
            raise StaleFactError(f"{stale}, and it changed during the fetch. Ask again.") from error
        if fresh.state != "accepted":
            raise StaleFactError(f"{stale}, and its new value waits for review as {fresh.id}.")
        return fresh


def _that_count(facts: list[Fact]) -> list[Fact]:
    """Untrusted facts take no part in an answer, unless there are no others."""
    return [fact for fact in facts if fact.vouched] or facts


def _is_stale(fact: Fact, moment: datetime, now: datetime) -> bool:
    return fact.is_stale(moment) or (fact.fresh_for is not None and has_unknown_age(fact, now))


def _is_outdated(stale: Fact, rivals: Sequence[Fact]) -> bool:
    """Whether it cannot be fetched, and has been followed by a value that is trusted as much."""
    return not stale.live_source and any(
        rival.scene == stale.scene
        and rival.rank >= stale.rank
        and rival.valid_from > stale.valid_from
        for rival in rivals
    )


def _holding(rows: Sequence[FactRow], moment: datetime) -> list[Fact]:
    return [row.fact for row in rows if row.fact and row.fact.holds_at(moment)]


def _scene_sets(facts: Sequence[Fact]) -> Iterator[tuple[str, ...]]:
    """The tasks that could meet a conflict: those with no scene, one, two or all of them."""
    scenes = sorted({fact.scene for fact in facts} - {EVERY_SCENE})
    for size in range(3 if len(scenes) <= _SCENES_TO_PAIR else 2):
        yield from combinations(scenes, size)
    if len(scenes) > 2:
        yield tuple(scenes)
