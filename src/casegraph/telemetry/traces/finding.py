"""One change in the traces, and the service that it is laid to."""

from typing import Literal, NamedTuple

Kind = Literal["own_time", "wait", "errors", "broken", "follows"]


class Finding(NamedTuple):
    kind: Kind
    service: str
    operation: str
    text: str
    size: float
    """On the scale of a signal's strength."""
    probability: float
    """That the change is no accident."""
    time: int

    @property
    def strength(self) -> float:
        return self.size * self.probability
