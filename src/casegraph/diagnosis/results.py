"""What `diagnose` returns."""

from dataclasses import dataclass
from typing import Any, Literal

from casegraph.core.validation import Model


class Action(Model):
    """Something that was done about a cause, with the episodes in which it worked and those in which it failed."""

    action: str
    worked: tuple[str, ...]
    failed: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Clue:
    """A condition's value, or a word. `weight` is the log of how much likelier this cause makes it."""

    kind: Literal["condition", "word"]
    condition: str | None
    value: Any
    weight: float


class LikelyCause(Model):
    cause: str
    probability: float
    precedents: tuple[str, ...]
    """The ids of the nearest stored episodes that had this cause."""
    actions: tuple[Action, ...]
    supporting: tuple[Clue, ...]
    opposing: tuple[Clue, ...]


class CheckResult(Model):
    """One way that a check may turn out, its chance, and the cause that would then lead, with its probability."""

    result: Any
    """A word, a range such as `{"gte": 0.6, "lt": 0.8}`, or `{"has": tag}` or `{"lacks": tag}`."""
    chance: float
    cause: str
    probability: float


class NextCheck(Model):
    condition: str
    bits: float
    """The information about the cause that knowing it is expected to give."""
    cost: float
    results: tuple[CheckResult, ...]


class Lesson(Model):
    """A reflection from similar episodes, in the words of the nearest. `score` grows with nearness and recurrence."""

    tag_type: str
    suggestion: str
    rule_id: str
    severity: float
    episodes: tuple[str, ...]
    score: float
    confirmed: bool
    """False if it comes from open episodes, or from steps added after a confirmation."""


class Diagnosis(Model):
    scene: str | None
    causes: tuple[LikelyCause, ...] = ()
    abstained: bool = True
    novelty: float = 1.0
    unseen: float = 1.0
    """The probability that the cause is none that this scene has confirmed."""
    calibrated: bool = False
    """False while the scene has too few cases to check its probabilities against."""
    next_checks: tuple[NextCheck, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    warnings: tuple[str, ...] = ()
    """What in the question could not be used, each with a suggestion."""
    degraded: bool = False
    """True if a store was down, so that no cause could be named. `reason` says which."""
    reason: str | None = None
    advice: str | None = None
    query_id: str = ""
