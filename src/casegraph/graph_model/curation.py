"""What people have decided about a tenant's scenes: merged causes, and conditions to ignore."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import CauseName, Name
from casegraph.graph_model.action_names import ActionNames
from casegraph.graph_model.entries import HasBody

CURATION_KEY = "curation"
_TENANTS_CACHED = 16
"""By judgement. A miss costs only one parse."""


class Curation(Model):
    """Both are by scene. An alias leads straight to its cause, never to another alias."""

    aliases: dict[Name, dict[CauseName, CauseName]] = Field(default_factory=dict)
    ignored: dict[Name, tuple[Name, ...]] = Field(default_factory=dict)
    costs: dict[Name, dict[Name, float]] = Field(default_factory=dict)

    def action_names(self, scene: str) -> ActionNames:
        return ActionNames()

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

    def ignoring(self, scene: str, names: Iterable[str]) -> "Curation":
        ignored = self.ignored | {scene: tuple(sorted(set(names)))}
        return self.model_copy(update={"ignored": ignored})

    def of_scene(self, scene: str) -> "Curation":
        return Curation(
            aliases={scene: self.aliases[scene]} if self.aliases.get(scene) else {},
            ignored={scene: self.ignored[scene]} if self.ignored.get(scene) else {},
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
        return result


def read_curation(entries: Mapping[str, HasBody]) -> Curation:
    return _parsed(entries[CURATION_KEY].body if CURATION_KEY in entries else "{}")


@lru_cache(maxsize=_TENANTS_CACHED)
def _parsed(body: str) -> Curation:
    return Curation.model_validate_json(body)
