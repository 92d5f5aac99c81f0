"""What each trait says of a component: that it is at fault, or that it suffers.

A strength is the log of one more than a change in normal spreads, so adding 0.7 doubles a change.
The constants are by judgement, and were checked on synthetic systems and the public sets' pasts.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.graph_model.signals import CLEAR, Traits

Kind = Literal["latency", "errors", "traffic", "saturation", "fault", "absence", "other"]
"""Latency and errors travel to callers; traffic, and its absence, to callees."""

_OVERWHELMING = 4.0
"""Past about 50 spreads, a greater change mostly says that the normal stretch was steadier."""
_SLOPE_PAST_OVERWHELMING = 0.5
_DOUBLINGS_COUNTED = 6.0
_STRENGTH_OF_A_DOUBLING = 0.3
_SLIGHT = 0.5
"""In doublings. A steady series that moves by less is many spreads out, and still harms nobody."""
_COST_OF_BEING_SLIGHT = 1.5
_WORTH_BESIDE_TRACES = 0.25
"""Of a series of latency. Traces time the same requests, and tell whose time it was."""


class Meaning(NamedTuple):
    kind: Kind
    bonus: float = 0.0
    """Added to a clear strength, for how often such a change marks the fault's own place."""
    size: str | None = None
    """The trait that gives the change in doublings."""


MEANINGS: Mapping[str, Meaning] = {
    "series.latency": Meaning("latency", size="series.latency_size"),
    "series.errors": Meaning("errors"),
    "series.saturation": Meaning("saturation", 0.7, size="series.saturation_size"),
    "series.traffic": Meaning("traffic", -1.5, size="series.traffic_size"),
    "series.vanished": Meaning("fault", 2.0),
    "series.idle": Meaning("absence", -0.5),
    "series.other": Meaning("other", -0.5),
    "logs.new_errors": Meaning("errors"),
    "logs.more_errors": Meaning("errors"),
    "logs.exceptions": Meaning("errors", 0.3),
    "logs.blamed": Meaning("fault", 0.7),
    "logs.silent": Meaning("other"),
    "logs.new_warnings": Meaning("other", -0.5),
    "logs.new_lines": Meaning("other", -1.0),
    "logs.rose": Meaning("traffic", -1.0),
    "logs.stopped": Meaning("traffic", -1.0),
    "traces.own_time": Meaning("fault", 1.0),
    "traces.wait": Meaning("fault", 1.0),
    "traces.errors": Meaning("fault", 1.0),
    "traces.broken": Meaning("fault", 1.0),
}


class Evidence:
    """The traits of some components, each as a column."""

    def __init__(self, components: Sequence[str], traits: Mapping[str, Traits]) -> None:
        self._count = len(components)
        self._columns: dict[str, Floats] = {}
        for row, component in enumerate(components):
            for name, value in traits.get(component, {}).items():
                if name not in self._columns:
                    self._columns[name] = np.zeros(self._count)
                self._columns[name][row] = value

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def trait(self, name: str) -> Floats:
        return self._columns.get(name, np.zeros(self._count))

    def has_a_clear_change(self) -> bool:
        """A weaker change in a series counts too, if it is large and has lasted."""
        has_lasted = self.trait("series.breadth") > 0
        return any(
            (self.trait(name) >= CLEAR).any() or (self._weight(name)[has_lasted] >= CLEAR).any()
            for name in MEANINGS
        )

    def worth_of_latency(self) -> Floats:
        return 1 - (1 - _WORTH_BESIDE_TRACES) * self.trait("traces.seen")

    def strength(self, kind: Kind) -> Floats:
        """Of each component's greatest change of this kind."""
        columns = [self.trait(name) for name, each in MEANINGS.items() if each.kind == kind]
        strongest: Floats = np.max(columns, axis=0)
        return strongest

    def weight(self, kind: Kind) -> Floats:
        """Likewise, but counting how large the change is and what it tends to mean."""
        columns = [self._weight(name) for name, each in MEANINGS.items() if each.kind == kind]
        heaviest: Floats = np.max(columns, axis=0)
        return heaviest

    def _weight(self, name: str) -> Floats:
        meaning, strength = MEANINGS[name], self.trait(name)
        excess = np.maximum(strength - _OVERWHELMING, 0)
        tempered = strength - (1 - _SLOPE_PAST_OVERWHELMING) * excess
        bonus = np.full(self._count, meaning.bonus)
        if meaning.size in self._columns:
            doublings = np.minimum(self._columns[meaning.size], _DOUBLINGS_COUNTED)
            bonus += _STRENGTH_OF_A_DOUBLING * doublings
            bonus -= _COST_OF_BEING_SLIGHT * np.maximum(1 - doublings / _SLIGHT, 0)
        weight: Floats = np.maximum(tempered + bonus * chance_of_a_change(strength), 0)
        if name == "series.latency":
            weight *= self.worth_of_latency()
        return weight


def chance_of_a_change(strength: Floats) -> Floats:
    """That it is more than noise: none up to half of `CLEAR`, and certain from `CLEAR`."""
    chance: Floats = np.clip(2 * strength / CLEAR - 1, 0, 1)
    return chance
