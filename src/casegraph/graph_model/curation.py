"""What people have decided about a tenant's scenes: merged causes, and conditions to ignore."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import CauseName, Name
from casegraph.stores.store import Entry

CURATION_KEY = "curation"


class Curation(Model):
    """Both are by scene. An alias leads straight to its cause, never to another alias."""

    aliases: dict[Name, dict[CauseName, CauseName]] = Field(default_factory=dict)
    ignored: dict[Name, tuple[Name, ...]] = Field(default_factory=dict)

    def canonical(self, scene: str, cause: str) -> str:
        return self.aliases.get(scene, {}).get(cause, cause)

    def merged(self, scene: str, wordings: Iterable[str], into: str) -> "Curation":
        """Merging a cause into one of its own aliases renames it."""
        gone = {self.canonical(scene, wording) for wording in wordings}
        into = into if self.canonical(scene, into) in gone else self.canonical(scene, into)
        aliases = {
            alias: into if cause in gone else cause
            for alias, cause in self.aliases.get(scene, {}).items()
        }
        aliases |= dict.fromkeys(sorted(gone), into)
        aliases.pop(into, None)
        return self.model_copy(update={"aliases": self.aliases | {scene: aliases}})

    def without(self, wordings: Collection[tuple[str, str]]) -> "Curation":
        """Without the aliases among these (scene, wording) pairs."""
        aliases = {
            scene: {alias: name for alias, name in known.items() if (scene, alias) not in wordings}
            for scene, known in self.aliases.items()
        }
        return (
            self
            if aliases == self.aliases
            else self.model_copy(update={"aliases": {s: k for s, k in aliases.items() if k}})
        )

    def ignoring(self, scene: str, names: Iterable[str]) -> "Curation":
        return self.model_copy(
            update={"ignored": self.ignored | {scene: tuple(sorted(set(names)))}}
        )

    def of_scene(self, scene: str) -> "Curation":
        return Curation(
            aliases={scene: self.aliases[scene]} if self.aliases.get(scene) else {},
            ignored={scene: self.ignored[scene]} if self.ignored.get(scene) else {},
        )

    def joined(self, other: "Curation") -> "Curation":
        """With the other's decisions too, except about a wording that this one has already settled."""
        result = self
        for scene, aliases in other.aliases.items():
            ours = self.aliases.get(scene, {})
            for into in dict.fromkeys(aliases.values()):
                fresh = [
                    alias
                    for alias in aliases.keys() - ours.keys() - set(ours.values())
                    if aliases[alias] == into
                ]
                result = result.merged(scene, fresh, into) if fresh else result
        for scene, names in other.ignored.items():
            result = result.ignoring(scene, (*result.ignored.get(scene, ()), *names))
        return result


def read_curation(entries: Mapping[str, Entry]) -> Curation:
    return _parsed(entries[CURATION_KEY].body if CURATION_KEY in entries else "{}")


@lru_cache(maxsize=16)
def _parsed(body: str) -> Curation:
    return Curation.model_validate_json(body)
