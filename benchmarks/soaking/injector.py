"""Brings about one fault at a chosen step of a call, and says whether it struck.

A step is a request to a server, a SQLite statement that may write, or the opening, renaming or
removal of a cold file or a cache file.
"""

import errno
import os
import resource
import signal
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from relay import Relay

CUT_REQUEST = "Request cut"
LOST_REPLY = "Reply lost"
CUT_BEFORE_COMMIT = "Cut before a commit"
CUT_AFTER_COMMIT = "Cut after a commit"
FAILED_WRITE = "File write failed"
FAILED_ACCESS = "Open, rename or removal failed"
DAMAGED_FILE = "File damaged"
KILLED_CLIENT = "Client killed"
KILLED_SERVER = "Server killed"

SQLITE, NEO4J, POSTGRESQL, ORACLE = "SQLite", "Neo4j", "PostgreSQL", "Oracle emulator"
REDIS, FOLDER, S3, CACHE = "Redis", "Folder", "S3", "Cache"
STORES = (SQLITE, NEO4J, POSTGRESQL, ORACLE, REDIS, FOLDER, S3, CACHE)
ON_DISK = (SQLITE, FOLDER, CACHE)

_ORACLE_HEADER_BYTES = 10
_IS_COMMIT: dict[str, Callable[[bytes], bool]] = {
    NEO4J: lambda request: request.endswith(b"\x00\x02\xb0\x12\x00\x00"),
    POSTGRESQL: lambda request: b"COMMIT\x00" in request,
    ORACLE: lambda request: request.startswith(b"\x03\x0e", _ORACLE_HEADER_BYTES),
    REDIS: lambda request: b"\r\nEVAL" in request or b"\r\nEXEC\r\n" in request,
    S3: lambda request: request.startswith((b"PUT ", b"POST ", b"DELETE ")),
}
"""How each protocol asks for a change to be made lasting."""
_GOODBYES = (b"X\x00\x00\x00\x04", b"\x00\x02\xb0\x02\x00\x00")
"""PostgreSQL's and Bolt's. To cut one off would be no fault."""
_ONLY_READS = ("SELECT", "WITH", "ROLLBACK", "--")
_NO_LIMIT = resource.getrlimit(resource.RLIMIT_FSIZE)


class Steps(NamedTuple):
    """Those of one store: all of them, or only its commits."""

    store: str
    commits_only: bool


@dataclass(frozen=True)
class Fault:
    kind: str
    among: Steps
    number: int
    """Counted from 1."""
    lasts: bool = False
    """Whether the store then stays out of order until the call ends. It still counts once."""


class Hit(NamedTuple):
    store: str
    kind: str


@dataclass
class Attempt:
    fault: Fault | None
    kill: Callable[[], object] | None = None
    steps: Counter[Steps] = field(default_factory=Counter)
    files_read: set[str] = field(default_factory=set)
    hit: Hit | None = None
    doomed_reply: Hit | None = None
    """What it will be, once the server answers."""
    latest_on_disk: str = SQLITE

    def reaches(self, store: str, is_commit: bool) -> bool:
        """Counts a step, and says whether the fault is due at it."""
        kinds = [Steps(store, commits_only=False)]
        if is_commit:
            kinds.append(Steps(store, commits_only=True))
        self.steps.update(kinds)
        fault = self.fault
        if fault is None or fault.among.store != store:
            return False
        if self.hit:
            return fault.lasts
        return fault.among in kinds and self.steps[fault.among] == fault.number


class Injector:
    def __init__(self) -> None:
        self._attempt: Attempt | None = None
        self._connect = sqlite3.connect
        sqlite3.connect = sqlite3.dbapi2.connect = self._traced_connection
        sys.addaudithook(self._on_event)
        signal.signal(signal.SIGXFSZ, self._on_refused_write)

    def watch(self, store: str, relay: Relay) -> None:
        relay.cuts_request = partial(self._cuts_request, store)
        relay.cuts_reply = partial(self._cuts_reply, store)

    @contextmanager
    def during(self, attempt: Attempt) -> Iterator[None]:
        self._attempt = attempt
        try:
            yield
        finally:
            self._attempt = None
            resource.setrlimit(resource.RLIMIT_FSIZE, _NO_LIMIT)

    def _cuts_request(self, store: str, request: bytes) -> bool:
        attempt = self._attempt
        if attempt is None or request in _GOODBYES:
            return False
        is_commit = _IS_COMMIT[store](request)
        if not attempt.reaches(store, is_commit):
            return False
        if attempt.hit:
            return True
        kind = attempt.fault.kind
        if kind == CUT_REQUEST:
            attempt.hit = Hit(store, CUT_BEFORE_COMMIT if is_commit else kind)
            return True
        if kind == LOST_REPLY and is_commit:
            kind = CUT_AFTER_COMMIT
        attempt.doomed_reply = Hit(store, kind)
        return False

    def _cuts_reply(self, store: str) -> bool:
        attempt = self._attempt
        if attempt is None or attempt.doomed_reply is None or attempt.doomed_reply.store != store:
            return False
        attempt.hit, attempt.doomed_reply = attempt.doomed_reply, None
        if attempt.kill:
            attempt.kill()
        return True

    def _traced_connection(self, *arguments: Any, **options: Any) -> sqlite3.Connection:
        connection = self._connect(*arguments, **options)
        connection.set_trace_callback(self._on_statement)
        return connection

    def _on_statement(self, statement: str) -> None:
        words = statement.lstrip()
        if self._attempt and not words.startswith(_ONLY_READS):
            self._on_disk_step(self._attempt, SQLITE, words.startswith(("COMMIT", "VACUUM")))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        attempt = self._attempt
        if attempt is None or event not in ("open", "os.rename", "os.remove"):
            return
        path, *details = arguments
        store = _store_of(str(path))
        if store is None:
            return
        is_change = event != "open" or bool(details[-1] & (os.O_WRONLY | os.O_RDWR))
        if not is_change:
            attempt.files_read.add(str(path))
        self._on_disk_step(attempt, store, is_change)

    def _on_disk_step(self, attempt: Attempt, store: str, is_commit: bool) -> None:
        attempt.latest_on_disk = store
        if not attempt.reaches(store, is_commit):
            return
        if attempt.fault.kind == KILLED_CLIENT:
            os.kill(os.getpid(), signal.SIGKILL)
        elif attempt.fault.kind == FAILED_WRITE:
            # The kernel now refuses every write to a file, and sends SIGXFSZ when it does.
            _, hard_limit = _NO_LIMIT
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, hard_limit))
        else:
            attempt.hit = Hit(store, FAILED_ACCESS)
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    def _on_refused_write(self, *_: object) -> None:
        attempt = self._attempt
        if attempt and attempt.fault and not attempt.hit:
            attempt.hit = Hit(attempt.latest_on_disk, FAILED_WRITE)
            if not attempt.fault.lasts:
                resource.setrlimit(resource.RLIMIT_FSIZE, _NO_LIMIT)


@cache
def injector() -> Injector:
    """A process has one, as its hooks cannot be taken out again."""
    return Injector()


def _store_of(path: str) -> str | None:
    if "/home/cache/" in path:
        return CACHE
    return FOLDER if "/home/cold/" in path else None
