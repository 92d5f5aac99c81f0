"""Resolves a fact: the hard filters, fresh values for stale ones, then the vote."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import combinations
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from casegraph.errors import CasegraphError, ConflictError, StaleFactError
from casegraph.facts.chains import present
from casegraph.facts.models import EVERY_SCENE, Fact, GivenFact, Policy
from casegraph.facts.policies import Judge, Verdict
from casegraph.facts.results import Candidate, Resolution
from casegraph.facts.rows import Row, chain_name, topic_key
from casegraph.facts.stores import Stores
from casegraph.facts.voting import Ballot, escalations
from casegraph.facts.writer import FactWriter
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.validation import Model
from casegraph.graph_model.values import Clock, GivenTime, Name, Text, microseconds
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
    def __init__(self, stores: Stores, writer: FactWriter, settings: Settings, clock: Clock) -> None:
        self._stores, self._writer, self._settings, self._clock = stores, writer, settings, clock
        self.judges: dict[str, tuple[Judge, float]] = {}
        self.sources: dict[str, LiveSource] = {}

    def resolve(self, lookup: Lookup) -> Resolution:
        topic, now = topic_key(self._stores.tenant, lookup.subject, lookup.predicate), self._clock()
        rows = self._stores.facts.current(topic, microseconds(lookup.as_of or now))
        now = present(now, rows)
        visible = [fact for fact in _in_force(rows, lookup.as_of or now) if lookup.sees(fact)]
        scenes = self.scenes_for(lookup)
        facts = [fact for fact in visible if fact.scene in scenes]
        # The asker's own preferences come before the general ones, and those before other people's.
        if any(fact.rank and not fact.holder for fact in facts):
            facts = [fact for fact in facts if fact.rank or not fact.holder]
        facts = [fact for fact in facts if fact.holder == (lookup.owner or "")] or facts
        moment = lookup.as_of or now
        facts = [fact for fact in facts if not _is_outdated(fact, facts, moment)]
        failures: dict[str, StaleFactError] = {}
        for at, fact in enumerate(facts):
            if fact.is_stale(moment):
                try:
                    facts[at] = self._refreshed(fact, lookup.as_of)
                except StaleFactError as error:
                    failures[fact.id] = error
        if not facts:
            others = ", ".join(sorted({fact.scene for fact in visible}))
            reason = "No fact applies." + f" Other scenes have one: {others}." * bool(others)
            return Resolution(subject=lookup.subject, predicate=lookup.predicate, scenes=lookup.scenes, reason=reason)
        answer = self._settled(lookup, facts, list(failures))
        if answer.conflict and failures:
            raise next(iter(failures.values()))
        return answer

    def scenes_for(self, viewpoint: Viewpoint) -> set[str]:
        return {*viewpoint.scenes, EVERY_SCENE, *escalations(viewpoint.task, self._settings.escalation_words)}

    def conflicts(self, viewpoint: Viewpoint) -> list[Resolution]:
        now, found = self._clock(), list[Resolution]()
        topics: dict[tuple[str, str], list[Row]] = {}
        for row in self._stores.facts.by_topic(self._stores.facts.contested(microseconds(now))):
            topics.setdefault((row.topic, row.fact.holder if row.fact else ""), []).append(row)
        for rows in topics.values():
            at = present(now, rows)
            facts = [fact for fact in _in_force(rows, at) if viewpoint.sees(fact) and not fact.is_stale(at)]
            open_in: list[set[str]] = []
            for scenes in [viewpoint.scenes] if viewpoint.scenes else _scene_sets(facts):
                chosen = [fact for fact in facts if fact.scene in (*scenes, EVERY_SCENE)]
                if chosen and not any(each and each <= set(scenes) for each in open_in):
                    lookup = Lookup(subject=chosen[0].subject, predicate=chosen[0].predicate, scenes=scenes)
                    if (answer := self._settled(lookup, chosen, ())).conflict:
                        open_in.append(set(scenes))
                        found.append(answer)
        return sorted(found, key=lambda each: (each.subject, each.predicate, each.scenes))

    def _settled(self, lookup: Lookup, facts: Sequence[Fact], unknown: Sequence[str]) -> Resolution:
        escalated = escalations(lookup.task, self._settings.escalation_words)
        ballot = Ballot(self._settings.scene_priorities, escalated, lookup.policy, self.judges)
        verdict, whys = ballot.decide(facts, unknown)
        if len({fact.holder for fact in facts}) > 1 and len({fact.answer for fact in facts}) > 1:
            verdict = Verdict((), "these are several owners' preferences, so name the owner")
            whys = dict.fromkeys(whys, verdict.why)
        won = {fact.id for fact in verdict.winners}
        candidates = (
            Candidate(
                **fact.model_dump(include={"id", "unit", "scene", "source", "trust", "valid_from"}),
                value=None if fact.id in unknown else fact.value,
                won=fact.id in won,
                why="it is stale, and could not change the answer" if fact.id in unknown else whys[fact.id],
            )
            for fact in sorted(facts, key=lambda fact: (fact.id not in won, fact.scene, fact.source))
        )
        return Resolution(
            subject=lookup.subject,
            predicate=lookup.predicate,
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
            advice = f"Register {fact.live_source!r} with facts.register_source." if fact.live_source else "Update it."
            raise StaleFactError(f"{stale}. {advice}")
        try:
            given = accept(GivenFact, fact.claim() | {"value": fetch(fact)}, scrub_secrets=self._settings.scrub_secrets)
        except Exception as error:
            detail = error if isinstance(error, CasegraphError) else f"{type(error).__name__}: {error}"
            raise StaleFactError(f"{stale}, and {fact.live_source!r} failed: {detail}") from error
        try:
            # The swap fails if the fact was updated or erased during the fetch, so neither is undone.
            fresh = self._writer.add(given, fact.id)
        except ConflictError as error:
            rows = self._stores.facts.current(
                topic_key(self._stores.tenant, fact.subject, fact.predicate), microseconds(self._clock())
            )
            now = present(self._clock(), rows)
            for other in _in_force(rows, now):
                if (chain_name(other), other.role) == (chain_name(fact), fact.role) and not other.is_stale(now):
                    return other
            raise StaleFactError(f"{stale}, and it changed during the fetch. Ask again.") from error
        if fresh.state != "accepted":
            raise StaleFactError(f"{stale}, and its new value waits for review as {fresh.id}.")
        return fresh


def _is_outdated(fact: Fact, rivals: Sequence[Fact], moment: datetime) -> bool:
    """Whether it is stale, cannot be fetched, and has been followed by a value that is trusted as much."""
    later = (f for f in rivals if f.scene == fact.scene and f.rank >= fact.rank and f.valid_from > fact.valid_from)
    return fact.is_stale(moment) and not fact.live_source and any(later)


def _in_force(rows: Sequence[Row], moment: datetime) -> list[Fact]:
    return [row.fact for row in rows if row.fact and row.fact.holds_at(moment)]


def _scene_sets(facts: Sequence[Fact]) -> Iterator[tuple[str, ...]]:
    """The tasks that could meet a conflict: those with no scene, one, two or all of them."""
    scenes = sorted({fact.scene for fact in facts} - {EVERY_SCENE})
    for size in range(3 if len(scenes) <= _SCENES_TO_PAIR else 2):
        yield from combinations(scenes, size)
    if len(scenes) > 2:
        yield tuple(scenes)
