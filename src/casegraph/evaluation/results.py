"""What `evaluate` returns. Shares run from 0 to 1."""

from typing import Literal

from casegraph.core.validation import Model
from casegraph.curation.leaks import Leak

Split = Literal["given", "time", "file order"]


class Accuracy(Model):
    top1: float
    top3: float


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


class Scores(Accuracy):
    """An abstention is scored by the causes that it still ranks.

    A cause that the past lacks counts as wrong.
    """

    past: int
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
    reliability: tuple[Bin, ...]
    coverage: tuple[Coverage, ...]


class SceneEvaluation(Scores):
    scene: str
    split: Split
    ignored: tuple[str, ...]
    unseen_causes: tuple[str, ...]
    leaks: tuple[Leak, ...]
    confusion: tuple[Confusion, ...]
    learning_curve: tuple[CurvePoint, ...]
    """Empty unless it was asked for."""


class Evaluation(Scores):
    """The scores over every asked case, and those of each scene."""

    scenes: tuple[SceneEvaluation, ...]
    notes: tuple[str, ...]
