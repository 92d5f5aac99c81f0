"""The small models whose opinions are stacked. Each gives a logit for every row and cause."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs, Rows
from casegraph.learning.model.features import Features, Matrix

EMBEDDING_FOCUS = 1.5


@dataclass(frozen=True)
class Forest:
    """Trees in flat arrays. A leaf is its own child, and `shares[starts[leaf]:starts[leaf + 1]]` are its votes."""

    roots: Rows
    feature: Rows
    threshold: Matrix
    children: Rows
    """The left child of node `i` is at `2 * i`, and the right one follows it."""
    starts: Rows
    labels: NDArray[np.int16]
    shares: Matrix
    classes: int

    def predict(self, rows: Matrix) -> Floats:
        flat, owner = rows.ravel(), np.repeat(np.arange(len(rows)), len(self.roots))
        offset, nodes = owner * rows.shape[1], np.tile(self.roots, len(rows))
        while True:
            before = nodes
            for _ in range(4):
                right = flat.take(offset + self.feature.take(nodes)) > self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + right)
            if np.array_equal(nodes, before) or np.array_equal(
                self.children.take(2 * nodes), nodes
            ):
                break
        sizes = self.starts[nodes + 1] - self.starts[nodes]
        votes = np.repeat(self.starts[nodes] - (np.cumsum(sizes) - sizes), sizes) + np.arange(
            sizes.sum()
        )
        cells = np.repeat(owner, sizes) * self.classes + self.labels[votes]
        total = np.bincount(cells, self.shares[votes], len(rows) * self.classes)
        return total.reshape(len(rows), self.classes) / len(self.roots)


@dataclass(frozen=True)
class Kernels:
    """How alike incidents are to the examples, by embedding and by conditions."""

    embeddings: Matrix
    embedding_scale: float
    conditions: Matrix
    squares: Matrix
    bandwidth: float
    condition_scale: float

    def of(self, rows: Matrix, features: Features) -> tuple[Matrix, Matrix]:
        known = rows[:, : self.conditions.shape[1]]
        distance = (
            (known * known).sum(axis=1, keepdims=True)
            + self.squares
            - 2 * known @ self.conditions.T
        )
        by_text = np.exp(EMBEDDING_FOCUS * (features.embeddings(rows) @ self.embeddings.T - 1))
        return by_text.astype(np.float32) * self.embedding_scale, self.condition_scale * np.exp(
            -distance / self.bandwidth
        )


@dataclass(frozen=True)
class Ridge:
    """Kernel ridge regression on one-hot causes, twice: the first half of the columns sees text alone."""

    dual: Matrix
    keywords: Matrix
    intercept: Floats

    def predict(
        self, keywords: Matrix, by_text: Matrix, by_conditions: Matrix
    ) -> tuple[Floats, Floats]:
        used, causes = np.flatnonzero(keywords.any(axis=0)), len(self.intercept) // 2
        both = keywords[:, used] @ self.keywords[used] + by_text @ self.dual + self.intercept
        return both[:, :causes], both[:, causes:] + by_conditions @ self.dual[:, causes:]


@dataclass(frozen=True)
class Selected:
    """Extra trees and a shrunk linear discriminant, on the columns that best separate the causes."""

    columns: Longs
    forest: Forest
    weights: Matrix
    intercept: Floats

    def predict(self, rows: Matrix) -> tuple[Floats, Floats]:
        picked = np.ascontiguousarray(rows[:, self.columns])
        return self.forest.predict(picked), picked @ self.weights + self.intercept
