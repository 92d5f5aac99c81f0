"""Which of a scene's confirmed episodes it learns from. Every process that sees the same data picks the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.graph_model.values import Conditions
from casegraph.recall.postings import Mask
from casegraph.recall.scene_index import Part, SceneView

MAX_EXAMPLES = 4000
_STEP = 20
"""The cut moves when the scene has grown by a twentieth."""


class Example(NamedTuple):
    """What an episode teaches. Nothing written after its cause was known is in it."""

    id: str
    text: str
    vector: NDArray[np.float32]
    conditions: Conditions
    cause: str


@dataclass(frozen=True)
class Cut:
    """The first `size` confirmed episodes, in order of confirmation. `last` is the place of the last of them."""

    size: int = 0
    last: tuple[int, int] = (np.iinfo(np.int64).min, 0)
    digest: int = 0

    def within(self, part: Part) -> Mask:
        catalog, (time, shuffle) = part.segment.catalog, self.last
        early = (catalog.confirmed_at < time) | ((catalog.confirmed_at == time) & (catalog.shuffle <= shuffle))
        within: Mask = part.confirmed & early
        return within


def cut_size(confirmed: int) -> int:
    size = min(confirmed, _STEP)
    while (larger := size + max(1, size // _STEP)) <= confirmed:
        size = larger
    return size


def cut_of(scene: SceneView, previous: Cut) -> Cut:
    """The scene's cut. `previous` only saves time when it still stands."""
    size = cut_size(sum(_count(part) for part in scene.parts))
    if size == 0:
        return Cut()
    if _measured(scene, previous.last).size == size:
        return _measured(scene, previous.last)
    times = np.concatenate([part.segment.catalog.confirmed_at[part.confirmed] for part in scene.parts])
    shuffles = np.concatenate([part.segment.catalog.shuffle[part.confirmed] for part in scene.parts])
    time = np.partition(times, size - 1)[size - 1]
    shuffle = np.sort(shuffles[times == time])[size - 1 - int((times < time).sum())]
    return _measured(scene, (int(time), int(shuffle)))


def examples(scene: SceneView, cut: Cut) -> list[Example]:
    """The latest `MAX_EXAMPLES` episodes within the cut, oldest first."""
    found = sorted(_places(scene, cut))[-MAX_EXAMPLES:]
    return [example(scene.parts[part], position) for _, _, part, position in found]


def example(part: Part, position: int) -> Example:
    stored = part.segment.stored(position)
    episode = stored.episode()
    flat = np.frombuffer(stored.vectors, "<f4")
    vector = flat[: len(flat) // len(episode.texts)] if episode.text else flat[:0]
    return Example(episode.id, episode.text, vector, episode.conditions_when_confirmed, episode.cause or "")


def _places(scene: SceneView, cut: Cut) -> Iterator[tuple[int, int, int, int]]:
    for number, part in enumerate(scene.parts):
        catalog = part.segment.catalog
        for position in np.flatnonzero(cut.within(part)).tolist():
            yield int(catalog.confirmed_at[position]), int(catalog.shuffle[position]), number, position


def _count(part: Part) -> int:
    if "confirmed" not in part.memo:
        part.memo["confirmed"] = int(part.confirmed.sum())
    count: int = part.memo["confirmed"]
    return count


def _measured(scene: SceneView, last: tuple[int, int]) -> Cut:
    size = digest = 0
    for part in scene.parts:
        if last not in part.memo:
            taught = part.segment.catalog.teaches[Cut(last=last).within(part)]
            part.memo[last] = len(taught), int(np.bitwise_xor.reduce(taught))
        size += part.memo[last][0]
        digest ^= part.memo[last][1]
    return Cut(size, last, digest)
