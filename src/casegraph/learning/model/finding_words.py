"""What the words of a finding have meant in a scene's confirmed episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casegraph.core.keys import key_of
from casegraph.core.postings import Longs
from casegraph.learning.model.features import Matrix


@dataclass(frozen=True)
class FindingWords:
    """Only the terms that go with some causes more than chance would have them."""

    keys: Longs
    """The `key_of` each term, in order."""
    weights: Matrix
    """By key and cause, the log of how much likelier the term makes the cause."""

    def of(self, terms: Sequence[str]) -> Matrix:
        """By term and cause. A term that is not known weighs nothing."""
        wanted = np.fromiter(map(key_of, terms), np.int64, len(terms))
        rows = self.keys.searchsorted(wanted)
        known = self.keys.searchsorted(wanted, "right") > rows
        weights = np.zeros((len(terms), self.weights.shape[1]), np.float32)
        weights[known] = self.weights[rows[known]]
        return weights
