"""A bare float32 scan of a matrix in memory."""

import numpy as np

from speed.job import Figures, Job, K
from speed.peers.trial import Bounds, Peer, trial
from speed.timing import timed


class Scan(Peer):
    version, settings = np.__version__, "float32, in memory, nothing written"

    def write(self) -> None:
        pass

    def search(self, bounds: Bounds, number: int) -> list[dict]:
        vector, among = (
            self.job.asked[number],
            np.flatnonzero((self.load >= bounds[0]) & (self.load < bounds[1])),
        )
        # Copying rows out costs more than scanning them all, unless they are few.
        cosines = (
            (self.vectors @ vector)[among]
            if 4 * len(among) > len(self.rows)
            else self.vectors[among] @ vector
        )
        return [self.rows[row] for row in among[_top(cosines)]]


def _top(cosines: np.ndarray) -> np.ndarray:
    best = np.argpartition(cosines, -K)[-K:] if len(cosines) > K else np.arange(len(cosines))
    return best[np.argsort(-cosines[best])]


def measure(job: Job) -> Figures:
    return (figure for figure in trial(Scan(job)) if figure[0] != "written a second")


def unfiltered(job: Job) -> Figures:
    vectors = np.array(job.vectors)
    yield "NumPy scan", timed(lambda number: _top(vectors @ job.asked[number]), job.timed)[0]
