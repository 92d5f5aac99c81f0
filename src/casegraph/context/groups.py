"""What the hierarchy of causes offers to a context."""

from collections.abc import Iterator
from datetime import datetime

from casegraph.context.results import Item
from casegraph.context.standing import Standing


def group_items(standing: Standing, now: datetime) -> Iterator[Item]:
    for group in standing.diagnosis.telling_groups:
        yield Item(
            memory="episodic",
            kind="cause",
            id=standing.episode.id,
            text=f"One of the {len(group.causes)} causes under {group.name}",
            score=group.probability,
            time=now,
            trust="inferred",
        )
