"""LangGraph's SQLite store."""

import sqlite3
from importlib.metadata import version

import workload
from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore
from workload import Bounds

from speed.job import Figures, Job, K
from speed.peers.trial import Peer, trial

if not hasattr(sqlite3.Connection, "enable_load_extension"):
    # Some builds of Python cannot load sqlite-vec.
    import pysqlite3 as sqlite3

_SPACE = (workload.SCENE,)


class LangGraph(Peer):
    version = version("langgraph-checkpoint-sqlite")
    settings = "a file, cosine by sqlite-vec, a full scan"

    def write(self) -> None:
        lookup = self.job.lookup
        index = {
            "dims": workload.WIDTH,
            "text_fields": ["text"],
            "embed": lambda texts: [v.tolist() for v in lookup(texts)],
        }
        connection = sqlite3.connect(
            self.job.emptied() / "store.db", check_same_thread=False, isolation_level=None
        )
        self._store = SqliteStore(connection, index=index)
        self._store.setup()
        for rows, _ in self.batches(1000):
            self._store.batch([PutOp(_SPACE, row["id"], row) for row in rows])

    def search(self, bounds: Bounds, number: int) -> list[dict]:
        text = self.job.questions[number]["text"]
        wanted = {"load": {"$gte": bounds.low, "$lt": bounds.high}}
        return [
            item.value for item in self._store.search(_SPACE, query=text, filter=wanted, limit=K)
        ]


def measure(job: Job) -> Figures:
    return trial(LangGraph(job))
