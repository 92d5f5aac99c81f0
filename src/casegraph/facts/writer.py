"""Writes facts: each topic's change is decided and stored under the tenant's lock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime

from casegraph.errors import ConflictError, ForbiddenError, NotFoundError
from casegraph.facts.chains import DAWN, Topic, is_retry, start_of
from casegraph.facts.models import Fact, GivenFact
from casegraph.facts.results import Effect
from casegraph.facts.rows import Row, chain_name, digest, topic_key
from casegraph.facts.stores import Stores
from casegraph.graph_model.instructions import instruction_in
from casegraph.graph_model.values import Clock, microseconds

Written = tuple[Effect, Fact | None]
Roles = Collection[str] | None
"""The writer's roles, or None for an operator. The answer to a write would otherwise tell of a hidden fact."""
_TOPICS_IN_A_WRITE = 500


class FactWriter:
    def __init__(self, stores: Stores, clock: Clock, actor: Callable[[], str]) -> None:
        self._stores, self._tenant, self._clock, self._actor = stores, stores.tenant, clock, actor

    def add(self, given: GivenFact, replaces: str | None = None, roles: Roles = None) -> Fact:
        ((_, fact),) = self._write({self._topic(given): [given]}, roles, replaces)
        if fact is None:
            raise ConflictError(f"Fact {given.id!r} was erased, so its id cannot be used again.")
        return fact

    def add_all(self, claims: Sequence[GivenFact], roles: Roles) -> Iterator[Written]:
        """A topic's claims are written together, at one moment."""
        topics: dict[str, list[GivenFact]] = defaultdict(list)
        for given in claims:
            topics[self._topic(given)].append(given)
        keys = list(topics)
        for start in range(0, len(keys), _TOPICS_IN_A_WRITE):
            yield from self._write({key: topics[key] for key in keys[start : start + _TOPICS_IN_A_WRITE]}, roles)

    def taken(self, claims: Sequence[GivenFact]) -> set[str]:
        """The ids that already stand for something else."""
        named = {digest(self._tenant, given.id): given for given in claims if given.id}
        rows = self._stores.facts.by_key(list(named)) if named else []
        return {row.fact.id for row in rows if row.fact and not is_retry(row.fact, named[row.key])}

    def review(self, id: str, approve: bool) -> Fact:
        key, actor = digest(self._tenant, id), self._actor()

        def change(rows: list[Row]) -> tuple[list[Row], Fact]:
            fact = next((row.fact for row in rows if row.key == key), None)
            if fact is None:
                raise NotFoundError(f"There is no fact {id!r}.")
            if fact.state == ("accepted" if approve else "rejected"):
                return [], fact
            if fact.state == "accepted":
                raise ConflictError(f"Fact {id!r} is already accepted. Add a new value to supersede it.")
            topic = Topic(self._tenant, rows, self._clock(), actor)
            fact = topic.review(fact, approve)
            return list(topic.changed.values()), fact

        topics = [row.topic for row in self._stores.facts.by_key([key])]
        return self._stores.facts.transact(topics, [], microseconds(DAWN), change)

    def erase(self, topics: Sequence[str], chosen: Callable[[Fact], bool]) -> int:
        """What an erased fact had superseded stays superseded."""

        def change(rows: list[Row]) -> tuple[list[Row], int]:
            erased = [row._replace(fact=None) for row in rows if row.fact and chosen(row.fact)]
            return erased, len(erased)

        batches = (topics[start : start + _TOPICS_IN_A_WRITE] for start in range(0, len(topics), _TOPICS_IN_A_WRITE))
        return sum(self._stores.facts.transact(batch, [], microseconds(DAWN), change) for batch in batches)

    def _write(self, topics: dict[str, list[GivenFact]], roles: Roles, replaces: str | None = None) -> list[Written]:
        claims, actor = [given for each in topics.values() for given in each], self._actor()
        objections = {id(given): _objection(given) for given in claims}

        def change(rows: list[Row]) -> tuple[list[Row], list[Written]]:
            for claim in (*claims, *(row.fact for row in rows if row.fact)) if roles is not None else ():
                if claim.role and claim.role not in (roles or ()):
                    raise ForbiddenError(f"Writing {claim.subject} {claim.predicate} needs a role that you lack.")
            held, by_key, now = defaultdict(list), {row.key: row for row in rows}, self._clock()
            for row in rows:
                held[row.topic].append(row)
            changed: list[Row] = []
            results: list[Written] = []
            for key, own in topics.items():
                topic = Topic(self._tenant, held[key], now, actor)
                for run in _runs(own):
                    again = len(run) > 1 and not any(given.id for given in run) and topic.ends_with(run)
                    results.extend(("unchanged", None) for _ in run[:-1] if again)
                    for given in run[-1:] if again else run:
                        known = by_key.get(digest(self._tenant, given.id)) if given.id else None
                        results.append(
                            _repeated(known, given) if known else topic.add(given, objections[id(given)], replaces)
                        )
                        by_key |= topic.changed if given.id else {}
                changed += topic.changed.values()
            return changed, results

        whole = len(claims) > len(topics)
        since: datetime = DAWN if whole else min(start_of(given, self._clock()) for given in claims)
        keys = [digest(self._tenant, given.id) for given in claims if given.id]
        return self._stores.facts.transact(list(topics), keys, microseconds(since), change)

    def _topic(self, given: GivenFact) -> str:
        return topic_key(self._tenant, given.subject, given.predicate)


def _runs(claims: Sequence[GivenFact]) -> list[list[GivenFact]]:
    runs = defaultdict(list)
    for given in claims:
        runs[chain_name(given), given.valid_from, given.valid_until].append(given)
    return list(runs.values())


def _repeated(row: Row, given: GivenFact) -> Written:
    if row.fact and not is_retry(row.fact, given):
        raise ConflictError(f"Fact {given.id!r} already exists with different content. Leave the id out to update it.")
    return ("unchanged", row.fact) if row.fact else ("erased", None)


def _objection(given: GivenFact) -> str | None:
    if given.trust == "untrusted":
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
