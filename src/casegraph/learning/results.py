"""The parts of a diagnosis that a scene's model makes."""

from dataclasses import dataclass
from typing import Any, Literal

from casegraph.core.validation import Model


@dataclass(frozen=True, slots=True)
class Clue:
    """A condition's value, a word of the opening, or a finding in words."""

    kind: Literal["condition", "word", "finding"]
    condition: str | None
    value: Any
    weight: float
    """The log of how much likelier this cause makes it."""


class CheckResult(Model):
    """One way that a check may turn out, its chance, and the cause that would then lead."""

    result: Any
    """A word, a range such as `{"gte": 0.6, "lte": 0.8}`, `{"has": tag}` or `{"lacks": tag}`.
    None stands for nothing found. No range goes beyond the values that the scene has seen."""
    chance: float
    cause: str
    probability: float
    """That of the cause, given this result."""


class NextCheck(Model):
    condition: str
    bits: float
    """The information about the cause that knowing it is expected to give."""
    cost: float
    results: tuple[CheckResult, ...]
    """Rare results are left out, as are those after which no cause would clearly lead."""
