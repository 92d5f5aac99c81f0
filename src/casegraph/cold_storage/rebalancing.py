"""Decides which episodes belong in which tier, and moves them there."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from casegraph.cold_storage.manifest import Partition
from casegraph.cold_storage.mover import Mover, partition_of
from casegraph.cold_storage.pins import pinned
from casegraph.cold_storage.upkeep import cold_ids, warm
from casegraph.core.keys import id_key
from casegraph.core.validation import Model
from casegraph.graph_model.models import Episode
from casegraph.recording.importer import Progress
from casegraph.settings import Settings
from casegraph.stores.paging import in_batches
from casegraph.stores.store import BATCH_BYTES, hot_episodes

ARCHIVE_BATCH = 1000
"""By judgement. One transaction deletes this many trajectories, and every writer waits for it."""
_ARCHIVE_BYTES = BATCH_BYTES // 2
"""So that the store seldom refuses a batch, though its last episode passes this."""
_EPISODES_BETWEEN_REPORTS = 1000
"""By judgement: progress is shown, and a stop is noticed, several times a second."""


class Rebalanced(Model):
    """In a dry run, what would move."""

    archived: int
    restored: int


@dataclass
class _ArchiveBatch:
    ids: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def is_full(self) -> bool:
        return len(self.ids) >= ARCHIVE_BATCH or self.size >= _ARCHIVE_BYTES


def rebalance(
    mover: Mover, often_used: set[int], settings: Settings, dry_run: bool, progress: Progress
) -> Rebalanced:
    """`often_used` holds the keys of ids. Those episodes stay hot, or come back."""
    now = mover.clock()
    hot_for = timedelta(days=settings.hot_days)
    kept = often_used | pinned(mover.tier.entries())

    def qualifies(episode: Episode) -> bool:
        # A time far in the future is no more recent than one far in the past.
        is_recent = abs(now - episode.time) < hot_for
        return episode.cause is not None and not is_recent and id_key(episode.id) not in kept

    batches = _batches(mover, qualifies, progress)
    # An episode that is written during the scan is met twice.
    total = len({id for group in batches.values() for batch in group for id in batch.ids})
    wanted_back = mover.tier.reading(lambda state: cold_ids(mover, state, sorted(often_used)))
    if dry_run:
        return Rebalanced(archived=total, restored=len(wanted_back))

    archived = 0
    for partition in sorted(batches):
        archive = partial(mover.archive, partition, qualifies=qualifies)
        for batch in batches[partition]:
            archived += sum(in_batches(batch.ids, archive, ARCHIVE_BATCH))
            progress("Archiving", archived, total)
    restored = len(mover.restore(wanted_back))
    warm(mover, sorted({partition.scene for partition in batches}), progress)
    return Rebalanced(archived=archived, restored=restored)


def _batches(
    mover: Mover, qualifies: Callable[[Episode], bool], progress: Progress
) -> dict[Partition, list[_ArchiveBatch]]:
    """The hot episodes that qualify. Each batch becomes one file."""
    batches: dict[Partition, list[_ArchiveBatch]] = defaultdict(list)
    for seen, stored in enumerate(hot_episodes(mover.writer.store, mover.writer.tenant), 1):
        episode = stored.episode()
        if qualifies(episode):
            group = batches[partition_of(episode)]
            if not group or group[-1].is_full:
                group.append(_ArchiveBatch())
            group[-1].ids.append(stored.id)
            group[-1].size += stored.size
        if seen % _EPISODES_BETWEEN_REPORTS == 0:
            progress("Choosing", seen, None)
    return batches
