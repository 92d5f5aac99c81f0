"""Turns answers into scores."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.evaluation.results import Accuracy, Bin, Confusion, Coverage, Scores, SuspectAccuracy

BINS = 10
"""Of the reliability plot, and the steps of the coverage curve. Ten is the custom."""
VOTERS = 5
"""The precedents that vote in the text-only baseline. By judgement."""
TOP = 3
"""The 3 of top-3."""


class JudgedAnswer(NamedTuple):
    """What diagnosis and the baselines said about a case with this `cause`."""

    cause: str
    ranked: Sequence[str]
    probability: float
    """Of the cause that is ranked first."""
    abstained: bool = False
    calibrated: bool = True
    seen: bool = True
    """Whether the past held this cause."""
    commonest: Sequence[str] = ()
    by_text: Sequence[str] | None = None
    component: str | None = None
    """The one at fault, if the case has telemetry."""
    suspects: Sequence[str] = ()

    @property
    def right(self) -> bool:
        return self.cause in self.ranked[:1]


def vote(causes: Iterable[str | None]) -> list[str]:
    """The causes by their counts. Of equal counts, the one that came first wins."""
    return [cause for cause, _ in Counter(cause for cause in causes if cause).most_common()]


def accuracy(rankings: Iterable[tuple[str, Sequence[str]]]) -> Accuracy:
    """Of pairs of a true cause and the causes that were ranked for it."""
    hits = [(cause in ranked[:1], cause in ranked[:TOP]) for cause, ranked in rankings]
    top1, top3 = np.mean(hits, axis=0)
    return Accuracy(top1=top1, top3=top3)


def _surest_first(answers: Sequence[JudgedAnswer]) -> tuple[list[float], list[float]]:
    """Each answer's probability, and how right it was.

    Answers of equal probability share their accuracy, so that the order of a file changes nothing.
    """
    probabilities = [each.probability for each in answers]
    distinct, group, counts = np.unique(probabilities, return_inverse=True, return_counts=True)
    group_accuracy = np.bincount(group, weights=[each.right for each in answers]) / counts
    ascending = np.repeat(distinct.astype(float), counts)
    rightness = np.repeat(group_accuracy, counts)
    return np.flip(ascending).tolist(), np.flip(rightness).tolist()


def reliability(answers: Sequence[JudgedAnswer], most_bins: int = BINS) -> tuple[Bin, ...]:
    """Bins of equal count, the least sure first."""
    bin_count = min(most_bins, len(answers))
    probabilities, rightness = _surest_first(answers)
    stated_by_bin = np.array_split(np.flip(probabilities), bin_count)
    right_by_bin = np.array_split(np.flip(rightness), bin_count)
    return tuple(
        Bin(count=len(stated), probability=stated.mean(), accuracy=right.mean())
        for stated, right in zip(stated_by_bin, right_by_bin, strict=True)
    )


def calibration_error(bins: Sequence[Bin]) -> float:
    """The expected calibration error: the mean gap between stated probability and accuracy."""
    gaps = sum(each.count * abs(each.probability - each.accuracy) for each in bins)
    return gaps / sum(each.count for each in bins)


def coverage(answers: Sequence[JudgedAnswer]) -> tuple[Coverage, ...]:
    probabilities, right = _surest_first(answers)
    sizes = sorted({math.ceil(len(answers) * step / BINS) for step in range(1, BINS + 1)})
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


def suspect_accuracy(answers: Sequence[JudgedAnswer]) -> SuspectAccuracy | None:
    located = [(each.component, each.suspects) for each in answers if each.component]
    return SuspectAccuracy(**dict(accuracy(located)), asked=len(located)) if located else None


def scores(answers: Sequence[JudgedAnswer], past: int) -> Scores:
    bins = reliability(answers)
    answered = [each.right for each in answers if not each.abstained]
    text_only = None
    if any(each.by_text is not None for each in answers):
        text_only = accuracy((each.cause, each.by_text or each.commonest) for each in answers)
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
        text_only=text_only,
        suspects=suspect_accuracy(answers),
        reliability=bins,
        coverage=coverage(answers),
    )
