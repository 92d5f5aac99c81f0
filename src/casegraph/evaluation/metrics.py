"""Turns answers into scores."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.evaluation.results import Accuracy, Bin, Confusion, Coverage, Scores

BINS = 10
VOTERS = 5


class JudgedAnswer(NamedTuple):
    """What diagnosis and the baselines said about a case with this `cause`. `probability` is the first cause's."""

    cause: str
    ranked: Sequence[str]
    probability: float
    abstained: bool = False
    calibrated: bool = True
    seen: bool = True
    commonest: Sequence[str] = ()
    by_text: Sequence[str] | None = None

    @property
    def right(self) -> bool:
        return self.cause in self.ranked[:1]


def vote(causes: Iterable[str | None]) -> list[str]:
    """The causes by their counts. Of equal counts, the one that came first wins."""
    return [cause for cause, _ in Counter(cause for cause in causes if cause).most_common()]


def accuracy(rankings: Iterable[tuple[str, Sequence[str]]]) -> Accuracy:
    top1, top3 = np.mean(
        [(cause in ranked[:1], cause in ranked[:3]) for cause, ranked in rankings], axis=0
    )
    return Accuracy(top1=top1, top3=top3)


def _surest_first(answers: Sequence[JudgedAnswer]) -> tuple[list[float], list[float]]:
    """Answers of equal probability share their accuracy, so that the order of a file changes nothing."""
    values, group, counts = np.unique(
        [-each.probability for each in answers], return_inverse=True, return_counts=True
    )
    right = np.bincount(group, [each.right for each in answers]) / counts
    return np.repeat(np.abs(values), counts).tolist(), np.repeat(right, counts).tolist()


def reliability(answers: Sequence[JudgedAnswer]) -> tuple[Bin, ...]:
    """Ten bins of equal count, the least sure first."""
    parts = np.array_split(np.transpose(_surest_first(answers))[::-1], min(BINS, len(answers)))
    return tuple(
        Bin(count=len(part), probability=part[:, 0].mean(), accuracy=part[:, 1].mean())
        for part in parts
    )


def calibration_error(bins: Sequence[Bin]) -> float:
    return sum(each.count * abs(each.probability - each.accuracy) for each in bins) / sum(
        each.count for each in bins
    )


def coverage(answers: Sequence[JudgedAnswer]) -> tuple[Coverage, ...]:
    probabilities, right = _surest_first(answers)
    sizes = sorted({-(-len(answers) * step // BINS) for step in range(1, BINS + 1)})
    return tuple(
        Coverage(
            coverage=size / len(answers),
            threshold=probabilities[size - 1],
            accuracy=sum(right[:size]) / size,
        )
        for size in sizes
    )


def confusion(answers: Sequence[JudgedAnswer]) -> tuple[Confusion, ...]:
    pairs = Counter((each.cause, each.ranked[0] if each.ranked else None) for each in answers)
    return tuple(
        Confusion(cause=cause, named=named, count=count)
        for (cause, named), count in pairs.most_common()
    )


def scores(answers: Sequence[JudgedAnswer], past: int) -> Scores:
    bins, answered = reliability(answers), [each.right for each in answers if not each.abstained]
    has_text = any(each.by_text is not None for each in answers)
    return Scores(
        **dict(accuracy((each.cause, each.ranked) for each in answers)),
        past=past,
        asked=len(answers),
        calibration_error=calibration_error(bins),
        calibrated=all(each.calibrated for each in answers),
        abstained=len(answers) - len(answered),
        top1_when_answered=sum(answered) / len(answered) if answered else None,
        unseen=sum(not each.seen for each in answers),
        unseen_abstained=sum(each.abstained and not each.seen for each in answers),
        commonest_cause=accuracy((each.cause, each.commonest) for each in answers),
        text_only=accuracy((each.cause, each.by_text or each.commonest) for each in answers)
        if has_text
        else None,
        reliability=bins,
        coverage=coverage(answers),
    )
