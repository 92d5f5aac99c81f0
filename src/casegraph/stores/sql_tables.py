"""The hot store's tables, in types that Oracle 19c holds exactly.

casegraph reads `items` and `notes`. The others spell the episodes out, for the views that people
query. Keys are hashes, so that neither a name's length nor a collation matters. LOBs come last.
"""

import hashlib
from pathlib import Path

from sqlalchemy import (
    TIMESTAMP,
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    String,
    Table,
    Text,
)
from sqlalchemy.dialects.oracle import BINARY_DOUBLE, RAW

from casegraph.sql.schema import Schema

metadata = MetaData()
SCHEMA = Schema(
    holds="episodes",
    setting="graph_url",
    other_urls="bolt://HOST:7687",
    metadata=metadata,
    version_table_name="cg_graph_schema",
    versions=Path(__file__).with_name("sql_versions"),
    revisions=("0001",),
)
KEY_START_BYTES = 400
"""How much of a note's key is indexed. By judgement, more than tells notes apart."""
_KEY_DIGITS = 32
_KEY = String(_KEY_DIGITS)
_NAME = String(200)
_ID = String(300)
_PHRASE = String(1000)
"""The longest text that Oracle can compare, group and sort."""
_FLAG = SmallInteger
_FLOAT: Double[float] = Double().with_variant(BINARY_DOUBLE(), "oracle")
_BYTES = LargeBinary().with_variant(RAW(KEY_START_BYTES), "oracle")
"""Both servers sort these by their bytes, whatever the collation."""


def key_of(tenant: str, kind: str, *names: str) -> str:
    """Part of the format."""
    named = "\0".join([tenant, kind, *names])
    return hashlib.sha256(named.encode()).hexdigest()[:_KEY_DIGITS]


# A tenant's head, episodes and entries share a table, so that one plain statement reads them as of
# one moment. The head's stamp is the digest.
items = Table(
    "cg_graph_items",
    metadata,
    Column("item_key", _KEY, primary_key=True),
    Column("kind", String(8), nullable=False),
    Column("tenant_key", _KEY, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("byte_count", Integer),
    Column("row_count", Integer),
    # A JSON list: the tenant's name, an entry's key, or an episode's id, scene and embedder.
    Column("labels", Text, nullable=False),
    Column("body", LargeBinary),
    Column("vectors", LargeBinary),
    Index("cg_graph_items_seq", "kind", "tenant_key", "seq"),
)

notes = Table(
    "cg_graph_notes",
    metadata,
    Column("note_key", _KEY, primary_key=True),
    Column("tenant_key", _KEY, nullable=False),
    Column("key_start", _BYTES, nullable=False),
    # A JSON list of the key and the body.
    Column("note", Text, nullable=False),
    Index("cg_graph_notes_start", "tenant_key", "key_start"),
)

aliases = Table(
    "cg_graph_aliases",
    metadata,
    Column("tenant_key", _KEY, primary_key=True),
    Column("wording_key", _KEY, primary_key=True),
    Column("cause", _PHRASE),
)

episodes = Table(
    "cg_graph_episodes",
    metadata,
    Column("episode_key", _KEY, primary_key=True),
    Column("tenant_key", _KEY, nullable=False),
    Column("wording_key", _KEY),
    Column("tenant", _NAME),
    Column("episode_id", _ID),
    Column("scene", _NAME),
    Column("opened_at", TIMESTAMP),
    Column("resolved_at", TIMESTAMP),
    Column("owner", _NAME),
    Column("agent", _NAME),
    Column("cause", _PHRASE),
    Column("component", _NAME),
    Column("fix", _PHRASE),
    Column("confirmed_by", _NAME),
    Column("duplicate_of", _ID),
    Column("is_repeat", _FLAG),
    Column("url", _PHRASE),
    Column("detail", Text),
)

decisions = Table(
    "cg_graph_decisions",
    metadata,
    Column("episode_key", _KEY, primary_key=True),
    Column("step", Integer, primary_key=True),
    # Leads from a decision's id to its episode. An opening has none.
    Column("decision_key", _KEY),
    Column("decision_id", _ID),
    Column("decision_type", _NAME),
    Column("decided_at", TIMESTAMP),
    Column("agent", _NAME),
    Column("succeeded", _FLAG),
    Column("retracted", _FLAG),
    Column("rules_out", _PHRASE),
    Column("expected_number", _FLOAT),
    Column("expected_text", _PHRASE),
    Column("short_text", _PHRASE),
    Column("full_text", Text),
    Column("conditions", Text),
    Index("cg_graph_decisions_key", "decision_key", unique=True),
)

evidence = Table(
    "cg_graph_evidence",
    metadata,
    Column("episode_key", _KEY, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("evidence_no", Integer, primary_key=True),
    Column("source_type", _NAME),
    Column("source_id", _PHRASE),
    Column("relevance", _FLOAT),
    Column("status", _NAME),
    Column("summary", Text),
)

outcomes = Table(
    "cg_graph_outcomes",
    metadata,
    Column("episode_key", _KEY, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("outcome_no", Integer, primary_key=True),
    Column("outcome_id", _ID),
    Column("observed_at", TIMESTAMP),
    Column("metric", _NAME),
    Column("value_number", _FLOAT),
    Column("value_text", _PHRASE),
    Column("unit", _NAME),
    Column("success", _FLAG),
    Column("impact", _FLOAT),
)

reflections = Table(
    "cg_graph_reflections",
    metadata,
    Column("episode_key", _KEY, primary_key=True),
    # Both are 0 for a reflection on the resolution. Outcomes count from 1.
    Column("step", Integer, primary_key=True),
    Column("outcome_no", Integer, primary_key=True),
    Column("reflection_no", Integer, primary_key=True),
    Column("tag_type", _NAME),
    Column("severity", _FLOAT),
    Column("rule_id", _NAME),
    Column("rule_version", Integer),
    Column("suggestion", _PHRASE),
)

SPELLED_OUT = (episodes, decisions, evidence, outcomes, reflections)
"""The tables with rows for each episode."""
