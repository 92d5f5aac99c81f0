"""One memory's tables. Each has its own history, so they may share a database or lie apart."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlalchemy import Column, MetaData, PrimaryKeyConstraint, String, Table

from casegraph.errors import InvalidInputError

SERVER_URLS = "oracle://USER:PASSWORD@HOST:1521/SERVICE or postgresql://USER:PASSWORD@HOST/NAME"


@dataclass(frozen=True)
class Schema:
    holds: str
    """What the tables hold, for errors: "facts"."""
    setting: str
    """The setting with the database's address: "facts_url"."""
    other_urls: str
    """What else that setting takes, for errors."""
    metadata: MetaData
    version_table_name: str
    versions: Path
    """The folder of Alembic's scripts."""
    revisions: tuple[str, ...]
    """Oldest first. With them, opening a current database need not import Alembic."""

    @property
    def title(self) -> str:
        return f"The {self.holds} database"

    @property
    def variable(self) -> str:
        return f"CASEGRAPH_{self.setting.upper()}"

    @cached_property
    def version_table(self) -> Table:
        """As Alembic makes it."""
        return Table(
            self.version_table_name,
            MetaData(),
            Column("version_num", String(32), nullable=False),
            PrimaryKeyConstraint("version_num", name=f"{self.version_table_name}_pkc"),
        )

    def bad_url(self, problem: str) -> InvalidInputError:
        return InvalidInputError(
            f"Setting {self.setting} ({self.variable}) {problem}. "
            f"Use {SERVER_URLS}, or {self.other_urls}."
        )

    def bad_options(self) -> InvalidInputError:
        """The driver's own complaint is left out, as it may quote part of a password."""
        return self.bad_url("has options that its driver does not accept")
