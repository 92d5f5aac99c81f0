"""The order in which a replay meets its cases, and its scores over time."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from casegraph.evaluation import metrics
from casegraph.evaluation.metrics import JudgedAnswer
from casegraph.evaluation.results import Period, Split
from casegraph.evaluation.solved import Solved

# All are by judgement.
_MOST_PERIODS = 10
_FEWEST_IN_A_PERIOD = 10
_FEWEST_IN_A_BIN = 30
"""In smaller bins, a calibration error is mostly chance."""


class Timeline(NamedTuple):
    moments: list[list[Solved]]
    """The cases of one moment do not teach each other."""
    order: Split


class Answered(NamedTuple):
    case: Solved
    answer: JudgedAnswer
    moment: int = 0
    """Its place in a replay's timeline."""


def timeline(cases: Sequence[Solved]) -> Timeline:
    """By confirmation, or by opening where all were confirmed at once, or else in file order."""
    for name in ("confirmed_at", "time"):
        time_of: Callable[[Solved], datetime] = attrgetter(name)
        times = set(map(time_of, cases))
        if len(times) > 1 and all(times):
            ordered = sorted(cases, key=attrgetter(name, "id"))
            moments = [
                [case._replace(confirmed_at=time) for case in together]
                for time, together in groupby(ordered, time_of)
            ]
            return Timeline(moments, "time")
    return Timeline([[case._replace(confirmed_at=None)] for case in cases], "file order")


def periods(replayed: Sequence[Answered]) -> tuple[Period, ...]:
    """Of equal numbers of cases."""
    count = max(1, min(_MOST_PERIODS, len(replayed) // _FEWEST_IN_A_PERIOD))
    bounds = [len(replayed) * number // count for number in range(count + 1)]
    return tuple(_period(replayed[start:end], start) for start, end in pairwise(bounds))


def _period(stretch: Sequence[Answered], earlier: int) -> Period:
    answers = [each.answer for each in stretch]
    scores = metrics.scores(answers, past=earlier)
    bin_count = max(1, min(metrics.BINS, len(answers) // _FEWEST_IN_A_BIN))
    return Period(
        first=earlier + 1,
        last=earlier + len(answers),
        until=stretch[-1].case.confirmed_at,
        top1=scores.top1,
        top3=scores.top3,
        probability=fmean(each.probability for each in answers),
        calibration_error=metrics.calibration_error(metrics.reliability(answers, bin_count)),
        commonest_cause=scores.commonest_cause,
        abstained=scores.abstained,
        unseen=scores.unseen,
    )
