"""Neo4j alone: one node a case, and the filter inside its vector index."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

import workload
from neo4j import GraphDatabase, Session
from workload import Bounds

from speed.job import Figures, Job, K
from speed.notes import NotesJob
from speed.peers.text_trial import trial_from_text
from speed.peers.trial import Peer, trial

_WRITE = "UNWIND $rows AS row CREATE (n:PeerCase) SET n = row"
_INDEX = f"""CYPHER 25 CREATE VECTOR INDEX peer_cases FOR (n:PeerCase) ON n.vector WITH [n.load]
OPTIONS {{indexConfig: {{
  `vector.dimensions`: {workload.WIDTH}, `vector.similarity_function`: 'cosine'
}}}}"""
_SEARCH = """CYPHER 25 MATCH (n:PeerCase)
SEARCH n IN (VECTOR INDEX peer_cases FOR $vector {where} LIMIT $fetched)
WITH n ORDER BY vector.similarity.cosine(n.vector, $vector) DESC LIMIT {k}
RETURN n {{{fields}}}"""
_WHERE = "WHERE n.load >= $low AND n.load < $high"


class Neo4j(Peer):
    settings = (
        "default vector index with load in it, cosine, vectors as lists, "
        "batches of 1,000, auto-commit"
    )

    def __init__(self, job: Job, session: Session) -> None:
        super().__init__(job)
        self._session = session
        self._fetched = K
        self.version = session.run(
            "CALL dbms.components() YIELD versions RETURN versions[0]"
        ).value()[0]

    def write(self) -> None:
        began = perf_counter()
        for rows, vectors in self.batches(1000):
            nodes = [
                row | {"vector": vector} for row, vector in zip(rows, vectors.tolist(), strict=True)
            ]
            self._session.run(_WRITE, rows=nodes).consume()
        self.bare_rate = len(self.rows) / (perf_counter() - began)
        self._session.run(_INDEX).consume()
        self._session.run("CALL db.awaitIndexes(3600)").consume()

    def search(self, bounds: Bounds | None, number: int) -> list[dict]:
        fields = ", ".join(f".{name}" for name in self.rows[0])
        search = _SEARCH.format(where=_WHERE if bounds else "", k=K, fields=fields)
        vector = self.vector_of(number).tolist()
        limits = bounds._asdict() if bounds else {}
        return self._session.run(search, vector=vector, fetched=self._fetched, **limits).value()

    def tune(self, bounds: Bounds | None) -> str:
        """The index has no setting for a search's effort but the number of rows asked of it."""
        for fetched in (10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 2000):
            self._fetched = fetched
            accurate, _ = self.tried(bounds)
            if accurate:
                break
        return f"the best of {self._fetched} fetched"


@contextmanager
def _session(job: Job) -> Iterator[Session]:
    login = job.options["graph_user"], job.options["graph_password"]
    driver = GraphDatabase.driver(job.options["graph_url"], auth=login, telemetry_disabled=True)
    with driver, driver.session(database="neo4j") as session:
        yield session


def from_text(job: Job) -> Figures:
    with _session(job) as session:
        yield from trial_from_text(Neo4j(NotesJob.of(job), session))


def measure(job: Job) -> Figures:
    with _session(job) as session:
        peer = Neo4j(job, session)
        yield from trial(peer)
        yield "bare UNWIND a second", peer.bare_rate
