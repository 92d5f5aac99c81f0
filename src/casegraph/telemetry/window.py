"""The raw telemetry around one incident, in one form whatever file it came from.

Times are in microseconds since 1970, in UTC.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from casegraph.core.postings import Floats, Longs
from casegraph.core.values import Conditions
from casegraph.graph_model.signals import Call, Signal, Traits

if TYPE_CHECKING:
    import pyarrow

MAX_TABLE_BYTES = 2_000_000_000
"""Of one kind of telemetry in one episode, unpacked. A column of Arrow's text holds little more."""


class Series(NamedTuple):
    names: list[str]
    """Each is `COMPONENT.METRIC`, split at the last dot, or a metric of no component."""
    times: Longs
    """Rising, and shared by all the series."""
    values: Floats
    """By series and time, with NaN where there is no sample."""


@dataclass(frozen=True)
class Window:
    series: Series | None = None
    logs: "pyarrow.Table | None" = None
    """With the columns time, source, level and message, which is scrubbed of secrets."""
    traces: "pyarrow.Table | None" = None
    """With the columns time, trace, span, parent, service, operation, duration_us, error, peer."""
    calls: tuple[Call, ...] = ()
    """Those that the caller gave."""


@dataclass
class Found:
    """What an extractor reads in one kind of telemetry."""

    signals: list[Signal] = field(default_factory=list)
    conditions: Conditions = field(default_factory=dict)
    traits: dict[str, Traits] = field(default_factory=dict)
    """By component. Every component that it saw has an entry, however quiet."""
    calls: set[Call] = field(default_factory=set)
