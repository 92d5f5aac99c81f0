"""A bare float32 scan of a matrix in memory."""

import numpy as np
from workload import Bounds

from speed.job import Figures, Job, K
from speed.peers.trial import Peer, trial
from speed.timing import timed

_MOST_COPIED = 0.25
"""Copying out more than this share of the rows costs more than scanning them all."""


class Scan(Peer):
    version = np.__version__
    settings = "float32, in memory, nothing written"

    def write(self) -> None:
        pass

    def search(self, bounds: Bounds, number: int) -> list[dict]:
        vector = self.job.asked[number]
        among = bounds.passing(self.load)
        if len(among) > _MOST_COPIED * len(self.rows):
            cosines = (self.vectors @ vector)[among]
        else:
            cosines = self.vectors[among] @ vector
        return [self.rows[row] for row in among[_top(cosines)]]


def _top(cosines: np.ndarray) -> np.ndarray:
    best = np.argpartition(cosines, -K)[-K:] if len(cosines) > K else np.arange(len(cosines))
    return best[np.argsort(-cosines[best])]


def measure(job: Job) -> Figures:
    return ((name, value) for name, value in trial(Scan(job)) if name != "written a second")


def unfiltered(job: Job) -> Figures:
    vectors = np.array(job.vectors)
    yield "NumPy scan", timed(lambda number: _top(vectors @ job.asked[number]), job.timed).times
