"""What time it is for a topic, though some of its facts were written by other clocks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from casegraph.core.skew import is_from_the_future
from casegraph.core.values import microseconds
from casegraph.facts.models import Fact
from casegraph.facts.rows import FactRow

_INSTANT = timedelta(microseconds=1)


def present(now: datetime, rows: Iterable[FactRow]) -> datetime:
    """What another machine has recorded has happened, even if this one's clock is a bit behind."""
    recorded = (row.fact.recorded for row in rows if row.fact)
    return max([now, *(time for time in recorded if not is_from_the_future(time, now))])


def is_misdated(fact: Fact | None, now: datetime) -> bool:
    """Whether it took effect as it was written, by a clock that ran ahead."""
    if fact is None:
        return False
    return fact.valid_from == fact.recorded and is_from_the_future(fact.recorded, now)


def has_unknown_age(fact: Fact, now: datetime) -> bool:
    """Whether only a clock that ran ahead has seen its source give it."""
    heard_since = any(not is_from_the_future(time, now) for time in fact.repeated)
    return is_from_the_future(fact.recorded, now) and not heard_since


def redated(rows: Sequence[FactRow], now: datetime) -> list[FactRow]:
    """The rows, with each misdated fact starting just before now. `recorded` keeps the old time."""
    if not any(is_misdated(row.fact, now) for row in rows):
        return list(rows)
    latest = present(now, rows)
    by_id = {row.fact.id: row for row in rows if row.fact}
    chains: dict[str, list[Fact]] = defaultdict(list)
    facts = []
    for row in rows:
        if row.fact and row.fact.state == "accepted":
            chains[row.chain].append(row.fact)
        elif row.fact and is_misdated(row.fact, now):
            facts.append(row.fact.model_copy(update={"valid_from": latest}))
    for chain in chains.values():
        if any(is_misdated(fact, now) for fact in chain):
            facts += _redated_chain(chain, now, latest)
    moved = {
        by_id[fact.id].key: by_id[fact.id]._replace(
            fact=fact, version=fact.version, from_us=microseconds(fact.valid_from)
        )
        for fact in facts
    }
    return [moved.get(row.key, row) for row in rows]


def _redated_chain(chain: list[Fact], now: datetime, latest: datetime) -> Iterator[Fact]:
    starts = {fact.valid_from for fact in chain}
    # They were written after every version that has begun, and before whatever is written next.
    new_start = max([latest - _INSTANT, *(start for start in starts if start <= latest)])

    def start_of(fact: Fact) -> datetime:
        return new_start if is_misdated(fact, now) else fact.valid_from

    ordered = sorted(chain, key=lambda fact: (start_of(fact), fact.version))
    versions = sorted(fact.version for fact in chain)
    ends = [*(start_of(fact) for fact in ordered[1:]), None]
    for fact, version, end in zip(ordered, versions, ends, strict=True):
        successor_is_erased = fact.superseded is not None and fact.superseded not in starts
        superseded = end
        if successor_is_erased:
            superseded = min(time for time in (end, fact.superseded) if time)
        changes = {"valid_from": start_of(fact), "version": version, "superseded": superseded}
        yield fact.model_copy(update=changes)
