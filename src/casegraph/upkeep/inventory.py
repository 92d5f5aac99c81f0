"""What each tier holds."""

from collections import Counter

from casegraph.cold_storage.manifest import FIRINGS
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.pins import pinned
from casegraph.cold_storage.tier import ColdTier
from casegraph.core.validation import Model
from casegraph.index.tenant import Index
from casegraph.stores.store import hot_episodes


class Stats(Model):
    hot: int
    cold: int
    open: int
    pinned: int
    erased: int
    hot_bytes: int
    """Of records and vectors, without the store's own overhead."""
    cold_bytes: int
    cold_files: int
    dead_rows: int
    scenes: dict[str, dict[str, int]]


class SceneSize(Model):
    name: str
    hot: int
    cold: int


class Sizes(Model):
    """The part of `Stats` that is known without reading an episode."""

    scenes: tuple[SceneSize, ...]
    cold_bytes: int
    cold_files: int

    @property
    def hot(self) -> int:
        return sum(scene.hot for scene in self.scenes)

    @property
    def cold(self) -> int:
        return sum(scene.cold for scene in self.scenes)


class LiveFile(Model):
    path: str
    dead_rows: tuple[int, ...]


def live_files(tier: ColdTier) -> list[LiveFile]:
    files = sorted(tier.current().live.values(), key=lambda file: file.path)
    locate = tier.files.folder.locate
    return [LiveFile(path=locate(file.path), dead_rows=file.dead_rows) for file in files]


def sizes(index: Index, tier: ColdTier) -> Sizes:
    scenes = tuple(
        SceneSize(name=scene.name, hot=scene.count("hot"), cold=scene.count("cold"))
        for scene in index.view().scenes
    )
    files = tier.current().live.values()
    return Sizes(scenes=scenes, cold_bytes=sum(file.size for file in files), cold_files=len(files))


def stats(mover: Mover) -> Stats:
    state = mover.tier.current()
    files = state.live.values()
    cold: Counter[str] = Counter()
    for file in files:
        cold[file.partition.scene] += file.live_rows

    hot: Counter[str] = Counter()
    hot_bytes = 0
    unresolved = 0
    for stored in hot_episodes(mover.writer.store, mover.writer.tenant):
        hot[stored.scene] += 1
        hot_bytes += stored.size
        if stored.episode().cause is None:
            unresolved += 1

    of_episodes = [each for each in state.tombstones.values() if each.erasure != FIRINGS]
    return Stats(
        hot=hot.total(),
        cold=cold.total(),
        open=unresolved,
        pinned=len(pinned(mover.tier.entries())),
        erased=sum(len(tombstones.keys) for tombstones in of_episodes),
        hot_bytes=hot_bytes,
        cold_bytes=sum(file.size for file in files),
        cold_files=len(files),
        dead_rows=sum(len(file.dead_rows) for file in files),
        # Adding counters leaves out a scene whose rows are all dead.
        scenes={name: {"hot": hot[name], "cold": cold[name]} for name in sorted(hot + cold)},
    )
