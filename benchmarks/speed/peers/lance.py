"""LanceDB, with a vector and a scalar index, and the fastest settings that are accurate enough."""

import math

import lancedb
import pyarrow as pa
import workload
from lancedb.index import BTree, HnswSq, IvfPq, IvfSq
from workload import Bounds

from speed.job import Figures, Job, K
from speed.notes import NotesJob
from speed.peers.text_trial import trial_from_text
from speed.peers.trial import Peer, trial

_INDEXES = {"IVF_PQ": IvfPq, "IVF_SQ": IvfSq, "IVF_HNSW_SQ": HnswSq}
_HOPELESS = 1.2
"""A ladder is given up once it takes this many times as long as the best settings so far."""


class Lance(Peer):
    version = lancedb.__version__
    settings = "default index parameters, cosine, a B-tree on load, prefiltered"

    def write(self) -> None:
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), workload.WIDTH)
        rows = pa.Table.from_pylist(self.rows).append_column("vector", vectors)
        self._table = lancedb.connect(self.job.emptied()).create_table("cases", rows)
        self._table.create_index(
            "vector", config=_INDEXES[self.job.options["index"]](distance_type="cosine")
        )
        self._table.create_index("load", config=BTree())
        self._chosen: dict[str, int] = {}

    def search(self, bounds: Bounds | None, number: int) -> list[dict]:
        query = self._table.search(self.vector_of(number)).distance_type("cosine").limit(K)
        query = query.select([*self.rows[0], "_distance"])
        if bounds:
            query = query.where(f"load >= {bounds.low} AND load < {bounds.high}")
        for name, value in self._chosen.items():
            query = getattr(query, name)(value)
        return (query if self._chosen else query.bypass_vector_index()).to_list()

    def tune(self, bounds: Bounds | None) -> str:
        best, least_time = {}, math.inf
        for ladder in self._ladders():
            for settings in ladder:
                self._chosen = settings
                accurate, took = self.tried(bounds)
                if accurate and took < least_time:
                    best, least_time = settings, took
                if accurate or took > _HOPELESS * least_time:
                    break
        self._chosen = best
        described = ", ".join(f"{name} {value}" for name, value in best.items())
        return described or "the vector index bypassed"

    def _ladders(self) -> list[list[dict[str, int]]]:
        """Each rises in cost. The first is the exact scan, which wins under a narrow filter."""
        steps = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 512)
        if "HNSW" in self.job.options["index"]:
            plain = [{"ef": 20 * step} for step in steps]
            return [[{}], plain, [each | {"refine_factor": 2} for each in plain]]
        refinements = (10, 20, 5, 50, 2) if "PQ" in self.job.options["index"] else (2,)
        ladders = [
            [{"nprobes": step, "refine_factor": factor} for step in steps] for factor in refinements
        ]
        return [[{}], *ladders, [{"nprobes": step} for step in steps]]


def measure(job: Job) -> Figures:
    return trial(Lance(job))


def from_text(job: Job) -> Figures:
    return trial_from_text(Lance(NotesJob.of(job)))
