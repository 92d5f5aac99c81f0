"""What was done in the confirmed part of a cause's precedents, and how it went."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from casegraph.core.terms import action_name
from casegraph.diagnosis.results import Action
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part


@dataclass
class _Record:
    """An action as it was first worded, and the ids of the episodes that tried it."""

    wording: str
    worked: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def actions_in(episodes: Iterable[Episode]) -> tuple[Action, ...]:
    """Those that worked most come first."""
    records: dict[str, _Record] = {}
    for episode in filter(None, map(confirmed_part, episodes)):
        for wording, succeeded in _verdicts(episode):
            record = records.setdefault(action_name(wording), _Record(wording))
            cited = record.worked if succeeded else record.failed
            if episode.id not in cited:
                cited.append(episode.id)
    best_first = sorted(records.values(), key=lambda each: len(each.failed) - len(each.worked))
    return tuple(
        Action(action=each.wording, worked=tuple(each.worked), failed=tuple(each.failed))
        for each in best_first
    )


def _verdicts(episode: Episode) -> Iterator[tuple[str, bool]]:
    """Each action and whether it worked. The one that the confirmation names did."""
    _opening, *later = episode.decisions
    for decision in later:
        if decision.text and decision.succeeded is not None:
            yield decision.text, decision.succeeded
    if episode.action:
        yield episode.action, True
