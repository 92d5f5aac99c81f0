"""What `evaluate` returns. Shares run from 0 to 1."""

from datetime import datetime
from typing import Literal

from casegraph.core.validation import Model
from casegraph.curation.leaks import Leak

Split = Literal["given", "time", "file order"]


class Accuracy(Model):
    top1: float
    top3: float


class SuspectAccuracy(Accuracy):
    """How often the suspects named the component at fault."""

    asked: int
    """The asked cases that have telemetry, and whose component is known."""


class Bin(Model):
    """Answers of about one probability, and the share of them that were right."""

    count: int
    probability: float
    accuracy: float


class Coverage(Model):
    """The accuracy of the surest share of the answers, each at least as likely as `threshold`."""

    coverage: float
    threshold: float
    accuracy: float


class Confusion(Model):
    """How often `named` came first when the cause was `cause`."""

    cause: str
    named: str | None
    count: int


class CurvePoint(Model):
    past: int
    top1: float
    top3: float


class Period(Accuracy):
    """A stretch of a replay: its cases from the `first` to the `last`, counted from 1."""

    first: int
    last: int
    until: datetime | None
    """The time of its last case. None where the cases came in file order."""
    probability: float
    """The mean that was stated for the first cause. It should be near `top1`."""
    calibration_error: float
    commonest_cause: Accuracy
    abstained: int
    unseen: int


class NearTwins(Model):
    """The asked cases that were all but copies of a taught case with their cause."""

    count: int
    compared: int
    """The asked cases that were looked at: all, unless the scene is large."""
    top1: float
    top1_of_the_rest: float | None


class WastedCost(Model):
    """By policy, the mean cost of the checks and the wrong fixes before the fix that works."""

    repaired: int
    """How many of the asked cases it was measured on."""
    next_step: float
    fixed_checks: float | None
    """The number of checks that turned out best for the scene, then the likeliest fixes.
    None unless it was asked for."""
    all_known: float
    """The likeliest fixes, with every condition known for free."""
    commonest_cause: float


class Scores(Accuracy):
    """An abstention is scored by the causes that it still ranks.

    A cause that the past lacks counts as wrong.
    """

    past: int
    """The cases that were taught before the first was asked."""
    asked: int
    calibration_error: float
    calibrated: bool
    abstained: int
    top1_when_answered: float | None
    unseen: int
    """The asked cases whose cause the past never had."""
    unseen_abstained: int
    commonest_cause: Accuracy
    text_only: Accuracy | None
    """None where no asked case has text."""
    suspects: SuspectAccuracy | None = None
    reliability: tuple[Bin, ...]
    coverage: tuple[Coverage, ...]


class SceneEvaluation(Scores):
    scene: str
    split: Split
    ignored: tuple[str, ...]
    unseen_causes: tuple[str, ...]
    leaks: tuple[Leak, ...]
    near_twins: NearTwins | None
    confusion: tuple[Confusion, ...]
    learning_curve: tuple[CurvePoint, ...]
    """Empty unless it was asked for."""
    replay: tuple[Period, ...]
    """Likewise."""
    wasted_cost: WastedCost | None = None
    """None in a replay, or if none of its cases was repaired."""


class Evaluation(Scores):
    """The scores over every asked case, and those of each scene."""

    scenes: tuple[SceneEvaluation, ...]
    replay: tuple[Period, ...]
    """Over all scenes. Empty unless it was asked for."""
    wasted_cost: WastedCost | None = None
    """None in a replay, or with no repairs."""
    notes: tuple[str, ...]
