"""A linear discriminant with a shrunk covariance (Friedman, 1989)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Encoded, Features, Matrix
from casegraph.learning.model.member import Logits, Member


@dataclass(frozen=True)
class Discriminant(Member):
    name: ClassVar[str] = "discriminant"
    unbounded: ClassVar[Collection[str]] = ("linear",)

    columns: Longs
    """Those that best separate the causes."""
    weights: Matrix
    intercept: Floats

    def reads_the_embedding(self, features: Features) -> bool:
        return features.is_any_of_the_embedding(self.columns)

    def opinions(self, incidents: Encoded) -> Logits:
        return {"linear": incidents.rows.take(self.columns, axis=1) @ self.weights + self.intercept}
