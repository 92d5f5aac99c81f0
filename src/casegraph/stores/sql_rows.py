"""Episodes spelled out as rows, for the views. They change in the transaction that writes them."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, String, Table, bindparam

from casegraph.core.values import in_utc
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Decision, Episode, Reflection
from casegraph.stores import sql_tables as tables
from casegraph.stores.sql_tables import key_of

Row = dict[str, Any]
_Rows = Iterator[tuple[Table, Row]]

_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
"""Stands for NUL, which PostgreSQL holds neither in text nor in jsonb."""
_JSON_ESCAPE = re.compile(r"\\(u0000|.)")
_DELETE_ROW = {
    table: table.delete().where(*(column == bindparam(column.name) for column in table.primary_key))
    for table in tables.SPELLED_OUT
}


class RowChanges:
    """What one commit does to a tenant's rows. Only those that differ are written."""

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self._removed: list[Row] = []
        self._stale: defaultdict[Table, list[Row]] = defaultdict(list)
        self._fresh: defaultdict[Table, list[Row]] = defaultdict(list)

    def remove(self, id: str) -> None:
        self._removed.append({"gone": key_of(self._tenant, "episode", id)})

    def change(self, before: Episode | None, after: Episode) -> None:
        pairs = zip(before.decisions if before else (), after.decisions, strict=False)
        untouched = {step for step, (old, new) in enumerate(pairs) if old is new}
        held = self._by_key(before, untouched) if before else {}
        holds = self._by_key(after, untouched)
        for (table, key), row in held.items():
            if holds.get((table, key)) != row:
                self._stale[table].append(dict(key))
        for (table, key), row in holds.items():
            if held.get((table, key)) != row:
                self._fresh[table].append(_storable(table, row))

    def save(self, connection: Connection) -> None:
        """Deletions go first, as a decision may pass from one episode to another."""
        for table in tables.SPELLED_OUT if self._removed else ():
            of_episode = table.c.episode_key == bindparam("gone")
            connection.execute(table.delete().where(of_episode), self._removed)
        for table, keys in self._stale.items():
            connection.execute(_DELETE_ROW[table], keys)
        for table, rows in self._fresh.items():
            connection.execute(table.insert(), rows)

    def _by_key(self, episode: Episode, skipped: Collection[int]) -> dict[tuple[Table, Any], Row]:
        episode_key = key_of(self._tenant, "episode", episode.id)
        found = {}
        for table, row in _episode_rows(self._tenant, episode, skipped):
            row["episode_key"] = episode_key
            key = tuple((column.name, row[column.name]) for column in table.primary_key)
            found[table, key] = row
        return found


def row_count(episode: Episode) -> int:
    """How many rows spell it out."""
    steps = episode.decisions
    outcomes = [outcome for step in steps for outcome in step.outcomes]
    evidence = sum(len(step.evidence) for step in steps)
    reflections = len(episode.reflections) + sum(len(each.reflections) for each in outcomes)
    return 1 + len(steps) + evidence + len(outcomes) + reflections


def save_aliases(connection: Connection, tenant: str, curation: Curation) -> None:
    """Records keep a cause as it was worded. By these rows the views follow merges of causes."""
    table, tenant_key = tables.aliases, key_of(tenant, "head")
    rows = [
        {
            "tenant_key": tenant_key,
            "wording_key": key_of(tenant, "wording", scene, wording),
            "cause": cause,
        }
        for scene, aliases in curation.aliases.items()
        for wording, cause in aliases.items()
    ]
    connection.execute(table.delete().where(table.c.tenant_key == tenant_key))
    if rows:
        connection.execute(table.insert(), [_storable(table, row) for row in rows])


def _episode_rows(tenant: str, episode: Episode, skipped: Collection[int]) -> _Rows:
    confirmations = episode.confirmations if episode.cause else ()
    row = {
        "tenant_key": key_of(tenant, "head"),
        "wording_key": episode.cause and key_of(tenant, "wording", episode.scene, episode.cause),
        "tenant": tenant,
        "episode_id": episode.id,
        "scene": episode.scene,
        "opened_at": episode.time,
        "resolved_at": confirmations[0].time if confirmations else None,
        "owner": episode.owner,
        "agent": episode.agent,
        "cause": episode.cause,
        "component": episode.component,
        "fix": episode.action,
        "confirmed_by": confirmations[-1].by if confirmations else None,
        "duplicate_of": episode.duplicate_of,
        "is_repeat": episode.repeat,
        "url": episode.url,
        "detail": episode.detail,
    }
    yield tables.episodes, row
    yield from _reflection_rows(episode.reflections, step=0, outcome_no=0)
    for step, decision in enumerate(episode.decisions):
        if step not in skipped:
            yield tables.decisions, _decision_row(tenant, decision, step)
            yield from _evidence_rows(decision, step)
            yield from _outcome_rows(decision, step)


def _decision_row(tenant: str, decision: Decision, step: int) -> Row:
    is_opening = step == 0
    return {
        "step": step,
        "decision_key": None if is_opening else key_of(tenant, "decision", decision.id),
        "decision_id": decision.id,
        "decision_type": decision.decision_type,
        "decided_at": decision.time,
        "agent": decision.agent,
        "succeeded": decision.succeeded,
        "retracted": decision.retracted,
        "rules_out": decision.rules_out,
        "expected_number": _number(decision.expected),
        "expected_text": _word(decision.expected),
        "short_text": decision.text,
        "full_text": decision.text,
        "conditions": _json(decision.conditions if is_opening else decision.added_conditions),
    }


def _evidence_rows(decision: Decision, step: int) -> _Rows:
    for number, evidence in enumerate(decision.evidence, start=1):
        row = {
            "step": step,
            "evidence_no": number,
            "source_type": evidence.source_type,
            "source_id": evidence.source_id,
            "relevance": evidence.relevance,
            "status": evidence.status,
            "summary": evidence.summary,
        }
        yield tables.evidence, row


def _outcome_rows(decision: Decision, step: int) -> _Rows:
    for number, outcome in enumerate(decision.outcomes, start=1):
        row = {
            "step": step,
            "outcome_no": number,
            "outcome_id": outcome.id,
            "observed_at": outcome.time,
            "metric": outcome.metric,
            "value_number": _number(outcome.value),
            "value_text": _word(outcome.value),
            "unit": outcome.unit,
            "success": outcome.success,
            "impact": outcome.impact,
        }
        yield tables.outcomes, row
        yield from _reflection_rows(outcome.reflections, step, number)


def _reflection_rows(reflections: Collection[Reflection], step: int, outcome_no: int) -> _Rows:
    for number, reflection in enumerate(reflections, start=1):
        row = {
            "step": step,
            "outcome_no": outcome_no,
            "reflection_no": number,
            "tag_type": reflection.tag_type,
            "severity": reflection.severity,
            "rule_id": reflection.rule_id,
            "rule_version": reflection.rule_version,
            "suggestion": reflection.suggestion,
        }
        yield tables.reflections, row


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value)


def _word(value: object) -> str | None:
    if isinstance(value, bool):
        return json.dumps(value)
    return value if isinstance(value, str) else None


def _json(conditions: dict[str, Any]) -> str:
    def without_nul(escape: re.Match[str]) -> str:
        return _REPLACEMENT if escape.group() == r"\u0000" else escape.group()

    return _JSON_ESCAPE.sub(without_nul, json.dumps(conditions, ensure_ascii=False))


def _storable(table: Table, row: Row) -> Row:
    """The same on both servers: Oracle has no booleans or empty texts, and drops offsets."""
    storable: Row = {}
    for name, value in row.items():
        kind = table.c[name].type
        if isinstance(value, bool):
            storable[name] = int(value)
        elif isinstance(value, datetime):
            storable[name] = in_utc(value).replace(tzinfo=None)
        elif isinstance(value, str) and isinstance(kind, String):
            storable[name] = value[: kind.length].replace("\0", _REPLACEMENT) or None
        else:
            storable[name] = value
    return storable
