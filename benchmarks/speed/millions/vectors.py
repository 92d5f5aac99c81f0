"""What the run's embedder looks its vectors up in."""

import numpy as np
import workload


class Vectors:
    """The workload's, by the number of the case. Those of the latest chunk are at hand."""

    def __init__(self) -> None:
        self._start = 0
        self._kept = np.zeros((0, workload.WIDTH), np.float32)

    def room_for(self, start: int, stop: int) -> np.ndarray:
        """The caller fills it."""
        self._start = start
        # Fresh memory takes longer to get than these vectors take to make.
        if len(self._kept) != stop - start:
            self._kept = np.empty((stop - start, workload.WIDTH), np.float32)
        return self._kept

    def __getitem__(self, number: int) -> np.ndarray:
        if 0 <= number - self._start < len(self._kept):
            return self._kept[number - self._start].copy()
        return workload.vectors(number, number + 1)[0]
