"""LanceDB's rate of writing and indexing. This runs in the peers' environment."""

from speed.job import Figures, Job
from speed.peers.lance import Lance
from speed.timing import seconds


def write(job: Job) -> Figures:
    yield "Rows written to LanceDB", job.cases
    yield "LanceDB with IVF_SQ, rows a second", job.cases / seconds(Lance(job).write)
