"""Imports in two passes: check every row, then write them in batches. A rerun finishes an interrupted import."""

import os
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from casegraph.case_files import CaseFile, ColumnReport, ReadOptions, Row
from casegraph.errors import BadRowsError, ConflictError, InvalidInputError
from casegraph.graph_model.curation import CURATION_KEY, Curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.store import NewEpisode, Wanted
from casegraph.graph_model.validation import FieldError
from casegraph.recording.curating import curate
from casegraph.recording.draft import Draft
from casegraph.recording.import_rows import Incoming, LeakSample, Packed, RowReader
from casegraph.recording.writer import Writer

if TYPE_CHECKING:
    from casegraph.recording.leaks import Leak

Source = Path | Iterable[Mapping[str, Any]]
Shelf = tuple[str, int, int] | None
"""The scene, year and month of rows that go straight to the cold tier."""
Progress = Callable[[str, int, int | None], None]
"""Called with the stage, the rows done in it, and their total where that is known."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


_COLD_ROWS = 32_768
_BATCH_ROWS = 1_000
_BATCH_BYTES = 1_000_000
_PROBLEMS_IN_AN_ERROR = 20


@dataclass(frozen=True)
class ImportReport:
    """In a dry run the counts say what would happen. `problems` names every bad row that was skipped."""

    added: int
    updated: int
    unchanged: int
    skipped: int
    erased: int
    """Rows that were passed over because their episodes have been erased."""
    problems: tuple[str, ...]
    columns: Mapping[str, Sequence[ColumnReport]]
    """For each table, how each of its columns was read."""
    notes: tuple[str, ...]
    """What the readers passed over or decided, such as a title row or a marker read as missing."""
    leaks: Mapping[str, Sequence["Leak"]]
    """In a dry run, each scene's conditions that give the cause away."""


@dataclass
class Import:
    writer: Writer
    now: datetime
    scrub_secrets: bool
    scene: str | None
    update: bool
    options: ReadOptions | None
    progress: Progress
    to_cold: Callable[[Sequence[NewEpisode]], bool] | None = None
    """Writes new episodes of one scene and month straight to the cold tier, if it still can."""
    _problems: list[str] = field(default_factory=list)
    _planned: Counter[str] = field(default_factory=Counter)
    _seen: dict[str, str] = field(default_factory=dict)
    """The hash and the place of each id's first row, in one string, as there may be millions."""
    _holders: dict[str, str] = field(default_factory=dict)
    _columns: dict[str, Sequence[ColumnReport]] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)
    _curation: Curation = field(default_factory=Curation)
    _erased_wordings: set[tuple[str, str]] = field(default_factory=set)

    def run(self, sources: Sequence[Source], *, dry_run: bool, skip_bad: bool) -> ImportReport:
        # The file has no name and is read only by this process, so pickle is safe.
        with tempfile.TemporaryFile() as spool:
            shelves: dict[Shelf, list[int]] = defaultdict(list)
            sample = LeakSample()
            for batch in self._batches(sources, sample if dry_run else None):
                for shelf, rows in self._to_write(batch).items():
                    shelves[shelf].append(spool.tell())
                    pickle.dump([(place, given, *new) for place, new, given in rows], spool)
                self.progress("Checking", self._planned.total() + len(self._problems), None)
            if self._problems and not (skip_bad or dry_run):
                raise BadRowsError(self._problems[:_PROBLEMS_IN_AN_ERROR], len(self._problems))
            done = self._planned if dry_run else self._write(spool, shelves)
        problems = tuple(self._problems)
        counts = done["added"], done["updated"], done["unchanged"], len(problems), done["erased"]
        return ImportReport(*counts, problems, self._columns, tuple(self._notes), sample.leaks())

    def _batches(self, sources: Sequence[Source], sample: LeakSample | None) -> Iterator[list[Packed]]:
        batch: list[Packed] = []
        size = 0
        for source in sources:
            for incoming, packed in self._read(source, named=len(sources) > 1):
                if self._is_first(incoming, packed.new.record):
                    batch.append(packed)
                    size += len(packed.new.record)
                    if sample:
                        sample.add([incoming.episode])
                if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        yield batch

    def _read(self, source: Source, named: bool) -> Iterator[tuple[Incoming, Packed]]:
        reader = RowReader(self.scene, self.scrub_secrets, self.now)
        file = CaseFile(source, self.options or ReadOptions()) if isinstance(source, Path) else None
        if file is None and self.options:
            raise InvalidInputError("`options` say how to read files, and cannot be used with rows.")
        given: Iterable[Any] = () if isinstance(source, Path) else source
        rows = file.rows() if file else (Row(f"row {at}", row, ()) for at, row in enumerate(given, 1))
        for row in rows:
            place = f"{source}, {row.place}" if named else row.place
            try:
                if row.problems:
                    raise FieldError(list(row.problems))
                incoming = reader.read(place, row.fields)
                packed = Packed.of(incoming)
            except FieldError as error:
                faults = [(file.column_of(name) if file and name else name, why) for name, why in error.faults]
                self._problems.append(f"{place}: {FieldError(faults)}")
            except InvalidInputError as error:
                self._problems.append(f"{place}: {error}")
            else:
                self._curation = self._curation.joined(incoming.curation) if incoming.curation else self._curation
                yield incoming, packed
        if file:
            self._notes += [f"{source}: {note}" if named else note for note in file.notes()]
            if columns := file.columns():
                self._columns[str(source)] = columns

    def _is_first(self, incoming: Incoming, record: bytes) -> bool:
        id, content = incoming.episode.id, hash(incoming.episode.write_hash if incoming.case else record)
        if id not in self._seen:
            self._seen[id] = f"{content} {incoming.place}"
            return True
        first, _, place = self._seen[id].partition(" ")
        if int(first) == content:
            self._planned["unchanged"] += 1
        else:
            self._problems.append(f"{incoming.place}: id: {id!r} is also on {place}, with different content")
        return False

    def _to_write(self, batch: list[Packed]) -> dict[Shelf, list[Packed]]:
        draft = self.writer.read(_wanted(batch))
        self._holders.update(draft.snapshot.decisions)
        kept: dict[Shelf, list[Packed]] = defaultdict(list)
        for row in batch:
            new = row.new
            if new.id in draft.erased:
                self._planned["erased"] += 1
                self._erased_wordings |= row.unpacked().episode.wordings
                continue
            try:
                for decision in new.later_decisions:
                    if (holder := self._holders.setdefault(decision, new.id)) != new.id:
                        raise ConflictError(f"its decision {decision!r} already belongs to episode {holder!r}")
                effect = self._applied(row, draft)[1] if new.id in draft.snapshot.episodes else "added"
            except ConflictError as error:
                self._problems.append(f"{row.place}: id: {error}")
                continue
            self._planned[effect] += 1
            if effect != "unchanged":
                cold = self.to_cold and effect == "added" and new.cause
                kept[(new.scene, new.year, new.month) if cold else None].append(row)
        return kept

    def _applied(self, row: Packed, draft: Draft) -> tuple[Episode, str]:
        existing = draft.episode(row.new.id)
        after = row.unpacked().applied_to(existing, draft.curation, update=self.update, now=self.now)
        return after, "added" if existing is None else "unchanged" if after is existing else "updated"

    def _write(self, spool: IO[bytes], shelves: Mapping[Shelf, list[int]]) -> Counter[str]:
        done = Counter(unchanged=self._planned["unchanged"], erased=self._planned["erased"])
        passed, total = done.total(), self._planned["added"] + self._planned["updated"]
        if (carried := self._curation.without(self._erased_wordings)) != Curation():
            curate(self.writer, lambda stored: stored.joined(carried))
        for shelf, offsets in shelves.items():
            batch: list[Packed] = []
            size = 0
            for offset in offsets:
                spool.seek(offset)
                batch += [Packed(row[0], NewEpisode._make(row[2:]), row[1]) for row in pickle.load(spool)]
                size += spool.tell() - offset
                if (
                    not shelf
                    or offset == offsets[-1]
                    or len(batch) + _BATCH_ROWS > _COLD_ROWS
                    or size > 100 * _BATCH_BYTES
                ):
                    done += self._write_cold(batch) if shelf else self._write_batch(batch)
                    self.progress("Writing", done.total() - passed, total)
                    batch, size = [], 0
        return done

    def _write_cold(self, batch: list[Packed]) -> Counter[str]:
        curation = self.writer.read(Wanted(entries=[CURATION_KEY])).curation
        if self.to_cold and self.to_cold([row.with_aliases(curation) for row in batch]):
            return Counter(added=len(batch))
        # Another process got in between. The hot path sorts that out row by row.
        return sum(
            (self._write_batch(batch[at : at + _BATCH_ROWS]) for at in range(0, len(batch), _BATCH_ROWS)), Counter()
        )

    def _write_batch(self, batch: list[Packed]) -> Counter[str]:
        def change(draft: Draft) -> Counter[str]:
            effects: Counter[str] = Counter()
            curation = draft.curation
            for row in batch:
                if row.new.id in draft.erased:
                    effect = "erased"
                elif row.new.id in draft.snapshot.episodes or row.new.later_decisions:
                    after, effect = self._applied(row, draft)
                    draft.put(after)
                else:
                    draft.add(row.with_aliases(curation))
                    effect = "added"
                effects[effect] += 1
            return effects

        return self.writer.write(_wanted(batch), change, [text for row in batch for text in row.new.texts])


def sources_of(given: Any) -> list[Source]:
    """A path, a list of paths, or rows."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError("Pass a path, a list of paths, or a list of cases.")
    if isinstance(given, list | tuple) and given and all(isinstance(each, str | os.PathLike) for each in given):
        return [Path(each) for each in given]
    return [given]


def _wanted(batch: list[Packed]) -> Wanted:
    decisions = [id for row in batch for id in row.new.later_decisions]
    return Wanted([row.new.id for row in batch], decisions, [CURATION_KEY])
