"""What an episode keeps of its telemetry. The raw window is stored apart, never in the graph."""

from typing import Annotated, Literal

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import Name, Text, Time

Call = tuple[Name, Name]
"""A caller and its callee."""
Source = Literal["series", "logs", "traces"]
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

    source: Source
    component: Name | None = None
    name: Text
    """The series, the log line's template or the operation."""
    text: Text
    strength: float
    """The log of one more than how far it is from normal, in normal spreads. From 2 it is clear."""
    time: Time | None = None
    """When it began."""

    @property
    def place(self) -> str:
        """Its component. A sensor of no component is its own."""
        return self.component or self.name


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
    astray: tuple[Source, ...] = ()
    """The kinds that are from another time than the rest, and had no say in the onset."""
    warnings: tuple[Text, ...] = ()

    @property
    def kinds(self) -> set[str]:
        """Those that were given."""
        return {kind for window in self.windows for kind in window.kinds}

    @property
    def clear_signals(self) -> list[Signal]:
        return [signal for signal in self.signals if signal.strength >= CLEAR]


class Suspect(Model):
    """A component in which the fault may lie."""

    component: Name
    probability: float
    signals: tuple[Signal, ...] = ()
    """Its own, the strongest first, and then others' errors that name it."""
    reason: str | None = None
    """Why it is suspected, if it has no signal to show."""
