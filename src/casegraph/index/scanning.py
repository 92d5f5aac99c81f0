"""What a scan of a scene's parts must do, and what it finds."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from casegraph.index.hits import Among

GRAM_WEIGHT_UNITS = 2**31
"""The kernels add gram weights as whole numbers of this many to 1, so that no order matters."""


class Scored(NamedTuple):
    """An episode's best row."""

    part: int
    row: int
    score: float
    conditions: float
    text: float
    embedding: float
    keywords: float
    recency: float


class Scanner(Protocol):
    """One query over some parts. It may give more rows than are asked for, in any order, but never
    leaves out one of the best. Of rows that tie in one part, the first are the best."""

    def best(self, k: int, among: Among) -> list[Scored]: ...

    def best_by_cause(self, causes: Sequence[str], each: int, overall: int) -> list[Scored]:
        """Among the episodes that teach: the best `each` of these causes, and `overall` of any."""
