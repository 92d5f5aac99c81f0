"""What an episode's telemetry offers to a context: the leading suspects, with their signals."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from textwrap import shorten

from casegraph.context.results import Item
from casegraph.context.standing import Standing
from casegraph.diagnosis.lessons import POSSIBLE

# How much is offered. All were chosen by judgement.
_SUSPECTS = 3
_SIGNALS = 3
_LONGEST_SIGNAL = 160
"""In characters, so that one long log line leaves room for the other signals."""


def suspect_items(standing: Standing, now: datetime) -> Iterator[Item]:
    diagnosis = standing.diagnosis
    item = partial(Item, memory="episodic", kind="suspect", time=now, trust="inferred")
    if diagnosis.nothing_stands_out:
        yield item(id="none", text="Nothing stands out in the telemetry.", score=0)
    for rank, suspect in enumerate(diagnosis.suspects[:_SUSPECTS]):
        is_first = rank == 0
        if is_first or suspect.probability >= POSSIBLE:
            signals = [shorten(each.text, _LONGEST_SIGNAL) for each in suspect.signals[:_SIGNALS]]
            yield item(
                id=suspect.component,
                text="; ".join(signals)
                or shorten(f"No signal of its own, but {suspect.reason}", _LONGEST_SIGNAL),
                score=suspect.probability,
                essential=is_first,
            )
    if diagnosis.signals:
        signals = [shorten(each.text, _LONGEST_SIGNAL) for each in diagnosis.signals[:_SIGNALS]]
        yield item(id="none", text="; ".join(signals), score=0, essential=not diagnosis.suspects)
