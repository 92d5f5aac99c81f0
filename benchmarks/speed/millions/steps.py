"""The steps of the run. Each has a process of its own, and may be run again after a crash.

A step imports Numba and Arrow only if it uses them, as they would add to the others' figures.
"""

import gc
import json
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from time import perf_counter, time

import numpy as np
import psutil
import workload
from kernels import wait_for_kernels

from casegraph import Memory
from casegraph.case_files import ReadOptions
from speed.asking import asker, ids
from speed.brute_force import queries_of
from speed.job import SPARE, WARM_UP, Figures, Job, K, cache_size, own_memory, size_of
from speed.millions import disk
from speed.millions.vectors import Vectors
from speed.timing import seconds, share_found, timed

_MOST_HOT = 50_000
_HOT_SHARE = 20
"""One in so many is hot, in a small run."""
_CHECKED = 10
"""Questions that the brute-force scorer answers too, which at millions is slow."""
_ANSWERS = "answers.pickle"
"""What `recall` found for those questions, and how it weighed them."""
_MOST_SCANNED = 1_000_000
"""Rows of the scan's matrix: 1.5 GB, far more than any processor's cache holds."""
_SAMPLING_SECONDS = 0.5


class _Run(Job):
    """A job whose vectors are made as they are needed."""

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors()

    @property
    def hot(self) -> int:
        return min(_MOST_HOT, self.cases // _HOT_SHARE)

    def open(self) -> Memory:
        return Memory(self.path, embedder=self.lookup, **self.options)


@dataclass
class _Built:
    cases: int = 0
    timed_cases: int = 0
    seconds: float = 0.0
    hot_seconds: float = 0.0
    peak_memory: float = 0.0


@contextmanager
def _sampling_memory() -> Iterator[list[float]]:
    """In MB: this process and its workers and helpers together, without mapped files."""
    samples = [0.0]
    ended = threading.Event()

    def sample() -> None:
        ours = psutil.Process()
        while not ended.wait(_SAMPLING_SECONDS):
            with suppress(OSError, ValueError, psutil.Error):  # One has just exited.
                samples.append(sum(own_memory(each.pid) or 0 for each in [ours, *ours.children()]))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        ended.set()


def build(job: Job) -> Figures:
    run = _Run(**vars(job))
    run.path.mkdir(parents=True, exist_ok=True)
    record = run.path / "built.json"
    built = _Built(**json.loads(record.read_text())) if record.exists() else _Built()
    while built.cases < run.cases:
        _import_chunk(run, built)
        gc.collect()  # A closed memory has cycles, which keep its thousands of files mapped.
        record.with_suffix(".draft").write_text(json.dumps(asdict(built)))
        record.with_suffix(".draft").replace(record)
        yield "imported so far", built.cases
        if disk.CHUNK <= built.cases < run.cases:
            disk.require_room(run.folder, run.cases, size_of(run.path) / built.cases)
    cold = run.cases - run.hot
    parquet = size_of(run.path / "cold") / cold
    cache = cache_size(run.path / "cache") / run.cases
    yield "Episodes that are hot", run.hot
    yield "Hot import, s", built.hot_seconds
    if built.timed_cases:
        yield "Cold import with its index, s", built.seconds * cold / built.timed_cases
        yield "Cold import, episodes a second", built.timed_cases / built.seconds
    yield "Import's peak memory, its input's vectors included, MB", built.peak_memory
    yield "Parquet, bytes an episode", parquet
    yield "Cache, bytes an episode", cache
    yield "Parquet and cache, bytes an episode", parquet + cache
    yield "Parquet and cache, GB", size_of(run.path) / 1e9


def _import_chunk(run: _Run, built: _Built) -> None:
    """An import skips what it holds, so a chunk that was cut short is finished, but not timed."""
    from speed.millions.inputs import VECTOR_COLUMN, write_chunk

    start = built.cases
    is_cold = start > 0
    stop = min(start + disk.CHUNK, run.cases) if is_cold else run.hot
    file = run.folder / "chunk.parquet"
    write_chunk(file, start, stop, run.vectors)
    with run.open() as memory, _sampling_memory() as samples:
        began = perf_counter()
        report = memory.import_cases(file, cold=is_cold, options=ReadOptions(vectors=VECTOR_COLUMN))
        took = perf_counter() - began
    file.unlink()
    built.cases = stop
    built.peak_memory = max(built.peak_memory, *samples)
    if not is_cold:
        built.hot_seconds = took
    elif not report.unchanged:
        built.timed_cases += report.added
        built.seconds += took


def fit(job: Job) -> Figures:
    with _Run(**vars(job)).open() as memory, _sampling_memory() as samples:
        yield "First fit, s", seconds(memory.refit, workload.SCENE)
        yield "First fit's peak memory, MB", max(samples)
    wait_for_kernels()  # They are compiled once on a machine, and not by each new process.


def ask(job: Job) -> Figures:
    with _Run(**vars(job)).open() as memory:
        asker(job, memory.recall)(WARM_UP[0])
        yield "New process's first answer, s", time() - job.spawned
        wait_for_kernels()
        # The index may be larger than memory, and these bring in the pages that questions read.
        for number in WARM_UP:
            asker(job, memory.recall)(number)
        yield "`recall`, ms", timed(asker(job, memory.recall), job.timed).times["median"]
        # Other questions, as `recall` has just brought in the very pages that its own read.
        unasked = SPARE[: len(job.timed)]
        yield "`diagnose`, ms", timed(asker(job, memory.diagnose), unasked).times["median"]
        yield "Memory of a process that answers, MB", own_memory()
        numbers = job.timed[:_CHECKED]
        found = [ids(asker(job, memory.recall)(number)) for number in numbers]
        queries = queries_of(job, memory, numbers)
    (job.folder / _ANSWERS).write_bytes(pickle.dumps((found, queries)))


def check(job: Job) -> Figures:
    """It reads only what `ask` has noted, so it needs no store."""
    from speed.millions.scorer import true_tops

    found, queries = pickle.loads((job.folder / _ANSWERS).read_bytes())
    truths = true_tops(queries, job.cases)
    share = share_found(found, truths)
    yield f"Share found of the brute-force top 10, for {_CHECKED} questions", share
    if share < 1:
        raise RuntimeError(f"`recall` gave {found}, and brute force {truths}.")


def scan(job: Job) -> Figures:
    """One chunk in memory stands for each, so the scan never waits for a disk."""
    from speed.millions.blocks import Cases, for_each_block

    chunk = np.concatenate(for_each_block(Cases.vectors, 0, min(job.cases, _MOST_SCANNED)))

    def nearest(number: int) -> list[np.ndarray]:
        best = []
        for start in range(0, job.cases, len(chunk)):
            cosines = chunk[: job.cases - start] @ job.asked[number]
            best.append(np.argpartition(cosines, -min(K, len(cosines)))[-K:])
        return best

    yield "NumPy scan, ms", timed(nearest, job.timed).times["median"]


def erase(job: Job) -> Figures:
    run = _Run(**vars(job))
    (case,) = workload.cases(run.cases // 2, run.cases // 2 + 1)
    with run.open() as memory:
        yield "Erasing one cold episode, s", seconds(memory.erase, episode=case["id"])
        began = perf_counter()
        found = memory.recall(case["text"], conditions=case["conditions"], scene=workload.SCENE)
        yield "The next `recall`, s", perf_counter() - began
    if case["id"] in ids(found):
        raise RuntimeError("The erased episode is still recalled.")


def verify(job: Job) -> Figures:
    with _Run(**vars(job)).open() as memory, _sampling_memory() as samples:
        began = perf_counter()
        verified = memory.verify()
        yield "`verify`, s", perf_counter() - began
        yield "`verify`'s peak memory, MB", max(samples)
        erased = sum(receipt.episodes for receipt in memory.parts.eraser.receipts())
    yield "Cold files", verified.files
    if verified.hot != _Run(**vars(job)).hot:
        raise RuntimeError(f"The cold import should have written nothing hot: {verified}")
    if not verified.ok or verified.hot + verified.cold != job.cases - erased:
        raise RuntimeError(f"All but the erased episode should be there, and sound: {verified}")
