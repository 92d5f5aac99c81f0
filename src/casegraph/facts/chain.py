"""One source's accepted values for a subject, predicate and scene, in order of `valid_from`."""

from bisect import bisect_right, insort
from collections.abc import Iterable, Iterator
from datetime import datetime

from casegraph.core.values import microseconds
from casegraph.facts.claims import may_inherit
from casegraph.facts.models import UNTRUSTED_RANK, Claim, Fact
from casegraph.facts.rows import FactRow


class Chain:
    """It may lack the versions that were superseded before the write in hand begins."""

    def __init__(self, rows: Iterable[FactRow] = ()) -> None:
        ordered = sorted(rows, key=lambda row: (row.from_us, row.version))
        self.facts = [row.fact for row in ordered if row.fact and row.fact.state == "accepted"]
        self.ranks = {fact.rank for fact in self.facts}
        """Each level of trust that it has held."""
        self._erased = [row for row in ordered if row.fact is None and row.version]

    def count_until(self, moment: datetime) -> int:
        """How many versions have started by then."""
        return bisect_right(self.facts, moment, key=_start)

    def latest_by(self, moment: datetime) -> Fact | None:
        count = self.count_until(moment)
        return self.facts[count - 1] if count else None

    def since(self, moment: datetime) -> Iterator[Fact]:
        """The version that was the latest then, and those after it."""
        first = max(self.count_until(moment) - 1, 0)
        return (self.facts[at] for at in range(first, len(self.facts)))

    @property
    def has_vouched(self) -> bool:
        return any(rank > UNTRUSTED_RANK for rank in self.ranks)

    def inherited_by(self, claim: Claim, start: datetime) -> Fact | None:
        """The version that a claim inherits from: the one before it, or else the first after."""
        if claim.vouched and not self.has_vouched:
            return None
        return next((fact for fact in self.since(start) if may_inherit(claim, fact)), None)

    def next_version(self, start: datetime) -> int:
        """An erased version keeps its number."""
        earlier = self.latest_by(start)
        erased = bisect_right(self._erased, microseconds(start), key=lambda row: row.from_us)
        highest_erased = self._erased[erased - 1].version if erased else 0
        return max(earlier.version if earlier else 0, highest_erased) + 1

    def insert(self, fact: Fact) -> None:
        insort(self.facts, fact, key=_start)
        self.ranks.add(fact.rank)


def _start(fact: Fact) -> datetime:
    return fact.valid_from
