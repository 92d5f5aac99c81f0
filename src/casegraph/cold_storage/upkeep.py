"""Steps that rebalancing, compaction, erasure and curation share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from casegraph.cold_storage.manifest import ColdFile
from casegraph.cold_storage.mover import Mover, Rows
from casegraph.cold_storage.state import ColdState
from casegraph.core.keys import id_key
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.steps import revised, with_aliases
from casegraph.recording.importer import Progress
from casegraph.stores.store import StoredEpisode


def warm(mover: Mover, scenes: Sequence[str], progress: Progress) -> None:
    """Index new files now, so that the next question on this machine does not wait for it."""
    for done, scene in enumerate(scenes):
        progress("Indexing", done, len(scenes))
        mover.tier.reading(partial(ColdState.parts, scene=scene))


def cold_ids(mover: Mover, state: ColdState, keys: Sequence[int]) -> list[str]:
    """The cold episodes that have one of these keys."""
    rows_by_file: dict[str, list[int]] = defaultdict(list)
    for found in state.live_rows(np.array(keys, np.int64)):
        rows_by_file[found.file.id].append(found.row)
    ids = []
    for file_id, rows in rows_by_file.items():
        names = mover.tier.files.names(state.live[file_id])
        ids += [names[row].id for row in rows]
    return ids


def rewrite_all(
    mover: Mover,
    stale: Callable[[ColdState], Sequence[ColdFile]],
    change: Callable[[Rows], Rows] = lambda rows: rows,
) -> int:
    """Rewrite files until none is stale, whatever else moves, and count their live rows."""
    rows = 0
    while files := mover.tier.reading(stale):
        for file in files:
            if mover.rewrite([file], change):
                rows += file.live_rows
    return rows


def rename_causes(mover: Mover, ids: Sequence[str], curation: Curation) -> int:
    """Apply aliases to these cold episodes, and return how many that reached.

    Their files are rewritten, so that a merge does not flood the hot store.
    """
    keys = np.array([id_key(id) for id in ids], np.int64)

    def episodes_by_file(state: ColdState) -> Counter[ColdFile]:
        return Counter(found.file for found in state.live_rows(keys))

    def renamed(rows: Rows) -> Rows:
        return [_with_aliases(stored, curation) for stored in rows]

    changed = 0
    for file, count in mover.tier.reading(episodes_by_file).items():
        if mover.rewrite([file], renamed):
            changed += count
    return changed


def _with_aliases(stored: StoredEpisode, curation: Curation) -> StoredEpisode:
    episode = stored.episode()
    renamed = with_aliases(episode, curation)
    if renamed is episode:
        return stored
    return stored._replace(record=revised(renamed).to_record())
