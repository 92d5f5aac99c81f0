"""What a scan of a scene's parts must do, and what it finds."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from casegraph.core.postings import Mask
from casegraph.index.hits import Among
from casegraph.index.part import Part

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

    def best_by_cause(self, causes: Sequence[str], k: int) -> list[Scored]:
        """Among the episodes that teach."""


def episodes_among(part: Part, among: Among) -> Mask | None:
    """None stands for all of them."""
    if among == "teaching":
        return part.teaching
    if among == "critical lessons":
        return part.segment.catalog.critical_lessons
    if among == "confirmed lessons":
        return part.segment.catalog.confirmed_lessons
    if among == "unconfirmed lessons":
        return part.segment.catalog.unconfirmed_lessons
    return None
