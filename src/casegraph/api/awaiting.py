"""Turns a method of the synchronous core into an awaitable one, with the same parameters."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from casegraph.errors import InvalidInputError

P = ParamSpec("P")
T = TypeVar("T")
Result = TypeVar("Result")
Wrapped = TypeVar("Wrapped")
Core = TypeVar("Core", covariant=True)

_WORKERS = 32
"""The most that Python gives an executor by default."""
_STREAM_BATCH = 200
"""Items fetched in one trip to a worker. By judgement: few trips, and little held in memory."""

_in_callback = ContextVar("in_callback", default=False)


class Workers:
    """Threads of its own, so that a slow store cannot starve the loop's default executor."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS, "casegraph")
        self._is_closed = False

    async def run(self, work: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        if _in_callback.get():
            # It must not queue behind the workers, which may all be waiting for callbacks.
            return await loop.run_in_executor(None, copy_context().run, work)
        if self._is_closed:
            raise InvalidInputError("This AsyncMemory is closed. Open another.")
        return await loop.run_in_executor(self._pool, copy_context().run, work)

    def close(self) -> None:
        """Waits for the calls under way."""
        self._is_closed = True
        self._pool.shutdown()


class AsyncView(Generic[Core]):
    """An object of the synchronous core, and the threads on which its methods run."""

    def __init__(self, find_core: Callable[[], Core], workers: Workers) -> None:
        self._find_core = find_core
        self.workers = workers

    @property
    def sync(self) -> Core:
        """The synchronous object. If the memory is not open yet, this blocks to open it."""
        return self._find_core()


class AsyncHandle(AsyncView[Core]):
    """An episode, a decision or a task. It may be given wherever the core takes its handle."""

    def __init__(self, handle: Core, workers: Workers) -> None:
        super().__init__(lambda: handle, workers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AsyncHandle) and self.sync == other.sync

    def __hash__(self) -> int:
        return hash(self.sync)

    def __repr__(self) -> str:
        return f"Async{self.sync!r}"


class Stream(Generic[T]):
    """An iterator's items: one at a time with `async for`, or as a list with `await`."""

    def __init__(self, begin: Callable[[], Awaitable[Iterator[T]]], workers: Workers) -> None:
        self._begin = begin
        self._workers = workers

    async def __aiter__(self) -> AsyncIterator[T]:
        items = await self._begin()
        while batch := await self._workers.run(lambda: list(islice(items, _STREAM_BATCH))):
            for item in batch:
                yield item

    def __await__(self) -> Generator[Any, None, list[T]]:
        return self._as_list().__await__()

    async def _as_list(self) -> list[T]:
        return [item async for item in self]


def awaited(
    method: Callable[Concatenate[T, P], Result],
) -> Callable[Concatenate[AsyncView[T], P], Coroutine[Any, Any, Result]]:
    """The method, run on a worker."""
    return awaited_as(lambda result, _: result, method)


def awaited_as(
    wrap: Callable[[Result, Workers], Wrapped], method: Callable[Concatenate[T, P], Result]
) -> Callable[Concatenate[AsyncView[T], P], Coroutine[Any, Any, Wrapped]]:
    """The method, run on a worker, for a result that has methods to await in its turn."""

    @wraps(method)
    async def call(view: AsyncView[T], /, *arguments: P.args, **named: P.kwargs) -> Wrapped:
        result = await call_on_worker(view, method, *arguments, **named)
        return wrap(result, view.workers)

    return call


def streamed(
    method: Callable[Concatenate[T, P], Iterator[Result]],
) -> Callable[Concatenate[AsyncView[T], P], Stream[Result]]:
    """A method that returns an iterator, whose items are fetched on a worker too."""

    @wraps(method)
    def call(view: AsyncView[T], /, *arguments: P.args, **named: P.kwargs) -> Stream[Result]:
        begin = partial(call_on_worker, view, method, *arguments, **named)
        return Stream(begin, view.workers)

    return call


async def call_on_worker(
    view: AsyncView[Any], function: Callable[..., T], /, *arguments: Any, **named: Any
) -> T:
    """Call a function whose first argument is the view's synchronous object."""
    by_position = [for_core(value) for value in arguments]
    by_name = {name: for_core(value) for name, value in named.items()}
    return await view.workers.run(lambda: function(view.sync, *by_position, **by_name))


def for_core(value: Any) -> Any:
    """An argument as the core takes it: a handle unwrapped, or an async function made to block."""
    if isinstance(value, AsyncHandle):
        return value.sync
    if inspect.iscoroutinefunction(value):
        return _blocking(value)
    return value


def _blocking(callback: Callable[..., Awaitable[T]]) -> Callable[..., T]:
    """A function for a worker to call. The callback itself runs on the present loop."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise InvalidInputError(
            "To give AsyncMemory an async function, make it inside the running loop."
        ) from None

    async def on_loop(*arguments: Any, **named: Any) -> T:
        _in_callback.set(True)
        return await callback(*arguments, **named)

    @wraps(callback)
    def wait_for_loop(*arguments: Any, **named: Any) -> T:
        return asyncio.run_coroutine_threadsafe(on_loop(*arguments, **named), loop).result()

    return wait_for_loop
