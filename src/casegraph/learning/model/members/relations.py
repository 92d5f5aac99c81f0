"""The vote of a forest on how an incident's numbers break their usual relations.

Gauges move together, so a fault often shows as one that is out of step, with each in its range.
Whitening gives each number's departure from what the others imply.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Encoded, Features, Matrix, or_zero
from casegraph.learning.model.forest import Forest
from casegraph.learning.model.member import Logits, Member


@dataclass(frozen=True)
class Relations(Member):
    name: ClassVar[str] = "relations"

    columns: Longs
    """Among the scaled numbers."""
    whitening: Floats
    forest: Forest

    def reads_the_embedding(self, features: Features) -> bool:
        return False

    def opinions(self, incidents: Encoded) -> Logits:
        numbers = incidents.numbers.take(self.columns, axis=1)
        return {"relations": self.forest.log_votes(departures(numbers, self.whitening))}


def departures(numbers: Floats, whitening: Floats) -> Matrix:
    """Each with and without its sign, as some faults make a gauge swing, and their overall size."""
    numbers = or_zero(numbers)
    whitened = numbers @ whitening
    overall = np.log1p((whitened * whitened).mean(axis=1, keepdims=True))
    return np.hstack([whitened, abs(whitened), abs(numbers), overall], dtype=np.float32)
