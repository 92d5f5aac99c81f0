"""Hot episodes, and the views of them."""

from sqlalchemy import (
    TIMESTAMP,
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    SmallInteger,
    String,
    Text,
)
from sqlalchemy.dialects.oracle import BINARY_DOUBLE, RAW

from casegraph.sql.migrations.steps import create_index, create_table, create_view

revision = "0001"
down_revision = None

_KEY = String(32)
_NAME = String(200)
_ID = String(300)
_PHRASE = String(1000)
_FLAG = SmallInteger
_FLOAT: Double[float] = Double().with_variant(BINARY_DOUBLE(), "oracle")
_BYTES = LargeBinary().with_variant(RAW(400), "oracle")

_VIEWS = {
    "cg_episodes": """
        SELECT e.tenant, e.episode_id, e.scene,
            CASE WHEN e.cause IS NULL THEN 'open' ELSE 'resolved' END AS status,
            e.opened_at, e.resolved_at, e.owner, e.agent,
            COALESCE(a.cause, e.cause) AS cause, e.cause AS cause_as_worded,
            e.component, e.fix, e.confirmed_by, e.duplicate_of, e.is_repeat, e.url,
            d.short_text, d.full_text, d.conditions, e.detail
        FROM cg_graph_episodes e
        JOIN cg_graph_decisions d ON d.episode_key = e.episode_key AND d.step = 0
        LEFT JOIN cg_graph_aliases a
            ON a.tenant_key = e.tenant_key AND a.wording_key = e.wording_key
    """,
    "cg_decisions": """
        SELECT e.tenant, e.episode_id, e.scene, d.decision_id, d.step, d.retracted,
            d.decision_type, d.decided_at, d.agent, d.succeeded, d.rules_out,
            d.expected_number, d.expected_text, d.short_text, d.full_text, d.conditions
        FROM cg_graph_episodes e
        JOIN cg_graph_decisions d ON d.episode_key = e.episode_key
    """,
    "cg_evidence": """
        SELECT e.tenant, e.episode_id, e.scene, d.decision_id, d.step, d.retracted,
            v.evidence_no, v.source_type, v.source_id, v.relevance, v.status, v.summary
        FROM cg_graph_episodes e
        JOIN cg_graph_decisions d ON d.episode_key = e.episode_key
        JOIN cg_graph_evidence v ON v.episode_key = d.episode_key AND v.step = d.step
    """,
    "cg_outcomes": """
        SELECT e.tenant, e.episode_id, e.scene, d.decision_id, d.step, d.retracted,
            o.outcome_id, o.outcome_no, o.observed_at, o.metric, o.value_number, o.value_text,
            o.unit, o.success, o.impact
        FROM cg_graph_episodes e
        JOIN cg_graph_decisions d ON d.episode_key = e.episode_key
        JOIN cg_graph_outcomes o ON o.episode_key = d.episode_key AND o.step = d.step
    """,
    "cg_reflections": """
        SELECT e.tenant, e.episode_id, e.scene, d.decision_id, d.step,
            COALESCE(d.retracted, 0) AS retracted, o.outcome_id,
            r.tag_type, r.severity, r.rule_id, r.rule_version, r.suggestion
        FROM cg_graph_episodes e
        JOIN cg_graph_reflections r ON r.episode_key = e.episode_key
        LEFT JOIN cg_graph_outcomes o
            ON o.episode_key = r.episode_key AND o.step = r.step AND o.outcome_no = r.outcome_no
        LEFT JOIN cg_graph_decisions d ON d.episode_key = o.episode_key AND d.step = o.step
    """,
}


def upgrade() -> None:
    create_table(
        "cg_graph_items",
        Column("item_key", _KEY, primary_key=True),
        Column("kind", String(8), nullable=False),
        Column("tenant_key", _KEY, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("stamp", BigInteger, nullable=False),
        Column("byte_count", Integer),
        Column("row_count", Integer),
        Column("labels", Text, nullable=False),
        Column("body", LargeBinary),
        Column("vectors", LargeBinary),
    )
    create_index("cg_graph_items_seq", "cg_graph_items", "kind", "tenant_key", "seq")
    create_table(
        "cg_graph_notes",
        Column("note_key", _KEY, primary_key=True),
        Column("tenant_key", _KEY, nullable=False),
        Column("key_start", _BYTES, nullable=False),
        Column("note", Text, nullable=False),
    )
    create_index("cg_graph_notes_start", "cg_graph_notes", "tenant_key", "key_start")
    create_table(
        "cg_graph_aliases",
        Column("tenant_key", _KEY, primary_key=True),
        Column("wording_key", _KEY, primary_key=True),
        Column("cause", _PHRASE),
    )
    create_table(
        "cg_graph_episodes",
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
    create_table(
        "cg_graph_decisions",
        Column("episode_key", _KEY, primary_key=True),
        Column("step", Integer, primary_key=True),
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
    )
    create_index("cg_graph_decisions_key", "cg_graph_decisions", "decision_key", unique=True)
    create_table(
        "cg_graph_evidence",
        Column("episode_key", _KEY, primary_key=True),
        Column("step", Integer, primary_key=True),
        Column("evidence_no", Integer, primary_key=True),
        Column("source_type", _NAME),
        Column("source_id", _PHRASE),
        Column("relevance", _FLOAT),
        Column("status", _NAME),
        Column("summary", Text),
    )
    create_table(
        "cg_graph_outcomes",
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
    create_table(
        "cg_graph_reflections",
        Column("episode_key", _KEY, primary_key=True),
        Column("step", Integer, primary_key=True),
        Column("outcome_no", Integer, primary_key=True),
        Column("reflection_no", Integer, primary_key=True),
        Column("tag_type", _NAME),
        Column("severity", _FLOAT),
        Column("rule_id", _NAME),
        Column("rule_version", Integer),
        Column("suggestion", _PHRASE),
    )
    for name, query in _VIEWS.items():
        create_view(name, query)
