"""Facts in erasure and verification."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import xor

import numpy as np

from casegraph.cold_storage.erasure import Receipt
from casegraph.facts.access_log import AccessLog
from casegraph.facts.models import Fact
from casegraph.facts.rows import Row, topic_key
from casegraph.facts.search_index import FactIndex
from casegraph.facts.skills import cited
from casegraph.facts.stores import Stores
from casegraph.facts.writer import FactWriter
from casegraph.graph_model.values import microseconds
from casegraph.recall.postings import Longs
from casegraph.recall.terms import owner_key


class FactUpkeep:
    part = "facts and access log"

    def __init__(self, stores: Stores, writer: FactWriter, index: FactIndex, log: AccessLog) -> None:
        self._stores, self._writer, self._index, self._log = stores, writer, index, log

    def erase(self, receipt: Receipt, erased: Longs) -> Receipt:
        self._log.flush()
        if not self._stores.in_use:
            return receipt
        count = self._drop_orphans(erased)
        if receipt.kind in ("owner", "tenant"):
            topics = self._stores.facts.topics_of(receipt.subject)
            count += self._writer.erase(topics, lambda fact: receipt.subject in (None, owner_key(fact.owner or "")))
            self._stores.access.drop(asker=receipt.subject)
        self._index.forget()
        self._stores.database.scrub()
        return receipt.model_copy(update={"facts": count})

    def _drop_orphans(self, erased: Longs) -> int:
        """A proposal holds its episodes' words until a reviewer makes them their own."""
        orphans = self._orphans(erased)
        topics = {topic_key(self._stores.tenant, fact.subject, fact.predicate) for fact in orphans}
        return self._writer.erase(sorted(topics), lambda fact: fact.id in {orphan.id for orphan in orphans})

    def residue(self, erased: Longs) -> list[str]:
        return [f"The proposed skill {fact.id} tells of an erased episode." for fact in self._orphans(erased)]

    def audit(self) -> list[str]:
        """What is wrong with the chains."""
        if not self._stores.in_use:
            return []
        head, rows = self._stores.facts.head(), self._stores.facts.everything()
        chains = defaultdict(list)
        for row in rows:
            chains[row.chain].append(row)
        problems = [problem for chain in chains.values() for problem in _faults(chain)]
        if reduce(xor, (row.stamp for row in rows), 0) != head.digest and self._stores.facts.head() == head:
            problems.append("Facts were removed or added outside casegraph. Restore the facts database from a backup.")
        return problems

    def _orphans(self, erased: Longs) -> list[Fact]:
        if not self._stores.in_use or not len(erased):
            return []
        rows = self._stores.facts.everything("held") + self._stores.facts.everything("rejected")
        return [row.fact for row in rows if row.fact and np.isin(cited(row.fact), erased).any()]


def _faults(rows: list[Row]) -> Iterator[str]:
    facts = [row.fact for row in rows if row.fact and row.fact.state == "accepted"]
    facts.sort(key=lambda fact: (fact.valid_from, fact.version))
    gaps = {row.from_us for row in rows if row.fact is None}
    for fact, following in pairwise([*facts, None]):
        if fact is None:
            continue
        expected = following.valid_from if following else None
        erased_next = fact.superseded and microseconds(fact.superseded) in gaps
        if fact.superseded != expected and not erased_next:
            yield f"The chain of fact {fact.id} is broken: it does not end where its next version starts."
