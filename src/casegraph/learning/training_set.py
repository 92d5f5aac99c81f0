"""All that a scene's models are a function of. Equal data gives every process an equal one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import hash_of
from casegraph.core.lazy import lazy_property
from casegraph.core.values import Conditions
from casegraph.embedding.vector_space import opening_vector
from casegraph.index.hits import Place
from casegraph.index.scene import SceneView
from casegraph.index.teachers import Cut, Taught
from casegraph.recall.setting import SceneSetting
from casegraph.stores.store import Entry

MAX_EXAMPLES = 4000
"""The kernel members need memory by the square of this, and time by its cube."""
_KEPT_OF_EACH_CAUSE = 8
"""However old they are, so that a rare cause stays known, with enough to hold one out."""
_GROWTH_STEP = 32
"""The cut moves when the scene has grown by one part in this many, or about 3%."""


class Example(NamedTuple):
    """What an episode teaches. Nothing written after its cause was known is in it."""

    text: str
    vector: NDArray[np.float32]
    conditions: Conditions
    cause: str


@dataclass(frozen=True)
class TrainingSet:
    scene: SceneView
    cut: Cut
    setting: SceneSetting

    @classmethod
    def of(cls, scene: SceneView, entries: Mapping[str, Entry]) -> "TrainingSet":
        cut = scene.teachers.cut(cut_size(scene.teachers.count))
        return cls(scene, cut, SceneSetting.of(scene.name, entries))

    @lazy_property
    def name(self) -> str:
        """Equal for equal training sets."""
        return f"{hash_of(repr((self.cut, self.setting.digest)).encode()):016x}"

    @lazy_property
    def taught(self) -> Taught:
        return self._chosen[1]

    @lazy_property
    def examples(self) -> list[Example]:
        """Oldest first."""
        return [self._example(place) for place in self._chosen[0]]

    @lazy_property
    def _chosen(self) -> tuple[list[Place], Taught]:
        return self.scene.teachers.choose(self.cut, MAX_EXAMPLES, _KEPT_OF_EACH_CAUSE)

    def _example(self, place: Place) -> Example:
        stored = self.scene.stored(place)
        episode = stored.episode()
        known = self.setting.without_ignored(
            dict(sorted(episode.conditions_when_confirmed.items()))
        )
        return Example(episode.text, opening_vector(stored, episode), known, episode.cause or "")


@lru_cache(maxsize=256)
def cut_size(teachers: int) -> int:
    size = min(teachers, _GROWTH_STEP)
    while (larger := size + max(1, size // _GROWTH_STEP)) <= teachers:
        size = larger
    return size
