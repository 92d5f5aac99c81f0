"""Which of a scene's confirmed episodes it learns from. Every process that sees the same data picks the same ones."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Mask
from casegraph.core.values import Conditions
from casegraph.graph_model.models import Episode
from casegraph.index.scene import Part, SceneView
from casegraph.stores.store import StoredEpisode

MAX_EXAMPLES = 4000
_KEPT_OF_EACH_CAUSE = 8
_STEP = 32
"""The cut moves when the scene has grown by one part in this many."""


class Example(NamedTuple):
    """What an episode teaches. Nothing written after its cause was known is in it."""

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
        early = (catalog.confirmed_at < time) | (
            (catalog.confirmed_at == time) & (catalog.shuffle <= shuffle)
        )
        within: Mask = part.teaching & early
        return within

    def holds(self, part: Part, position: int) -> bool:
        catalog = part.segment.catalog
        return (int(catalog.confirmed_at[position]), int(catalog.shuffle[position])) <= self.last


@lru_cache(maxsize=256)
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
    if (standing := _measured(scene, previous.last)).size == size:
        return standing
    times = np.concatenate(
        [part.segment.catalog.confirmed_at[part.teaching] for part in scene.parts]
    )
    shuffles = np.concatenate([part.segment.catalog.shuffle[part.teaching] for part in scene.parts])
    time = np.partition(times, size - 1)[size - 1]
    shuffle = np.sort(shuffles[times == time])[size - 1 - int((times < time).sum())]
    return _measured(scene, (int(time), int(shuffle)))


def examples(scene: SceneView, cut: Cut, ignored: Collection[str]) -> list[Example]:
    """At most `MAX_EXAMPLES` from within the cut, oldest first: the latest few of each cause, then the latest."""
    codes = {cause: code for code, cause in enumerate(scene.taught_causes)}
    found = []
    for number, part in enumerate(scene.parts):
        catalog, positions = part.segment.catalog, np.flatnonzero(cut.within(part))
        cause = np.array([codes.get(name, -1) for name in catalog.causes], np.int64)[
            catalog.cause[positions]
        ]
        place = catalog.confirmed_at[positions], catalog.shuffle[positions]
        found.append(np.array([*place, cause, np.full(len(positions), number), positions]))
    time, shuffle, cause, part_of, position = np.hstack(found)
    newest = np.lexsort((shuffle, time))[::-1]
    by_cause = np.argsort(cause[newest], kind="stable")
    grouped = cause[newest][by_cause]
    spare = np.empty(len(newest), bool)
    spare[by_cause] = np.arange(len(newest)) - grouped.searchsorted(grouped) >= _KEPT_OF_EACH_CAUSE
    chosen = newest[np.sort(np.argsort(spare, kind="stable")[:MAX_EXAMPLES])[::-1]]
    return [_example(scene.parts[part_of[at]], int(position[at]), ignored) for at in chosen]


def opening_vector(stored: StoredEpisode, episode: Episode) -> NDArray[np.float32]:
    flat = np.frombuffer(stored.vectors, "<f4")
    return flat[: len(flat) // len(episode.texts)] if episode.text else flat[:0]


def _example(part: Part, position: int, ignored: Collection[str]) -> Example:
    stored = part.segment.stored(position)
    episode = stored.episode()
    known = {
        name: value
        for name, value in sorted(episode.conditions_when_confirmed.items())
        if name not in ignored
    }
    return Example(episode.text, opening_vector(stored, episode), known, episode.cause or "")


def _count(part: Part) -> int:
    if "teaching" not in part.memo:
        part.memo["teaching"] = int(np.count_nonzero(part.teaching))
    count: int = part.memo["teaching"]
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
