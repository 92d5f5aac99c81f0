"""One memory before and after it all goes cold, and what a new process pays to answer."""

import shutil
import time

import workload
from kernels import wait_for_kernels

from speed.asking import asker, ids, open_memory
from speed.job import WARM_UP, Figures, Job, cache_size, own_memory
from speed.timing import seconds, timed


def measure(job: Job) -> Figures:
    # Otherwise the winners, being often recalled, would stay hot.
    with open_memory(job, hot_days=0, hot_references=1000) as memory:
        ask = asker(job, memory.recall)
        ask(WARM_UP[0])
        yield "new process's first answer, all hot, s", time.time() - job.spawned
        wait_for_kernels()
        # Otherwise a refit in the background could change the winners between the two runs.
        memory.refit(workload.SCENE)
        times, hot = timed(ask, job.timed, ids)
        yield "recall, winners hot", times
        yield "RssAnon, all hot, MB", own_memory()
        yield "rebalance, s", seconds(memory.tiers.rebalance)
        times, cold = timed(ask, job.timed, _cold_ids)
        if any(before != after for before, after in zip(hot, cold, strict=False)):
            raise RuntimeError("After rebalancing, some winners are other ones or are still hot.")
        yield "recall, winners cold", times
        stats = memory.tiers.stats()
        yield "Parquet, bytes an episode", stats.cold_bytes / stats.cold


def _cold_ids(precedents: list) -> list[str]:
    return [each.id for each in precedents if each.tier == "cold"]


def rebuild(job: Job) -> Figures:
    with open_memory(job) as memory:
        cache = memory.settings.cache
    shutil.rmtree(cache)
    with open_memory(job) as memory:
        yield "rebuilding the cache, all cold, s", seconds(asker(job, memory.recall), WARM_UP[0])
    yield "cache when cold, bytes an episode", cache_size(cache) / job.cases


def reopen(job: Job) -> Figures:
    with open_memory(job) as memory:
        asker(job, memory.recall)(WARM_UP[0])
        yield "new process's first answer, all cold, s", time.time() - job.spawned
        wait_for_kernels()
        yield "RssAnon, all cold, MB", own_memory()
