"""Checks that each episode exists once and whole, and that each file matches its checksum."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError, computed_field

from casegraph.cold_storage.manifest import ColdFile
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.state import ColdState
from casegraph.cold_storage.sweeper import unknown_files
from casegraph.core.keys import id_key
from casegraph.core.postings import Longs
from casegraph.core.validation import Model
from casegraph.core.workers import mapped
from casegraph.embedding.text_vectors import vector_counts
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId, read_embedder_id
from casegraph.errors import ColdFileError, StoreError, StoreUnavailableError
from casegraph.graph_model.duplicates import followed, holder_of
from casegraph.graph_model.signals import WindowRef
from casegraph.index.tenant import read_hot_store
from casegraph.recording.importer import Progress
from casegraph.stores.store import OutOfMemoryError, StoredEpisode, Wanted
from casegraph.upkeep.eraser import Eraser
from casegraph.upkeep.windows import WindowUpkeep

_FLOAT32_BYTES = 4
_CODE_BYTES = 1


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
    mover: Mover,
    eraser: Eraser,
    windows: WindowUpkeep,
    audit: Callable[[], list[str]],
    progress: Progress,
) -> Verification:
    """`audit` says what is wrong with the other stores."""
    try:
        # First, as whatever else met a damaged cache file would replace it in silence.
        damaged = [
            f"The cache file {path} was damaged. It is deleted, and will be rebuilt when needed."
            for path in mover.tier.cache_folder.drop_damaged()
        ]
        found = _verify(mover, eraser, windows, progress)
        return found.model_copy(update={"problems": (*found.problems, *damaged, *audit())})
    except (StoreUnavailableError, OutOfMemoryError):
        raise  # These say nothing of the data.
    except StoreError as error:
        return Verification(problems=(str(error),))


def _verify(
    mover: Mover, eraser: Eraser, windows: WindowUpkeep, progress: Progress
) -> Verification:
    census = _take_census(mover, progress)
    keys = np.concatenate([census.hot_keys, *census.cold_keys])
    problems = list(census.problems)
    keys.sort()
    repeated = np.count_nonzero(keys[1:] == keys[:-1])
    if repeated:
        problems.append(f"{repeated:,} episodes exist more than once.")
    revived = int(census.state.erased(keys).sum())
    if revived:
        problems.append(f"{revived:,} erased episodes exist again.")
    problems += mover.writer.store.audit(mover.writer.tenant)
    problems += windows.faults(census.windows, progress)

    notes = [f"{path} is not in the manifest." for path in unknown_files(mover)]
    if not census.problems:
        # An episode that cannot be read may name any window.
        notes += windows.orphan_notes()
        marker_problems, marker_notes = _check_markers(mover, census.markers)
        problems += marker_problems
        notes += marker_notes
    residue = [] if census.unreadable else eraser.residue()
    unfinished = [receipt.id for receipt in eraser.receipts() if not receipt.finished]
    notes += [
        f"Erasure {id} is not finished. `casegraph erase --resume` or the sweep finishes it."
        for id in unfinished
    ]
    if residue and not unfinished:
        # An erasure that was under way at the first look may have finished since.
        problems += eraser.residue()
    return Verification(
        hot=len(census.hot_keys),
        cold=len(keys) - len(census.hot_keys),
        files=len(census.state.live),
        problems=tuple(problems),
        notes=tuple(notes),
    )


def _check_markers(mover: Mover, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Problems and notes. An export made after an erasure has markers whose episode is missing."""
    lookup = mover.writer.episode
    problems = []
    notes = []
    for marker in filter(None, map(lookup, ids)):
        if not marker.duplicate_of or holder_of(marker, lookup):
            continue
        last = followed(marker, lookup)
        target = mover.writer.read(Wanted([last.duplicate_of or last.id]))
        merge = f"Episode {marker.id!r} was merged into {marker.duplicate_of!r}"
        if target.snapshot.episodes:
            problems.append(f"{merge}, which lacks its steps. Delete it, and import it again.")
        elif not target.erased:
            notes.append(f"{merge}, and no episode here holds its steps.")
    return problems, notes


@dataclass
class _Census:
    """Both tiers as of one moment: the keys of their episodes' ids, and what is wrong with them."""

    state: ColdState
    hot_keys: Longs
    cold_keys: list[Longs] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """The ids of files."""
    problems: list[str] = field(default_factory=list)
    windows: dict[str, tuple[WindowRef, ...]] = field(default_factory=dict)
    """Of the episodes that have any, by id."""
    markers: list[str] = field(default_factory=list)
    """The ids of merged duplicates."""

    def add(self, checked: "_CheckedEpisode") -> None:
        self.problems += checked.faults
        if checked.is_marker:
            self.markers.append(checked.id)
        if checked.windows:
            self.windows[checked.id] = checked.windows


class _CheckedEpisode(NamedTuple):
    id: str
    faults: list[str]
    windows: tuple[WindowRef, ...] = ()
    is_marker: bool = False


class _Place(NamedTuple):
    """Where episodes are, and how their vectors should be held there."""

    name: str
    embedder: EmbedderId | None
    bytes_a_number: int


class _FileToCheck(NamedTuple):
    file: ColdFile
    data: bytes
    where: str
    embedder: EmbedderId | None


class _CheckedFile(NamedTuple):
    keys: Longs
    """Of every row, dead ones too."""
    episodes: dict[int, _CheckedEpisode]
    """By row, those that have a fault or a window, or are markers."""


def _take_census(mover: Mover, progress: Progress) -> _Census:
    """A file that was replaced before it could be read is no fault: the census starts again."""
    already_checked: dict[str, _CheckedFile] = {}
    while True:
        census = _count_once(mover, already_checked, progress)
        if all(id in mover.tier.current().live for id in census.unreadable):
            return census


def _count_once(mover: Mover, checked: dict[str, _CheckedFile], progress: Progress) -> _Census:
    hot, entries = read_hot_store(mover.writer.store, mover.writer.tenant)
    embedder = read_embedder_id(entries.get(EMBEDDER_KEY))
    census = _Census(mover.tier.state_of(entries), _keys(hot))
    hot_store = _Place("the hot store", embedder, _FLOAT32_BYTES)
    for stored in hot:
        census.add(_check_episode(stored, hot_store))

    files = census.state.live.values()
    unchecked = [file for file in files if file.id not in checked]

    def readable() -> Iterator[_FileToCheck]:
        for done, file in enumerate(unchecked, len(files) - len(unchecked)):
            progress("Verifying", done, len(files))
            try:
                data = mover.tier.files.checked_bytes(file)
            except ColdFileError as error:
                census.problems.append(str(error))
                census.unreadable.append(file.id)
            else:
                yield _FileToCheck(file, data, mover.tier.files.folder.locate(file.path), embedder)

    checked.update(mapped(_check_file, readable()))
    for file in files:
        if file.id not in checked:
            continue
        found = checked[file.id]
        census.cold_keys.append(np.delete(found.keys, np.array(file.dead_rows, np.int64)))
        for row, episode in found.episodes.items():
            if row not in file.dead:
                census.add(episode)
    return census


def _check_file(task: _FileToCheck) -> tuple[str, _CheckedFile]:
    """With the file's id."""
    from casegraph.cold_storage import parquet

    file, data, where, embedder = task
    # Only the vectors' sizes are checked, so they stay as the file holds them.
    rows = parquet.decode_coded(data)
    place = _Place(where, embedder, _CODE_BYTES if parquet.has_codes(data) else _FLOAT32_BYTES)
    episodes = {}
    for row, stored in enumerate(rows):
        found = None if row in file.dead else _check_episode(stored, place)
        if found and (found.faults or found.windows or found.is_marker):
            episodes[row] = found
    return file.id, _CheckedFile(_keys(rows), episodes)


def _keys(episodes: Sequence[StoredEpisode]) -> Longs:
    return np.array([id_key(stored.id) for stored in episodes], np.int64)


def _check_episode(stored: StoredEpisode, place: _Place) -> _CheckedEpisode:
    def fault(what: str) -> str:
        return f"Episode {stored.id!r} in {place.name} {what}."

    try:
        episode = stored.episode()
    except ValidationError:
        return _CheckedEpisode(stored.id, [fault("cannot be read")])
    faults = []
    if (episode.id, episode.scene) != (stored.id, stored.scene):
        faults.append(fault("holds another's record"))
    if not _has_right_vectors(stored, episode.texts, place):
        faults.append(fault("lacks vectors, or has another embedder's"))
    return _CheckedEpisode(stored.id, faults, episode.windows, bool(episode.duplicate_of))


def _has_right_vectors(stored: StoredEpisode, texts: Sequence[str], place: _Place) -> bool:
    embedder = place.embedder
    if embedder is None:
        return not stored.vectors
    if not embedder.complete:
        return True  # During a re-embedding, an episode may have either embedder's.
    size = len(stored.vectors)
    of_one = embedder.width * place.bytes_a_number
    # One for each text is always right, and spares cutting the texts into passages.
    is_one_each = size == len(texts) * of_one
    if not is_one_each and size not in [count * of_one for count in vector_counts(texts)]:
        return False
    return not stored.vectors or stored.embedder == embedder.fingerprint
