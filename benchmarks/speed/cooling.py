"""The same memory before and after all of it goes cold, and what a new process then pays for its first answer."""

import shutil
import time

from speed.asking import asker, ids, open_memory
from speed.job import WARM_UP, Figures, Job, cache_size, own_memory
from speed.timing import seconds, timed


def measure(job: Job) -> Figures:
    # Otherwise the winners, being often recalled, would stay hot.
    with open_memory(job, hot_days=0, hot_references=1000) as memory:
        ask = asker(job, memory.recall)
        ask(WARM_UP[0])
        yield "new process's first answer, all hot, s", time.time() - job.spawned
        times, hot = timed(ask, job.timed, ids)
        yield "recall, winners hot", times
        yield "RssAnon, all hot, MB", own_memory()
        yield "rebalance, s", seconds(memory.tiers.rebalance)
        times, cold = timed(
            ask, job.timed, lambda found: [each.id for each in found if each.tier == "cold"]
        )
        if any(before != after for before, after in zip(hot, cold, strict=False)):
            raise RuntimeError("After rebalancing, some winners are other ones or are still hot.")
        yield "recall, winners cold", times
        stats = memory.tiers.stats()
        yield "Parquet, bytes an episode", stats.cold_bytes / stats.cold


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
        yield "RssAnon, all cold, MB", own_memory()
