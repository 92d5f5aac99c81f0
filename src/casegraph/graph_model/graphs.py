"""A trajectory as a networkx graph and as GraphML."""

import io
import json
import re
from datetime import datetime
from typing import Any

import networkx

from casegraph.graph_model.component_links import component_at_fault, components_at
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.links import links_of
from casegraph.graph_model.models import Episode
from casegraph.graph_model.projection import (
    Properties,
    cause_links,
    decision_tree,
    episode_node,
    reflection_node,
)
from casegraph.graph_model.read_conditions import with_readings_told_once
from casegraph.graph_model.trust import as_counted

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_networkx(episode: Episode) -> "networkx.DiGraph[str]":
    """Nodes have a `label` and edges a `type`, as in Neo4j.

    An episode knows nothing of its scene's merges, so actions and causes have its own wording.
    """
    graph: networkx.DiGraph[str] = networkx.DiGraph()

    def hang(parent: str, edge: str, label: str, node: Properties, **properties: Any) -> str:
        key = f"{label}:{len(graph)}"
        graph.add_nodes_from([(key, {"label": label, **node})])
        graph.add_edge(parent, key, type=edge, **properties)
        return key

    root = "Episode:0"
    points: list[str] = []
    graph.add_node(root, label="Episode", **episode_node(episode))
    for position, decision in enumerate(with_readings_told_once(as_counted(episode)).decisions):
        tree = decision_tree(decision, position)
        point = hang(root, "HAS_DECISION", "DecisionPoint", tree["node"])
        if points:
            graph.add_edge(points[-1], point, type="NEXT")
        points.append(point)
        for evidence in tree["evidence"]:
            hang(point, "BASED_ON", "EvidenceSource", evidence, weight=evidence["relevance_score"])
        for outcome in tree["outcomes"]:
            node = outcome["node"]
            metric = hang(point, "LEADS_TO", "OutcomeMetric", node, weight=node["impact"])
            for tag in outcome["reflections"]:
                hang(metric, "TRIGGERS", "ReflectionTag", tag, weight=tag["severity"])
    for tag in map(reflection_node, episode.reflections):
        hang(root, "TRIGGERS", "ReflectionTag", tag, weight=tag["severity"])
    for named in cause_links(episode):
        cause = {"name": named["name"], "scene": episode.scene}
        hang(root, named["type"], "Cause", cause, confirmed=named["confirmed"])
    actions: dict[str, str] = {}
    for link in links_of(episode, Curation()):
        start = root if link.position is None else points[link.position]
        target = {"name": link.name, "scene": episode.scene}
        if link.type == "RULED_OUT":
            hang(start, link.type, "Cause", target, **link.properties())
        elif link.target in actions:
            graph.add_edge(start, actions[link.target], type=link.type, **link.properties())
        else:
            action = {**target, "key": link.target}
            actions[link.target] = hang(start, link.type, "Action", action, **link.properties())
    _add_components(graph, episode, root, points)
    return graph


def _add_components(
    graph: "networkx.DiGraph[str]", episode: Episode, root: str, points: list[str]
) -> None:
    keys: dict[str, str] = {}

    def component(name: str) -> str:
        if name not in keys:
            keys[name] = f"Component:{len(graph)}"
            graph.add_node(keys[name], label="Component", name=name, scene=episode.scene)
        return keys[name]

    for point, step in zip(points, as_counted(episode).decisions, strict=True):
        for caller, callees in components_at(step).items():
            graph.add_edge(point, component(caller), type="OBSERVED")
            for callee in callees:
                graph.add_edge(component(caller), component(callee), type="CALLS")
    at_fault = component_at_fault(episode)
    if at_fault:
        graph.add_edge(root, component(at_fault), type="LOCATED_IN")


def to_graphml(episode: Episode) -> str:
    """GraphML has no lists or times, so they become JSON and ISO text.

    Characters that XML forbids become U+FFFD.
    """
    graph = to_networkx(episode)
    for _, properties in graph.nodes(data=True):
        flat = {_for_xml(name): _for_xml(value) for name, value in properties.items()}
        properties.clear()
        properties.update(flat)
    out = io.BytesIO()
    networkx.write_graphml_xml(graph, out)
    return out.getvalue().decode()


def _for_xml(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    return _NOT_IN_XML.sub("\ufffd", value) if isinstance(value, str) else value
