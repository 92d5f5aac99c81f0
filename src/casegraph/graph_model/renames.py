"""The former names of scenes and conditions, and what a rename does to episodes and curation."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import TypeVar

from pydantic import Field

from casegraph.core.names import name_key
from casegraph.core.validation import Model
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.entries import HasBody
from casegraph.graph_model.models import Decision, Episode

T = TypeVar("T")

RENAMES_KEY = "renames"
_TENANTS_CACHED = 16
"""By judgement. A miss costs only one parse."""


class Renames(Model):
    """Each former name leads straight to the present one, in any letter case or spacing."""

    scenes: dict[str, str] = Field(default_factory=dict)
    conditions: dict[str, dict[str, str]] = Field(default_factory=dict)
    """By the scene's present name."""

    def scene(self, name: str) -> str:
        return _present(self.scenes, name)

    def condition(self, scene: str, name: str) -> str:
        return _present(self.conditions.get(scene, {}), name)

    def of_conditions(self, scene: str, given: dict[str, T]) -> dict[str, T]:
        """Under their present names. A value that was given under that name beats the others."""
        if scene not in self.conditions:
            return given
        renamed: dict[str, T] = {}
        for name, value in given.items():
            present = self.condition(scene, name)
            if present == name or present not in renamed:
                renamed[present] = value
        return renamed

    def former_scenes(self, scene: str) -> list[str]:
        return [old for old, new in self.scenes.items() if new == scene]

    def applied(self, episode: Episode) -> Episode:
        """In the present names. It is the same object if it already was."""
        scene = self.scene(episode.scene)
        if scene != episode.scene:
            episode = episode.model_copy(update={"scene": scene})
        if scene not in self.conditions:
            return episode
        written = episode.with_added_conditions()
        steps = tuple(self._step(scene, step) for step in written.decisions)
        if steps == written.decisions:
            return episode
        return written.model_copy(update={"decisions": steps}).with_known_conditions()

    def with_scene(self, old: str, new: str, others: Collection[str]) -> "Renames":
        conditions = {scene: names for scene, names in self.conditions.items() if scene != old}
        for former, present in self.conditions.get(old, {}).items():
            ours = conditions.get(new, {})
            if former not in ours and former not in ours.values():
                conditions[new] = ours | {former: _present(ours, present)}
        return Renames(scenes=_with(self.scenes, old, new, others), conditions=conditions)

    def with_condition(self, scene: str, old: str, new: str, others: Collection[str]) -> "Renames":
        names = _with(self.conditions.get(scene, {}), old, new, others)
        return Renames(scenes=self.scenes, conditions=self.conditions | {scene: names})

    def without_scene(self, scene: str) -> "Renames":
        return self.retained(lambda held, condition: held != scene)

    def retained(self, is_held: Callable[[str, str | None], bool]) -> "Renames":
        """Only those that lead to a scene, or to a scene's condition, that is held."""
        conditions = {
            scene: {old: new for old, new in names.items() if is_held(scene, new)}
            for scene, names in self.conditions.items()
        }
        return Renames(
            scenes={old: new for old, new in self.scenes.items() if is_held(new, None)},
            conditions={scene: names for scene, names in conditions.items() if names},
        )

    def _step(self, scene: str, step: Decision) -> Decision:
        def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(self.condition(scene, name) for name in names))

        read = step.telemetry
        if read:
            read = read.model_copy(update={"conditions": renamed(read.conditions)})
        changes = {
            "conditions": self.of_conditions(scene, step.conditions),
            "added": renamed(step.added),
            "empty": renamed(step.empty),
            "telemetry": read,
        }
        return step.model_copy(update=changes)


def read_renames(entries: Mapping[str, HasBody]) -> Renames:
    return _parsed(entries[RENAMES_KEY].body if RENAMES_KEY in entries else "{}")


def without_scene(curation: Curation, scene: str) -> Curation:
    kept = {
        field: {name: decided for name, decided in by_scene.items() if name != scene}
        for field, by_scene in curation
    }
    return curation.model_copy(update=kept)


def with_renamed_scene(curation: Curation, old: str, new: str) -> Curation:
    """Where both scenes have decided about one thing, the new one's decision stands."""
    return without_scene(curation, old).joined(curation.of_scene(old, renamed=new))


def with_renamed_conditions(curation: Curation, scene: str, renames: Renames) -> Curation:
    """A condition is ignored if it was under any of its names, as it may give the cause away."""
    if scene in curation.ignored:
        ignored = [renames.condition(scene, name) for name in curation.ignored[scene]]
        curation = curation.ignoring(scene, ignored)
    return curation.with_costs(scene, renames.of_conditions(scene, curation.costs.get(scene, {})))


def _present(renames: Mapping[str, str], name: str) -> str:
    if not renames or name in renames:
        return renames.get(name, name)
    key = name_key(name)
    return next((new for old, new in renames.items() if name_key(old) == key), name)


def _with(
    renames: Mapping[str, str], old: str, new: str, others: Collection[str]
) -> dict[str, str]:
    """Of `others`, one that only its spelling holds apart, as `MW` from `mW`, keeps its name."""
    kept = {
        former: new if present == old else present
        for former, present in renames.items()
        if name_key(former) != name_key(new)
    }
    apart = {name: name for name in others if name != old and name_key(name) == name_key(old)}
    return kept | {old: new} | apart


@lru_cache(maxsize=_TENANTS_CACHED)
def _parsed(body: str) -> Renames:
    return Renames.model_validate_json(body)
