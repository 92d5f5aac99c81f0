"""Writes facts: each topic's change is decided and stored under the tenant's lock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from casegraph.core.instructions import instruction_in
from casegraph.core.names import name_key
from casegraph.core.values import Clock, microseconds
from casegraph.errors import ConflictError, ForbiddenError, NotFoundError
from casegraph.facts.claims import is_retry
from casegraph.facts.misdated import is_misdated, redated
from casegraph.facts.models import Claim, Fact, GivenFact
from casegraph.facts.results import Effect
from casegraph.facts.rows import FactRow, chain_name, digest, topic_key
from casegraph.facts.spellings import FactSpellings, Spelled
from casegraph.facts.stores import Stores
from casegraph.facts.topic import Topic, start_of

if TYPE_CHECKING:
    from casegraph.facts.sql.store import Locked

Written = tuple[Effect, Fact | None]
Roles = Collection[str] | None
"""The writer's roles, or None for an operator. The answer to a write would otherwise tell of a hidden fact."""
_TOPICS_IN_A_WRITE = 500


class FactWriter:
    def __init__(
        self, stores: Stores, spellings: FactSpellings, clock: Clock, actor: Callable[[], str]
    ) -> None:
        self._stores, self._tenant, self._spellings = stores, stores.tenant, spellings
        self._clock, self._actor = clock, actor

    def add(self, given: GivenFact, replaces: str | None = None, roles: Roles = None) -> Fact:
        ((_, fact),) = self._write([given], roles, replaces)
        if fact is None:
            raise ConflictError(f"Fact {given.id!r} was erased, so its id cannot be used again.")
        return fact

    def add_all(self, claims: Sequence[GivenFact], roles: Roles) -> Iterator[Written]:
        """A topic's claims are written together, at one moment."""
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

    def review(self, id: str, approve: bool) -> Fact:
        key, actor = digest(self._tenant, id), self._actor()

        def change(locked: "Locked") -> tuple[list[FactRow], Fact]:
            row = next(iter(locked.by_key([key])), None)
            if row is None or row.fact is None:
                raise NotFoundError(f"There is no fact {id!r}.")
            if row.fact.state == ("accepted" if approve else "rejected"):
                return [], row.fact
            if row.fact.state == "accepted":
                raise ConflictError(
                    f"Fact {id!r} is already accepted. Add a new value to supersede it."
                )
            topic = Topic(self._tenant, locked.by_topic([row.topic]), self._clock(), actor)
            fact = topic.review(row.fact, approve)
            return topic.changes(), fact

        return self._stores.facts.transact(change, "write")

    def erase(self, topics: Sequence[str], chosen: Callable[[Fact], bool]) -> int:
        """What an erased fact had superseded stays superseded."""

        def change(batch: Sequence[str], locked: "Locked") -> tuple[list[FactRow], int]:
            now = self._clock()
            rows = locked.by_topic(batch)
            # Dates are corrected first, or what a misdated fact superseded would come back.
            mended = redated(rows, now)
            doomed = {row.key for row in rows if row.fact and chosen(row.fact)}
            chains = {row.chain for row in rows if row.key in doomed}
            written = [
                row._replace(fact=None) if row.key in doomed else row
                for row, stored in zip(mended, rows, strict=True)
                if row.key in doomed or (row is not stored and row.chain in chains)
            ]
            return written, len(doomed)

        starts = range(0, len(topics), _TOPICS_IN_A_WRITE)
        batches = (topics[start : start + _TOPICS_IN_A_WRITE] for start in starts)
        return sum(self._stores.facts.transact(partial(change, batch), "bulk") for batch in batches)

    def _write(
        self, claims: Sequence[GivenFact], roles: Roles, replaces: str | None = None
    ) -> list[Written]:
        actor = self._actor()
        while True:
            spelled = self._spellings.spelled(claims)
            objections = {id(given): _objection(given) for given in spelled.claims}
            change = partial(self._change, spelled, objections, roles, replaces, actor)
            results = self._stores.facts.transact(change, "bulk" if len(claims) > 1 else "write")
            if results is not None:
                return results

    def _change(
        self,
        spelled: Spelled,
        objections: dict[int, str | None],
        roles: Roles,
        replaces: str | None,
        actor: str,
        locked: "Locked",
    ) -> tuple[list[FactRow], list[Written] | None]:
        """It has no results if another writer has just spelled one of its names otherwise."""
        claims, now = spelled.claims, self._clock()
        if self._spellings.clashes(claims, locked.names(spelled.seq)):
            return [], None
        topics: dict[str, list[GivenFact]] = defaultdict(list)
        for given in claims:
            topics[topic_key(self._tenant, given.subject, given.predicate)].append(given)
        whole = len(claims) > len(topics)
        since = None if whole else min(start_of(given, now) for given in claims)
        rows = _rows_in_force(locked, list(topics), since, now)
        named = locked.by_key([digest(self._tenant, given.id) for given in claims if given.id])
        _require_roles(claims, roles)
        _require_roles(_guarded([*rows, *named], topics), roles)

        by_key, by_topic = {row.key: row for row in named}, defaultdict(list)
        for row in rows:
            by_topic[row.topic].append(row)

        def is_stored(topic: str, key: str) -> bool:
            may_have_older_rows = not whole and bool(by_topic[topic])
            return key in by_key or (may_have_older_rows and bool(locked.by_key([key])))

        changed: list[FactRow] = []
        results: list[Written] = []
        for key, own in topics.items():
            topic = Topic(self._tenant, by_topic[key], now, actor, partial(is_stored, key))
            for run in _runs(own):
                if len(run) > 1 and not any(given.id for given in run) and topic.ends_with(run):
                    results += [("unchanged", None)] * (len(run) - 1)
                    del run[:-1]
                for given in run:
                    row_key = digest(self._tenant, given.id)
                    known = (by_key.get(row_key) or topic.row(row_key)) if given.id else None
                    if known:
                        results.append(_repeated(known, given))
                    else:
                        results.append(topic.add(given, objections[id(given)], replaces))
            changed += topic.changes()
        return changed, results


def _rows_in_force(
    locked: "Locked", topics: list[str], since: datetime | None, now: datetime
) -> list[FactRow]:
    if since is None:
        return locked.by_topic(topics)
    rows = locked.by_topic(topics, microseconds(since))
    if since > now and any(is_misdated(row.fact, now) for row in rows):
        return locked.by_topic(topics, microseconds(now))
    return rows


def _guarded(rows: Sequence[FactRow], topics: dict[str, list[GivenFact]]) -> list[Fact]:
    """The stored facts whose roles the writer needs. An untrusted one stops no vouched claim."""
    untrusted = {key for key, claims in topics.items() if not all(c.vouched for c in claims)}
    return [row.fact for row in rows if row.fact and (row.fact.vouched or row.topic in untrusted)]


def _require_roles(claims: Sequence[Claim], roles: Roles) -> None:
    if roles is None:
        return
    for claim in claims:
        if claim.role and claim.role not in roles:
            raise ForbiddenError(
                f"Writing {claim.subject} {claim.predicate} needs a role that you lack."
            )


def _runs(claims: Sequence[GivenFact]) -> list[list[GivenFact]]:
    runs = defaultdict(list)
    for given in claims:
        runs[chain_name(given), given.valid_from, given.valid_until].append(given)
    return list(runs.values())


def _repeated(row: FactRow, given: GivenFact) -> Written:
    if row.fact and not is_retry(row.fact, given):
        raise ConflictError(
            f"Fact {given.id!r} already exists with different content. Leave the id out to update it."
        )
    return ("unchanged", row.fact) if row.fact else ("erased", None)


def _objection(given: GivenFact) -> str | None:
    if not given.vouched:
        for text in _texts(given.claim()):
            if phrase := instruction_in(text):
                return f"It is from an untrusted source, and reads like an instruction: {phrase!r}."
    return "It was proposed for review." if given.review else None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
