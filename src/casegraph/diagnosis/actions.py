"""What was done in the confirmed part of a cause's precedents, and how it went."""

from collections.abc import Iterable

from casegraph.core.terms import action_name
from casegraph.diagnosis.results import Action
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import confirmed_part


def actions_in(episodes: Iterable[Episode]) -> tuple[Action, ...]:
    """Those that worked most come first. An episode's confirmed `action` counts as having worked."""
    found: dict[str, tuple[str, list[str], list[str]]] = {}
    for episode in filter(None, map(confirmed_part, episodes)):
        verdicts = [(decision.text, decision.succeeded) for decision in episode.decisions[1:]]
        for text, succeeded in [*verdicts, (episode.action, True)]:
            if text and succeeded is not None:
                _, worked, failed = found.setdefault(action_name(text), (text, [], []))
                cited = worked if succeeded else failed
                if episode.id not in cited:
                    cited.append(episode.id)
    actions = (
        Action(action=text, worked=tuple(worked), failed=tuple(failed))
        for text, worked, failed in found.values()
    )
    return tuple(sorted(actions, key=lambda action: len(action.failed) - len(action.worked)))
