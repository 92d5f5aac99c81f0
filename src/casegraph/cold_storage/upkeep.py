"""Deciding what to move: rebalancing, compaction, and rewriting the files that a change has made stale."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from casegraph.cold_storage.cache import BUNDLE_ROWS
from casegraph.cold_storage.manifest import ColdFile, Partition
from casegraph.cold_storage.mover import Mover, Rows, partition_of
from casegraph.cold_storage.pins import pinned
from casegraph.cold_storage.tier import ColdState
from casegraph.core.keys import id_key
from casegraph.core.validation import Model
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.steps import revised, with_aliases
from casegraph.recording.importer import Progress
from casegraph.settings import Settings
from casegraph.stores.paging import in_batches
from casegraph.stores.store import BATCH_BYTES, StoredEpisode, hot_episodes

_ARCHIVE_BATCH = 1000
"""One transaction deletes this many trajectories, and every writer waits for it."""
_ARCHIVE_BYTES = BATCH_BYTES // 2
"""So that the store seldom refuses a batch, though its last episode passes this."""
_FILE_BYTES = 128_000_000
_DEAD_SHARE = 0.2


class Rebalanced(Model):
    """In a dry run, what would move."""

    archived: int
    restored: int


def rebalance(
    mover: Mover, often: set[int], settings: Settings, dry_run: bool, progress: Progress
) -> Rebalanced:
    now, hot_for = mover.clock(), timedelta(days=settings.hot_days)
    kept = often | pinned(mover.tier.entries())

    def qualifies(episode: Episode) -> bool:
        # A time far in the future is no more recent than one far in the past.
        is_recent = abs(now - episode.time) < hot_for
        return episode.cause is not None and not is_recent and id_key(episode.id) not in kept

    batches: dict[Partition, list[list[str]]] = defaultdict(lambda: [[]])
    sizes: dict[Partition, int] = defaultdict(int)
    for seen, stored in enumerate(hot_episodes(mover.writer.store, mover.writer.tenant), 1):
        if qualifies(episode := stored.episode()):
            partition = partition_of(episode)
            if len(batches[partition][-1]) >= _ARCHIVE_BATCH or sizes[partition] >= _ARCHIVE_BYTES:
                batches[partition].append([])
                sizes[partition] = 0
            batches[partition][-1].append(stored.id)
            sizes[partition] += stored.size
        if seen % 1000 == 0:
            progress("Choosing", seen, None)
    total = len({id for groups in batches.values() for ids in groups for id in ids})
    wanted_back = mover.tier.reading(lambda state: cold_ids(mover, state, sorted(often)))
    if dry_run:
        return Rebalanced(archived=total, restored=len(wanted_back))

    archived = 0
    for partition in sorted(batches):
        for ids in batches[partition]:
            archive = partial(mover.archive, partition, qualifies=qualifies)
            archived += sum(in_batches(ids, archive, _ARCHIVE_BATCH))
            progress("Archiving", archived, total)
    restored = len(mover.restore(wanted_back))
    warm(mover, sorted({partition.scene for partition in batches}), progress)
    return Rebalanced(archived=archived, restored=restored)


def warm(mover: Mover, scenes: Sequence[str], progress: Progress) -> None:
    """Index new files now, so that the next question on this machine does not wait for it."""
    for done, scene in enumerate(scenes):
        progress("Indexing", done, len(scenes))
        mover.tier.reading(lambda state: state.parts(scene))  # noqa: B023


def cold_ids(mover: Mover, state: ColdState, keys: Sequence[int]) -> list[str]:
    """The cold episodes that have one of these keys."""
    rows: dict[str, list[int]] = defaultdict(list)
    for _, file, row in state.rows(np.array(keys, np.int64)):
        rows[file.id].append(row)
    return [
        name[0]
        for id in rows
        for name in map(mover.tier.files.names(state.live[id]).__getitem__, rows[id])
    ]


def compact(mover: Mover, progress: Progress) -> int:
    """Join each partition's small files, and rewrite those with many dead rows. Returns how many were replaced."""
    groups = [
        group
        for group in _joinable(mover.tier.current())
        if len(group) > 1 or len(group[0].dead_rows) >= _DEAD_SHARE * group[0].rows
    ]
    replaced = 0
    for done, group in enumerate(groups):
        progress("Compacting", done, len(groups))
        replaced += len(group) * mover.rewrite(group)
    warm(mover, sorted({group[0].partition.scene for group in groups}), progress)
    return replaced


def rewrite_all(
    mover: Mover,
    stale: Callable[[ColdState], Sequence[ColdFile]],
    change: Callable[[Rows], Rows] = lambda rows: rows,
) -> int:
    """Rewrite files until none is stale, whatever else moves meanwhile. Returns how many live rows that touched."""
    rows = 0
    while files := mover.tier.reading(stale):
        rows += sum(file.live_rows for file in files if mover.rewrite([file], change))
    return rows


def rename_causes(mover: Mover, ids: Sequence[str], curation: Curation) -> int:
    """Apply aliases to these cold episodes by rewriting their files, so that a merge does not flood the hot store."""

    def renamed(stored: StoredEpisode) -> StoredEpisode:
        episode = stored.episode()
        named = with_aliases(episode, curation)
        return stored if named is episode else stored._replace(record=revised(named).to_record())

    keys = np.array([id_key(id) for id in ids], np.int64)
    files = mover.tier.reading(lambda state: Counter(file for _, file, _ in state.rows(keys)))
    return sum(
        count
        for file, count in files.items()
        if mover.rewrite([file], lambda rows: [*map(renamed, rows)])
    )


def _joinable(state: ColdState) -> Iterator[list[ColdFile]]:
    alike: dict[tuple[Partition, str], list[list[ColdFile]]] = defaultdict(lambda: [[]])
    for file in sorted(state.live.values(), key=lambda file: (file.live_rows, file.id)):
        groups = alike[file.partition, file.embedder]
        joined = [*groups[-1], file]
        # A large file is not rewritten for the sake of a few new rows.
        lopsided = file.live_rows > max(
            4 * sum(each.live_rows for each in groups[-1]), _ARCHIVE_BATCH
        )
        too_large = (
            sum(each.live_rows for each in joined) > BUNDLE_ROWS
            or sum(each.size for each in joined) > _FILE_BYTES
        )
        if groups[-1] and (lopsided or too_large):
            groups.append([])
        groups[-1].append(file)
    return (group for groups in alike.values() for group in groups)
