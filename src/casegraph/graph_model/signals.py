"""What an episode keeps of its telemetry. The raw window is stored apart, never in the graph."""

from typing import Annotated, Literal

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import Name, Text, Time

Call = tuple[Name, Name]
"""A caller and its callee."""
Traits = dict[str, float]
"""How one component behaved, under names that name no component. One that is absent is 0."""


CLEAR = 2.0
"""The strength from which a signal stands out from normal variation."""


class WindowRef(Model):
    """Names the raw telemetry that one step brought."""

    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    """A hash of its contents."""
    kinds: tuple[Literal["series", "logs", "traces", "topology"], ...]


class Signal(Model):
    """One readable finding, such as "cart.latency rose 14 times at 08:22"."""

    source: Literal["series", "logs", "traces"]
    component: Name | None = None
    name: Text
    """The series, the log line's template or the operation."""
    text: Text
    strength: float
    """The log of one more than how far it is from normal, in normal spreads. From 2 it is clear."""
    time: Time | None = None
    """When it began."""


class Telemetry(Model):
    """What an extractor read in all the telemetry that an episode had by one of its steps."""

    version: int
    """The extractor's."""
    onset: Time
    signals: tuple[Signal, ...] = ()
    """The strongest first."""
    traits: dict[Name, Traits] = Field(default_factory=dict)
    """By component."""
    calls: tuple[Call, ...] = ()
    conditions: tuple[Name, ...] = ()
    """The names of the step's conditions that were read here, and that no caller gave."""
    alert: Time | None = None
    """The time from which the onset was sought."""
    windows: tuple[WindowRef, ...] = ()
    """Those that it was read from."""


class Suspect(Model):
    """A component in which the fault may lie."""

    component: Name
    probability: float
    signals: tuple[Signal, ...] = ()
    """Its own, the strongest first, and then others' errors that name it."""
