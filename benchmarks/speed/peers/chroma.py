"""Chroma, embedded and persistent."""

import chromadb
from workload import Bounds

from speed.job import Figures, Job, K
from speed.peers.trial import Peer, conditions_of, ids, trial


class Chroma(Peer):
    version = chromadb.__version__
    settings = "persistent client, default HNSW and metadata indexes, cosine"

    def write(self) -> None:
        client = chromadb.PersistentClient(
            self.job.emptied(), chromadb.Settings(anonymized_telemetry=False)
        )
        cosine = {"hnsw": {"space": "cosine"}}
        self._cases = client.create_collection(
            "cases", configuration=cosine, embedding_function=None
        )
        for rows, vectors in self.batches(client.get_max_batch_size()):
            conditions = [conditions_of(row) for row in rows]
            texts = [row["text"] for row in rows]
            self._cases.add(
                ids=ids(rows), embeddings=vectors, metadatas=conditions, documents=texts
            )

    def search(self, bounds: Bounds, number: int) -> list[dict]:
        where = {"$and": [{"load": {"$gte": bounds.low}}, {"load": {"$lt": bounds.high}}]}
        found = self._cases.query(self.job.asked[number], n_results=K, where=where)
        rows = zip(found["ids"][0], found["documents"][0], found["metadatas"][0], strict=True)
        return [{"id": id, "text": text, **conditions} for id, text, conditions in rows]


def measure(job: Job) -> Figures:
    return trial(Chroma(job))
