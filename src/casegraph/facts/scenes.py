"""When two spellings are one scene, for facts and for the settings that name scenes."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from casegraph.core.names import name_key
from casegraph.facts.models import EVERY_SCENE, Fact
from casegraph.settings import Settings

T = TypeVar("T")


def loose_key(scene: str) -> str:
    """Equal for all spellings that can be one scene, under any settings."""
    return name_key(scene.replace("_", " ").replace("-", " "))


class Scenes:
    """In a scene that the settings name, `_` and `-` count as spaces too."""

    def __init__(self, settings: Settings) -> None:
        named = (EVERY_SCENE, *settings.scene_priorities, *settings.escalation_words)
        self._named = {loose_key(scene) for scene in named}

    def key(self, scene: str) -> str:
        return loose_key(scene) if loose_key(scene) in self._named else name_key(scene)

    def facts_in(self, asked: Collection[str], facts: Sequence[Fact]) -> list[Fact]:
        """Where an older memory holds two spellings apart, each still means only itself."""
        exact = {fact.scene for fact in facts if fact.vouched and fact.scene in asked}
        keys = {self.key(scene) for scene in asked if scene not in exact}
        return [fact for fact in facts if fact.scene in exact or self.key(fact.scene) in keys]

    def respelled(self, setting: Mapping[str, T], facts: Sequence[Fact]) -> dict[str, T]:
        """A setting's entries for these facts' scenes, as the facts spell them."""
        by_key = {self.key(scene): entry for scene, entry in setting.items()}
        return {
            scene: setting.get(scene, by_key[self.key(scene)])
            for scene in {fact.scene for fact in facts}
            if self.key(scene) in by_key
        }
