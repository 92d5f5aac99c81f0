"""Lays out the part of a call graph that is around the suspects, with callers above callees."""

from collections.abc import Sequence
from typing import NamedTuple

from casegraph.graph_model.signals import Call, Suspect

# In pixels, chosen by eye so that the widest row can be read on a phone.
_NODE_WIDTH = 112
_NODE_HEIGHT = 38
_COLUMN_PITCH = 124
_ROW_PITCH = 70
_MARGIN = 4
_BOW = 150
"""How far aside an arrow is pulled, to pass the rows between its ends."""
_MOST_IN_A_ROW = 3
_MOST_NODES = 12


class Node(NamedTuple):
    name: str
    x: float
    """Of its middle."""
    y: float
    """Of its top."""
    probability: float | None
    """None if it is no suspect."""


class CallGraph(NamedTuple):
    width: int
    height: int
    nodes: list[Node]
    arrows: dict[Call, str]
    """As SVG paths."""
    left_out: int
    node_width: int = _NODE_WIDTH
    node_height: int = _NODE_HEIGHT


def call_graph(calls: Sequence[Call], suspects: Sequence[Suspect]) -> CallGraph | None:
    """None if no call is known to touch a suspect."""
    import networkx

    whole = networkx.DiGraph(sorted(call for call in calls if len(set(call)) > 1))
    chances = {each.component: each.probability for each in suspects if each.component in whole}
    if not chances:
        return None
    by_distance = networkx.bfs_layers(whole.to_undirected(), list(chances))
    nearest = [*chances, *(name for layer in by_distance for name in sorted(layer))]
    shown = whole.subgraph(list(dict.fromkeys(nearest))[:_MOST_NODES])

    # Components that call each other in a circle count as one, so that there is an order.
    circles = networkx.condensation(shown)
    rows = []
    for generation in networkx.topological_generations(circles):
        names = sorted(name for each in generation for name in circles.nodes[each]["members"])
        rows += [names[at : at + _MOST_IN_A_ROW] for at in range(0, len(names), _MOST_IN_A_ROW)]

    width = _MOST_IN_A_ROW * _COLUMN_PITCH
    nodes = {}
    for depth, row in enumerate(rows):
        for place, name in enumerate(row):
            x = width / 2 + (place - (len(row) - 1) / 2) * _COLUMN_PITCH
            nodes[name] = Node(name, x, _MARGIN + depth * _ROW_PITCH, chances.get(name))
    arrows = {
        (caller, callee): _arrow(nodes[caller], nodes[callee], middle=width / 2)
        for caller, callee in sorted(shown.edges)
    }
    height = len(rows) * _ROW_PITCH - _MARGIN
    return CallGraph(width, height, list(nodes.values()), arrows, len(whole) - len(shown))


def _arrow(caller: Node, callee: Node, middle: float) -> str:
    """Straight to the next row, beneath its own, and bowed outwards past any others."""
    start = caller.y + (0 if callee.y < caller.y else _NODE_HEIGHT)
    end = callee.y + (0 if callee.y > caller.y else _NODE_HEIGHT)
    bend_x, bend_y = (caller.x + callee.x) / 2, (start + end) / 2
    if caller.y == callee.y:
        bend_y += _NODE_HEIGHT
    elif abs(caller.y - callee.y) > _ROW_PITCH:
        bend_x += _BOW if bend_x >= middle else -_BOW
    return f"M{caller.x} {start}Q{bend_x} {bend_y} {callee.x} {end}"
