"""The default embedder alone, and an import that uses it."""

import workload

from casegraph import Memory
from casegraph.embedding.embedders import DEFAULT_MODEL, load_embedder
from speed.job import Figures, Job
from speed.timing import seconds, timed


def measure(job: Job) -> Figures:
    embedder = load_embedder(DEFAULT_MODEL)
    cases = list(workload.cases(0, job.cases))
    yield "cases", job.cases
    times, _ = timed(lambda number: embedder.embed([job.questions[number]["text"]]), job.timed)
    yield "one question", times
    yield "embedded a second", job.cases / seconds(embedder.embed, [case["text"] for case in cases])
    with Memory(job.emptied(), embedder=embedder) as memory:
        yield "imported a second", job.cases / seconds(memory.import_cases, cases)
