"""Writes facts: each topic's change is decided and stored under the tenant's lock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from casegraph.core.instructions import instruction_in
from casegraph.core.measuring import measured
from casegraph.core.names import name_key
from casegraph.core.values import Clock, microseconds
from casegraph.errors import ConflictError, ForbiddenError, NotFoundError
from casegraph.facts.claims import is_retry
from casegraph.facts.misdated import is_misdated, redated
from casegraph.facts.models import Claim, Fact, GivenFact
from casegraph.facts.results import Effect
from casegraph.facts.rows import FactRow, chain_name, digest, topic_key
from casegraph.facts.spellings import FactSpellings
from casegraph.facts.stores import Stores
from casegraph.facts.topic import Topic, start_of

if TYPE_CHECKING:
    from casegraph.facts.sql.store import Locked

Roles = Collection[str] | None
"""The writer's roles, or None for an operator.

Without the check of roles, the answer to a write would tell of a hidden fact.
"""
_TOPICS_IN_A_WRITE = 500
"""Keeps each hold of the tenant's lock short. Chosen by judgement."""


class WrittenFact(NamedTuple):
    effect: Effect
    fact: Fact | None
    """None if it was erased, or is an earlier value of a file that has come again."""


class _Screened(NamedTuple):
    given: GivenFact
    objection: str | None
    """Why it must wait for review, whatever is stored."""


class _FactWrite(NamedTuple):
    """All of a write that can be worked out before the lock is taken."""

    claims: list[GivenFact]
    by_topic: dict[str, list[_Screened]]
    spelled_at: int
    """The latest write whose spellings the claims follow."""
    roles: Roles
    replaces: str | None
    actor: str


class FactWriter:
    def __init__(
        self, stores: Stores, spellings: FactSpellings, clock: Clock, actor: Callable[[], str]
    ) -> None:
        self._stores = stores
        self._tenant = stores.tenant
        self._spellings = spellings
        self._clock = clock
        self._actor = actor
        self.apply_queued: Callable[[Sequence[GivenFact]], None] = lambda claims: None
        """Records the queued writes that these claims must follow. The queue sets it."""

    @measured("semantic", "write")
    def add(self, given: GivenFact, replaces: str | None = None, roles: Roles = None) -> Fact:
        self.apply_queued([given])
        return self.record(given, replaces, roles)

    def record(
        self,
        given: GivenFact,
        replaces: str | None = None,
        roles: Roles = None,
        actor: str | None = None,
    ) -> Fact:
        """Without regard to the queue. `actor` is whose write it is, if not the caller's."""
        [written] = self._write([given], roles, replaces, actor)
        if written.fact is None:
            raise ConflictError(f"Fact {given.id!r} was erased, so its id cannot be used again.")
        return written.fact

    def add_all(self, claims: Sequence[GivenFact], roles: Roles) -> Iterator[WrittenFact]:
        """A topic's claims are written together, at one moment."""
        self.apply_queued(claims)
        topics: dict[tuple[str, str], list[GivenFact]] = defaultdict(list)
        for given in self._spellings.spelled(claims).claims:
            topics[name_key(given.subject), name_key(given.predicate)].append(given)
        groups = list(topics.values())
        for start in range(0, len(groups), _TOPICS_IN_A_WRITE):
            batch = groups[start : start + _TOPICS_IN_A_WRITE]
            yield from self._write([given for group in batch for given in group], roles)

    def heads(self, names: Sequence[tuple[str, str]]) -> list[Fact]:
        """The latest versions under these subjects and predicates, and those that are held."""
        rows = self._stores.facts.heads(self._spellings.topics(names))
        return [row.fact for row in rows if row.fact]

    def taken(self, claims: Sequence[GivenFact]) -> set[str]:
        """The ids that already stand for something else."""
        with_ids = [given for given in claims if given.id]
        if not with_ids:
            return set()
        spelled = self._spellings.spelled(with_ids).claims
        named = {digest(self._tenant, given.id): given for given in spelled}
        rows = self._stores.facts.by_key(list(named))
        return {row.fact.id for row in rows if row.fact and not is_retry(row.fact, named[row.key])}

    @measured("semantic", "write")
    def review(self, id: str, approve: bool) -> Fact:
        actor = self._actor()

        def change(locked: "Locked") -> tuple[list[FactRow], Fact]:
            row, stored = self._stored(locked, id)
            if stored.state == ("accepted" if approve else "rejected"):
                return [], stored
            if stored.state == "accepted":
                raise ConflictError(
                    f"Fact {id!r} is already accepted. Add a new value to supersede it."
                )
            topic = Topic(self._tenant, locked.by_topic([row.topic]), self._clock(), actor)
            fact = topic.review(stored, approve)
            return topic.changes(), fact

        return self._stores.facts.transact(change, "write")

    @measured("semantic", "write")
    def retire(self, id: str) -> Fact:
        actor = self._actor()

        def change(locked: "Locked") -> tuple[list[FactRow], Fact]:
            row, stored = self._stored(locked, id)
            if stored.state != "accepted":
                raise ConflictError(f"Fact {id!r} is {stored.state}, so it is not in force.")
            topic = Topic(self._tenant, locked.by_topic([row.topic]), self._clock(), actor)
            fact = topic.retire(stored)
            return topic.changes(), fact

        return self._stores.facts.transact(change, "write")

    def _stored(self, locked: "Locked", id: str) -> tuple[FactRow, Fact]:
        row = next(iter(locked.by_key([digest(self._tenant, id)])), None)
        if row is None or row.fact is None:
            raise NotFoundError(f"There is no fact {id!r}.")
        return row, row.fact

    def erase(self, topics: Sequence[str], chosen: Callable[[Fact], bool]) -> int:
        """What an erased fact had superseded stays superseded."""

        def change(batch: Sequence[str], locked: "Locked") -> tuple[list[FactRow], int]:
            now = self._clock()
            rows = locked.by_topic(batch)
            # Dates are corrected first, or what a misdated fact superseded would come back.
            mended = redated(rows, now)
            doomed = {row.key for row in rows if row.fact and chosen(row.fact)}
            chains = {row.chain for row in rows if row.key in doomed}
            written = []
            for row, stored in zip(mended, rows, strict=True):
                if row.key in doomed:
                    written.append(row._replace(fact=None))
                elif row is not stored and row.chain in chains:
                    written.append(row)
            return written, len(doomed)

        erased = 0
        for start in range(0, len(topics), _TOPICS_IN_A_WRITE):
            batch = topics[start : start + _TOPICS_IN_A_WRITE]
            erased += self._stores.facts.transact(partial(change, batch), "bulk")
        return erased

    def _write(
        self,
        claims: Sequence[GivenFact],
        roles: Roles,
        replaces: str | None = None,
        actor: str | None = None,
    ) -> list[WrittenFact]:
        while True:
            spelled = self._spellings.spelled(claims)
            by_topic = defaultdict(list)
            for given in spelled.claims:
                key = topic_key(self._tenant, given.subject, given.predicate)
                by_topic[key].append(_Screened(given, _objection(given)))
            write = _FactWrite(
                spelled.claims, by_topic, spelled.seq, roles, replaces, actor or self._actor()
            )
            change = partial(self._change, write)
            results = self._stores.facts.transact(change, "bulk" if len(claims) > 1 else "write")
            if results is not None:
                return results

    def _change(
        self, write: _FactWrite, locked: "Locked"
    ) -> tuple[list[FactRow], list[WrittenFact] | None]:
        """It has no results if another writer has just spelled one of its names otherwise."""
        now = self._clock()
        if self._spellings.clashes(write.claims, locked.names(write.spelled_at)):
            return [], None
        # With one claim a topic, what was superseded before they start need not be read.
        reads_all = len(write.claims) > len(write.by_topic)
        since = None if reads_all else min(start_of(given, now) for given in write.claims)
        rows = _rows_in_force(locked, list(write.by_topic), since, now)
        given_keys = [digest(self._tenant, given.id) for given in write.claims if given.id]
        named = {row.key: row for row in locked.by_key(given_keys)}
        _require_roles(write, [*rows, *named.values()])

        rows_by_topic = defaultdict(list)
        for row in rows:
            rows_by_topic[row.topic].append(row)

        def is_stored(topic: str, key: str) -> bool:
            may_have_older_rows = not reads_all and bool(rows_by_topic[topic])
            return key in named or (may_have_older_rows and bool(locked.by_key([key])))

        changed: list[FactRow] = []
        results: list[WrittenFact] = []
        for key, claims in write.by_topic.items():
            stored = rows_by_topic[key]
            topic = Topic(self._tenant, stored, now, write.actor, partial(is_stored, key))
            for run in _runs(claims):
                results += self._add_run(topic, run, named, write.replaces)
            changed += topic.changes()
        return changed, results

    def _add_run(
        self, topic: Topic, run: list[_Screened], named: dict[str, FactRow], replaces: str | None
    ) -> list[WrittenFact]:
        """`named` holds the stored rows whose ids the claims give."""
        results = []
        claims = [screened.given for screened in run]
        if len(run) > 1 and not any(given.id for given in claims) and topic.ends_with(claims):
            # A file has come again. Only its last value is repeated; the others are history.
            results = [WrittenFact("unchanged", None) for _ in run[:-1]]
            run = run[-1:]
        for given, objection in run:
            known = None
            if given.id:
                key = digest(self._tenant, given.id)
                known = named.get(key) or topic.row(key)
            if known:
                results.append(_retried(known, given))
            else:
                results.append(WrittenFact(*topic.add(given, objection, replaces)))
        return results


def _rows_in_force(
    locked: "Locked", topics: list[str], since: datetime | None, now: datetime
) -> list[FactRow]:
    if since is None:
        return locked.by_topic(topics)
    rows = locked.by_topic(topics, microseconds(since))
    if since > now and any(is_misdated(row.fact, now) for row in rows):
        return locked.by_topic(topics, microseconds(now))
    return rows


def _require_roles(write: _FactWrite, stored: Sequence[FactRow]) -> None:
    """The role of an untrusted fact never stops a claim that is vouched for."""
    if write.roles is None:
        return
    with_untrusted_claims = {
        topic
        for topic, claims in write.by_topic.items()
        if not all(claim.given.vouched for claim in claims)
    }
    touched: list[Claim] = [*write.claims]
    for row in stored:
        if row.fact and (row.fact.vouched or row.topic in with_untrusted_claims):
            touched.append(row.fact)
    for claim in touched:
        require_role(claim, write.roles)


def require_role(claim: Claim, roles: Roles) -> None:
    if roles is not None and claim.role and claim.role not in roles:
        raise ForbiddenError(
            f"Writing {claim.subject} {claim.predicate} needs a role that you lack."
        )


def _runs(claims: Sequence[_Screened]) -> list[list[_Screened]]:
    """The claims, grouped by chain and period of validity."""
    runs = defaultdict(list)
    for screened in claims:
        given = screened.given
        runs[chain_name(given), given.valid_from, given.valid_until].append(screened)
    return list(runs.values())


def _retried(row: FactRow, given: GivenFact) -> WrittenFact:
    """What becomes of a claim whose id is already that row's."""
    if row.fact is None:
        return WrittenFact("erased", None)
    if not is_retry(row.fact, given):
        raise ConflictError(
            f"Fact {given.id!r} already exists with different content. "
            "Leave the id out to update it."
        )
    return WrittenFact("unchanged", row.fact)


def _objection(given: GivenFact) -> str | None:
    if not given.vouched:
        for text in _texts(given.claim()):
            phrase = instruction_in(text)
            if phrase:
                return f"It is from an untrusted source, and reads like an instruction: {phrase!r}."
    return "It was proposed for review." if given.review else None


def _texts(value: object) -> Iterator[str]:
    """Every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value.keys(), *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
