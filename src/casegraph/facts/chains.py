"""How a claim joins its topic's chains. Nothing here does I/O, so it can run under the tenant's lock."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Any

from casegraph.errors import ConflictError
from casegraph.facts.models import EVERY_SCENE, INHERITED, MAX_REPEATS, Claim, Fact, GivenFact
from casegraph.facts.results import Effect
from casegraph.facts.rows import Row, chain_name, digest, topic_key
from casegraph.graph_model.values import microseconds

DAWN = datetime(1, 1, 1, tzinfo=UTC)


def present(now: datetime, rows: Iterable[Row]) -> datetime:
    """What another machine has recorded has happened, even if this machine's clock is behind."""
    return max([now, *(row.fact.recorded for row in rows if row.fact)])


def start_of(given: GivenFact, now: datetime) -> datetime:
    """A claim that has already ended and names no start is history, so it must not displace today's value."""
    return given.valid_from or (DAWN if given.valid_until and given.valid_until <= now else now)


class Topic:
    """The rows of one subject and predicate that a write can touch, and what it has changed."""

    def __init__(self, tenant: str, rows: Sequence[Row], now: datetime, actor: str) -> None:
        self._tenant, self._actor = tenant, actor
        self._now = present(now, rows)
        self._rows = {row.key: row for row in rows}
        self.changed: dict[str, Row] = {}

    def add(self, given: GivenFact, objection: str | None, replaces: str | None = None) -> tuple[Effect, Fact]:
        start, write_hash = start_of(given, self._now), given.write_hash()
        chain = self._chain(given)
        before = next((fact for fact in reversed(chain) if fact.valid_from <= start), None)
        current = before if before and not (before.superseded and before.superseded <= start) else None
        if current and _repeats(current, given) and given.id in (None, current.id):
            # A less trusted voice cannot make a value fresh.
            if start in (current.valid_from, *current.repeated) or (
                given.rank < current.rank and not current.reviewed_by
            ):
                return "unchanged", current
            times = sorted((*current.repeated, start))
            return "unchanged", self._put(current, repeated=(times[0], *times[1:][1 - MAX_REPEATS :]))
        if replaces is not None and not (current and current.id == replaces):
            latest = f"That is {current.id!r}" if current else "There is none"
            raise ConflictError(f"Fact {replaces!r} is not the version that this would supersede. {latest}.")
        fact = Fact(
            **_completed(given, before or next(iter(chain), None)).claim(),
            id=given.id or self._unused_id(given, start),
            version=0,
            valid_from=start,
            repeated=given.repeated,
            recorded=self._now,
            recorded_by=self._actor,
            write_hash=write_hash,
        )
        if rivals := self._more_trusted(fact):
            objection = _outranked(rivals[0])
        if objection is None:
            return "updated" if current else "added", self._link(fact)
        for waiting in self._facts():
            if waiting.state != "accepted" and waiting.write_hash == write_hash and not given.id:
                return waiting.state, waiting
        return "held", self._put(fact, state="held", held_because=objection)

    def ends_with(self, run: Sequence[GivenFact]) -> bool:
        """Whether claims for one chain and one start are its latest there already, as when a file comes again."""
        start = run[0].valid_from
        chain = [fact for fact in self._chain(run[0]) if start in (None, fact.valid_from)]
        distinct = [given for at, given in enumerate(run) if not at or given != run[at - 1]]
        return len(chain) >= len(distinct) and all(map(_repeats, chain[-len(distinct) :], distinct))

    def review(self, fact: Fact, approve: bool) -> Fact:
        """A reviewer vouches for what they approve, so it is trusted as much as what it displaces."""
        if not approve:
            return self._put(fact, state="rejected", reviewed_by=self._actor)
        rivals = self._more_trusted(fact)
        trust = rivals[0].trust if rivals else "normal" if fact.trust == "untrusted" else fact.trust
        return self._link(fact.model_copy(update=dict(state="accepted", trust=trust, reviewed_by=self._actor)))

    def _link(self, fact: Fact) -> Fact:
        chain, start = self._chain(fact), fact.valid_from
        earlier = [each for each in chain if each.valid_from <= start]
        later = []
        for each in chain[len(earlier) :]:
            if each.rank < fact.rank and each.valid_from > self._now:
                self._put(each, state="held", held_because=_outranked(fact), version=0, superseded=None)
            else:
                later.append(each)
        whole = len(earlier) + len(later) == len(chain)
        for each, ends in zip(later, [*(each.valid_from for each in later[1:]), None], strict=False):
            self._put(each, version=each.version + 1, superseded=each.superseded if whole else ends)
        key, start_us = digest(self._tenant, chain_name(fact)), microseconds(start)
        before = (row.version for row in self._rows.values() if row.chain == key and row.from_us <= start_us)
        fact = self._put(fact, version=max(before, default=0) + 1, superseded=later[0].valid_from if later else None)
        if earlier and ((old := earlier[-1]).superseded is None or old.superseded > start):
            since = [time for time in old.repeated if time > start]
            self._put(old, superseded=start, repeated=tuple(time for time in old.repeated if time < start))
            if since:
                # The source repeated the old value for a time after this one's, so from then it holds again.
                again = dict(id=self._unused_id(old, since[0]), valid_from=since[0], repeated=tuple(since[1:]))
                self._link(old.model_copy(update=again))
        return self._rows[digest(self._tenant, fact.id)].fact or fact

    def _more_trusted(self, fact: Fact) -> list[Fact]:
        def overlaps(other: Fact) -> bool:
            begins = max(other.valid_from, fact.valid_from)
            return other.holds_at(begins) and (fact.valid_until is None or begins < fact.valid_until)

        def displaced(other: Fact) -> bool:
            if chain_name(other) == chain_name(fact):
                return other.valid_from <= fact.valid_from
            holders = (fact.holder, "") if fact.trust == "untrusted" else (fact.holder,)
            rival = other.scene in (fact.scene, EVERY_SCENE) and other.holder in holders
            return rival and (other.answer, other.unit) != (fact.answer, fact.unit)

        rivals = (other for other in self._facts() if other.rank > fact.rank and overlaps(other) and displaced(other))
        return sorted(rivals, key=lambda other: (-other.rank, other.id))

    def _facts(self) -> Iterator[Fact]:
        return (row.fact for row in self._rows.values() if row.fact)

    def _chain(self, claim: Claim) -> list[Fact]:
        key = digest(self._tenant, chain_name(claim))
        facts = (row.fact for row in self._rows.values() if row.chain == key and row.fact)
        return sorted((fact for fact in facts if fact.state == "accepted"), key=lambda f: (f.valid_from, f.version))

    def _unused_id(self, claim: Claim, start: datetime) -> str:
        ids = (f"f-{digest(chain_name(claim), microseconds(start), number)[:20]}" for number in count())
        return next(id for id in ids if digest(self._tenant, id) not in self._rows)

    def _put(self, fact: Fact, **changes: Any) -> Fact:
        fact, key = fact.model_copy(update=changes), digest(self._tenant, fact.id)
        topic, chain = topic_key(self._tenant, fact.subject, fact.predicate), digest(self._tenant, chain_name(fact))
        stamp = self._rows[key].stamp if key in self._rows else 0
        row = Row(key, topic, chain, fact.version, microseconds(fact.valid_from), fact, stamp)
        self._rows[key] = self.changed[key] = row
        return fact


def _outranked(rival: Fact) -> str:
    return f"It is less trusted than {rival.id}, which it would displace."


def _completed(given: GivenFact, earlier: Fact | None) -> GivenFact:
    """An update that names only the value must not make a restricted fact public, or put it out of erasure's reach."""
    if earlier is None or not given.inherit:
        return given
    return given.model_copy(update={n: getattr(earlier, n) for n in INHERITED if n not in given.model_fields_set})


def _repeats(fact: Fact, given: GivenFact) -> bool:
    ignored = dict.fromkeys(["subject", "predicate", "source", *["trust"] * (given.rank <= fact.rank)])
    return fact.claim() | ignored == _completed(given, fact).claim() | ignored and fact.answer == given.answer


def is_retry(fact: Fact, given: GivenFact) -> bool:
    """Whether a claim that names an existing id is the write that made it, or an export of that."""
    same = chain_name(fact) == chain_name(given) and given.valid_from in (None, fact.valid_from)
    return same and any(_repeats(each, given) for each in (fact, fact.model_copy(update={"valid_until": fact.end})))
