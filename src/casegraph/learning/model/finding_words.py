"""What the words of a finding have meant in a scene's confirmed episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casegraph.core.keys import key_of
from casegraph.core.postings import Longs
from casegraph.learning.model.features import Matrix


@dataclass(frozen=True)
class TermWeights:
    """Only the terms that go with some causes more than chance would have them."""

    keys: Longs
    """The `key_of` each term, in order."""
    weights: Matrix
    """By key and cause, the log of how much likelier the term makes the cause."""

    def among(self, terms: Sequence[str]) -> dict[str, Matrix]:
        """The weights of those that it knows."""
        if not terms or not len(self.keys):
            return {}
        wanted = [key_of(term) for term in terms]
        rows = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1).tolist()
        return {
            term: self.weights[row]
            for term, key, row in zip(terms, wanted, rows, strict=True)
            if self.keys.item(row) == key
        }


@dataclass(frozen=True)
class FindingWords:
    of_findings: TermWeights
    """And of the details that were given with confirmations."""
    of_openings: TermWeights
    repaired: dict[str, str]
    """By cause, what its usual fix is done to: "the transmitter", for a sensor's drift."""
