"""LanceDB, with a vector index and a scalar one. Each filter gets the fastest settings that are accurate enough."""

import lancedb
import pyarrow as pa
import workload
from lancedb.index import BTree, HnswSq, IvfPq, IvfSq

from speed.job import Figures, Job, K
from speed.peers.trial import Bounds, Peer, trial

_INDEXES = {"IVF_PQ": IvfPq, "IVF_SQ": IvfSq, "IVF_HNSW_SQ": HnswSq}


class Lance(Peer):
    version, settings = (
        lancedb.__version__,
        "default index parameters, cosine, a B-tree on load, prefiltered",
    )

    def write(self) -> None:
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), workload.WIDTH)
        rows = pa.Table.from_pylist(self.rows).append_column("vector", vectors)
        self._table = lancedb.connect(self.job.emptied()).create_table("cases", rows)
        self._table.create_index(
            "vector", config=_INDEXES[self.job.options["index"]](distance_type="cosine")
        )
        self._table.create_index("load", config=BTree())
        self._chosen: dict[str, int] = {}

    def search(self, bounds: Bounds, number: int) -> list[dict]:
        query = self._table.search(self.job.asked[number]).distance_type("cosine").limit(K)
        query = query.where(f"load >= {bounds[0]} AND load < {bounds[1]}").select(
            [*self.rows[0], "_distance"]
        )
        for name, value in self._chosen.items():
            query = getattr(query, name)(value)
        return (query if self._chosen else query.bypass_vector_index()).to_list()

    def tune(self, bounds: Bounds) -> str:
        passed = []
        for ladder in self._ladders():
            for self._chosen in ladder:
                accurate, took = self.tried(bounds)
                if accurate:
                    passed.append((took, self._chosen))
                    break
                if any(took > 1.2 * best for best, _ in passed):
                    break
        self._chosen = min(passed, key=lambda each: each[0])[1]
        return (
            ", ".join(f"{name} {value}" for name, value in self._chosen.items())
            or "the vector index bypassed"
        )

    def _ladders(self) -> list[list[dict[str, int]]]:
        """Each rises in cost. The first is the exact scan, which wins when a filter passes few rows."""
        steps = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 512)
        if "HNSW" in self.job.options["index"]:
            graphs = [[{"ef": 20 * step} for step in steps]]
            return [[{}], *graphs, [each | {"refine_factor": 2} for each in graphs[0]]]
        refinements = (10, 20, 5, 50, 2) if "PQ" in self.job.options["index"] else (2,)
        ladders = [
            [{"nprobes": step, "refine_factor": factor} for step in steps] for factor in refinements
        ]
        return [[{}], *ladders, [{"nprobes": step} for step in steps]]


def measure(job: Job) -> Figures:
    return trial(Lance(job))
