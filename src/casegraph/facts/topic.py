"""How a claim joins its topic's chains. The work for one claim does not grow with the history."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby, zip_longest
from typing import Any

from casegraph.core.skew import is_from_the_future
from casegraph.core.values import microseconds
from casegraph.errors import ConflictError
from casegraph.facts.agreement import agree
from casegraph.facts.chain import Chain
from casegraph.facts.claims import completed, latest_wording, repeats, with_wording
from casegraph.facts.misdated import has_unknown_age, present, redated
from casegraph.facts.models import (
    DOCUMENT,
    EVERY_SCENE,
    MAX_REPEATS,
    ORIGIN,
    Claim,
    Fact,
    GivenFact,
)
from casegraph.facts.results import Effect
from casegraph.facts.rows import FactRow, chain_name, digest, topic_key
from casegraph.facts.wordings import folded_name, gist

DAWN = datetime(1, 1, 1, tzinfo=UTC)
_ID_DIGITS = 20
"""80 bits of a hash. An id that is taken all the same is passed over."""


def start_of(given: GivenFact, now: datetime) -> datetime:
    """A claim that has ended and names no start is history, and must not displace today's value."""
    if given.valid_from:
        return given.valid_from
    has_ended = given.valid_until is not None and given.valid_until <= now
    return DAWN if has_ended else now


class Topic:
    """The rows of one subject and predicate that a write can touch, and what it has changed."""

    def __init__(
        self,
        tenant: str,
        rows: Sequence[FactRow],
        now: datetime,
        actor: str,
        is_stored: Callable[[str], bool] = lambda key: False,
    ) -> None:
        """`is_stored` says whether a key is that of a row which is not among `rows`."""
        self._tenant = tenant
        self._actor = actor
        self._is_stored = is_stored
        self._now = present(now, rows)
        self._stored = {row.key: row for row in rows}
        self._rows = {row.key: row for row in redated(rows, now)}
        self._changed: set[str] = set()
        self._last_numbers: dict[tuple[str, datetime], int] = {}
        self._waiting: dict[str, Fact] = {}
        """Held and rejected facts, by `write_hash`."""
        by_chain = defaultdict(list)
        for row in self._rows.values():
            by_chain[row.chain].append(row)
            if row.fact and row.fact.state != "accepted":
                self._waiting[row.fact.write_hash] = row.fact
        self._chains = defaultdict(Chain, {key: Chain(own) for key, own in by_chain.items()})
        self._chains_of_rank: dict[int, set[Chain]] = defaultdict(set)
        self._member_trusts: set[bool] = set()
        """For the facts that are one of several values, whether each is vouched for."""
        self._member_wordings: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._member_spellings: dict[str, set[str]] = defaultdict(set)
        for chain in self._chains.values():
            for fact in chain.facts:
                self._note_member(fact)
            for rank in chain.ranks:
                self._chains_of_rank[rank].add(chain)

    def row(self, key: str) -> FactRow | None:
        return self._rows.get(key)

    def add(
        self, given: GivenFact, objection: str | None, replaces: str | None = None
    ) -> tuple[Effect, Fact]:
        start = start_of(given, self._now)
        write_hash = given.write_hash()
        given = self._with_holder(self._as_member(given), start)
        if given.multiple and given.id is None and replaces is None:
            given = self._as_first_spelled(given, start)
        chain = self._chain(given)
        current = self._current(given, start)
        # Whoever replaces a version by another wording of it means that very wording.
        corrects = current and replaces is not None and given.answer != current.answer
        may_repeat = current and given.id in (None, current.id) and not corrects
        if current and may_repeat and self._is_repeat(current, given, start):
            return "unchanged", self._affirm(chain, current, given, start)
        if replaces is None and given.id is None and objection is None:
            merged = self._merged(given, start)
            if merged:
                return "merged", merged
        if replaces is not None and not (current and current.id == replaces):
            latest = f"That is {current.id!r}" if current else "There is none"
            raise ConflictError(
                f"Fact {replaces!r} is not the version that this would supersede. {latest}."
            )
        fact = Fact(
            **completed(given, chain.inherited_by(given, start), start).claim(),
            id=given.id or self._unused_id(given, start),
            version=0,
            valid_from=start,
            repeated=given.repeated,
            wordings=given.wordings,
            recorded=self._now,
            recorded_by=self._actor,
            write_hash=write_hash,
        )
        objection = self._objection_of_trust(fact) or objection
        if objection is None:
            effect: Effect = "updated" if current else "added"
            return effect, self._link(fact)
        waiting = self._waiting.get(write_hash)
        if waiting is None or given.id:
            waiting = self._put(fact, state="held", held_because=objection)
            self._waiting[write_hash] = waiting
        effect = "rejected" if waiting.state == "rejected" else "held"
        return effect, waiting

    def ends_with(self, run: Sequence[GivenFact]) -> bool:
        """Whether claims for one chain and one start are already its latest there.

        So they are when a file comes again.
        """
        start = run[0].valid_from
        chain = self._chain(run[0])
        distinct = [next(alike) for _, alike in groupby(run, key=_but_for_wording)]
        end = chain.count_until(start) if start else len(chain.facts)
        if end < len(distinct):
            return False
        return all(
            start in (None, fact.valid_from) and repeats(fact, given, fact.valid_from)
            for fact, given in zip(chain.facts[end - len(distinct) : end], distinct, strict=True)
        )

    def review(self, stored: Fact, approve: bool) -> Fact:
        """A reviewer vouches for what they approve, so it is as trusted as what it displaces."""
        fact = self._rows[digest(self._tenant, stored.id)].fact or stored
        if not approve:
            return self._put(fact, state="rejected", reviewed_by=self._actor)
        changes: dict[str, Any] = {"state": "accepted", "reviewed_by": self._actor}
        rival = self._most_trusted_rival(fact)
        if rival:
            changes["trust"] = rival.trust
        elif not fact.vouched:
            changes["trust"] = "normal"
        earlier = self._chain(fact).latest_by(fact.valid_from)
        if earlier and earlier.vouched:
            # The source may have restricted the fact while this claim waited.
            changes["role"] = fact.role or earlier.role
            if fact.kind != "preference":
                changes["owner"] = fact.owner or earlier.owner
        return self._link(fact.model_copy(update=changes))

    def retire(self, stored: Fact) -> Fact:
        """End a version now. One that has ended is left as it is."""
        fact = self._rows[digest(self._tenant, stored.id)].fact or stored
        if fact.end and fact.end <= self._now:
            return fact
        # A period is never empty, or its export could not be read back.
        end = max(self._now, fact.valid_from + timedelta(microseconds=1))
        chain = self._chain(fact)
        at = chain.facts.index(fact)
        chain.facts[at] = self._put(fact, valid_until=end)
        return chain.facts[at]

    def changes(self) -> list[FactRow]:
        """The rows to store. Call it last: it renumbers the versions after each late arrival."""
        touched = [self._rows[key] for key in self._changed]
        accepted = [row for row in touched if row.fact and row.fact.state == "accepted"]
        chains = {row.chain for row in accepted}
        for key in chains:
            version = 0
            for fact in self._chains[key].facts:
                version = max(fact.version, version + 1)
                if version != fact.version:
                    self._put(fact, version=version)
        # Corrected dates are stored too, or they would stay later than every new value.
        vouched = any(row.fact and row.fact.vouched for row in accepted)
        rows = []
        for key, row in self._rows.items():
            if key in self._changed:
                rows.append(row)
                continue
            is_redated = row is not self._stored[key]
            if is_redated and (vouched or row.chain in chains):
                rows.append(row)
        return rows

    def _current(self, claim: Claim, start: datetime) -> Fact | None:
        """The version that the claim would supersede."""
        latest = self._chain(claim).latest_by(start)
        return None if latest and latest.superseded and latest.superseded <= start else latest

    def _as_member(self, given: GivenFact) -> GivenFact:
        """A predicate that holds several values goes on doing so, unless only an agent said it."""
        is_open = given.inherit and "multiple" not in given.model_fields_set
        can_be_one = given.kind != DOCUMENT and not given.live_source
        is_declared = any(vouched or not given.vouched for vouched in self._member_trusts)
        if is_open and can_be_one and is_declared:
            return given.model_copy(update={"multiple": True})
        return given

    def _as_first_spelled(self, given: GivenFact, start: datetime) -> GivenFact:
        """A source's `Redis` repeats its `redis`, so that retiring the one leaves no other."""
        name = folded_name(given.value)
        if name is None:
            return given
        for spelling in sorted(self._member_spellings[name]):
            respelled = given.model_copy(update={"value": spelling})
            current = self._current(respelled, start)
            if current and current.holds_at(start) and repeats(current, respelled, start):
                return respelled
        return given

    def _note_member(self, fact: Fact) -> None:
        if fact.multiple and (fact.end is None or fact.end > self._now):
            self._member_trusts.add(fact.vouched)
            key = gist(fact.value)
            if key:
                self._member_wordings[key].add(fact.value)
            name = folded_name(fact.value)
            if name:
                self._member_spellings[name].add(fact.value)

    def _merged(self, given: GivenFact, start: datetime) -> Fact | None:
        """The source's current version, with the claim as one more wording of it."""
        key = gist(given.value)
        if key is None or is_from_the_future(start, self._now):
            return None
        values = sorted(self._member_wordings[key]) if given.multiple else [given.value]
        for value in values:
            current = self._current(given.model_copy(update={"value": value}), start)
            merged = with_wording(current, given, start) if current else None
            if merged:
                chain = self._chain(merged)
                chain.facts[chain.count_until(start) - 1] = self._put(merged)
                return self._affirm(chain, merged, given, start)
        return None

    def _with_holder(self, given: GivenFact, start: datetime) -> GivenFact:
        """Kind and owner decide a claim's chain, so these two are inherited before the rest."""
        if not given.inherit:
            return given
        earlier = self._chain(given).inherited_by(given, start)
        names_only_the_owner = given.owner and "kind" not in given.model_fields_set
        if names_only_the_owner and not (earlier and earlier.owner == given.owner):
            preference = given.model_copy(update={"kind": "preference"})
            preferences = self._chain(preference)
            if preferences.has_vouched or (preferences.facts and not given.vouched):
                return preference
        whole = completed(given, earlier, start)
        return given if whole.holder == given.holder else whole

    def _is_repeat(self, current: Fact, given: GivenFact, start: datetime) -> bool:
        """One that is scheduled is a version, so a repeat in the future shows a wrong clock."""
        is_new = start not in (current.valid_from, *current.repeated)
        if is_new and is_from_the_future(start, self._now):
            return False
        return repeats(current, given, start)

    def _affirm(self, chain: Chain, current: Fact, given: GivenFact, start: datetime) -> Fact:
        """A less trusted voice cannot make a value fresh, unless a reviewer raised its trust."""
        if given.rank < current.rank and not (given.vouched and current.reviewed_by):
            return current
        changes = latest_wording(current, given, start)
        origin = given.metadata.get(ORIGIN)
        if origin and origin != current.metadata.get(ORIGIN):
            changes["metadata"] = current.metadata | {ORIGIN: origin}
        is_new = start not in (current.valid_from, *current.repeated)
        if is_new or (start == self._now and has_unknown_age(current, self._now)):
            first, *later = sorted([*self._believable(current.repeated), start])
            room_for_later = MAX_REPEATS - 1
            changes["repeated"] = (first, *later[-room_for_later:])
        if not changes:
            return current
        at = chain.count_until(start) - 1
        chain.facts[at] = self._put(current, **changes)
        return chain.facts[at]

    def _link(self, fact: Fact) -> Fact:
        """Put an accepted fact in its place in its chain."""
        chain = self._chain(fact)
        start = fact.valid_from
        at = chain.count_until(start)
        if any(rank < fact.rank for rank in chain.ranks):
            self._hold_less_trusted(chain, at, fact)
        following = chain.facts[at].valid_from if at < len(chain.facts) else None
        chain.insert(self._put(fact, version=chain.next_version(start), superseded=following))
        self._chains_of_rank[fact.rank].add(chain)
        self._note_member(fact)
        if at > 0:
            self._supersede(chain, at - 1, fact)
        return chain.facts[at]

    def _supersede(self, chain: Chain, at: int, successor: Fact) -> None:
        old = chain.facts[at]
        start = successor.valid_from
        if old.superseded is not None and old.superseded <= start:
            return
        until_then = tuple(time for time in old.repeated if time < start)
        chain.facts[at] = self._put(old, superseded=start, repeated=until_then)
        since = [time for time in self._believable(old.repeated) if time > start]
        if since and old.rank >= successor.rank:
            # The source repeated the old value after its successor's start, so it holds again.
            again, *later = since
            id = self._unused_id(old, again)
            changes = {"id": id, "valid_from": again, "repeated": tuple(later)}
            self._link(old.model_copy(update=changes))

    def _hold_less_trusted(self, chain: Chain, first: int, fact: Fact) -> None:
        """Take out the later versions that would supersede `fact` without the right to."""
        kept = []
        for later in chain.facts[first:]:
            is_scheduled = later.valid_from > self._now
            if later.rank < fact.rank and (is_scheduled or not later.vouched):
                reason = _outranked(fact)
                self._put(later, state="held", held_because=reason, version=0, superseded=None)
            else:
                kept.append(later)
        if first + len(kept) < len(chain.facts):
            next_starts = [later.valid_from for later in kept[1:]]
            chain.facts[first:] = [
                self._put(later, superseded=end) for later, end in zip_longest(kept, next_starts)
            ]

    def _objection_of_trust(self, fact: Fact) -> str | None:
        rival = self._most_trusted_rival(fact)
        if rival is None and not fact.vouched:
            # Even outside their validity, it would renumber or supersede the vouched versions.
            chain = self._chain(fact)
            rival = chain.facts[-1] if chain.has_vouched else None
        return _outranked(rival) if rival else None

    def _most_trusted_rival(self, fact: Fact) -> Fact | None:
        """Of the more trusted facts that it would displace."""
        for rank in sorted(self._chains_of_rank, reverse=True):
            if rank <= fact.rank:
                break
            chains = self._chains_of_rank[rank]
            firsts = (next(self._displaced(fact, chain, rank), None) for chain in chains)
            rivals = [rival for rival in firsts if rival]
            if rivals:
                return min(rivals, key=lambda rival: rival.id)
        return None

    def _displaced(self, fact: Fact, chain: Chain, rank: int) -> Iterator[Fact]:
        is_own = chain is self._chain(fact)
        holders = (fact.holder,) if fact.vouched else (fact.holder, "")
        for other in chain.since(fact.valid_from):
            begins = max(other.valid_from, fact.valid_from)
            if fact.valid_until and begins >= fact.valid_until:
                return
            if is_own and other.valid_from > fact.valid_from:
                return
            if other.scene not in (fact.scene, EVERY_SCENE) or other.holder not in holders:
                return
            if other.rank != rank or not other.holds_at(begins):
                continue
            stands_beside = fact.multiple and other.multiple and fact.vouched
            if is_own or not (stands_beside or agree(other, fact)):
                yield other

    def _believable(self, times: Sequence[datetime]) -> list[datetime]:
        return [time for time in times if not is_from_the_future(time, self._now)]

    def _chain(self, claim: Claim) -> Chain:
        return self._chains[digest(self._tenant, chain_name(claim))]

    def _unused_id(self, claim: Claim, start: datetime) -> str:
        """Versions that share a start are numbered on from the last, not tried from the first."""
        name = chain_name(claim)
        earlier = self._chain(claim).latest_by(start)
        first = earlier.version if earlier and earlier.valid_from == start else 0
        number = self._last_numbers.get((name, start), first)
        while True:
            id = f"f-{digest(name, microseconds(start), number)[:_ID_DIGITS]}"
            key = digest(self._tenant, id)
            if key not in self._rows and not self._is_stored(key):
                self._last_numbers[name, start] = number
                return id
            number += 1

    def _put(self, fact: Fact, **changes: Any) -> Fact:
        """Note the changed fact as a row to store, and return it."""
        fact = fact.model_copy(update=changes)
        key = digest(self._tenant, fact.id)
        self._rows[key] = FactRow(
            key=key,
            topic=topic_key(self._tenant, fact.subject, fact.predicate),
            chain=digest(self._tenant, chain_name(fact)),
            version=fact.version,
            from_us=microseconds(fact.valid_from),
            fact=fact,
            stamp=self._stored[key].stamp if key in self._stored else 0,
        )
        self._changed.add(key)
        return fact


def _but_for_wording(given: GivenFact) -> GivenFact:
    key = None if given.kind == DOCUMENT else gist(given.value)
    return given.model_copy(update={"value": key}) if key else given


def _outranked(rival: Fact) -> str:
    return f"It is less trusted than {rival.id}, which it would displace."
