"""Tasks, and the turns that have left their view."""

from sqlalchemy import Column, Integer, String, Text

from casegraph.sql.migrations.steps import create_table

revision = "0001"
down_revision = None


def upgrade() -> None:
    create_table(
        "cg_tasks",
        Column("tenant_key", String(32), primary_key=True),
        Column("task_key", String(32), primary_key=True),
        Column("stamp", String(32), nullable=False),
        Column("body", Text, nullable=False),
    )
    create_table(
        "cg_task_turns",
        Column("tenant_key", String(32), primary_key=True),
        Column("task_key", String(32), primary_key=True),
        Column("place", Integer, primary_key=True, autoincrement=False),
        Column("body", Text, nullable=False),
    )
