"""mem0 on its default local store, with no language model."""

import os
from importlib import metadata
from types import SimpleNamespace

import workload
from workload import Bounds

from speed.job import Figures, Job, K
from speed.peers.trial import Peer, conditions_of, trial


class Mem0(Peer):
    version = metadata.version("mem0ai")
    settings = f"infer off, local Qdrant {metadata.version('qdrant-client')}, which scans all"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        home = job.emptied()
        lookup = job.lookup
        # mem0 reads these when it is imported.
        os.environ |= {"MEM0_DIR": str(home), "MEM0_TELEMETRY": "False"}
        from mem0 import Memory

        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        store = {
            "provider": "qdrant",
            "config": {"path": str(home / "qdrant"), "embedding_model_dims": workload.WIDTH},
        }
        self._memory = Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": store,
                "history_db_path": str(home / "history.db"),
            }
        )
        # Both clients are replaced before any use, so nothing can call out.
        self._memory.llm = None
        self._memory.embedding_model = SimpleNamespace(
            embed=lambda text, *_: lookup([text])[0].tolist()
        )

    def write(self) -> None:
        for row in self.rows:
            self._memory.add(
                row["text"],
                user_id=workload.SCENE,
                metadata=conditions_of(row) | {"case": row["id"]},
                infer=False,
            )

    def search(self, bounds: Bounds, number: int) -> list[dict]:
        wanted = {"user_id": workload.SCENE, "load": {"gte": bounds.low, "lt": bounds.high}}
        found = self._memory.search(
            self.job.questions[number]["text"], top_k=K, filters=wanted, threshold=0
        )
        return [
            {"id": each["metadata"]["case"], "text": each["memory"], **each["metadata"]}
            for each in found["results"]
        ]


def measure(job: Job) -> Figures:
    return trial(Mem0(job))
