"""When confirmed episodes began and how they ended, in columns, for sums over a whole history."""

import heapq
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from casegraph.core.postings import Longs, Rows
from casegraph.graph_model.models import Episode
from casegraph.index.part import Part
from casegraph.index.scene import SceneView, parts_of
from casegraph.index.segment import NO_CAUSE


class Resolutions:
    """A batch of a scene's episodes. Each column has a value for every position."""

    def __init__(self, part: Part) -> None:
        catalog = part.segment.catalog
        self._part = part
        self.batch: Hashable = part.segment
        """It stays the same object for as long as the columns do."""
        self.counted = part.confirmed
        """Which episodes are current and confirmed."""
        self.key = catalog.key
        self.time = catalog.time
        self.causes: Sequence[str] = catalog.causes
        self.cause = catalog.cause
        """An index into `causes`."""
        self.steps_to_fix = catalog.steps_to_fix
        self.time_to_fix = catalog.time_to_fix

    def with_a_cause(self) -> Longs:
        """The positions of the confirmed episodes, whether or not they are still current."""
        return np.flatnonzero(self.cause != NO_CAUSE)

    def of_cause(self, cause: str) -> Longs:
        if cause not in self._part.cause_codes:
            return np.zeros(0, np.int64)
        return np.flatnonzero(self.counted & (self.cause == self._part.cause_codes[cause]))

    def numbered_causes(self, numbers: Mapping[str, int]) -> Longs:
        """The caller's number for the cause of each episode that is counted."""
        by_code = np.array([numbers.get(cause, NO_CAUSE) for cause in self.causes], np.int64)
        return by_code[self.cause[self.counted]]

    def episode(self, position: int) -> Episode:
        return self._part.episode(position)


def resolutions_of(scene: SceneView) -> list[Resolutions]:
    return [Resolutions(part) for part in parts_of(scene) if part.causes]


def latest(
    chosen: Sequence[tuple[Resolutions, Longs | Rows]], most: int
) -> list[tuple[Resolutions, int]]:
    """The newest of these positions in these batches. Ties break alike in any layout."""
    found = []
    for batch, positions in chosen:
        times = batch.time[positions]
        contenders = positions
        if len(times) > most:
            contenders = positions[times >= np.partition(times, -most)[-most]]
        order = np.lexsort((batch.key[contenders], batch.time[contenders]))
        found += [(batch, position) for position in contenders[order[-most:]].tolist()]

    def recency(entry: tuple[Resolutions, int]) -> tuple[int, int]:
        batch, position = entry
        return batch.time.item(position), batch.key.item(position)

    return heapq.nlargest(most, found, key=recency)
