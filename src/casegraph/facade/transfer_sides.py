"""The two ends of a move: their connections, what they hold, and which stores are really one."""

import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.folder import reaching
from casegraph.cold_storage.handover import Handover
from casegraph.cold_storage.manifest import FILE_PREFIX, ColdFile, parse_file, tenant_folder
from casegraph.cold_storage.windows import windows_folder
from casegraph.facade.connections import Connections
from casegraph.facts.queue import QueueFile
from casegraph.facts.rows import digest
from casegraph.facts.sql.access_store import AccessStore
from casegraph.facts.sql.whole_rows import AccessRows, FactRows
from casegraph.learning.shared_models import models_folder
from casegraph.settings import Settings
from casegraph.stores.store import Entry
from casegraph.upkeep.transfer import hot_holdings, other_holdings
from casegraph.upkeep.transfer.holding import Holding, StoreName
from casegraph.working_memory.keeper import stored_key
from casegraph.working_memory.store import Swap

MODELS = "published models"
_PROBES = "\x1fprobes"
"""No tenant can have this name."""
_PROBE_LIFE = timedelta(minutes=10)


class Side:
    def __init__(self, settings: Settings) -> None:
        # Every call of a move is a batch, and nobody waits on it for an answer.
        timeouts = ("read_timeout", "write_timeout")
        patient = {name: max(getattr(settings, name), settings.bulk_timeout) for name in timeouts}
        self.settings = settings
        self.connections = Connections(settings.model_copy(update=patient))
        self.hot = self.connections.episodes
        self.in_use = self.connections.stores_in_use(settings)
        self._queue = QueueFile(settings)

    def holdings(self) -> list[Holding]:
        """All that `facade.parts` has a holder for, but the caches.

        Files come before the entries that name them, and curation before the episodes.
        """
        tenant = self.settings.tenant
        folder = self.connections.folder
        database = self.connections.database()
        return [
            other_holdings.Files("cold files", folder, tenant_folder(tenant)),
            other_holdings.Files("raw telemetry", folder, windows_folder(tenant)),
            other_holdings.Files(MODELS, folder, models_folder(tenant), is_derived=True),
            hot_holdings.Entries(self.hot, tenant),
            hot_holdings.Episodes(self.hot, tenant),
            hot_holdings.Notes(self.hot, tenant),
            other_holdings.Rows("fact versions", FactRows(database, tenant)),
            other_holdings.QueuedFacts(self._queue),
            other_holdings.Rows("access log", AccessRows(database, tenant)),
            other_holdings.Tasks(self.connections.tasks(), stored_key(tenant)),
            hot_holdings.Tokens(self.hot, tenant),
        ]

    def handover(self) -> Handover:
        return Handover(self.hot, self.settings.tenant, self.connections.folder)

    def reach(self) -> None:
        """Raises if a server is not there, or turns the login away."""
        self.hot.describe()
        self.connections.database().describe()
        self.connections.tasks().describe()

    def entries(self) -> dict[str, Entry]:
        changes = self.hot.changes(self.settings.tenant, after=0, limit=1)
        return {entry.key: entry for entry in changes.entries}

    def manifest(self) -> list[ColdFile]:
        entries = self.entries().values()
        return [parse_file(entry) for entry in entries if entry.key.startswith(FILE_PREFIX)]

    def files_unknown_to(self, other: "Side") -> Holding:
        """Those that this side alone has put in a folder that both use."""
        ids = {file.id for file in self.manifest()} - {file.id for file in other.manifest()}
        prefix = tenant_folder(self.settings.tenant)
        return other_holdings.ChosenFiles("cold files", self.connections.folder, prefix, ids)

    def check_cold_files(self) -> None:
        """A faithful copy of a folder that lacks a file would be no whole tenant."""
        files = ColdFiles(self.connections.folder)
        for file in self.manifest():
            if file.state == "live":
                files.checked_bytes(file)

    def clear_remnants(self) -> None:
        """Of what was dropped: in the cache, and in the free space of embedded stores."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self.settings.cache)
        self.hot.scrub()
        self.connections.database().scrub()
        self.connections.tasks().scrub()
        if self._queue.file.path.exists():
            self._queue.file.scrub()

    def close(self) -> None:
        self._queue.file.close()
        self.connections.close()


def is_one_store(store: StoreName, source: Side, destination: Side) -> bool:
    """Addresses cannot tell, so it looks at the source for what it leaves at the destination."""
    probe = _PROBE_OF.get(store)
    return probe is not None and probe(
        source.connections, destination.connections, uuid.uuid4().hex
    )


def _probe_graph(source: Connections, destination: Connections, key: str) -> bool:
    destination.episodes.put_note(_PROBES, key, "{}")
    try:
        return key in source.episodes.notes(_PROBES, key)
    finally:
        destination.episodes.drop_notes(_PROBES, [key])


def _probe_facts(source: Connections, destination: Connections, key: str) -> bool:
    if not source.database().exists():
        return False
    tenant = _PROBES + key
    log = AccessStore(destination.database(), tenant)
    log.note_use([digest(key)], at=0, how="used")
    try:
        return AccessStore(source.database(), tenant).holds(asker=None, until=0)
    finally:
        log.drop(asker=None)


def _probe_working(source: Connections, destination: Connections, key: str) -> bool:
    tenant = stored_key(_PROBES)
    destination.tasks().swap(tenant, key, "", Swap("{}", _PROBE_LIFE.total_seconds()))
    try:
        return key in source.tasks().keys(tenant)
    finally:
        destination.tasks().delete(tenant, key)


def _probe_cold(source: Connections, destination: Connections, key: str) -> bool:
    folder = models_folder(_PROBES)
    path = f"{folder}/{key}"
    with reaching(destination.folder, path):
        destination.folder.put(path, b"")
    try:
        with reaching(source.folder, folder):
            return path in source.folder.list(folder)
    finally:
        with reaching(destination.folder, path):
            destination.folder.delete(path)


_PROBE_OF: dict[StoreName, Callable[[Connections, Connections, str], bool]] = {
    "graph": _probe_graph,
    "facts": _probe_facts,
    "working": _probe_working,
    "cold": _probe_cold,
}
