"""What a scene has learned about where its faults lie."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from casegraph.graph_model.signals import Call

FIRST_RELIABILITY = 0.7
"""About the share of faults that the ranking finds on the public sets."""


@dataclass(frozen=True)
class Footprint:
    """What a cause's episodes with telemetry showed."""

    changed: Sequence[Sequence[str]] = ()
    """The different sets of the kinds of telemetry in which an episode had a clear signal."""
    changed_in_place: Sequence[Sequence[str]] = ()
    """Likewise, counting only the signals of the component at fault."""
    leader: str | None = None
    """The component that mostly had the strongest signal. It may be only a victim."""


@dataclass(frozen=True)
class SuspectModel:
    """With its defaults, it ranks as if there were no history."""

    adjustments: Mapping[str, float] = field(default_factory=dict)
    """To the weight of each reason and trait. All components share them."""
    adjustment_of_nobody: float = 0.0
    """To the score of a fault in nothing that was measured."""
    false_alarms: Mapping[str, float] = field(default_factory=dict)
    """By component, how much it was suspected when the fault lay elsewhere, from 0 to 1."""
    reliability: float = FIRST_RELIABILITY
    """The share of faults that lie where the ranking says. The others may lie anywhere."""
    places: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By cause, the share of its episodes that lay in each component."""
    measured: Mapping[str, int] = field(default_factory=dict)
    """By cause, how many of its episodes had telemetry."""
    footprints: Mapping[str, Footprint] = field(default_factory=dict)
    """By cause."""
    calls: Sequence[Call] = ()
