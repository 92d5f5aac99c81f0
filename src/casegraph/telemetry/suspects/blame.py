"""Follows a symptom down the call graph, to the components in which it begins."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.graph_model.signals import CLEAR, Call
from casegraph.telemetry.suspects.evidence import chance_of_a_change

# All by judgement.
_MOST_EXPLAINED = 0.9
"""A caller's fault can also upset its callees, as by retries or bad requests."""
_CALLS_PER_REQUEST = 2.0
"""So a callee explains its caller's loss in full if it has lost half as much."""
_EXPLAINED_BY_A_FAULT = 0.6
"""By a callee that is saturated or gone, but does not show the symptom itself."""
_MARGIN_OF_A_FAULT = 1.5
"""So such a callee must be that much more than clearly changed."""
_MOST_CALLS_UNSEEN = 2
_FADING = 0.8
"""What is left of a symptom's strength at each of those."""
_DEEPEST = 12
"""Calls. Little blame is left after so many, and it ends a walk round a cycle."""


class Graph(NamedTuple):
    """Each call's two ends, as positions among the components."""

    size: int
    callers: Longs
    callees: Longs

    @classmethod
    def of(cls, components: Sequence[str], calls: Iterable[Call]) -> "Graph":
        at = {component: position for position, component in enumerate(components)}
        pairs = sorted({(at[caller], at[callee]) for caller, callee in calls if caller != callee})
        callers, callees = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(len(components), callers, callees)

    def greatest(self, ends: Longs, by_call: Floats) -> Floats:
        """For each component, over the calls of which it is this end."""
        greatest = np.zeros(self.size)
        np.maximum.at(greatest, ends, by_call)
        return greatest

    def total(self, ends: Longs, by_call: Floats) -> Floats:
        return np.bincount(ends, by_call, self.size).astype(float)

    def out_of_reach(self, start: int) -> Mask:
        """Those in the graph that no chain of calls from `start` leads to."""
        is_linked = np.isin(np.arange(self.size), [self.callers, self.callees])
        is_reached = np.arange(self.size) == start
        for _ in range(_DEEPEST):
            is_reached[self.callees[is_reached[self.callers]]] = True
        out: Mask = is_linked & ~is_reached & is_linked[start]
        return out


class Symptom(NamedTuple):
    """Latency or errors, by component."""

    strength: Floats
    loss: Floats
    """How much it rose, in one unit for all components. 0 where that is not known."""


class Blame:
    """Each component passes on as much of its symptom as its callees explain."""

    def __init__(self, graph: Graph, symptom: Symptom, faults: Floats) -> None:
        """`faults` are the weights of the changes that arise where they are seen."""
        self._graph = graph
        symptom = _seen_through(graph, symptom)
        is_at_fault = chance_of_a_change(faults[graph.callees] - _MARGIN_OF_A_FAULT)
        by_a_fault = _EXPLAINED_BY_A_FAULT * is_at_fault
        explains = np.maximum(_explained_by_the_same(graph, symptom), by_a_fault)
        self.explained = _MOST_EXPLAINED * graph.greatest(graph.callers, explains)
        """The share of each component's symptom."""
        pull = explains**2 * np.maximum(symptom.strength, faults)[graph.callees]
        of_all = graph.total(graph.callers, pull)[graph.callers] + np.finfo(float).tiny
        self._passed = self.explained[graph.callers] * pull / of_all

    def settled(self, blame: Floats) -> Floats:
        """Where the blame that starts at these components comes to rest."""
        graph, settled = self._graph, np.zeros(self._graph.size)
        for _ in range(_DEEPEST):
            settled += blame * (1 - self.explained)
            blame = graph.total(graph.callees, blame[graph.callers] * self._passed)
        return settled + blame


def _seen_through(graph: Graph, symptom: Symptom) -> Symptom:
    """A noisy or unmeasured component may pass a symptom on, and hardly show it."""
    strength = symptom.strength
    for _ in range(_MOST_CALLS_UNSEEN):
        below = graph.greatest(graph.callers, np.minimum(strength[graph.callees], CLEAR))
        strength = np.maximum(symptom.strength, _FADING * below)
    return symptom._replace(strength=strength)


def _explained_by_the_same(graph: Graph, symptom: Symptom) -> Floats:
    """By call. Where losses are not known, a symptom is taken to fade on its way up."""
    above, below = symptom.strength[graph.callers], symptom.strength[graph.callees]
    lost_above, lost_below = symptom.loss[graph.callers], symptom.loss[graph.callees]
    is_known = (lost_above > 0) & (lost_below > 0)
    by_strength = np.exp(np.minimum(below - above, 0))
    ratio = np.divide(lost_below, lost_above, out=by_strength, where=is_known)
    explained: Floats = chance_of_a_change(below) * np.minimum(_CALLS_PER_REQUEST * ratio, 1)
    return explained
