"""Resolves a fact: the hard filters, fresh values for stale ones, then the vote."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import combinations
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from casegraph.core.validation import Model
from casegraph.core.values import Clock, GivenTime, Name, Text, microseconds, several
from casegraph.errors import CasegraphError, ConflictError, InvalidInputError, StaleFactError
from casegraph.facts.agreement import quantity_of
from casegraph.facts.members import holds_several, members_of
from casegraph.facts.misdated import has_unknown_age, present, redated
from casegraph.facts.models import EVERY_SCENE, Fact, GivenFact, Policy
from casegraph.facts.policies import PolicyVerdict, WeightedJudge
from casegraph.facts.results import Candidate, Resolution
from casegraph.facts.rows import FactRow, chain_name
from casegraph.facts.scenes import Scenes
from casegraph.facts.spellings import FactSpellings
from casegraph.facts.stores import Stores
from casegraph.facts.units import converted
from casegraph.facts.voting import Ballot, escalations
from casegraph.facts.writer import FactWriter
from casegraph.graph_model.inputs import accept
from casegraph.settings import Settings

LiveSource = Callable[[Fact], Any]
Names = Annotated[
    tuple[Name, ...],
    Field(max_length=1000),
    BeforeValidator(several),
]
_SCENES_TO_PAIR = 12
"""With more scenes than this, a topic has too many pairs to try. Chosen by judgement."""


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
    unit: Name | None = None


class Resolver:
    def __init__(
        self,
        stores: Stores,
        writer: FactWriter,
        spellings: FactSpellings,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self._stores = stores
        self._writer = writer
        self._spellings = spellings
        self._settings = settings
        self._scenes = Scenes(settings)
        self._clock = clock
        self.judges: dict[str, WeightedJudge] = {}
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
            return _nothing_applies(lookup, visible)
        answer = self._settled(lookup, facts, list(failures))
        if answer.conflict and failures:
            raise next(iter(failures.values()))
        if not any(fact.vouched for fact in facts):
            answer = _naming_trusted_scenes(answer, visible)
        return _in_unit(answer, lookup.unit) if lookup.unit else answer

    def scenes_for(self, viewpoint: Viewpoint) -> set[str]:
        return {
            *viewpoint.scenes,
            EVERY_SCENE,
            *escalations(viewpoint.task, self._settings.escalation_words),
        }

    def conflicts(self, viewpoint: Viewpoint) -> list[Resolution]:
        now = self._clock()
        contested = self._stores.facts.contested(microseconds(now))
        rivals: dict[tuple[str, str], list[FactRow]] = defaultdict(list)
        for row in self._stores.facts.by_topic(contested):
            holder = row.fact.holder if row.fact else ""
            rivals[row.topic, holder].append(row)
        found: list[Resolution] = []
        for rows in rivals.values():
            latest = present(now, rows)
            facts = [
                fact
                for fact in _holding(redated(rows, now), latest)
                if viewpoint.sees(fact) and not _is_stale(fact, latest, latest)
            ]
            found += self._conflicts_among(facts, viewpoint)
        return sorted(found, key=lambda each: (each.subject, each.predicate, each.scenes))

    def _conflicts_among(self, facts: list[Fact], viewpoint: Viewpoint) -> Iterator[Resolution]:
        """A conflict within some scenes is not reported again for a larger set of them."""
        reported: list[set[str]] = []
        disputed: set[str] = set()
        scene_sets = [viewpoint.scenes] if viewpoint.scenes else _scene_sets(facts)
        for scenes in scene_sets:
            chosen = _that_count(self._scenes.facts_in({*scenes, EVERY_SCENE}, facts))
            if not chosen or any(earlier.issubset(scenes) for earlier in reported):
                continue
            first = chosen[0]
            lookup = Lookup(subject=first.subject, predicate=first.predicate, scenes=scenes)
            answer = self._settled(lookup, chosen, unknown=())
            if answer.conflict:
                if scenes:
                    reported.append(set(scenes))
                yield answer
            elif not disputed.issuperset(answer.disputed):
                yield answer
            disputed.update(answer.disputed)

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
        if holds_several(facts) and len({fact.holder for fact in facts}) == 1:
            return _all_values(lookup, facts, unknown)
        escalated = escalations(lookup.task, self._settings.escalation_words)
        ballot = Ballot(
            priorities=self._scenes.respelled(self._settings.scene_priorities, facts),
            escalated=self._scenes.respelled(escalated, facts),
            policy=lookup.policy,
            judges=self.judges,
        )
        verdict, whys, disputed = ballot.decide(facts, unknown)
        if len({fact.holder for fact in facts}) > 1 and len({fact.answer for fact in facts}) > 1:
            verdict = PolicyVerdict((), "these are several owners' preferences, so name the owner")
            whys = dict.fromkeys(whys, verdict.why)
        oldest = min(facts, key=lambda fact: (fact.recorded, fact.id))
        won = {fact.id for fact in verdict.winners}
        winners_first = sorted(
            facts, key=lambda fact: (fact.id not in won, fact.scene, fact.source)
        )
        candidates = [
            _candidate(fact, whys[fact.id], won=fact.id in won, is_known=fact.id not in unknown)
            for fact in winners_first
        ]
        # The vote compares converted values. The answer is as its winner gave it.
        winner = next(fact for fact in facts if fact.id == verdict.winners[0].id) if won else None
        value, unit = verdict.average, verdict.unit
        if winner and verdict.average is None:
            value = winner.value
            unit = winner.unit if quantity_of(winner) else verdict.unit
        standing = "Disputed" if disputed else "Settled"
        return Resolution(
            subject=oldest.subject,
            predicate=oldest.predicate,
            scenes=lookup.scenes,
            value=value,
            unit=unit,
            disputed=disputed,
            reason=f"{standing if won else 'Open conflict'}: {verdict.why}.",
            conflict=not won,
            fact=winner,
            candidates=tuple(candidates),
        )

    def _refreshed(self, fact: Fact, as_of: datetime | None) -> Fact:
        """The version that the live source's present value makes of a stale fact."""
        if as_of:
            raise _stale_error(fact, " at that time. Leave as_of out to have it fetched.")
        given = self._fetched(fact)
        try:
            # This fails if the fact was updated or erased during the fetch, so neither is undone.
            fresh = self._writer.add(given, replaces=fact.id)
        except ConflictError as error:
            others, now = self._in_force(fact.subject, fact.predicate)
            for other in others:
                is_successor = chain_name(other) == chain_name(fact) and other.role == fact.role
                if is_successor and not _is_stale(other, now, now):
                    return other
            raise _stale_error(fact, ", and it changed during the fetch. Ask again.") from error
        if fresh.state != "accepted":
            raise _stale_error(fact, f", and its new value waits for review as {fresh.id}.")
        return fresh

    def _fetched(self, fact: Fact) -> GivenFact:
        source = fact.live_source
        if source is None:
            raise _stale_error(fact, ". Update it.")
        if source not in self.sources:
            raise _stale_error(fact, f". Register {source!r} with facts.register_source.")
        try:
            fields = {**fact.claim(), "value": self.sources[source](fact)}
            return accept(GivenFact, fields, scrub_secrets=self._settings.scrub_secrets)
        except Exception as error:
            detail = str(error)
            if not isinstance(error, CasegraphError):
                detail = f"{type(error).__name__}: {error}"
            raise _stale_error(fact, f", and {source!r} failed: {detail}") from error


def _all_values(lookup: Lookup, facts: Sequence[Fact], unknown: Sequence[str]) -> Resolution:
    """A stale value leaves the list unknown, which is an open conflict."""
    members = members_of(facts)
    first = members.facts[0]
    answer = Resolution(
        subject=first.subject,
        predicate=first.predicate,
        scenes=lookup.scenes,
        multiple=True,
        conflict=True,
        reason="Open conflict: a value is stale.",
    )
    if unknown:
        return answer
    won = {fact.id for fact in members.facts}
    repeats = sorted((fact for fact in facts if fact.id not in won), key=lambda fact: fact.id)
    candidates = [
        *(_candidate(fact, "it is one of them", won=True, is_known=True) for fact in members.facts),
        *(_candidate(fact, "another says the same", won=False, is_known=True) for fact in repeats),
    ]
    settled = {
        "value": members.values,
        "unit": members.unit,
        "conflict": False,
        "reason": "Settled: the predicate holds several values.",
        "fact": first,
        "candidates": tuple(candidates),
    }
    return answer.model_copy(update=settled)


def _in_unit(answer: Resolution, unit: str) -> Resolution:
    if answer.fact is None:
        return answer
    numbers = []
    for value in answer.value if answer.multiple else [answer.value]:
        given = answer.fact.model_copy(update={"value": value, "unit": answer.unit})
        quantity = quantity_of(given)
        number = converted(*quantity, unit) if quantity else None
        if number is None:
            raise InvalidInputError(
                f"{answer.subject} {answer.predicate} cannot be converted to {unit!r}: "
                f"its unit is {quantity.unit if quantity else 'not known'}. Leave `unit` out."
            )
        numbers.append(number)
    value = numbers if answer.multiple else numbers[0]
    return answer.model_copy(update={"value": value, "unit": unit})


def _stale_error(fact: Fact, ending: str) -> StaleFactError:
    return StaleFactError(
        f"{fact.subject} {fact.predicate} from {fact.source} "
        f"is older than its {fact.fresh_for:g} s window{ending}"
    )


def _nothing_applies(lookup: Lookup, elsewhere: Sequence[Fact]) -> Resolution:
    reason = "No fact applies."
    if elsewhere:
        scenes = sorted({fact.scene for fact in elsewhere})
        reason += f" Other scenes have one: {', '.join(scenes)}."
    return Resolution(
        subject=lookup.subject, predicate=lookup.predicate, scenes=lookup.scenes, reason=reason
    )


def _naming_trusted_scenes(answer: Resolution, visible: Sequence[Fact]) -> Resolution:
    """An untrusted answer must not hide that the caller has only left out the right scene."""
    scenes = sorted({fact.scene for fact in visible if fact.vouched})
    if not scenes:
        return answer
    reason = f"{answer.reason} Other scenes have a more trusted one: {', '.join(scenes)}."
    return answer.model_copy(update={"reason": reason})


def _candidate(fact: Fact, why: str, *, won: bool, is_known: bool) -> Candidate:
    return Candidate(
        id=fact.id,
        value=fact.value if is_known else None,
        unit=fact.unit,
        scene=fact.scene,
        source=fact.source,
        trust=fact.trust,
        valid_from=fact.valid_from,
        won=won,
        why=why if is_known else "it is stale, and could not change the answer",
    )


def _that_count(facts: list[Fact]) -> list[Fact]:
    """Untrusted facts take no part in an answer, unless there are no others."""
    return [fact for fact in facts if fact.vouched] or facts


def _is_stale(fact: Fact, moment: datetime, now: datetime) -> bool:
    return fact.is_stale(moment) or (fact.fresh_for is not None and has_unknown_age(fact, now))


def _is_outdated(stale: Fact, rivals: Sequence[Fact]) -> bool:
    """Whether it cannot be fetched, and has been followed by a value that is trusted as much."""
    return not (stale.live_source or stale.multiple) and any(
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
    yield ()
    yield from combinations(scenes, 1)
    if len(scenes) <= _SCENES_TO_PAIR:
        yield from combinations(scenes, 2)
    if len(scenes) > 2:
        yield tuple(scenes)
