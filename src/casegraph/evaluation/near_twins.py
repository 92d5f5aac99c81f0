"""Finds asked cases that are all but copies of taught ones. They test memory, not diagnosis."""

import math
from collections.abc import Sequence
from statistics import fmean

from casegraph.evaluation.results import NearTwins
from casegraph.evaluation.solved import Solved
from casegraph.evaluation.timeline import Answered

_MOST_COMPARED = 4000
"""Time goes by the square of this. A fit compares as many."""
_BEFORE_EVERY_MOMENT = -1


def near_twins(
    taught: Sequence[Solved], asked: Sequence[Answered], *, is_replay: bool
) -> NearTwins | None:
    """Of a large scene, the cases nearest the split are compared, as twins come close together."""
    from casegraph.learning.twins import twin_groups

    asked = asked[: max(_MOST_COMPARED // 2, _MOST_COMPARED - len(taught))]
    taught = taught[max(0, len(taught) + len(asked) - _MOST_COMPARED) :]
    cases = [*taught, *(each.case for each in asked)]
    events = twin_groups(cases).tolist()

    taught_at = dict.fromkeys(events[: len(taught)], _BEFORE_EVERY_MOMENT)
    twins: list[bool] = []
    rest: list[bool] = []
    for each, event in zip(asked, events[len(taught) :], strict=True):
        has_taught_twin = taught_at.get(event, math.inf) < each.moment
        (twins if has_taught_twin else rest).append(each.answer.right)
        if is_replay:
            taught_at.setdefault(event, each.moment)
    if not twins:
        return None
    return NearTwins(
        count=len(twins),
        compared=len(asked),
        top1=fmean(twins),
        top1_of_the_rest=fmean(rest) if rest else None,
    )
