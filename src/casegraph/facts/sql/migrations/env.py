"""Alembic runs this file for each upgrade. The caller owns the connection and its transaction."""

from alembic import context

from casegraph.facts.sql.migrations import version_table

context.configure(
    connection=context.config.attributes["connection"], version_table=version_table.name
)
context.run_migrations()
