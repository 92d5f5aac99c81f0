"""Checks that each episode exists once and whole, and that each file matches its checksum."""

from collections.abc import Callable, Iterator

import numpy as np
from pydantic import ValidationError, computed_field

from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.sweeper import unknown_files
from casegraph.core.keys import id_key
from casegraph.core.postings import Longs
from casegraph.core.validation import Model
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId, read_embedder_id
from casegraph.errors import ColdFileError, StoreError, StoreUnavailableError
from casegraph.index.tenant import read_hot_store
from casegraph.recording.importer import Progress
from casegraph.stores.store import StoredEpisode
from casegraph.upkeep.eraser import Eraser


class Verification(Model):
    """`notes` are no fault, but good to know, such as a stranger's file in the cold folder."""

    hot: int = 0
    cold: int = 0
    files: int = 0
    problems: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.problems


def verify(
    mover: Mover, eraser: Eraser, audit: Callable[[], list[str]], progress: Progress
) -> Verification:
    """`audit` says what is wrong with the other stores."""
    try:
        # First, as whatever else met a damaged cache file would replace it in silence.
        damaged = [
            f"The cache file {path} was damaged. It is deleted, and will be rebuilt when needed."
            for path in mover.tier.cache_folder.drop_damaged()
        ]
        found = _verify(mover, eraser, progress)
        return found.model_copy(update={"problems": (*found.problems, *damaged, *audit())})
    except StoreUnavailableError:
        raise
    except StoreError as error:
        return Verification(problems=(str(error),))


def _verify(mover: Mover, eraser: Eraser, progress: Progress) -> Verification:
    tier, store, tenant = mover.tier, mover.writer.store, mover.writer.tenant
    sound: dict[str, Longs] = {}
    while True:
        hot, entries = read_hot_store(store, tenant)
        state, mark = tier.state_of(entries), read_embedder_id(entries.get(EMBEDDER_KEY))
        problems, faulty = (
            [fault for stored in hot for fault in _faults(stored, mark, "the hot store")],
            [],
        )
        for done, file in enumerate(state.live.values()):
            progress("Verifying", done, len(state.live))
            if file.id not in sound:
                try:
                    rows = tier.files.read(file)
                except ColdFileError as error:
                    problems.append(str(error))
                    faulty.append(file.id)
                    continue
                where = tier.files.folder.locate(file.path)
                problems += [
                    f
                    for row, stored in enumerate(rows)
                    if row not in file.dead
                    for f in _faults(stored, mark, where)
                ]
                sound[file.id] = np.array([id_key(stored.id) for stored in rows], np.int64)
        if all(id in tier.current().live for id in faulty):
            break

    live = [
        np.delete(sound[id], np.array(file.dead_rows, np.int64))
        for id, file in state.live.items()
        if id in sound
    ]
    keys = np.concatenate([np.array([id_key(stored.id) for stored in hot], np.int64), *live])
    if twice := len(keys) - len(np.unique(keys)):
        problems.append(f"{twice:,} episodes exist more than once.")
    if revived := int(state.erased(keys).sum()):
        problems.append(f"{revived:,} erased episodes exist again.")
    problems += store.audit(tenant)

    notes = [f"{path} is not in the manifest." for path in unknown_files(mover)]
    residue = [] if faulty else eraser.residue()
    if unfinished := [receipt.id for receipt in eraser.receipts() if not receipt.finished]:
        notes += [
            f"Erasure {id} is not finished. `casegraph erase --resume` or the sweep finishes it."
            for id in unfinished
        ]
    elif residue:
        # An erasure that was under way at the first look may have finished since.
        problems += eraser.residue()
    counts = dict(hot=len(hot), cold=len(keys) - len(hot), files=len(state.live))
    return Verification(**counts, problems=tuple(problems), notes=tuple(notes))


def _faults(stored: StoredEpisode, mark: EmbedderId | None, where: str) -> Iterator[str]:
    try:
        episode = stored.episode()
    except ValidationError:
        yield f"Episode {stored.id!r} in {where} cannot be read."
        return
    if (episode.id, episode.scene) != (stored.id, stored.scene):
        yield f"Episode {stored.id!r} in {where} holds another's record."
    whole = len(stored.vectors) == 4 * len(episode.texts) * (mark.width if mark else 0)
    if (mark is None or mark.complete) and not (
        whole and (not stored.vectors or (mark and stored.embedder == mark.fingerprint))
    ):
        yield f"Episode {stored.id!r} in {where} lacks vectors, or has another embedder's."
