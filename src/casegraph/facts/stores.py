"""The way to the facts database. SQLAlchemy is slow to import, so it loads at first use."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from casegraph.settings import Settings

if TYPE_CHECKING:
    from casegraph.facts.sql.access_store import AccessStore
    from casegraph.facts.sql.store import FactStore
    from casegraph.sql.database import Database


class Stores:
    def __init__(self, settings: Settings, database: Callable[[], "Database"]) -> None:
        self._database = database
        self._settings = settings
        self.tenant = settings.tenant

    @property
    def database(self) -> "Database":
        return self._database()

    @cached_property
    def facts(self) -> "FactStore":
        from casegraph.facts.sql.store import FactStore

        return FactStore(self.database, self.tenant)

    @cached_property
    def access(self) -> "AccessStore":
        from casegraph.facts.sql.access_store import AccessStore

        return AccessStore(self.database, self.tenant)

    @property
    def in_use(self) -> bool:
        """False only for an embedded database that nothing has created yet."""
        return self._settings.facts_url is not None or (self._settings.home / "facts.db").exists()
