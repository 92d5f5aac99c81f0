"""A large memory that is mostly cold. It is built once, and kept."""

import json
import time
from pathlib import Path

import workload
from kernels import wait_for_kernels

from speed.asking import asker, ids, open_memory
from speed.job import WARM_UP, Figures, Job, cache_size, own_memory, size_of
from speed.timing import seconds, share_found, timed

_CHUNK = 100_000
"""Cases in one import. An interrupted build starts again from the last whole chunk."""
_CHECKED = 20
"""Questions that the brute-force scorer answers too, which at millions is slow."""
_BEFORE_WEIGHING = 100


def build(job: Job) -> Figures:
    """An import skips the cases that it holds, so a chunk that was cut short can be run again."""
    hot = job.options["hot"]
    record = job.path / "built.json"
    job.path.mkdir(parents=True, exist_ok=True)
    built = json.loads(record.read_text()) if record.exists() else {"cases": 0, "seconds": 0.0}
    if built["cases"]:
        yield (
            "kept from an earlier run",
            f"{built['cases']:,} cases; delete stores/{job.home} to build them again",
        )
    while built["cases"] < job.cases:
        start = built["cases"]
        stop = min(start + _CHUNK, job.cases) if start else hot
        with open_memory(job) as memory:
            built["seconds"] += seconds(
                memory.import_cases, workload.cases(start, stop), cold=start > 0
            )
        built["cases"] = stop
        built["hot_bytes"] = size_of(job.path, "episodes.db*")
        record.with_suffix(".draft").write_text(json.dumps(built))
        record.with_suffix(".draft").replace(record)
        yield "cases", stop
    yield "cases", job.cases
    yield "hot", hot
    yield "built a second", job.cases / built["seconds"]
    yield "hot store, MB", built["hot_bytes"] / 1e6
    yield "Parquet, bytes an episode", size_of(job.path / "cold") / (job.cases - hot)


def _page_in(cache: Path) -> None:
    """The NumPy scan has its matrix in memory, so the cache's files are too."""
    for path in cache.glob("**/*"):
        if path.is_file():
            path.read_bytes()


def measure(job: Job) -> Figures:
    # Imported here, so that it adds nothing to the process that `fresh` measures.
    from speed.brute_force import true_tops

    with open_memory(job) as memory:
        asker(job, memory.recall)(WARM_UP[0])
        wait_for_kernels()
        _page_in(memory.settings.cache)
        times, found = timed(asker(job, memory.recall), job.timed, ids)
        yield "recall", times
        yield "diagnose", timed(asker(job, memory.diagnose), job.timed).times
        yield "cache, bytes an episode", cache_size(memory.settings.cache) / job.cases
        yield "questions checked", _CHECKED
        (truths,) = true_tops(job, memory, job.timed[:_CHECKED], [workload.EVERYTHING])
        yield "true top 10 found", share_found(found, truths)


def fresh(job: Job) -> Figures:
    with open_memory(job) as memory:
        ask = asker(job, memory.recall)
        ask(WARM_UP[0])
        yield "new process's first answer, s", time.time() - job.spawned
        wait_for_kernels()
        for number in range(_BEFORE_WEIGHING):
            ask(number)
        yield "RssAnon, MB", own_memory()
