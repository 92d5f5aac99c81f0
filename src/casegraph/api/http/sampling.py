"""Reads metrics from the stores on other threads, so that no store can hold a scrape up."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from prometheus_client.core import Metric

from casegraph.errors import CasegraphError
from casegraph.memory import Memory

_PATIENCE_SECONDS = 60
"""How long the last sample stands in for one that is being read. By judgement: a few scrapes."""

log = logging.getLogger("casegraph.serve")


class Sample(NamedTuple):
    metrics: Sequence[Metric] = ()
    keep_seconds: float = 0
    """How long it is served before it is read again."""


Read = Callable[[Memory], Sample]


class Sampler:
    """One tenant's samples. Each source is read by one thread at a time, however many scrape."""

    def __init__(self, sources: Mapping[str, Read]) -> None:
        self._sources = {name: _Source(read) for name, read in sources.items()}

    def samples(self, memory: Memory, seconds: float) -> dict[str, Sample | None]:
        """None for a source that has failed, or has nothing to show within `seconds`."""
        deadline = time.monotonic() + seconds
        for source in self._sources.values():
            source.refresh(memory)
        return {name: source.sample_by(deadline) for name, source in self._sources.items()}


class _Source:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._starting = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._began = 0.0
        self._latest: Sample | None = None

    def refresh(self, memory: Memory) -> None:
        with self._starting:
            latest = self._latest
            is_fresh = latest is not None and self._age() < latest.keep_seconds
            if is_fresh or not self._idle.is_set():
                return
            self._began = time.monotonic()
            self._idle.clear()
            threading.Thread(
                target=self._take_sample, args=[memory], name="casegraph-metrics", daemon=True
            ).start()

    def sample_by(self, deadline: float) -> Sample | None:
        is_done = self._idle.wait(deadline - time.monotonic())
        return self._latest if is_done or self._age() < _PATIENCE_SECONDS else None

    def _age(self) -> float:
        return time.monotonic() - self._began

    def _take_sample(self, memory: Memory) -> None:
        try:
            self._latest = self._read(memory)
        except Exception as error:
            # Once for each outage, and not at every scrape.
            if self._latest is not None or not isinstance(error, CasegraphError):
                log.warning("Some metrics could not be read: %s", error)
            self._latest = None
        finally:
            self._idle.set()
