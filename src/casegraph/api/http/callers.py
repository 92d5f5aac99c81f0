"""From a token to its tenant's memory and threads. Nothing else in a request has a say in that."""

import logging
import threading
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from anyio import CapacityLimiter

from casegraph.api.caller import Caller
from casegraph.api.http.metrics import Metrics
from casegraph.api.http.token_reader import TokenReader
from casegraph.api.http.turns import AT_ONCE_WITH_A_MODEL, Turns
from casegraph.api.tokens import Grant, Tokens
from casegraph.jobs.fetching import Fetcher
from casegraph.jobs.notifying import Notifier
from casegraph.memory import Memory
from casegraph.notifications.target import Target

MAX_OPEN_TENANTS = 64
"""By judgement, as each holds an index. Past this many, the one idle for longest is let go."""
THREADS_PER_TENANT = 40
"""What AnyIO gives a whole process by default. A tenant's further requests wait their turn."""

log = logging.getLogger("casegraph.serve")


class Callers:
    """Tenants share no threads, and the one lock here is held only to look a tenant up."""

    def __init__(self, memory: Memory, metrics: Metrics) -> None:
        self._root = memory
        self._metrics = metrics
        self.tokens = Tokens(memory.parts.store)
        self._reader = TokenReader(self.tokens, memory.settings)
        self._lock = threading.Lock()
        self._others: OrderedDict[str, Memory] = OrderedDict()
        self._threads: dict[str, CapacityLimiter] = defaultdict(
            lambda: CapacityLimiter(THREADS_PER_TENANT)
        )
        least_at_once = AT_ONCE_WITH_A_MODEL if memory.parts.space.embedder.is_model else 1
        self._turns: dict[str, Turns] = defaultdict(partial(Turns, least_at_once))
        self._closer = ThreadPoolExecutor(1, "casegraph-closer")
        fetching = {table.tenant for table in memory.settings.prometheus if table.series}
        self._fetchers = {tenant: Fetcher(partial(self.memory_of, tenant)) for tenant in fetching}
        self._workers: list[Fetcher | Notifier] = [*self._fetchers.values()]
        for route in memory.settings.notify:
            target = Target(route, memory.settings)
            self._workers.append(Notifier(partial(self.memory_of, route.tenant), target))

    def start(self) -> None:
        for worker in self._workers:
            worker.start()

    def of(self, token: str) -> Caller | None:
        grant = self._reader.in_full(token)
        return self.holding(grant) if grant else None

    def at_hand(self, token: str) -> Caller | None:
        """For the event loop. With None, only `of` can tell, which may have to wait."""
        grant = self._reader.at_hand(token)
        memory = self._if_open(grant.tenant) if grant else None
        return self._caller(grant, memory) if grant and memory else None

    def holding(self, grant: Grant) -> Caller:
        return self._caller(grant, self.memory_of(grant.tenant))

    def _caller(self, grant: Grant, memory: Memory) -> Caller:
        with self._lock:
            threads = self._threads[grant.tenant]
            # Questions wait for a store that is elsewhere, and those waits should overlap.
            turns = None if self._root.settings.graph_url else self._turns[grant.tenant]
        fetcher = self._fetchers.get(grant.tenant)
        return Caller(memory, grant, self._metrics.count, threads, fetcher, turns)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._closer.shutdown()
        for memory in self._others.values():
            memory.close()
        self._reader.close()

    def _if_open(self, tenant: str) -> Memory | None:
        if tenant == self._root.tenant:
            return self._root
        with self._lock:
            if tenant in self._others:
                self._others.move_to_end(tenant)
            return self._others.get(tenant)

    def memory_of(self, tenant: str) -> Memory:
        return self._if_open(tenant) or self._open(tenant)

    def _open(self, tenant: str) -> Memory:
        opened = self._root.for_tenant(tenant)
        with self._lock:
            # If another request was quicker, this one's memory is unused, and has nothing to close.
            memory = self._others.setdefault(tenant, opened)
            if len(self._others) > MAX_OPEN_TENANTS:
                _, idlest = self._others.popitem(last=False)
                # Closing takes that tenant's locks, which this request must not wait for.
                self._closer.submit(_let_go, idlest)
        return memory


def _let_go(memory: Memory) -> None:
    """It owns no connection, so closing only flushes it, and a request may still use it."""
    try:
        memory.close()
    except Exception:
        log.exception("An idle tenant's memory could not be closed.")
