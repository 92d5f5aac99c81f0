"""A question as the index takes it: weights already learned, names already the scene's own."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.byte_vectors import Codes, codes_of, scales_of
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Floats, Longs

_LEAST_GAP = 0.15
"""Between a usual match and a near one. Among look-alikes, noise would fill a smaller gap."""


@dataclass(frozen=True)
class Scale:
    """Numbers are compared as `arcsinh((number - centre) / spread)`, which tames outliers."""

    centre: float
    spread: float


@dataclass(frozen=True)
class Aspect:
    """A condition, or the text: its weight, and its mean match with any episode and the nearest."""

    weight: float = 1.0
    usual: float = 0.3
    near: float = 0.8

    def closeness(self, match: float) -> float:
        """1 for a match as good as the nearest episode's usually is, and 0 for any episode's."""
        gap = max(self.near - self.usual, _LEAST_GAP)
        return 1 - (self.near - match) / gap


class QueryCondition(NamedTuple):
    """Weights add up to 1, over a query's conditions and over a condition's terms."""

    name: str
    weight: float
    unknown: float
    """The match of a row that lacks the condition: what any episode could be expected to score."""
    number: float | None
    scale: Scale
    keys: list[int]
    key_weights: Floats


@dataclass(frozen=True)
class Query:
    """What to score by, in one scene."""

    conditions: tuple[QueryCondition, ...]
    text_share: float
    embedding_share: float
    vector: NDArray[np.float32]
    grams: Longs
    gram_weights: Floats
    whole: Aspect
    """The scores to expect, of any episode and of the nearest."""
    text_aspect: Aspect
    sharpness: float
    """How many nats of evidence lie between a score of 0 and one of 1."""

    @lazy_property
    def codes(self) -> Codes:
        """The vector is rounded as the stored ones are, so that equal texts match fully."""
        return codes_of(self.vector)

    @lazy_property
    def scale(self) -> float:
        """What a code of 1 is worth."""
        return float(scales_of(self.codes))


class Recency(NamedTuple):
    """Both in microseconds."""

    now: int
    half_life: float


class Clause(NamedTuple):
    name: str
    operator: str
    operand: Any


@dataclass(frozen=True)
class Filter:
    """What a decision point must pass before it is ranked."""

    clauses: tuple[Clause, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    agent: str | None = None
    decision_type: str | None = None
    confirmed: bool = False
    exclude: str | None = None
    late_steps: bool = True
    """Whether a step that was added after its episode's confirmation may pass."""

    @property
    def is_usual(self) -> bool:
        """Whether it names nothing. Such filters are few, so what passes each can be kept."""
        return self == Filter(confirmed=self.confirmed, late_steps=self.late_steps)
