"""What `diagnose` returns."""

from casegraph.core.validation import Model
from casegraph.learning.results import Clue as Clue
from casegraph.learning.results import NextCheck as NextCheck


class Action(Model):
    """Something that was done about a cause, with the episodes in which it worked or failed."""

    action: str
    worked: tuple[str, ...]
    failed: tuple[str, ...]


class LikelyCause(Model):
    cause: str
    probability: float
    precedents: tuple[str, ...]
    """The ids of the nearest stored episodes that had this cause."""
    actions: tuple[Action, ...]
    supporting: tuple[Clue, ...]
    opposing: tuple[Clue, ...]
    borrowed_from: str | None = None
    """The other scene that its precedents are from, where this one is too young to know."""


class Lesson(Model):
    """A reflection from similar episodes, in the words of the nearest."""

    tag_type: str
    suggestion: str
    rule_id: str
    severity: float
    episodes: tuple[str, ...]
    score: float
    """It grows with nearness and with recurrence."""
    confirmed: bool
    """False if it comes from open episodes, or from steps added after a confirmation."""


class Diagnosis(Model):
    scene: str | None
    causes: tuple[LikelyCause, ...] = ()
    abstained: bool = True
    novelty: float = 1.0
    unseen: float = 1.0
    """The probability that the cause is none that this scene has confirmed or borrowed."""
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
