"""Migration steps that do nothing when they have been done before."""

from typing import Any

from alembic import op
from sqlalchemy import DDL, Column, exc

from casegraph.sql.oracle import code


def create_table(name: str, *columns: Column[Any]) -> None:
    _create(op.create_table, name, *columns)


def create_index(name: str, table: str, *columns: str, unique: bool = False) -> None:
    _create(op.create_index, name, table, columns, unique=unique)


def create_view(name: str, query: str) -> None:
    op.execute(DDL(f"CREATE OR REPLACE VIEW {name} AS {query}"))  # type: ignore[no-untyped-call]


def _create(operation: Any, *arguments: object, **options: object) -> None:
    if op.get_bind().dialect.name != "oracle":
        operation(*arguments, **options, if_not_exists=True)
        return
    # Oracle 19c has no IF NOT EXISTS, and looking first would race with other processes.
    try:
        operation(*arguments, **options)
    except exc.DBAPIError as error:
        if code(error.orig) != "ORA-00955":
            raise
