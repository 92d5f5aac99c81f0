"""What a search of one scene finds, and what it must do."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from casegraph.core.postings import Mask
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.scene import Part
from casegraph.index.scoring import Probe

RELEVANT = 0.35
"""The least closeness at which an episode counts as similar."""
Among = Literal["teaching", "confirmed lessons", "unconfirmed lessons"] | None


def episodes_among(part: Part, among: Among) -> Mask | None:
    """None stands for all of them."""
    if among == "teaching":
        return part.teaching
    if among == "confirmed lessons":
        return part.segment.catalog.confirmed_lessons
    if among == "unconfirmed lessons":
        return part.segment.catalog.unconfirmed_lessons
    return None


class Recency(NamedTuple):
    """Both in microseconds."""

    now: int
    half_life: float


class Hit(NamedTuple):
    score: float
    id: str
    cause: str | None
    part: Part
    position: int
    row: int
    probe: Probe
    conditions: float
    text: float
    embedding: float
    keywords: float
    recency: float

    @property
    def closeness(self) -> float:
        return self.probe.whole.closeness(self.score)

    @property
    def acted(self) -> bool:
        return bool(self.part.segment.catalog.acted[self.position])

    def episode(self) -> Episode:
        return self.part.segment.stored(self.position).episode()

    def confirmed_part(self) -> Episode:
        """For a hit among the confirmed episodes."""
        confirmed = confirmed_part(self.episode())
        assert confirmed is not None
        return confirmed


def best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))


class Search(Protocol):
    """One question in one scene. Hits come best first, and ties break by id."""

    def top(self, k: int, among: Among = None) -> list[Hit]: ...

    def top_by_cause(self, causes: Sequence[str], k: int) -> list[Hit]:
        """At least the best `k` of each cause."""

    def cause_counts(self) -> dict[str, int]:
        """How many episodes of each cause pass the filter."""


def cause_counts(passing: Iterable[tuple[Part, Mask]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for part, rows in passing:
        catalog = part.segment.catalog
        held = catalog.cause[np.logical_or.reduceat(rows, catalog.first_row) & part.teaching]
        counts = np.bincount(held + 1, minlength=len(catalog.causes) + 1)[1:]
        total.update(dict(zip(catalog.causes, counts.tolist(), strict=True)))
    return +total
