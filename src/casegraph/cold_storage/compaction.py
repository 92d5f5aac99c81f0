"""Joins each partition's small cold files, and rewrites those with many dead rows."""

from collections import defaultdict
from collections.abc import Sequence

from casegraph.cold_storage.manifest import ColdFile, Partition
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.rebalancing import ARCHIVE_BATCH
from casegraph.cold_storage.scene_bundles import BUNDLE_ROWS
from casegraph.cold_storage.state import ColdState
from casegraph.cold_storage.upkeep import warm
from casegraph.recording.importer import Progress

_FILE_BYTES = 128_000_000
"""The most in a joined file. By judgement, as it is written in memory."""
_DEAD_SHARE = 0.2
"""A file with this share of dead rows is rewritten even alone. By judgement."""
_LOPSIDED = 4
"""A file is not joined to others that it outweighs this many times over. By judgement."""


def compact(mover: Mover, progress: Progress) -> int:
    """Returns how many files were replaced."""
    groups = [group for group in _groups(mover.tier.current()) if _is_worth_rewriting(group)]
    replaced = 0
    for done, group in enumerate(groups):
        progress("Compacting", done, len(groups))
        if mover.rewrite(group):
            replaced += len(group)
    warm(mover, sorted({group[0].partition.scene for group in groups}), progress)
    return replaced


def _groups(state: ColdState) -> list[list[ColdFile]]:
    """Every live file, with those that it may be joined to: of one partition and one embedder."""
    alike: dict[tuple[Partition, str], list[list[ColdFile]]] = defaultdict(list)
    for file in sorted(state.live.values(), key=lambda file: (file.live_rows, file.id)):
        groups = alike[file.partition, file.embedder]
        if groups and _may_join(file, groups[-1]):
            groups[-1].append(file)
        else:
            groups.append([file])
    return [group for groups in alike.values() for group in groups]


def _may_join(file: ColdFile, group: Sequence[ColdFile]) -> bool:
    rows = sum(each.live_rows for each in group)
    size = sum(each.size for each in group)
    # A large file is not rewritten for the sake of a few new rows.
    if file.live_rows > max(_LOPSIDED * rows, ARCHIVE_BATCH):
        return False
    return rows + file.live_rows <= BUNDLE_ROWS and size + file.size <= _FILE_BYTES


def _is_worth_rewriting(group: Sequence[ColdFile]) -> bool:
    if len(group) > 1:
        return True
    (file,) = group
    return len(file.dead_rows) >= _DEAD_SHARE * file.rows
