"""An episode as nodes with readable properties, for Neo4j and networkx alike.

Every node has a `name`, because that is the caption that Neo4j Browser picks when it has no style.
"""

import hashlib
import json
from typing import Any

from casegraph.core.values import present
from casegraph.graph_model.models import (
    CHECK,
    SIGNAL,
    Decision,
    Episode,
    Evidence,
    Outcome,
    Reflection,
)
from casegraph.graph_model.read_conditions import read_by
from casegraph.graph_model.signals import Signal

Properties = dict[str, Any]
_CAPTION_LENGTH = 60
"""By judgement: a caption only has to tell a node from its neighbours."""
_HASH_DIGITS = 16
"""64 bits. The hash is stored, so this is part of the format."""


def episode_node(episode: Episode) -> Properties:
    confirmation = episode.confirmations[-1] if episode.confirmations else None
    return present(
        name=episode.id,
        id=episode.id,
        scene=episode.scene,
        text=episode.text,
        time=episode.time,
        status=episode.status,
        owner=episode.owner,
        agent=episode.agent,
        version=episode.version,
        component=episode.component,
        detail=episode.detail,
        action=episode.action,
        url=episode.url,
        confirmed_by=confirmation.by if confirmation else None,
        duplicate_of=episode.duplicate_of,
    )


def decision_tree(decision: Decision, position: int) -> Properties:
    """A decision point's node, with the nodes that hang from it.

    Neo4j keeps a property's name for ever, and is slow to make one. So the conditions that were
    read in telemetry, whose names may quote a log, go into two lists.
    """
    read = read_by(decision)
    numbers = {name: float(value) for name, value in read.items() if isinstance(value, int | float)}
    given = {name: value for name, value in decision.conditions.items() if name not in read}
    signals = {each.text: each for each in decision.telemetry.signals} if decision.telemetry else {}
    vector = json.dumps(given, sort_keys=True, ensure_ascii=False)
    checked = [*decision.added, *decision.empty] if decision.decision_type == CHECK else []
    node = present(
        name=decision.text[:_CAPTION_LENGTH] or decision.decision_type,
        id=decision.id,
        position=position,
        decision_type=decision.decision_type,
        text=decision.text,
        timestamp=decision.time,
        agent=decision.agent,
        constraint_vector=vector,
        context_hash=hashlib.sha256(vector.encode()).hexdigest()[:_HASH_DIGITS],
        expected_value=decision.expected,
        found_nothing=list(decision.empty) or None,
        checked=checked or None,
        rules_out=decision.rules_out,
        retracts=decision.retracts,
        retracted=decision.retracted or None,
        recorded_by=decision.recorded_by,
        confirmed=decision.confirmed,
        onset=decision.telemetry.onset if decision.telemetry else None,
        read_names=list(numbers) or None,
        read_values=list(numbers.values()) or None,
    )
    for name, value in given.items():
        # Neo4j refuses a list of mixed types.
        node[f"c_{name}"] = [str(tag) for tag in value] if isinstance(value, list) else value
    return {
        "node": node,
        "evidence": [_evidence_node(evidence, signals) for evidence in decision.evidence],
        "outcomes": [_outcome_tree(outcome) for outcome in decision.outcomes],
    }


def reflection_node(reflection: Reflection) -> Properties:
    return present(
        name=reflection.tag_type,
        tag_type=reflection.tag_type,
        suggestion=reflection.suggestion,
        severity=reflection.severity,
        rule_id=reflection.rule_id,
        rule_version=reflection.rule_version,
        values=json.dumps(reflection.values, ensure_ascii=False),
    )


def cause_links(episode: Episode) -> list[Properties]:
    """One link for each cause that was proposed, is confirmed, or contributed."""
    links = {proposal.cause: False for proposal in episode.proposals}
    if episode.cause:
        links[episode.cause] = True
    main = [
        {"type": "CAUSED_BY", "name": name, "confirmed": confirmed}
        for name, confirmed in links.items()
    ]
    also = [{"type": "ALSO_CAUSED_BY", "name": name, "confirmed": True} for name in episode.also]
    return main + also


def _evidence_node(evidence: Evidence, signals: dict[str, Signal]) -> Properties:
    """`signals` are the step's, by their text."""
    node = present(
        name=evidence.source_id[:_CAPTION_LENGTH],
        source_type=evidence.source_type,
        source_id=evidence.source_id,
        relevance_score=evidence.relevance,
        status=evidence.status,
        summary=evidence.summary,
    )
    signal = signals.get(evidence.summary or "")
    if signal is None or evidence.source_type != SIGNAL:
        return node
    return node | present(
        name=signal.text[:_CAPTION_LENGTH],
        component=signal.component,
        read_in=signal.source,
        strength=round(signal.strength, 2),
        began=signal.time,
    )


def _outcome_tree(outcome: Outcome) -> Properties:
    node = present(
        name=f"{outcome.metric} = {outcome.value}{outcome.unit or ''}"[:_CAPTION_LENGTH],
        id=outcome.id,
        metric_name=outcome.metric,
        value=outcome.value,
        unit=outcome.unit,
        success=outcome.success,
        impact=outcome.impact,
        timestamp=outcome.time,
        recorded_by=outcome.recorded_by,
        confirmed=outcome.confirmed,
    )
    return {
        "node": node,
        "reflections": [reflection_node(reflection) for reflection in outcome.reflections],
    }
