"""Stores that refuse a process whose settings name a copy that its tenant has moved out of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from casegraph.facts.stores import Stores
from casegraph.settings import Settings
from casegraph.stores.store import Changes, Commit, Entry, EpisodeStore, Head, Snapshot, Wanted
from casegraph.upkeep.transfer.own_stores import OWN_STORES_KEY, StoresInUse
from casegraph.working_memory.store import StoredTask, Swap, TaskStore

if TYPE_CHECKING:
    from casegraph.facts.sql.store import FactStore
    from casegraph.sql.database import Database


class _NotCheckedError(Exception):
    """The check may read other stores, so it is made outside the tenant's lock."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry


class CheckedEpisodeStore:
    """The entry comes with what each call reads anyway. A write sees it under the lock."""

    def __init__(self, store: EpisodeStore, tenant: str, in_use: StoresInUse) -> None:
        self._store = store
        self._tenant = tenant
        self._in_use = in_use

    def head(self, tenant: str) -> Head:
        return self._store.head(tenant)

    def read(self, tenant: str, wanted: Wanted) -> Snapshot:
        snapshot = self._store.read(tenant, _with_own_stores(wanted))
        self._check(tenant, snapshot.entries)
        return snapshot

    def changes(self, tenant: str, after: int, limit: int) -> Changes:
        changes = self._store.changes(tenant, after, limit)
        self._check(tenant, {entry.key: entry for entry in changes.entries})
        return changes

    def transact(
        self, tenant: str, wanted: Wanted, change: Callable[[Snapshot], Commit | None]
    ) -> None:
        checked: Entry | None = None

        def if_checked(snapshot: Snapshot) -> Commit | None:
            if self._is_new(tenant, snapshot.entries):
                entry = snapshot.entries[OWN_STORES_KEY]
                if entry != checked:
                    raise _NotCheckedError(entry)
            return change(snapshot)

        while True:
            try:
                self._store.transact(tenant, _with_own_stores(wanted), if_checked)
                return
            except _NotCheckedError as stop:
                checked = stop.entry
            self._in_use.check(checked)

    def sequence_numbers(self, tenant: str) -> list[int]:
        return self._store.sequence_numbers(tenant)

    def put_note(self, tenant: str, key: str, body: str) -> None:
        self._store.put_note(tenant, key, body)

    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        return self._store.notes(tenant, prefix)

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        self._store.drop_notes(tenant, keys)

    def tenants(self) -> list[str]:
        return self._store.tenants()

    def audit(self, tenant: str) -> list[str]:
        return self._store.audit(tenant)

    def scrub(self) -> None:
        self._store.scrub()

    def describe(self) -> str:
        return self._store.describe()

    def close(self) -> None:
        self._store.close()

    def _is_new(self, tenant: str, entries: Mapping[str, Entry]) -> bool:
        return tenant == self._tenant and not self._in_use.is_accepted(entries)

    def _check(self, tenant: str, entries: Mapping[str, Entry]) -> None:
        if self._is_new(tenant, entries):
            self._in_use.check(entries[OWN_STORES_KEY])


class CheckedTaskStore:
    def __init__(self, store: Callable[[], TaskStore], in_use: StoresInUse) -> None:
        self._store = store
        self._in_use = in_use

    def load(self, tenant: str, key: str) -> StoredTask:
        self._in_use.before_reading("working")
        return self._store().load(tenant, key)

    def swap(self, tenant: str, key: str, stamp: str, new: Swap) -> bool:
        self._in_use.before_writing("working")
        return self._store().swap(tenant, key, stamp, new)

    def older(self, tenant: str, key: str, start: int) -> list[str]:
        return self._store().older(tenant, key, start)

    def delete(self, tenant: str, key: str, stamp: str | None = None) -> None:
        self._in_use.before_writing("working")
        self._store().delete(tenant, key, stamp)

    def keys(self, tenant: str) -> list[str]:
        return self._store().keys(tenant)

    def scrub(self) -> None:
        self._store().scrub()

    def describe(self) -> str:
        return self._store().describe()

    def close(self) -> None:
        self._store().close()


class CheckedFactStores(Stores):
    def __init__(
        self, settings: Settings, database: Callable[[], "Database"], in_use: StoresInUse
    ) -> None:
        super().__init__(settings, database)
        self._stores_in_use = in_use

    @property
    def facts(self) -> "FactStore":
        self._stores_in_use.before_reading("facts")
        return self._checked_facts

    @cached_property
    def _checked_facts(self) -> "FactStore":
        # It loads SQLAlchemy, which is slow to import.
        from casegraph.upkeep.transfer.checked_facts import CheckedFactStore

        return CheckedFactStore(self.database, self.tenant, self._stores_in_use)


def _with_own_stores(wanted: Wanted) -> Wanted:
    if OWN_STORES_KEY in wanted.entries:
        return wanted
    return replace(wanted, entries=[*wanted.entries, OWN_STORES_KEY])
