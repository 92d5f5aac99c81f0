"""casegraph with every episode hot: import, recall, diagnose, and recall after a write."""

import gc
from importlib.metadata import version

import workload
from kernels import wait_for_kernels

from casegraph import Memory
from speed.asking import asker, ids, open_memory
from speed.brute_force import true_tops
from speed.job import SPARE, WARM_UP, Figures, Job, size_of
from speed.timing import seconds, share_found, summary, timed, warm_jvm

_STRIDE = 7919
"""A prime, which spreads the writes over the whole history."""


def measure(job: Job) -> Figures:
    job.emptied()
    yield "cases", job.cases
    yield "version", version("casegraph")
    with open_memory(job, **job.options) as memory:
        yield from _import(job, memory)
        yield "hot index, bytes an episode", size_of(memory.settings.cache / "index") / job.cases
        wait_for_kernels()
        yield from _recall(job, memory)
        yield "first diagnosis, s", seconds(asker(job, memory.diagnose), WARM_UP[0])
        yield "diagnose", timed(asker(job, memory.diagnose), job.timed).times
        yield from _after_writes(job, memory)
    if not job.options:
        yield "hot SQLite file, bytes an episode", size_of(job.path, "episodes.db*") / job.cases
    yield "fitted models, MB", size_of(memory.settings.cache / "models") / 1e6


def _import(job: Job, memory: Memory) -> Figures:
    cases = list(workload.cases(0, job.cases))
    ask = asker(job, memory.recall)
    importing = seconds(memory.import_cases, cases)
    del cases
    gc.collect()
    yield "written a second", job.cases / importing
    first = seconds(ask, WARM_UP[0])
    yield "first answer after the import, s", first
    yield "written a second, with the first answer", job.cases / (importing + first)


def _recall(job: Job, memory: Memory) -> Figures:
    runs = {}
    warm_jvm(job, [asker(job, memory.recall, bounds) for bounds in workload.FILTERS.values()])
    for name, bounds in workload.FILTERS.items():
        runs[name] = timed(asker(job, memory.recall, bounds), job.timed, ids)
        yield name, runs[name].times
    truths = true_tops(job, memory, job.timed, list(workload.FILTERS.values()))
    for (name, (times, found)), truth in zip(runs.items(), truths, strict=True):
        yield name, times | {"found": share_found(found, truth)}


def _after_writes(job: Job, memory: Memory) -> Figures:
    """The baseline comes first and apart, since a write may slow more than the next recall."""
    ask = asker(job, memory.recall)
    started = []
    yield "recall with no write", timed(ask, job.timed).times
    imported = [case["id"] for case in workload.cases(0, job.cases)]

    def start(number: int) -> None:
        started.append(memory.start(**job.questions[SPARE[number]], scene=workload.SCENE))

    def decide(number: int) -> None:
        episode = memory.episode(imported[number * _STRIDE % job.cases])
        episode.decide(job.questions[SPARE[-1 - number]]["text"])

    for write in (start, decide):
        times = []
        for number in job.timed:
            write(number)
            times.append(seconds(ask, number))
        yield f"recall after {write.__name__}", summary(times)
    # Only a resolved episode can go cold.
    for episode in started:
        episode.resolve("cause 0")
