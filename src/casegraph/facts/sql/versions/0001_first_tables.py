"""Tenants, facts and the access log."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, String, Text

from casegraph.sql.migrations.steps import create_index, create_table

revision = "0001"
down_revision = None


def upgrade() -> None:
    create_table(
        "cg_tenants",
        Column("tenant_key", String(32), primary_key=True),
        Column("tenant_name", String(200), nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("digest", BigInteger, nullable=False),
    )
    create_table(
        "cg_facts",
        Column("fact_key", String(32), primary_key=True),
        Column("tenant_key", String(32), nullable=False),
        Column("topic_key", String(32), nullable=False),
        Column("chain_key", String(32), nullable=False),
        Column("active_key", String(32)),
        Column("fact_state", String(16), nullable=False),
        Column("fact_version", Integer, nullable=False),
        Column("from_us", BigInteger, nullable=False),
        Column("next_us", BigInteger, nullable=False),
        Column("used_us", BigInteger),
        Column("seq", BigInteger, nullable=False),
        Column("stamp", BigInteger, nullable=False),
        Column("owner_key", BigInteger),
        Column("subject", String(200)),
        Column("predicate", String(200)),
        Column("scene", String(200)),
        Column("embedder_key", String(32)),
        Column("body", Text),
        Column("vectors", LargeBinary),
    )
    create_index("cg_facts_active", "cg_facts", "active_key", unique=True)
    create_index("cg_facts_seq", "cg_facts", "tenant_key", "seq")
    create_index("cg_facts_topic", "cg_facts", "topic_key", "next_us")
    create_table(
        "cg_access",
        Column("access_key", String(32), primary_key=True),
        Column("tenant_key", String(32), nullable=False),
        Column("query_id", String(32), nullable=False),
        Column("asked_us", BigInteger, nullable=False),
        Column("took_us", BigInteger, nullable=False),
        Column("operation", String(16), nullable=False),
        Column("asker", String(200)),
        Column("asker_key", BigInteger),
        Column("body", Text, nullable=False),
    )
    create_index("cg_access_query", "cg_access", "query_id")
    create_index("cg_access_time", "cg_access", "tenant_key", "asked_us")
