"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), in flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Rows
from casegraph.learning.model.features import Matrix

_VOTE_SMOOTHING = 0.01
"""One tree's vote in a hundred, so that a class with no votes is unlikely and not impossible."""
NO_VOTES = float(np.log(_VOTE_SMOOTHING))
_STEPS_BETWEEN_TESTS = 4
"""Testing whether every tree has reached a leaf costs about as much as a step."""


@dataclass(frozen=True)
class Forest:
    roots: Rows
    feature: Rows
    threshold: Matrix
    children: Rows
    """The left child of node `i` is at `2 * i`, and the right one follows. A leaf is its own."""
    starts: Rows
    """A leaf's votes are at `starts[leaf]:starts[leaf + 1]` in `labels` and `shares`."""
    labels: NDArray[np.int16]
    shares: Matrix
    classes: int

    def log_votes(self, rows: Matrix) -> Floats:
        """By row and class, the log of the trees' mean vote."""
        row_of_leaf = np.repeat(np.arange(len(rows)), len(self.roots))
        leaves = self._leaves(rows)
        sizes = self.starts[leaves + 1] - self.starts[leaves]
        # The positions of all those leaves' votes, one leaf after another.
        votes_before = np.cumsum(sizes) - sizes
        votes = np.repeat(self.starts[leaves] - votes_before, sizes) + np.arange(sizes.sum())
        cells = np.repeat(row_of_leaf, sizes) * self.classes + self.labels[votes]
        totals = np.bincount(cells, self.shares[votes], len(rows) * self.classes)
        mean_votes = totals.reshape(len(rows), self.classes) / len(self.roots)
        return np.log(mean_votes + _VOTE_SMOOTHING)

    def _leaves(self, rows: Matrix) -> Rows:
        """By row, then by tree. All rows go down all trees together, a level at a time."""
        values = rows.ravel()
        row_starts = np.repeat(np.arange(len(rows)) * rows.shape[1], len(self.roots))
        nodes = np.tile(self.roots, len(rows))
        while True:
            for _ in range(_STEPS_BETWEEN_TESTS):
                places = self.feature.take(nodes)
                if len(rows) > 1:
                    places = places + row_starts
                goes_right = values.take(places) > self.threshold.take(nodes)
                # Indices of any other type would be converted at each `take`.
                nodes = self.children.take(nodes + nodes + goes_right).astype(np.intp)
            if (self.children.take(nodes + nodes) == nodes).all():
                return nodes
