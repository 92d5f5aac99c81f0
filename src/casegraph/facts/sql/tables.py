"""The tables, in types that Oracle 19c holds exactly.

Keys are hashes, times are microseconds, and LOBs come last.
"""

from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

from casegraph.sql.schema import Schema

metadata = MetaData()
SCHEMA = Schema(
    holds="facts",
    setting="facts_url",
    other_urls="sqlite:///FILE",
    metadata=metadata,
    version_table_name="cg_schema",
    versions=Path(__file__).with_name("versions"),
    revisions=("0001",),
)
_KEY = String(32)
_NAME = String(200)
_WORD = String(16)

tenants = Table(
    "cg_tenants",
    metadata,
    Column("tenant_key", _KEY, primary_key=True),
    Column("tenant_name", _NAME, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("digest", BigInteger, nullable=False),
)

facts = Table(
    "cg_facts",
    metadata,
    Column("fact_key", _KEY, primary_key=True),
    Column("tenant_key", _KEY, nullable=False),
    Column("topic_key", _KEY, nullable=False),
    Column("chain_key", _KEY, nullable=False),
    # The chain's key on its head and NULL elsewhere, so that the database refuses a second head.
    Column("active_key", _KEY),
    Column("fact_state", _WORD, nullable=False),
    Column("fact_version", Integer, nullable=False),
    Column("from_us", BigInteger, nullable=False),
    Column("next_us", BigInteger, nullable=False),
    Column("used_us", BigInteger),
    Column("seq", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("owner_key", BigInteger),
    Column("subject", _NAME),
    Column("predicate", _NAME),
    Column("scene", _NAME),
    Column("embedder_key", _KEY),
    Column("body", Text),
    Column("vectors", LargeBinary),
    Index("cg_facts_active", "active_key", unique=True),
    Index("cg_facts_topic", "topic_key", "next_us"),
    Index("cg_facts_seq", "tenant_key", "seq"),
)

access = Table(
    "cg_access",
    metadata,
    Column("access_key", _KEY, primary_key=True),
    Column("tenant_key", _KEY, nullable=False),
    Column("query_id", _KEY, nullable=False),
    Column("asked_us", BigInteger, nullable=False),
    Column("took_us", BigInteger, nullable=False),
    Column("operation", _WORD, nullable=False),
    Column("asker", _NAME),
    Column("asker_key", BigInteger),
    Column("body", Text, nullable=False),
    Index("cg_access_query", "query_id"),
    Index("cg_access_time", "tenant_key", "asked_us"),
)
