"""Describes every component of an incident by reasons to suspect it, none of which names it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Mask
from casegraph.graph_model.component_names import Names
from casegraph.graph_model.signals import CLEAR, Call, Telemetry
from casegraph.telemetry.series.kinds import kind_of
from casegraph.telemetry.suspects.blame import Blame, Graph, Symptom
from casegraph.telemetry.suspects.evidence import Evidence, Kind, chance_of_a_change

FALSE_ALARMS = "false alarms"
WEIGHTS: Mapping[str, float] = {
    "change": 1.5,
    "second change": 0.4,
    "victims": 1.5,
    "alert leads here": 1.25,
    "out of the alert's reach": -2.0,
    "early": 0.5,
    "traces.failing": 3.0,
    FALSE_ALARMS: -4.0,
}
"""What each reason adds to the log of a component's odds, before history. By judgement."""

_TRAVELS_UP: tuple[Kind, ...] = ("latency", "errors")
_COST_OF_BEING_EXPLAINED = 0.6
"""The share of its weight that a change loses if a neighbour's explains it."""
_COST_OF_ANOTHER_SYMPTOM = 0.3
"""Likewise for errors when the alert is about latency, and the other way round."""
_COST_OF_GOING_UNFELT = 0.3
"""Likewise for a symptom that no caller feels, as that of a few stray requests."""
_FAINTEST_TRAIL = 0.05
"""The share of an alert's blame that any component might bear, unseen."""
_EARLIEST = 10.0
_LONGEST_ALERT = 2000
"""Characters. An alert says what it is about before that."""


class Lineup(NamedTuple):
    components: Sequence[str]
    reasons: dict[str, Floats]
    """Each has a value for every component."""
    evidence: Evidence
    names: Names
    calls: Collection[Call]

    def with_false_alarms(self, rates: Mapping[str, float]) -> "Lineup":
        column = np.array([rates.get(component, 0.0) for component in self.components])
        return self._replace(reasons={**self.reasons, FALSE_ALARMS: column})

    def scores(self, adjustments: Mapping[str, float] | None = None) -> Floats:
        """The logs of the odds. An adjustment is to the weight of a reason, or else of a trait."""
        scores = np.zeros(len(self.components))
        for name, weight in [*WEIGHTS.items(), *(adjustments or {}).items()]:
            scores += weight * self.column(name)
        return scores

    def column(self, name: str) -> Floats:
        return self.reasons[name] if name in self.reasons else self.evidence.trait(name)


def lineup_of(telemetry: Telemetry, alert: str, remembered: Collection[Call] = ()) -> Lineup:
    """The `remembered` calls stand in where the telemetry has none."""
    calls = telemetry.calls or remembered
    components = sorted({*telemetry.traits, *(end for call in calls for end in call)})
    evidence, names = Evidence(components, telemetry.traits), Names(components)
    graph = Graph.of(components, calls)
    alert = alert[:_LONGEST_ALERT]
    named, alert_kind = names.first_in(alert), kind_of(alert)
    is_alerted = np.array([each == named for each in components], float)

    faults = np.maximum(evidence.weight("saturation"), evidence.weight("fault"))
    symptom, victims = np.zeros((2, graph.size))
    trails = {}
    for kind in _TRAVELS_UP:
        strength = evidence.strength(kind)
        blame = Blame(graph, Symptom(strength, evidence.trait(f"series.{kind}_share")), faults)
        is_another = alert_kind in _TRAVELS_UP and kind != alert_kind
        relevance = 1 - _COST_OF_ANOTHER_SYMPTOM * is_another
        unexplained = 1 - _COST_OF_BEING_EXPLAINED * blame.explained
        # A victim is often both slow and failing, so the two are one change.
        symptom = np.maximum(symptom, relevance * unexplained * evidence.weight(kind))
        suffers = chance_of_a_change(strength)
        if kind == "latency":
            suffers *= evidence.worth_of_latency()
        from_others = blame.settled(suffers) - suffers * (1 - blame.explained)
        victims = np.maximum(victims, relevance * from_others)
        trails[str(kind)] = blame.settled(is_alerted)

    is_measured = np.array([each in telemetry.traits for each in components], bool)
    symptom *= 1 - _COST_OF_GOING_UNFELT * _unfelt(evidence, graph, is_measured)
    *_, second, first = np.sort([symptom, *_changes_that_stay(evidence, graph)], axis=0)
    # Noise elsewhere must not lend weight to an alert that nothing here bears out.
    signalling = {signal.place for signal in telemetry.signals}
    is_borne_out = np.array([each in signalling for each in components], bool) | (victims > 0)
    trail = _trail(alert_kind, trails, is_alerted, graph) * is_borne_out
    reasons = {
        "change": first,
        "second change": np.maximum(second - CLEAR, 0),
        "victims": np.log1p(victims),
        "alert leads here": np.log1p(trail / _FAINTEST_TRAIL),
        "out of the alert's reach": np.zeros(graph.size),
        "early": _earliness(evidence),
    }
    if named is not None and alert_kind != "traffic":
        out_of_reach = graph.out_of_reach(components.index(named))
        reasons["out of the alert's reach"] = out_of_reach.astype(float)
    return Lineup(components, reasons, evidence, names, calls)


def _changes_that_stay(evidence: Evidence, graph: Graph) -> list[Floats]:
    """The weights of all but latency and errors. Load comes from above, so a caller explains it."""
    traffic = chance_of_a_change(
        np.maximum(evidence.strength("traffic"), evidence.strength("absence"))
    )
    from_above = graph.greatest(graph.callees, traffic[graph.callers])
    return [
        evidence.weight("traffic") * (1 - _COST_OF_BEING_EXPLAINED * from_above),
        evidence.weight("absence") * (1 - _COST_OF_BEING_EXPLAINED * from_above),
        evidence.weight("saturation"),
        evidence.weight("fault"),
        evidence.weight("other"),
    ]


def _unfelt(evidence: Evidence, graph: Graph, is_measured: Mask) -> Floats:
    """The chance that a component has callers, and that they are all well."""
    symptoms = np.max([evidence.strength(kind) for kind in _TRAVELS_UP], axis=0)
    suffers = np.where(is_measured, chance_of_a_change(symptoms), 1)
    has_callers = np.isin(np.arange(graph.size), graph.callees)
    unfelt: Floats = has_callers * (1 - graph.greatest(graph.callees, suffers[graph.callers]))
    return unfelt


def _trail(kind: str, trails: Mapping[str, Floats], is_alerted: Floats, graph: Graph) -> Floats:
    """How much of the alert's blame comes to rest at each component."""
    if kind == "saturation":
        return is_alerted
    if not is_alerted[graph.callers].any() and not is_alerted[graph.callees].any():
        # Alerts watch the front of a system, so with no way to look behind it they say nothing.
        return np.zeros(graph.size)
    trail: Floats = trails[kind] if kind in trails else np.mean(list(trails.values()), axis=0)
    return trail


def _earliness(evidence: Evidence) -> Floats:
    """From 0 to 1."""
    in_series = evidence.worth_of_latency() * evidence.trait("series.early") / _EARLIEST
    earliness: Floats = np.maximum(in_series, evidence.trait("logs.first_error"))
    return earliness
