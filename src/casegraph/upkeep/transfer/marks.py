"""The mark that a move leaves in a store, by which the store is known under any address."""

from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Protocol

from casegraph.cold_storage.folder import Folder, reaching
from casegraph.core.validation import Model
from casegraph.errors import ColdFileError, ConflictError
from casegraph.upkeep.transfer.holding import hash_of
from casegraph.working_memory.keeper import stored_key
from casegraph.working_memory.store import Swap, TaskStore

if TYPE_CHECKING:
    from casegraph.sql.database import Database

_MARKS = "\x1fmarks"
"""No tenant can have this name, so a mark is neither moved, removed nor erased."""
_FOR_GOOD = timedelta(days=36_500)


class Mark(Model):
    """Of one tenant in one store. It holds nothing of the tenant."""

    id: str
    """Random. A copy or a backup of the store has the same."""
    left_at: int | None = None
    """The hot store's sequence number when the tenant moved out, or was about to.

    The hot store has the last word on whether it did.
    """


class MarkPlace(Protocol):
    def read(self) -> Mark | None: ...

    def write(self, mark: Mark) -> None: ...


class MarkInFolder:
    def __init__(self, folder: Folder, tenant: str) -> None:
        self._folder = folder
        self._path = f"marks/{hash_of(tenant)}.json"

    def read(self) -> Mark | None:
        with suppress(ColdFileError), reaching(self._folder, self._path):
            with self._folder.open(self._path) as file:
                body = bytes(file.read())
            return Mark.model_validate_json(body)
        return None

    def write(self, mark: Mark) -> None:
        with reaching(self._folder, self._path):
            self._folder.put(self._path, mark.model_dump_json().encode())


class MarkAmongTasks:
    def __init__(self, tasks: TaskStore, tenant: str) -> None:
        self._tasks = tasks
        self._key = stored_key(tenant)

    def read(self) -> Mark | None:
        body = self._tasks.load(stored_key(_MARKS), self._key).body
        return Mark.model_validate_json(body) if body else None

    def write(self, mark: Mark) -> None:
        stamp = self._tasks.load(stored_key(_MARKS), self._key).stamp
        new = Swap(mark.model_dump_json(), _FOR_GOOD.total_seconds())
        if not self._tasks.swap(stored_key(_MARKS), self._key, stamp, new):
            raise ConflictError("This tenant is being moved already. Wait for that to end.")


class MarkAmongFacts:
    """It is the latest entry of an access log that is no tenant's."""

    _LAST_TIME = 2**63 - 1

    def __init__(self, database: "Database", tenant: str) -> None:
        from casegraph.facts.sql.access_store import AccessStore

        self._database = database
        self._log = AccessStore(database, _MARKS + tenant)
        self._key = hash_of(_MARKS, tenant)

    def read(self) -> Mark | None:
        if not self._database.exists():
            return None
        entries = self._log.latest(self._key, limit=1, newest=self._LAST_TIME)
        return Mark.model_validate_json(entries[0].body) if entries else None

    def write(self, mark: Mark) -> None:
        earlier = self._log.latest(self._key, limit=1, newest=self._LAST_TIME)
        # Marks are counted and not timed, so no clock can upset their order.
        number = earlier[0].asked_us + 1 if earlier else 0
        entry = {
            "access_key": hash_of(self._key, number),
            "query_id": self._key,
            "asked_us": number,
            "took_us": 0,
            "operation": "mark",
            "body": mark.model_dump_json(),
        }
        self._log.append([entry])
