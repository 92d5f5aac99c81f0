"""All that a scene's models are a function of. Equal data gives every process an equal one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from statistics import mean
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import hash_of
from casegraph.core.lazy import lazy_property
from casegraph.core.values import Conditions
from casegraph.embedding.vector_space import opening_vector
from casegraph.graph_model.findings import findings_in
from casegraph.graph_model.signals import Telemetry
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.hits import Place
from casegraph.index.scene import SceneView
from casegraph.index.teachers import Chosen, Cut
from casegraph.recall.setting import SceneSetting
from casegraph.recall.statistics import FEWEST_QUESTIONS
from casegraph.stores.store import Entry

MAX_EXAMPLES = 4000
"""The kernel members need memory by the square of this, and time by its cube."""
MAX_HISTORY = 200_000
"""The linear member needs both in proportion to this. The benchmarks give them at half of it."""
_KEPT_OF_EACH_CAUSE = 8
"""However old they are, so that a rare cause stays known, with enough to hold one out."""
_GROWTH_STEP = 32
"""The cut moves when the scene has grown by one part in this many, or about 3%."""
_NONE: Mapping[str, int] = MappingProxyType({})


class Example(NamedTuple):
    """What an episode teaches. Its text and conditions were written before its cause was known."""

    text: str
    vector: NDArray[np.float32]
    conditions: Conditions
    cause: str
    found_at: Mapping[str, int] = _NONE
    """The step that first gave each condition, for those that the opening lacked."""
    empty: Mapping[str, int] = _NONE
    """Likewise for each that was looked at, with nothing found."""
    time: datetime | None = None
    findings: Sequence[str] = ()
    detail: str = ""
    action: str = ""
    """These three only teach what a finding's words mean."""
    telemetry: Telemetry | None = None
    component: str | None = None
    """These two only teach where a fault lies."""

    @property
    def steps(self) -> int:
        """The last that found something out."""
        return max([0, *self.found_at.values(), *self.empty.values()])


@dataclass(frozen=True)
class Older:
    """The history before the examples. It can be read once, as it may not fit in memory."""

    count: int
    causes: Mapping[str, int]
    examples: Iterable[Example]


NO_OLDER = Older(0, _NONE, ())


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
    def examples(self) -> list[Example]:
        """The latest, oldest first. Near-twins are one example."""
        examples = [self._example(place) for place in self.sample.places]
        if len(examples) < FEWEST_QUESTIONS:
            # Nothing is held out of so few, and SciPy stays out of a small scene's questions.
            return examples
        from casegraph.learning.twins import twin_groups

        events: dict[int, list[Example]] = {}
        for group, example in zip(twin_groups(examples).tolist(), examples, strict=True):
            # Taken out and put back, so that an event stands where its last episode does.
            events[group] = [*events.pop(group, []), example]
        return [_as_one(twins) for twins in events.values()]

    @lazy_property
    def sample(self) -> Chosen:
        """What every member is taught."""
        return self.scene.teachers.choose(self.cut, MAX_EXAMPLES, _KEPT_OF_EACH_CAUSE)

    @lazy_property
    def history(self) -> Chosen:
        """What the linear member is taught. It includes the sample."""
        if self.cut.size <= MAX_EXAMPLES:
            return self.sample
        return self.scene.teachers.choose(self.cut, MAX_HISTORY, _KEPT_OF_EACH_CAUSE)

    def older(self) -> Older:
        sampled = set(self.sample.places)
        places = [place for place in self.history.places if place not in sampled]
        causes = Counter(map(self.scene.teachers.cause_at, places))
        return Older(len(places), causes, map(self._example, places))

    def _example(self, place: Place) -> Example:
        stored = self.scene.stored(place)
        episode = stored.episode()
        known = dict(sorted(episode.conditions_when_confirmed.items()))
        found_at, empty = episode.findings_when_confirmed()
        return Example(
            text=episode.text,
            vector=opening_vector(stored, episode),
            conditions=self.setting.without_ignored(known),
            cause=episode.cause or "",
            found_at=self.setting.without_ignored(found_at),
            empty=self.setting.without_ignored(empty),
            time=episode.time,
            findings=findings_in(confirmed_part(episode) or episode),
            detail=episode.detail or "",
            action=episode.action or "",
            telemetry=episode.telemetry_when_confirmed,
            component=episode.component,
        )


def _as_one(twins: Sequence[Example]) -> Example:
    """The last of them, with each measurement the mean of theirs, which has less noise than any."""
    last = twins[-1]
    if len(twins) == 1:
        return last
    conditions = dict(last.conditions)
    for name in conditions:
        values = [twin.conditions.get(name) for twin in twins]
        numbers = [value for value in values if isinstance(value, float)]
        if len(numbers) == len(values):
            conditions[name] = mean(numbers)
    return last._replace(conditions=conditions)


@lru_cache(maxsize=256)
def cut_size(teachers: int) -> int:
    size = min(teachers, _GROWTH_STEP)
    while (larger := size + max(1, size // _GROWTH_STEP)) <= teachers:
        size = larger
    return size
