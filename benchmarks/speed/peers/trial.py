"""The one trial that every peer goes through."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from time import perf_counter

import numpy as np
import workload
from workload import Bounds

from speed.job import SPARE, Figures, Job, K
from speed.timing import seconds, share_found, timed, warm_jvm

_ENOUGH = 0.955
"""The share of the true top 10 that a peer is tuned to find."""
_TUNED_ON = SPARE[:50]


class Peer(ABC):
    version: str
    settings: str

    def __init__(self, job: Job) -> None:
        self.job = job
        cases = job.history(0, job.cases)
        self.rows = [
            {"id": case["id"], "text": case["text"], **case["conditions"]} for case in cases
        ]
        self.load = np.array([row["load"] for row in self.rows])
        self.vectors = np.array(job.vectors)
        self.vector_of: Callable[[int], np.ndarray] = job.asked.__getitem__
        """A question's vector, by its number. It is looked up, unless embedding is to be timed."""
        self._truths: dict[Bounds | None, list[list[str]]] = {}

    @abstractmethod
    def write(self) -> None:
        """Store every row and its vector, and build the indexes."""

    @abstractmethod
    def search(self, bounds: Bounds, number: int) -> list[dict]:
        """The nearest rows to a question, whole, as in `rows`."""

    def tune(self, bounds: Bounds) -> str | None:
        """Choose the search settings for a filter, and describe them."""
        return None

    def tried(self, bounds: Bounds | None) -> tuple[bool, float]:
        """Whether the present settings are accurate enough, and the seconds that they took."""
        self.search(bounds, SPARE[-1])
        began = perf_counter()
        found = [texts_of(self.search(bounds, number)) for number in _TUNED_ON]
        took = perf_counter() - began
        if bounds not in self._truths:
            self._truths[bounds] = self.true_tops(bounds, _TUNED_ON)
        return share_found(found, self._truths[bounds]) >= _ENOUGH, took

    def batches(self, size: int) -> Iterator[tuple[list[dict], np.ndarray]]:
        return (
            (self.rows[at : at + size], self.vectors[at : at + size])
            for at in range(0, len(self.rows), size)
        )

    def true_tops(self, bounds: Bounds | None, numbers: Sequence[int]) -> list[list[str]]:
        among = (bounds or workload.EVERYTHING).passing(self.load)
        asked = np.array([self.vector_of(number) for number in numbers], np.float64)
        cosines = asked @ self.vectors[among].T
        return [texts_of(self.rows[row] for row in among[np.argsort(-c)[:K]]) for c in cosines]

    def measured(self, bounds: Bounds | None) -> dict[str, float]:
        times, found = timed(partial(self.search, bounds), self.job.timed, texts_of)
        truths = self.true_tops(bounds, self.job.timed[: len(found)])
        return times | {"found": share_found(found, truths)}


def ids(rows: list[dict]) -> list[str]:
    return [row["id"] for row in rows]


def texts_of(rows: Iterable[dict]) -> list[str]:
    """Copies of a text tie, so any of them is right. They are numbered, so that each counts."""
    copies = Counter(row["text"] for row in rows)
    return [f"{copy} {text}" for text, count in copies.items() for copy in range(count)]


def conditions_of(row: dict) -> dict:
    return {name: value for name, value in row.items() if name not in ("id", "text")}


def trial(peer: Peer) -> Figures:
    job, settings = peer.job, peer.settings
    yield "cases", job.cases
    yield "version", peer.version
    yield "settings", settings
    yield "written a second", job.cases / seconds(peer.write)
    answer = peer.search(workload.EVERYTHING, job.timed.stop)
    missing = peer.rows[0].keys() - answer[0].keys()
    if missing:
        raise RuntimeError(
            f"A fair answer holds the text and every condition, but this lacks {sorted(missing)}."
        )
    warm_jvm(job, [partial(peer.search, bounds) for bounds in workload.FILTERS.values()])
    for name, bounds in workload.FILTERS.items():
        chosen = peer.tune(bounds)
        if chosen:
            settings += f"; at {name}: {chosen}"
            yield "settings", settings
        yield name, peer.measured(bounds)
