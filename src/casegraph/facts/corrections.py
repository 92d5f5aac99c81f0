"""What a curator may do to stored facts: delete a version, and move a scene's to another."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from casegraph.core.names import name_key
from casegraph.facts.models import Claim
from casegraph.facts.rows import FactRow, chain_name, digest
from casegraph.facts.stores import Stores
from casegraph.facts.writer import Roles

if TYPE_CHECKING:
    from casegraph.facts.sql.store import Locked

_TOPICS_IN_A_WRITE = 200
"""Keeps each hold of the tenant's lock short. By judgement."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def is_visible(fact: Claim, roles: Roles) -> bool:
    return roles is None or fact.role is None or fact.role in roles


class FactCorrections:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    def holds(self, id: str, roles: Roles) -> bool:
        if not self._stores.in_use:
            return False
        rows = self._stores.facts.by_key([digest(self._stores.tenant, id)])
        return any(row.fact and is_visible(row.fact, roles) for row in rows)

    def delete(self, id: str, roles: Roles) -> None:
        """The version that it had superseded holds again. An erased fact's row is left alone."""

        def change(locked: "Locked") -> tuple[list[FactRow], None]:
            row = next(iter(locked.by_key([digest(self._stores.tenant, id)])), None)
            if row is None or row.fact is None or not is_visible(row.fact, roles):
                return [], None
            chain = _linked(
                [each for each in locked.by_topic([row.topic]) if each.chain == row.chain]
            )
            locked.remove(row)
            if row not in chain[1:]:
                return [], None
            earlier = chain[chain.index(row) - 1]
            mended = [_with(earlier, superseded=row.fact.superseded)] if earlier.fact else []
            return mended, None

        self._stores.facts.transact(change, "write")

    def move_scene(self, old: Sequence[str], new: str) -> int:
        """Give the facts of these scenes the new one, and return how many versions moved."""
        if not self._stores.in_use:
            return 0
        keys = set(map(name_key, old))

        def moves(row: FactRow) -> bool:
            return bool(row.fact and row.fact.scene != new and name_key(row.fact.scene) in keys)

        def change(topics: Sequence[str], locked: "Locked") -> tuple[list[FactRow], int]:
            rows = locked.by_topic(topics)
            moved = {row.key: _with(row, scene=new) for row in rows if moves(row)}
            new_chains = {
                row.chain: digest(self._stores.tenant, chain_name(row.fact))
                for row in moved.values()
                if row.fact
            }
            joined: dict[str, list[FactRow]] = defaultdict(list)
            for row in rows:
                joined[new_chains.get(row.chain, row.chain)].append(moved.get(row.key, row))
            written = []
            for chain in set(new_chains.values()):
                is_a_merge = len({row.chain for row in joined[chain]}) > 1
                members = _relinked(joined[chain]) if is_a_merge else joined[chain]
                written += [row._replace(chain=chain) for row in members]
            return written, len(moved)

        topics = sorted({row.topic for row in self._stores.facts.everything() if moves(row)})
        count = 0
        for start in range(0, len(topics), _TOPICS_IN_A_WRITE):
            batch = topics[start : start + _TOPICS_IN_A_WRITE]
            count += self._stores.facts.transact(partial(change, batch), "bulk")
        return count


def _with(row: FactRow, **changes: Any) -> FactRow:
    return row._replace(fact=row.fact and row.fact.model_copy(update=changes))


def _linked(rows: Sequence[FactRow]) -> list[FactRow]:
    """The versions that are or were accepted, erased ones too, oldest first."""
    return sorted((row for row in rows if row.version), key=lambda row: (row.from_us, row.version))


def _relinked(rows: Sequence[FactRow]) -> list[FactRow]:
    """Two chains as one. An untrusted version waits for review, as it would have on arrival."""
    has_vouched = any(row.fact and row.fact.vouched for row in _linked(rows))
    by_key = {row.key: row for row in rows}
    for row in _linked(rows):
        if has_vouched and row.fact and not row.fact.vouched:
            reason = "It is less trusted than the versions that it met when two scenes were merged."
            held = _with(row, state="held", held_because=reason, version=0, superseded=None)
            by_key[row.key] = held._replace(version=0)
    chain = _linked(list(by_key.values()))
    ends = [_EPOCH + timedelta(microseconds=row.from_us) for row in chain[1:]]
    for version, (row, end) in enumerate(zip(chain, [*ends, None], strict=False), start=1):
        by_key[row.key] = _with(row, version=version, superseded=end)._replace(version=version)
    return list(by_key.values())
