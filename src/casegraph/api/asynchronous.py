"""`AsyncMemory`: every call of the synchronous core, run on a worker thread.

Each method takes its parameters, its result and its documentation from the one that it names.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Self, TypeVar, overload

from casegraph.api.awaiting import (
    AsyncHandle,
    AsyncView,
    Workers,
    awaited,
    awaited_as,
    call_on_worker,
    for_core,
    streamed,
)
from casegraph.facade.actions import Actions
from casegraph.facade.causes import Causes
from casegraph.facade.costs import Costs
from casegraph.facade.handles import DecisionHandle, EpisodeHandle
from casegraph.facade.llm import Llm
from casegraph.facade.prometheus import Prometheus
from casegraph.facade.rules import Rules
from casegraph.facade.tiers import Tiers
from casegraph.facts.facade import Facts
from casegraph.facts.models import Fact
from casegraph.memory import FilePath, Memory
from casegraph.settings import Settings
from casegraph.working_memory.handle import TaskHandle
from casegraph.working_memory.models import State

T = TypeVar("T")
AnyJudge = Callable[[Sequence[Fact]], Fact | Awaitable[Fact | None] | None]


class AsyncDecisionHandle(AsyncHandle[DecisionHandle]):
    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def episode_id(self) -> str:
        return self.sync.episode_id

    observe = awaited(DecisionHandle.observe)


class AsyncEpisodeHandle(AsyncHandle[EpisodeHandle]):
    @property
    def id(self) -> str:
        return self.sync.id

    get = awaited(EpisodeHandle.get)
    diagnose = awaited(EpisodeHandle.diagnose)
    decide = awaited_as(AsyncDecisionHandle, EpisodeHandle.decide)
    check = awaited_as(AsyncDecisionHandle, EpisodeHandle.check)
    attach = awaited_as(AsyncDecisionHandle, EpisodeHandle.attach)
    attempt = awaited(EpisodeHandle.attempt)
    rule_out = awaited_as(AsyncDecisionHandle, EpisodeHandle.rule_out)
    retract = awaited_as(AsyncDecisionHandle, EpisodeHandle.retract)
    edit = awaited(EpisodeHandle.edit)
    reopen = awaited(EpisodeHandle.reopen)
    merge = awaited(EpisodeHandle.merge)
    propose = awaited(EpisodeHandle.propose)
    resolve = awaited(EpisodeHandle.resolve)


class AsyncTaskHandle(AsyncHandle[TaskHandle]):
    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def episode_id(self) -> str:
        return self.sync.episode_id

    @property
    def state(self) -> Coroutine[Any, Any, State]:
        return self.workers.run(lambda: self.sync.state)

    @property
    def confidence(self) -> Coroutine[Any, Any, float]:
        return self.workers.run(lambda: self.sync.confidence)

    snapshot = awaited(TaskHandle.snapshot)
    move = awaited(TaskHandle.move)
    set = awaited(TaskHandle.set)
    get = awaited(TaskHandle.get)
    step = awaited(TaskHandle.step)
    begin_action = awaited(TaskHandle.begin_action)
    confirm_action = awaited(TaskHandle.confirm_action)
    add_turn = awaited(TaskHandle.add_turn)
    add_turns = awaited(TaskHandle.add_turns)
    clear_turns = awaited(TaskHandle.clear_turns)
    turns = awaited(TaskHandle.turns)


class AsyncFacts(AsyncView[Facts]):
    # Mypy fears that `**fields` could name `self`. It still infers the parameters of these three.
    add = awaited(Facts.add)  # type: ignore[arg-type]
    add_document = awaited(Facts.add_document)  # type: ignore[arg-type]
    enqueue = awaited(Facts.enqueue)  # type: ignore[arg-type]
    flush = awaited(Facts.flush)
    retire = awaited(Facts.retire)
    use = awaited(Facts.use)
    evaluate = awaited(Facts.evaluate)
    import_facts = awaited(Facts.import_facts)
    export = streamed(Facts.export)
    resolve = awaited(Facts.resolve)
    search = awaited(Facts.search)
    get = awaited(Facts.get)
    history = awaited(Facts.history)
    conflicts = awaited(Facts.conflicts)
    pending = awaited(Facts.pending)
    approve = awaited(Facts.approve)
    reject = awaited(Facts.reject)
    propose_skills = awaited(Facts.propose_skills)
    register_source = awaited(Facts.register_source)

    async def register_judge(self, name: str, judge: AnyJudge, *, weight: float = 1.0) -> None:
        """As `Facts.register_judge`. It is written out because the judge may be `async def`."""
        await call_on_worker(self, Facts.register_judge, name, judge, weight=weight)


class AsyncCauses(AsyncView[Causes]):
    list = awaited(Causes.list)
    trends = awaited(Causes.trends)
    profile = awaited(Causes.profile)
    suggest = awaited(Causes.suggest)
    preview_merge = awaited(Causes.preview_merge)
    preview_split = awaited(Causes.preview_split)
    merge = awaited(Causes.merge)
    split = awaited(Causes.split)


class AsyncActions(AsyncView[Actions]):
    list = awaited(Actions.list)
    suggest = awaited(Actions.suggest)
    merge = awaited(Actions.merge)
    split = awaited(Actions.split)


class AsyncPrometheus(AsyncView[Prometheus]):
    fetch = awaited(Prometheus.fetch)
    check = awaited(Prometheus.check)


class AsyncCosts(AsyncView[Costs]):
    get = awaited(Costs.get)
    set = awaited(Costs.set)


class AsyncRules(AsyncView[Rules]):
    list = awaited(Rules.list)
    apply = awaited(Rules.apply)
    rollback = awaited(Rules.rollback)
    test = awaited(Rules.test)
    shadow = awaited(Rules.shadow)
    set_state = awaited(Rules.set_state)
    get = awaited(Rules.get)
    version = awaited(Rules.version)
    current = awaited(Rules.current)
    history = awaited(Rules.history)
    register = awaited(Rules.register)
    backtest = awaited(Rules.backtest)


class AsyncTiers(AsyncView[Tiers]):
    rebalance = awaited(Tiers.rebalance)
    restore = awaited(Tiers.restore)
    unpin = awaited(Tiers.unpin)
    compact = awaited(Tiers.compact)
    sweep = awaited(Tiers.sweep)
    abandon = awaited(Tiers.abandon)
    sizes = awaited(Tiers.sizes)
    retain = awaited(Tiers.retain)
    files = awaited(Tiers.files)
    stats = awaited(Tiers.stats)


class AsyncLlm(AsyncView[Llm]):
    run = awaited(Llm.run)
    pending = awaited(Llm.pending)
    accept = awaited(Llm.accept)
    reject = awaited(Llm.reject)
    erase_task = awaited(Llm.erase_task)


class AsyncMemory(AsyncView[Memory]):
    """`Memory` for asyncio, with the same arguments. It opens at `async with` or its first call."""

    def __init__(self, home: FilePath | None = None, **named: Any) -> None:
        super().__init__(self._opened, Workers())
        for_memory = {name: for_core(value) for name, value in named.items()}
        self._open = partial(Memory, home, **for_memory)
        self._memory: Memory | None = None
        self._opening = threading.Lock()
        self.facts = AsyncFacts(lambda: self.sync.facts, self.workers)
        self.causes = AsyncCauses(lambda: self.sync.causes, self.workers)
        self.actions = AsyncActions(lambda: self.sync.actions, self.workers)
        self.prometheus = AsyncPrometheus(lambda: self.sync.prometheus, self.workers)
        self.costs = AsyncCosts(lambda: self.sync.costs, self.workers)
        self.rules = AsyncRules(lambda: self.sync.rules, self.workers)
        self.tiers = AsyncTiers(lambda: self.sync.tiers, self.workers)
        self.llm = AsyncLlm(lambda: self.sync.llm, self.workers)

    @classmethod
    def wrap(cls, memory: Memory) -> Self:
        """An async view of an open memory. Closing the view closes the memory."""
        view = cls()
        view._memory = memory
        return view

    @property
    def settings(self) -> Settings:
        return self._already_open("settings").settings

    @property
    def tenant(self) -> str:
        return self._already_open("tenant").tenant

    tenants = awaited(Memory.tenants)
    start = awaited_as(AsyncEpisodeHandle, Memory.start)
    episode = awaited_as(AsyncEpisodeHandle, Memory.episode)
    decision = awaited_as(AsyncDecisionHandle, Memory.decision)
    get = awaited(Memory.get)
    window = awaited(Memory.window)
    episodes = awaited(Memory.episodes)
    scenes = awaited(Memory.scenes)
    quality = awaited(Memory.quality)
    to_confirm = awaited(Memory.to_confirm)
    confirm = awaited(Memory.confirm)
    related = awaited(Memory.related)
    recall = awaited(Memory.recall)
    diagnose = awaited(Memory.diagnose)
    task = awaited_as(AsyncTaskHandle, Memory.task)
    register_probe = awaited(Memory.register_probe)
    context = awaited(Memory.context)
    breakers = awaited(Memory.breakers)
    explain = awaited(Memory.explain)
    lost_log_entries = awaited(Memory.lost_log_entries)
    ignore_conditions = awaited(Memory.ignore_conditions)
    curation = awaited(Memory.curation)
    import_cases = awaited(Memory.import_cases)
    export = streamed(Memory.export)
    move = awaited(Memory.move)
    remove_moved = awaited(Memory.remove_moved)
    abandon_move = awaited(Memory.abandon_move)
    release_move = awaited(Memory.release_move)
    merge_export = awaited(Memory.merge_export)
    reembed = awaited(Memory.reembed)
    reread = awaited(Memory.reread)
    refit = awaited(Memory.refit)
    erase = awaited(Memory.erase)
    delete = awaited(Memory.delete)
    rename_scene = awaited(Memory.rename_scene)
    rename_condition = awaited(Memory.rename_condition)
    changes = awaited(Memory.changes)
    resume_erasures = awaited(Memory.resume_erasures)
    verify = awaited(Memory.verify)
    accept_changes = awaited(Memory.accept_changes)
    check = awaited(Memory.check)

    async def for_tenant(self, tenant: str) -> "AsyncMemory":
        """Another tenant's memory, on the same connections. Close it before this one."""
        return await self.run(Memory.for_tenant, tenant)

    def without_files(self) -> "AsyncMemory":
        """The same memory for callers from elsewhere: it takes contents, and opens no path."""
        return AsyncMemory.wrap(self._already_open("without_files").without_files())

    @overload
    async def run(
        self, function: Callable[..., EpisodeHandle], /, *arguments: Any, **named: Any
    ) -> AsyncEpisodeHandle: ...

    @overload
    async def run(
        self, function: Callable[..., DecisionHandle], /, *arguments: Any, **named: Any
    ) -> AsyncDecisionHandle: ...

    @overload
    async def run(
        self, function: Callable[..., TaskHandle], /, *arguments: Any, **named: Any
    ) -> AsyncTaskHandle: ...

    @overload
    async def run(
        self, function: Callable[..., Memory], /, *arguments: Any, **named: Any
    ) -> "AsyncMemory": ...

    @overload
    async def run(self, function: Callable[..., T], /, *arguments: Any, **named: Any) -> T: ...

    async def run(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        """Call a function whose first argument is a `Memory`, such as `record_alert`."""
        result = await call_on_worker(self, function, *arguments, **named)
        match result:
            case EpisodeHandle():
                return AsyncEpisodeHandle(result, self.workers)
            case DecisionHandle():
                return AsyncDecisionHandle(result, self.workers)
            case TaskHandle():
                return AsyncTaskHandle(result, self.workers)
            case Memory():
                return AsyncMemory.wrap(result)
        return result

    async def close(self) -> None:
        """Wait for the calls under way, cancelled ones included, and release the connections."""

        def finish() -> None:
            self.workers.close()
            if self._memory is not None:
                self._memory.close()

        await asyncio.shield(asyncio.to_thread(finish))

    async def __aenter__(self) -> Self:
        await self.workers.run(self._opened)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _opened(self) -> Memory:
        with self._opening:
            if self._memory is None:
                self._memory = self._open()
            return self._memory

    def _already_open(self, attribute: str) -> Memory:
        """Reading an attribute must not block the loop to open the memory."""
        if self._memory is None:
            raise AttributeError(
                f"{attribute} is known once the memory is open. Use `async with AsyncMemory(...)`."
            )
        return self._memory
