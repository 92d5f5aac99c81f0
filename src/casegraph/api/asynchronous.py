"""`AsyncMemory`: every call of the synchronous core, run on a worker thread."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from itertools import islice
from typing import Any, Self, get_origin

from casegraph.errors import InvalidInputError
from casegraph.facade.causes import Causes
from casegraph.facade.handles import DecisionHandle, EpisodeHandle
from casegraph.facade.rules import Rules
from casegraph.facade.tiers import Tiers
from casegraph.facts.facade import Facts
from casegraph.memory import Memory
from casegraph.working_memory.handle import TaskHandle

_WORKERS = 32
_BATCH = 200
_HANDLES = (DecisionHandle, EpisodeHandle, TaskHandle)
_in_callback = ContextVar("in_callback", default=False)


class _Workers:
    """Threads of its own, so that a slow store cannot starve the loop's default executor."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS, "casegraph")
        self._closed = False

    async def run(self, work: Callable[[], Any]) -> Any:
        # A callback must not queue behind the workers, which may all be waiting for callbacks.
        pool = None if _in_callback.get() else self._pool
        if pool and self._closed:
            raise InvalidInputError("This AsyncMemory is closed. Open another.")
        return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, work)

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown()


class AsyncProxy:
    """The methods and properties of a synchronous object, made awaitable."""

    def __init__(self, kind: type, target: Callable[[], Any], workers: _Workers) -> None:
        self._kind, self._target, self._workers = kind, target, workers

    def __getattr__(self, name: str) -> Any:
        member = None if name.startswith("_") else getattr(self._kind, name, None)
        if member is None:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if isinstance(member, property):
            return self._call(getattr, name)

        @wraps(member)
        async def call(*arguments: Any, **named: Any) -> Any:
            return await self._call(member, *arguments, **named)

        if get_origin(member.__annotations__.get("return")) is Iterator:
            return lambda *arguments, **named: Stream(
                partial(call, *arguments, **named), self._workers
            )
        return call

    def __dir__(self) -> list[str]:
        return sorted(
            {*super().__dir__(), *(name for name in dir(self._kind) if not name.startswith("_"))}
        )

    async def _call(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        given, by_name = (
            [_for_core(each) for each in arguments],
            {key: _for_core(v) for key, v in named.items()},
        )
        result = await self._workers.run(lambda: function(self._target(), *given, **by_name))
        if isinstance(result, Memory):
            return AsyncMemory.wrap(result)
        return AsyncHandle(result, self._workers) if isinstance(result, _HANDLES) else result


class AsyncHandle(AsyncProxy):
    """An episode, decision or task. Its ids are plain attributes, and `sync` is the handle that it wraps."""

    def __init__(
        self, handle: DecisionHandle | EpisodeHandle | TaskHandle, workers: _Workers
    ) -> None:
        super().__init__(type(handle), lambda: handle, workers)
        self.sync, self.id = handle, handle.id
        if not isinstance(handle, EpisodeHandle):
            self.episode_id = handle.episode_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AsyncHandle) and self.sync == other.sync

    def __hash__(self) -> int:
        return hash(self.sync)

    def __repr__(self) -> str:
        return f"Async{self.sync!r}"


class Stream:
    """An iterator's items: one at a time with `async for`, or as a list with `await`."""

    def __init__(self, begin: Callable[[], Awaitable[Iterator[Any]]], workers: _Workers) -> None:
        self._begin, self._workers = begin, workers

    async def __aiter__(self) -> AsyncIterator[Any]:
        items = await self._begin()
        while batch := await self._workers.run(lambda: list(islice(items, _BATCH))):
            for item in batch:
                yield item

    def __await__(self) -> Generator[Any, None, list[Any]]:
        async def everything() -> list[Any]:
            return [item async for item in self]

        return everything().__await__()


class AsyncMemory(AsyncProxy):
    """`Memory` for asyncio, with the same arguments and methods. It opens at `async with`, or at its first call."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(Memory, lambda: self.sync, _Workers())
        self._open: Callable[[], Memory] = partial(
            Memory, *arguments, **{k: _for_core(v) for k, v in named.items()}
        )
        self._memory: Memory | None = None
        self._opening = threading.Lock()
        self.facts = AsyncProxy(Facts, lambda: self.sync.facts, self._workers)
        self.causes = AsyncProxy(Causes, lambda: self.sync.causes, self._workers)
        self.rules = AsyncProxy(Rules, lambda: self.sync.rules, self._workers)
        self.tiers = AsyncProxy(Tiers, lambda: self.sync.tiers, self._workers)

    @classmethod
    def wrap(cls, memory: Memory) -> Self:
        """An async view of an open memory. Closing the view closes the memory."""
        view = cls()
        view._memory = memory
        return view

    @property
    def sync(self) -> Memory:
        """The synchronous core. If it is not open yet, this blocks to open it."""
        with self._opening:
            self._memory = self._memory or self._open()
            return self._memory

    def __getattr__(self, name: str) -> Any:
        if name not in ("settings", "tenant"):
            return super().__getattr__(name)
        if self._memory is None:
            raise AttributeError(
                f"{name} is known once the memory is open. Use `async with AsyncMemory(...)`."
            )
        return getattr(self._memory, name)

    async def run(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        """Call a function whose first argument is a `Memory`, such as `record_alert`."""
        return await self._call(function, *arguments, **named)

    async def close(self) -> None:
        """Wait for the calls under way, cancelled ones included, and release the connections."""

        def finish() -> None:
            self._workers.close()
            if self._memory:
                self._memory.close()

        await asyncio.shield(asyncio.to_thread(finish))

    async def __aenter__(self) -> Self:
        await self._workers.run(lambda: self.sync)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _for_core(value: Any) -> Any:
    """A handle unwrapped, or an async function as one that a worker can call."""
    if isinstance(value, AsyncHandle):
        return value.sync
    if not inspect.iscoroutinefunction(value):
        return value
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise InvalidInputError(
            "To give AsyncMemory an async function, make it inside the running loop."
        ) from None

    async def on_loop(*arguments: Any, **named: Any) -> Any:
        _in_callback.set(True)
        return await value(*arguments, **named)

    @wraps(value)
    def blocking(*arguments: Any, **named: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(on_loop(*arguments, **named), loop).result()

    return blocking
