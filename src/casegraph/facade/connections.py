"""A process's connections to the four stores, and their breakers. Its tenants share them."""

import threading
from importlib.util import find_spec
from typing import TYPE_CHECKING

from casegraph.cold_storage.folder import open_folder
from casegraph.core.guarding import Guard
from casegraph.errors import InvalidInputError, MissingExtraError
from casegraph.settings import Settings, sql_kind
from casegraph.stores.open_store import open_store
from casegraph.telemetry.prometheus import Sources
from casegraph.upkeep.transfer.marks import MarkAmongFacts, MarkAmongTasks, MarkInFolder, MarkPlace
from casegraph.upkeep.transfer.own_stores import OtherStore, StoresInUse
from casegraph.working_memory.sqlite_store import SqliteTaskStore
from casegraph.working_memory.store import TaskStore

if TYPE_CHECKING:
    from casegraph.sql.database import Database

_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")


def _names_in_errors(settings: Settings) -> dict[str, str]:
    return {
        "graph": "The episodes database" if sql_kind(settings.graph_url) else "Neo4j",
        "cold": "The cold store",
        "facts": "The facts database",
        "working": "The tasks database" if sql_kind(settings.working_url) else "Redis",
    }


class Connections:
    """The stores of facts and of tasks open at first use, and neither waits for the other."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        names = _names_in_errors(settings)
        self.guards = {part: Guard(name, settings) for part, name in names.items()}
        self.prometheus = Sources(settings)
        self.episodes = open_store(settings, self.guards["graph"])
        self.folder = open_folder(settings, self.guards["cold"])
        self._opening_database = threading.Lock()
        self._opening_tasks = threading.Lock()
        self._database: Database | None = None
        self._tasks: TaskStore | None = None

    def database(self) -> "Database":
        from casegraph.facts.sql.database import facts_database

        with self._opening_database:
            if self._database is None:
                self._database = facts_database(self._settings, self.guards["facts"])
            return self._database

    def tasks(self) -> TaskStore:
        with self._opening_tasks:
            if self._tasks is None:
                self._tasks = self._open_tasks()
            return self._tasks

    def stores_in_use(self, settings: Settings) -> StoresInUse:
        """For the tenant that `settings` name."""

        def marks(store: OtherStore) -> MarkPlace:
            if store == "cold":
                return MarkInFolder(self.folder, settings.tenant)
            if store == "facts":
                return MarkAmongFacts(self.database(), settings.tenant)
            return MarkAmongTasks(self.tasks(), settings.tenant)

        return StoresInUse(settings, self.episodes, marks)

    def breakers(self) -> dict[str, str]:
        return {part: guard.breaker.state for part, guard in self.guards.items()}

    def close(self) -> None:
        for opened in (self._tasks, self._database, self.episodes):
            if opened:
                opened.close()

    def _open_tasks(self) -> TaskStore:
        settings = self._settings
        if settings.working_url is None:
            return SqliteTaskStore(settings.home / "working.db", settings.bulk_timeout)
        if sql_kind(settings.working_url):
            from casegraph.sql.database import Database
            from casegraph.working_memory.sql_store import SCHEMA, SqlTaskStore

            return SqlTaskStore(Database(SCHEMA, settings, self.guards["working"]))
        if not settings.working_url.get_secret_value().startswith(_REDIS_SCHEMES):
            raise InvalidInputError(
                "CASEGRAPH_WORKING_URL must start with redis://, rediss://, postgresql:// "
                "or oracle://. Unset it to keep tasks in SQLite."
            )
        if find_spec("redis") is None:
            raise MissingExtraError.naming("redis", "CASEGRAPH_WORKING_URL")
        from casegraph.working_memory.redis_store import RedisTaskStore

        return RedisTaskStore(
            settings.working_url.get_secret_value(), settings, self.guards["working"].breaker
        )
