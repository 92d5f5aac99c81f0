"""What a tenant has outside the hot store: files, rows in the facts database, and tasks."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from casegraph.cold_storage.folder import Folder, partial_path, reaching
from casegraph.cold_storage.manifest import file_id_of
from casegraph.errors import ColdFileError
from casegraph.facts.queue import QueueFile
from casegraph.upkeep.transfer.holding import Item, StoreName, hash_of
from casegraph.working_memory.models import Task
from casegraph.working_memory.store import Swap, TaskStore

if TYPE_CHECKING:
    from casegraph.facts.sql.whole_rows import AccessRows, FactRows

_UNTIL_SWEPT = timedelta(days=36_500)
"""A task says itself when it expires, so the store need not drop it before a sweep does."""


class Files:
    store: StoreName = "cold"
    batch = 1
    """A file is held in memory whole."""

    def __init__(self, part: str, folder: Folder, prefix: str, *, is_derived: bool = False) -> None:
        self.part = part
        self._folder = folder
        self._prefix = prefix
        self._is_derived = is_derived
        self._scanned: dict[tuple[str, tuple[int, int]], Item] = {}
        """By path and version, so that a run's later scans read only what has changed."""

    def scan(self) -> Iterator[Item]:
        for path in self._paths():
            # It may have been swept since the listing.
            with suppress(ColdFileError):
                yield self._without_content(path)

    def load(self, keys: Sequence[str]) -> list[Item]:
        items = []
        for path in keys:
            with suppress(ColdFileError):
                items.append(self._read(path))
        return items

    def add(self, items: Sequence[Item]) -> None:
        for item in items:
            with reaching(self._folder, item.key):
                self._folder.put(item.key, item.content)

    def drop(self, keys: Sequence[str]) -> None:
        for path in keys:
            with reaching(self._folder, path):
                self._folder.delete(path)

    def _paths(self) -> list[str]:
        with reaching(self._folder, self._prefix):
            return self._folder.list(self._prefix)

    def _without_content(self, path: str) -> Item:
        with reaching(self._folder, path):
            seen = (path, self._folder.version(path))
        if seen not in self._scanned:
            self._scanned[seen] = self._read(path)._replace(content=None)
        return self._scanned[seen]

    def _read(self, path: str) -> Item:
        with reaching(self._folder, path), self._folder.open(path) as file:
            data = bytes(file.read())
        fingerprint = hash_of(self.part, path, data)
        # A move that is killed may itself leave an unfinished file.
        is_incidental = self._is_derived or path == partial_path(path)
        return Item(path, fingerprint, None if is_incidental else fingerprint, data)


class ChosenFiles(Files):
    """Some of the cold files. Their entries, and not they, show that a side was written to."""

    def __init__(self, part: str, folder: Folder, prefix: str, ids: Container[str]) -> None:
        super().__init__(part, folder, prefix, is_derived=True)
        self._ids = ids

    def _paths(self) -> list[str]:
        return [path for path in super()._paths() if file_id_of(path) in self._ids]


class Rows:
    store: StoreName = "facts"

    def __init__(self, part: str, rows: "FactRows | AccessRows") -> None:
        self.part = part
        self.batch = rows.page
        self._rows = rows

    def scan(self) -> Iterator[Item]:
        return map(self._item, self._rows.everything())

    def load(self, keys: Sequence[str]) -> list[Item]:
        return [self._item(row) for row in self._rows.by_key(keys)]

    def add(self, items: Sequence[Item]) -> None:
        self._rows.add([item.content for item in items])

    def drop(self, keys: Sequence[str]) -> None:
        self._rows.drop(keys)

    def _item(self, row: Mapping[str, Any]) -> Item:
        key = row[self._rows.key.name]
        # A question notes a fact's use and may store its vectors, but leaves its stamp.
        mark = hash_of(self.part, key, row["stamp"]) if "stamp" in row else None
        return Item(key, hash_of(self.part, *row.values()), mark, row)


class QueuedFacts:
    """Each home numbers its queue itself, so a write is known by its body."""

    part = "queued facts"
    store: StoreName = "home"
    batch = 5000
    """By judgement. Each call reads the whole queue."""

    def __init__(self, queue: QueueFile) -> None:
        self._queue = queue

    def scan(self) -> Iterator[Item]:
        return iter(self._by_number().values())

    def load(self, keys: Sequence[str]) -> list[Item]:
        wanted = set(keys)
        return [item for item in self.scan() if item.key in wanted]

    def add(self, items: Sequence[Item]) -> None:
        self._queue.append([item.content for item in items])

    def drop(self, keys: Sequence[str]) -> None:
        doomed = set(keys)
        numbers = [number for number, item in self._by_number().items() if item.key in doomed]
        self._queue.remove(numbers)

    def _by_number(self) -> dict[int, Item]:
        repeats: Counter[str] = Counter()
        items = {}
        for number, body in self._queue.bodies().items():
            repeats[body] += 1
            key = hash_of(self.part, body, repeats[body])
            items[number] = Item(key, key, key, body)
        return items


class _WholeTask(NamedTuple):
    body: str
    older: list[str]


class Tasks:
    part = "tasks"
    store: StoreName = "working"
    batch = 10
    """By judgement, as a task may take megabytes."""

    def __init__(self, tasks: TaskStore, tenant_key: str) -> None:
        self._tasks = tasks
        self._tenant = tenant_key

    def scan(self) -> Iterator[Item]:
        for key in self._tasks.keys(self._tenant):
            yield from self.load([key])

    def load(self, keys: Sequence[str]) -> list[Item]:
        items = []
        for key in keys:
            body = self._tasks.load(self._tenant, key).body
            if body is not None:
                task = _WholeTask(body, self._tasks.older(self._tenant, key, 0))
                fingerprint = hash_of(self.part, key, task.body, *task.older)
                mark = None if _may_lapse(body) else fingerprint
                items.append(Item(key, fingerprint, mark, task))
        return items

    def add(self, items: Sequence[Item]) -> None:
        for item in items:
            task: _WholeTask = item.content
            new = Swap(task.body, _UNTIL_SWEPT.total_seconds(), task.older, clear_older=True)
            # If another writer came first, the comparison that follows finds that out.
            self._tasks.swap(self._tenant, item.key, "", new)

    def drop(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._tasks.delete(self._tenant, key)


def _may_lapse(body: str) -> bool:
    """A store may drop such a task by itself, as its episode has all of it. That is no write."""
    task = Task.model_validate_json(body)
    return bool(task.finished) and not task.owed
