"""What people have decided about a tenant's scenes: merges, conditions to ignore, and costs."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Annotated, TypeVar

from pydantic import Field, PlainSerializer

from casegraph.core.terms import plain_wording
from casegraph.core.validation import Model
from casegraph.core.values import CauseName, Name
from casegraph.graph_model.action_names import ActionNames, CuratedActions, Wording
from casegraph.graph_model.entries import HasBody

T = TypeVar("T")

CURATION_KEY = "curation"
_TENANTS_CACHED = 16
"""By judgement. A miss costs only one parse."""
_UNCURATED = ActionNames()


def _in_json(cost: float) -> float | str:
    """JSON has no number for infinity."""
    return "inf" if math.isinf(cost) else cost


Cost = Annotated[float, Field(ge=0), PlainSerializer(_in_json, when_used="json")]


class Curation(Model):
    """All are by scene. An alias leads straight to its cause, never to another alias."""

    aliases: dict[Name, dict[CauseName, CauseName]] = Field(default_factory=dict)
    ignored: dict[Name, tuple[Name, ...]] = Field(default_factory=dict)
    actions: dict[Name, CuratedActions] = Field(default_factory=dict)
    costs: dict[Name, dict[Wording, Cost]] = Field(default_factory=dict)
    """Of checks by their condition, and of fixes by their action. Infinity means never."""

    def action_names(self, scene: str) -> ActionNames:
        return self.actions[scene].names if scene in self.actions else _UNCURATED

    def action(self, scene: str, wording: str) -> str:
        """The key under which this scene counts an action."""
        return self.action_names(scene).key(wording)

    def canonical(self, scene: str, cause: str) -> str:
        return self.aliases.get(scene, {}).get(cause, cause)

    def merged(self, scene: str, wordings: Iterable[str], into: str) -> "Curation":
        """Merging a cause into one of its own aliases renames it."""
        gone = {self.canonical(scene, wording) for wording in wordings}
        if self.canonical(scene, into) not in gone:
            into = self.canonical(scene, into)
        aliases = {
            alias: into if cause in gone else cause
            for alias, cause in self.aliases.get(scene, {}).items()
        }
        aliases.update(dict.fromkeys(sorted(gone), into))
        aliases.pop(into, None)
        return self.model_copy(update={"aliases": self.aliases | {scene: aliases}})

    def without(self, wordings: Collection[tuple[str, str]]) -> "Curation":
        """Without the aliases among these (scene, wording) pairs."""
        aliases = {
            scene: {alias: name for alias, name in known.items() if (scene, alias) not in wordings}
            for scene, known in self.aliases.items()
        }
        if aliases == self.aliases:
            return self
        remaining = {scene: known for scene, known in aliases.items() if known}
        return self.model_copy(update={"aliases": remaining})

    def split(self, scene: str, wordings: Iterable[str]) -> "Curation":
        return self.without({(scene, wording) for wording in wordings})

    def ignoring(self, scene: str, names: Iterable[str]) -> "Curation":
        ignored = self.ignored | {scene: tuple(sorted(set(names)))}
        return self.model_copy(update={"ignored": ignored})

    def with_actions(self, scene: str, actions: CuratedActions) -> "Curation":
        decided = self.actions | {scene: actions}
        kept = {name: each for name, each in decided.items() if each.merged or each.apart}
        return self.model_copy(update={"actions": kept})

    def with_costs(self, scene: str, costs: Mapping[str, float]) -> "Curation":
        decided = self.costs | {scene: dict(sorted(costs.items()))}
        kept = {name: each for name, each in decided.items() if each}
        return self.model_copy(update={"costs": kept})

    def without_actions(self, scene: str, wordings: Iterable[str]) -> "Curation":
        """Without what it says in these wordings of actions."""
        gone = set(map(plain_wording, wordings))

        def survivor(wording: str) -> str | None:
            return None if plain_wording(wording) in gone else wording

        actions = self.actions.get(scene, CuratedActions()).reworded(survivor)
        costs = {name: cost for name, cost in self.costs.get(scene, {}).items() if survivor(name)}
        return self.with_actions(scene, actions).with_costs(scene, costs)

    def of_scene(self, scene: str, renamed: str | None = None) -> "Curation":
        def picked(by_scene: Mapping[str, T]) -> dict[str, T]:
            return {renamed or scene: by_scene[scene]} if by_scene.get(scene) else {}

        return Curation(
            aliases=picked(self.aliases),
            ignored=picked(self.ignored),
            actions=picked(self.actions),
            costs=picked(self.costs),
        )

    def joined(self, other: "Curation") -> "Curation":
        """With the other's decisions too, except about wordings that this one has settled."""
        result = self
        for scene, aliases in other.aliases.items():
            ours = self.aliases.get(scene, {})
            unsettled = aliases.keys() - ours.keys() - set(ours.values())
            for into in dict.fromkeys(aliases.values()):
                wordings = [alias for alias in unsettled if aliases[alias] == into]
                if wordings:
                    result = result.merged(scene, wordings, into)
        for scene, names in other.ignored.items():
            result = result.ignoring(scene, (*result.ignored.get(scene, ()), *names))
        for scene, actions in other.actions.items():
            ours_now = self.actions.get(scene, CuratedActions())
            result = result.with_actions(scene, ours_now.joined(actions))
        for scene, costs in other.costs.items():
            priced = {result.action(scene, name) for name in self.costs.get(scene, {})}
            new = {name: costs[name] for name in costs if result.action(scene, name) not in priced}
            result = result.with_costs(scene, new | self.costs.get(scene, {}))
        return result


def read_curation(entries: Mapping[str, HasBody]) -> Curation:
    return _parsed(entries[CURATION_KEY].body if CURATION_KEY in entries else "{}")


@lru_cache(maxsize=_TENANTS_CACHED)
def _parsed(body: str) -> Curation:
    return Curation.model_validate_json(body)
