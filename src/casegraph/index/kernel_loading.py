"""Gets the compiled scanner ready while the NumPy one answers."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

from casegraph.core.background import Background, Chore
from casegraph.index.part import Part
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scanning import Scanner

ScannerClass = Callable[[Sequence[Part], Query, Filter, Recency | None], Scanner]

_SEARCHES_BEFORE_LOADING = 3
"""Loading takes as long as twenty searches, so a process that asks only once or twice skips it."""
_WORTH_WAITING_FROM = 1_000_000
"""Episodes. From here one search by NumPy takes longer than loading, and far more memory."""
_SCANS_THAT_REPAY_LOADING = 2_000_000
"""Episodes, over all searches. By judgement: NumPy loses about a second on so many."""

_last_searches: ContextVar[int | None] = ContextVar("last_searches", default=None)

log = logging.getLogger("casegraph.index")


def load() -> ScannerClass:
    """Compiles the kernels, or reads them from Numba's cache, and waits for that."""
    scanner: ScannerClass = import_module("casegraph.index.kernels.search").CompiledScanner
    _loading.scanner = scanner
    return scanner


@contextmanager
def exiting_after(searches: int) -> Iterator[None]:
    """For a process that ends after about so many, and would wait there for kernels to load."""
    outer = _last_searches.set(searches)
    try:
        yield
    finally:
        _last_searches.reset(outer)


def scanner_for(episodes: int, background: Background) -> ScannerClass | None:
    """None while the kernels are not ready, or if they cannot be compiled."""
    if _loading.scanner is None and not _loading.has_failed:
        if episodes >= _WORTH_WAITING_FROM:
            _load_or_warn()
        elif _would_repay_loading(episodes):
            _loading.count_search(background)
    return _loading.scanner


def _would_repay_loading(episodes: int) -> bool:
    searches = _last_searches.get()
    return searches is None or searches * episodes >= _SCANS_THAT_REPAY_LOADING


class _Loading:
    def __init__(self) -> None:
        self.scanner: ScannerClass | None = None
        self.has_failed = False
        self.start_over()

    def start_over(self) -> None:
        self._lock = threading.Lock()
        self._searches = 0

    def count_search(self, background: Background) -> None:
        with self._lock:
            self._searches += 1
            if self._searches == _SEARCHES_BEFORE_LOADING:
                threading.Thread(target=_compile, args=(background,), daemon=True).start()


def _compile(background: Background) -> None:
    """The helper compiles them into Numba's cache, so this interpreter has only to read them."""
    background.run(Chore("compile"))
    if threading.main_thread().is_alive():
        # Not a daemon, because Python must not exit in the middle of loading machine code.
        threading.Thread(target=_load_or_warn, name="casegraph-kernels", daemon=False).start()


def _load_or_warn() -> None:
    try:
        load()
    except Exception:
        _loading.has_failed = True
        log.warning("The search kernels could not be compiled, so NumPy searches.", exc_info=True)


_loading = _Loading()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loading.start_over)
