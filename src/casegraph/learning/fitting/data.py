"""A scene's examples as arrays, and the part of them that one stack is fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.folds import Fold, folds
from casegraph.learning.fitting.selection import Selection, select_columns
from casegraph.learning.fitting.stages import Recording
from casegraph.learning.model.features import Encoded, Features, Matrix, Readings
from casegraph.learning.training_set import Example, Older

EmbedNames = Callable[[list[str]], Matrix]

JEFFREYS_COUNT = 0.5
"""Added to a count, so that what was never seen is not impossible (Jeffreys, 1946)."""
_BATCH = 256
"""Examples that are dense at one time: 20 MB at the most columns that a scene can have."""


@dataclass(frozen=True)
class TrainingData:
    """Everything but `causes`, `features` and `older` is by example, oldest first."""

    causes: list[str]
    features: Features
    examples: Sequence[Example]
    labels: Longs
    rows: sparse.csr_array
    numbers: Floats
    readings: Sequence[Readings]
    embed_names: EmbedNames | None
    older: Older

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        causes: list[str],
        features: Features,
        embed_names: EmbedNames | None,
        older: Older,
    ) -> "TrainingData":
        rows, numbers = [], []
        readings: list[Readings] = []
        for batch in batches(len(examples)):
            encoded = features.encode(examples[batch])
            rows.append(sparse.csr_array(encoded.rows))
            numbers.append(encoded.numbers)
            readings += encoded.readings
        codes = {cause: code for code, cause in enumerate(causes)}
        return cls(
            causes=causes,
            features=features,
            examples=examples,
            labels=np.array([codes[example.cause] for example in examples]),
            rows=sparse.vstack(rows, format="csr"),
            numbers=np.vstack(numbers),
            readings=readings,
            embed_names=embed_names,
            older=older,
        )

    def encoded(self, positions: Longs) -> Encoded:
        return Encoded(
            features=self.features,
            rows=self.rows[positions].toarray(),
            numbers=self.numbers[positions],
            readings=[self.readings[at] for at in positions],
            texts=[self.examples[at].text for at in positions],
            empty=[self.examples[at].empty for at in positions],
        )

    @cached_property
    def folds(self) -> list[Fold]:
        return list(folds(self.labels))

    @cached_property
    def recording(self) -> Recording:
        return Recording(self.examples, self.readings)


@dataclass(frozen=True)
class Sample:
    """The examples that one stack is taught: all of them, or all but a fold."""

    data: TrainingData
    positions: Longs
    trees: int
    """For each forest."""

    @cached_property
    def labels(self) -> Longs:
        return self.data.labels[self.positions]

    @cached_property
    def targets(self) -> Floats:
        """The labels, one-hot."""
        return np.eye(len(self.data.causes))[self.labels]

    @cached_property
    def selection(self) -> Selection:
        return select_columns(self.data.rows[self.positions], self.targets)


def batches(size: int) -> Iterator[slice]:
    for start in range(0, size, _BATCH):
        yield slice(start, start + _BATCH)
