"""Facts in erasure and verification."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import zip_longest
from operator import xor

from casegraph.core.erasure import Erasure
from casegraph.core.values import microseconds
from casegraph.facts.models import Fact
from casegraph.facts.queue import FactQueue
from casegraph.facts.rows import FactRow, topic_key
from casegraph.facts.search_index import FactIndex
from casegraph.facts.skills import goes_with
from casegraph.facts.stores import Stores
from casegraph.facts.usage import UsageLog
from casegraph.facts.writer import FactWriter
from casegraph.index.tenant import Index


class FactUpkeep:
    part = "facts"

    def __init__(
        self,
        stores: Stores,
        writer: FactWriter,
        index: FactIndex,
        log: UsageLog,
        queue: FactQueue,
        episodes: Index,
    ) -> None:
        self._episodes = episodes
        self._queue = queue
        self._stores = stores
        self._writer = writer
        self._index = index
        self._log = log

    def erase(self, erasure: Erasure) -> int:
        """Returns how many versions it removed."""
        # So that the database's freed space is cleared after the log's last write.
        self._log.flush()
        try:
            # A queued write that names no owner may inherit the one who is being erased.
            if erasure.owner is not None:
                self._queue.flush()
        finally:
            queued = self._queue.erase(erasure)
        if not self._stores.in_use:
            return queued
        orphans = self._orphans(erasure)
        ids = {fact.id for fact in orphans}
        topics = {topic_key(self._stores.tenant, fact.subject, fact.predicate) for fact in orphans}
        count = self._writer.erase(
            sorted({*topics, *self._owned_topics(erasure)}),
            lambda fact: fact.id in ids or erasure.covers_owner(fact.owner),
        )
        self._index.forget()
        self._stores.database.scrub()
        return count + queued

    def erase_versions(self, facts: Sequence[Fact]) -> int:
        """Returns how many it removed."""
        ids = {fact.id for fact in facts}
        topics = {topic_key(self._stores.tenant, fact.subject, fact.predicate) for fact in facts}
        count = self._writer.erase(sorted(topics), lambda fact: fact.id in ids)
        self._index.forget()
        self._stores.database.scrub()
        return count

    def inspect(self, erasure: Erasure) -> list[str] | None:
        if self._queue.covered_by(erasure):
            return ["The queue holds facts of the erased owner or tenant."]
        if not self._stores.in_use:
            return None
        residue = [
            f"The skill {fact.id} tells of an erased episode. "
            f"Run `casegraph delete --fact {fact.id}`."
            for fact in self._orphans(erasure)
        ]
        if self._owned_topics(erasure):
            residue.append("The facts database holds facts of the erased owner or tenant.")
        return residue

    def owners(self) -> set[str]:
        rows = self._stores.facts.everything() if self._stores.in_use else []
        stored = {row.fact.owner for row in rows if row.fact and row.fact.owner}
        return stored | self._queue.owners()

    def count(self, erasure: Erasure) -> int:
        """How many stored versions an erasure would remove."""
        rows = self._stores.facts.everything() if self._stores.in_use else []
        owned = {row.fact.id for row in rows if row.fact and erasure.covers_owner(row.fact.owner)}
        return len(owned | {fact.id for fact in self._orphans(erasure)}) if rows else 0

    def audit(self) -> list[str]:
        """What is wrong with the chains."""
        if not self._stores.in_use:
            return []
        head = self._stores.facts.head()
        rows = self._stores.facts.everything()
        chains = defaultdict(list)
        for row in rows:
            chains[row.chain].append(row)
        problems = [problem for chain in chains.values() for problem in _faults(chain)]
        digest = reduce(xor, (row.stamp for row in rows), 0)
        # A write during the audit moves the head, and explains a difference.
        if digest != head.digest and self._stores.facts.head() == head:
            problems.append(
                "Facts were removed or added outside casegraph. "
                "Restore the facts database from a backup."
            )
        return problems

    def _owned_topics(self, erasure: Erasure) -> list[str]:
        if erasure.kind == "tenant":
            return self._stores.facts.topics_of(None)
        return [] if erasure.owner is None else self._stores.facts.topics_of(erasure.owner)

    def _orphans(self, erasure: Erasure) -> list[Fact]:
        """The skills that hold the erased episodes' words."""
        if not len(erasure.keys):
            return []
        facts = (row.fact for row in self._stores.facts.everything() if row.fact)
        return [fact for fact in facts if goes_with(fact, erasure, self._episodes)]


def _faults(rows: list[FactRow]) -> Iterator[str]:
    facts = [row.fact for row in rows if row.fact and row.fact.state == "accepted"]
    facts.sort(key=lambda fact: (fact.valid_from, fact.version))
    erased_starts = {row.from_us for row in rows if row.fact is None}
    next_starts = [fact.valid_from for fact in facts[1:]]
    for fact, next_start in zip_longest(facts, next_starts):
        next_is_erased = fact.superseded and microseconds(fact.superseded) in erased_starts
        if fact.superseded != next_start and not next_is_erased:
            yield (
                f"The chain of fact {fact.id} is broken: "
                "it does not end where its next version starts."
            )
