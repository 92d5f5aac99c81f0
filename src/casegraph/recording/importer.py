"""Imports in two passes: check every row, then write them in batches.

A rerun finishes an interrupted import.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from casegraph.case_files import CaseFile, ColumnReport, ReadOptions, SentFile
from casegraph.case_files.intake import Intake
from casegraph.core.batches import sized_batches
from casegraph.core.erasure import passed_over
from casegraph.core.scratch import scratch_file
from casegraph.errors import ConflictError, InvalidInputError
from casegraph.graph_model.curation import CURATION_KEY, Curation
from casegraph.graph_model.duplicates import holder_of, merged_ids
from casegraph.graph_model.models import Episode
from casegraph.graph_model.progress import attempts_in
from casegraph.graph_model.spellings import Spellings
from casegraph.recording import postmortems
from casegraph.recording.case_source import CaseReader, Source
from casegraph.recording.case_source import sources_of as sources_of
from casegraph.recording.cold_batches import ColdBatch, Commit, ToCold
from casegraph.recording.curating import join_curation
from casegraph.recording.draft import Draft
from casegraph.recording.import_merges import MergeCheck, holds
from casegraph.recording.import_rows import Checked, Packed
from casegraph.recording.import_spool import Spool, SpoolPartition
from casegraph.recording.leak_sample import LeakSample
from casegraph.recording.naming import Naming
from casegraph.recording.scales import ImportedPercentages
from casegraph.recording.seen_ids import SeenIds
from casegraph.recording.windows import Fence, WindowFile, WindowStore
from casegraph.recording.writer import GivenVector, Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import OutOfMemoryError, Wanted
from casegraph.telemetry.sources import Paths

if TYPE_CHECKING:
    from casegraph.curation.leaks import Leak

Progress = Callable[[str, int, int | None], object]
"""Called with the stage, the rows done in it, and their total where that is known."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


# A batch is one transaction, which other writers wait for. Its limits are by judgement.
_BATCH_ROWS = 1_000
_BATCH_BYTES = 1_000_000


class _Tried(NamedTuple):
    """Rows that were to be one cold file."""

    rows: Sequence[Packed]
    is_written: bool


@dataclass(frozen=True)
class ImportReport:
    """What an import did. In a dry run the counts say what would happen."""

    added: int
    updated: int
    unchanged: int
    skipped: int
    erased: int
    """Rows that were passed over because their episodes have been erased."""
    problems: tuple[str, ...]
    """Names every bad row that was skipped."""
    columns: Mapping[str, Sequence[ColumnReport]]
    """For each table, how each of its columns was read."""
    notes: tuple[str, ...]
    """What the readers passed over or decided, such as a title row or a marker read as missing."""
    leaks: Mapping[str, Sequence["Leak"]]
    """In a dry run, each scene's conditions that give the cause away."""


@dataclass
class Import:
    """One import of cases. It is run once."""

    writer: Writer
    windows: WindowStore
    paths: Paths | None
    now: datetime
    scrub_secrets: bool
    scene: str | None
    update: bool
    options: ReadOptions | None
    progress: Progress
    to_cold: ToCold | None = None
    _intake: Intake = field(default_factory=Intake)
    _planned: Counter[str] = field(default_factory=Counter)
    _holders: dict[str, str] = field(default_factory=dict)
    """The episode that each decision id belongs to."""
    _columns: dict[str, Sequence[ColumnReport]] = field(default_factory=dict)
    _erased_actions: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _curation: Curation = field(default_factory=Curation)
    """The aliases and ignored conditions that exports carry."""
    _erased_wordings: set[tuple[str, str]] = field(default_factory=set)
    _of_merges: list[Packed] = field(default_factory=list)
    """Markers, and episodes that hold duplicates. They are planned last, and together."""
    _replacing_markers: dict[str, Episode] = field(default_factory=dict)
    _percentages: ImportedPercentages = field(default_factory=ImportedPercentages)

    def run(self, sources: Sequence[Source], *, dry_run: bool, skip_bad: bool) -> ImportReport:
        sample = LeakSample()
        naming = Naming(self.writer)
        spellings = naming.spellings()
        with scratch_file() as file:
            spool = Spool(file)
            self._check(self._rows(sources, spellings, sample if dry_run else None), spool)
            if not (skip_bad or dry_run):
                self._intake.raise_if_any_is_bad()
            self._intake.add_notes(self._percentages.notes(self._columns, self.writer.index))
            if dry_run:
                effects = self._planned
            else:
                self._forget_unwritten_names(spellings, spool)
                naming.save(spellings)
                effects = self._write(spool)
        return ImportReport(
            added=effects["added"],
            updated=effects["updated"],
            unchanged=effects["unchanged"],
            skipped=len(self._intake.problems),
            erased=effects["erased"],
            problems=tuple(self._intake.problems),
            columns=self._columns,
            notes=(*self._intake.notes, *passed_over(effects["erased"])),
            leaks=sample.leaks(),
        )

    def _rows(
        self, sources: Sequence[Source], spellings: Spellings, sample: LeakSample | None
    ) -> Iterator[Packed]:
        """The first good row of each id, but for those that are set aside as parts of merges."""
        with closing(SeenIds()) as seen:
            for checked in self._read(sources, spellings):
                if checked.curation:
                    self._curation = self._curation.joined(checked.curation)
                if not self._is_first(checked, seen):
                    continue
                self._percentages.add(checked.row)
                if sample:
                    sample.add(Episode.from_record(checked.row.new.record))
                if checked.is_of_a_merge:
                    self._of_merges.append(checked.row)
                else:
                    yield checked.row

    def _read(self, sources: Sequence[Source], spellings: Spellings) -> Iterator[Checked]:
        reader = CaseReader(
            self._intake,
            self.options,
            self.scene,
            self.scrub_secrets,
            self.now,
            spellings,
            self.paths,
        )
        sources = reader.each_of(sources)
        for source in sources:
            is_a_file = isinstance(source, Path | SentFile)
            if self.options and self.options.needs_a_file and not is_a_file:
                raise InvalidInputError(
                    "`options` say how to read files, and cannot be used with rows."
                )
            opened = reader.open(source)
            name = str(source) if len(sources) > 1 else None
            yield from reader.checked(opened, name, self.writer.space.in_use())
            columns = opened.columns() if isinstance(opened, CaseFile) else []
            if columns:
                self._columns[str(source)] = columns

    def _is_first(self, checked: Checked, seen: SeenIds) -> bool:
        id = checked.row.new.id
        content = hash(checked.content)
        first = seen.earlier(id, content, checked.row.place)
        if first is None:
            return True
        if first.content == content:
            self._planned["unchanged"] += 1
        else:
            self._intake.refuse(
                checked.row.place,
                f"id: {id!r} is also on {first.place}, with different content. "
                "If one file has a row for each change to a ticket, pass --event-log. A later "
                "file is imported on its own, with --update.",
            )
        return False

    def _check(self, rows: Iterator[Packed], spool: Spool) -> None:
        """Plans what each row will do, and spools those that change something."""
        for batch in _batches(rows):
            # Small rows may name large stored episodes, so the store may ask for smaller batches.
            for to_write in in_batches(batch, self._plan, _BATCH_ROWS):
                for partition, kept in to_write.items():
                    spool.add(partition, kept)
            self.progress("Checking", self._planned.total() + len(self._intake.problems), None)
        self._plan_merges(spool)

    def _plan_merges(self, spool: Spool) -> None:
        effects = {row.new.id: self._effect_in_a_merge(row) for row in self._of_merges}
        rows = {row.new.id: row for row in self._of_merges}
        incoming = {
            id: rows[id].unpacked().episode
            for id, effect in effects.items()
            if effect in ("added", "updated")
        }
        erased = {id for id, effect in effects.items() if effect == "erased"}
        for episode in incoming.values():
            erased.update(self.writer.read(Wanted(merged_ids(episode))).erased)
        objections = MergeCheck(incoming, cache(self.writer.episode), erased).objections()
        for id, reason in objections.items():
            self._hold(rows[id], reason)
            effects[id] = None
        for id, effect in effects.items():
            if effect in ("erased", None):
                self._leave_out_words_of(rows[id].unpacked().episode)
            elif effect == "updated" and incoming[id].duplicate_of:
                self._replacing_markers[id] = incoming[id]
        self._planned.update(filter(None, effects.values()))
        written = [id for id in incoming if id not in objections]
        # Markers are written last, so that an interruption loses no step.
        markers = [rows[id] for id in written if incoming[id].duplicate_of]
        holders = [rows[id] for id in written if not incoming[id].duplicate_of]
        for batch in filter(None, (*_batches(iter(holders)), *_batches(iter(markers)))):
            spool.add(None, batch)

    def _effect_in_a_merge(self, row: Packed) -> str | None:
        """None if the row is held."""
        draft = self.writer.read(_wanted([row]))
        self._holders.update(draft.snapshot.decisions)
        try:
            return self._planned_effect(row, draft)
        except ConflictError as error:
            self._hold(row, str(error))
            return None

    def _hold(self, row: Packed, reason: str) -> None:
        """Leaves out a row that is part of a merge of duplicates."""
        self._intake.refuse(row.place, f"id: {reason}")

    def _plan(self, batch: Sequence[Packed]) -> dict[SpoolPartition | None, list[Packed]]:
        draft = self.writer.read(_wanted(batch))
        self._holders.update(draft.snapshot.decisions)
        renamed = self._known_under_other_names(batch)
        to_write: dict[SpoolPartition | None, list[Packed]] = defaultdict(list)
        for row in batch:
            try:
                effect = renamed.get(row.new.id) or self._planned_effect(row, draft)
            except ConflictError as error:
                self._intake.refuse(row.place, f"id: {error}")
                continue
            self._planned[effect] += 1
            new = row.new
            if effect == "erased":
                self._leave_out_words_of(row.unpacked().episode)
            elif effect == "added" and self.to_cold and new.cause:
                to_write[SpoolPartition(new.scene, new.year, new.month)].append(row)
            elif effect != "unchanged":
                to_write[None].append(row)
        return to_write

    def _known_under_other_names(self, batch: Sequence[Packed]) -> dict[str, str]:
        """The effect of each row without an id that was imported before, under other names."""
        rows = {id: row.new.id for row in batch for id in row.other_ids}

        def effects_of(ids: Sequence[str]) -> dict[str, str]:
            found = self.writer.read(Wanted(ids))
            stored = {rows[id]: "unchanged" for id in found.snapshot.episodes}
            return stored | {rows[id]: "erased" for id in found.erased}

        effects: dict[str, str] = {}
        for some in in_batches(list(rows), effects_of, _BATCH_ROWS):
            effects.update(some)
        return effects

    def _leave_out_words_of(self, erased: Episode) -> None:
        self._erased_wordings |= erased.wordings
        tried = [attempt.action for attempt in attempts_in(erased)]
        self._erased_actions[erased.scene].update(tried, [erased.action or ""])

    def _planned_effect(self, row: Packed, draft: Draft) -> str:
        new = row.new
        if new.id in draft.erased:
            return "erased"
        existing = draft.episode(new.id) if new.later_decisions else None
        if existing and existing.duplicate_of:
            return "unchanged"
        for decision in new.later_decisions:
            holder = self._holders.setdefault(decision, new.id)
            if holder != new.id:
                raise ConflictError(
                    f"its decision {decision!r} already belongs to episode {holder!r}"
                )
        if new.id not in draft.snapshot.episodes:
            return "added"
        _, effect = self._applied(row, draft)
        stored = draft.episode(new.id)
        if stored and row.is_postmortem and effect == "updated":
            edited = row.unpacked().episode
            self._intake.add_notes(postmortems.notes_on_what_is_kept(stored, edited))
        return effect

    def _applied(self, row: Packed, draft: Draft) -> tuple[Episode, str]:
        """The episode after this row, and what the row did to it."""
        existing = draft.episode(row.new.id)
        after = row.unpacked().applied_to(
            existing, draft.curation, update=self.update, now=self.now
        )
        if existing is None:
            return after, "added"
        return after, "unchanged" if after is existing else "updated"

    def _forget_unwritten_names(self, spellings: Spellings, spool: Spool) -> None:
        """A name that only an erased episode or a bad row holds must not be stored."""
        if not spellings.added or not (self._planned["erased"] or self._intake.problems):
            return
        held = set()
        for rows in chain(spool.cold_batches(), spool.hot_batches()):
            for row in rows:
                held |= row.unpacked().names()
        spellings.added = [name for name in spellings.added if name in held]

    def _write(self, spool: Spool) -> Counter[str]:
        carried = self._curation.without(self._erased_wordings)
        for scene, wordings in self._erased_actions.items():
            carried = carried.without_actions(scene, wordings)
        if carried != Curation():
            join_curation(self.writer, carried)
        written: Counter[str] = Counter()
        total = self._planned["added"] + self._planned["updated"]
        hot = map(self._write_hot, spool.hot_batches())
        for effects in chain(self._write_cold(spool), hot):
            written += effects
            self.progress("Writing", written.total(), total)
        passed_over = Counter(unchanged=self._planned["unchanged"], erased=self._planned["erased"])
        return written + passed_over

    def _write_cold(self, spool: Spool) -> Iterator[Counter[str]]:
        if self.to_cold is None:
            return
        for batch, commit in self.to_cold(map(self._cold_batch, spool.cold_batches())):
            for rows, is_written in self._commit_cold(self.to_cold, batch, commit):
                if is_written:
                    yield Counter(added=len(rows))
                else:
                    # Another process got in between. The hot path sorts that out row by row.
                    yield from map(self._write_hot, _batches(iter(rows)))

    def _commit_cold(self, to_cold: ToCold, batch: ColdBatch, commit: Commit) -> Iterable[_Tried]:
        """If the server has no memory to look up so many ids at once, they make smaller files."""

        def commit_part(rows: Sequence[Packed]) -> _Tried:
            [(_, commit_rows)] = to_cold([self._cold_batch(rows)])
            return _Tried(rows, self.windows.keep(_files(rows), commit_rows))

        try:
            return [_Tried(batch.rows, self.windows.keep(_files(batch.rows), commit))]
        except OutOfMemoryError:
            if len(batch.rows) == 1:
                raise
        return in_batches(batch.rows, commit_part, len(batch.rows) // 2)

    def _cold_batch(self, rows: Sequence[Packed]) -> ColdBatch:
        curation = self.writer.read(Wanted(entries=[CURATION_KEY])).curation
        episodes = [row.with_aliases(curation) for row in rows]
        return ColdBatch(rows, episodes, _given_vectors(rows))

    def _write_hot(self, batch: Sequence[Packed]) -> Counter[str]:
        return sum(in_batches(batch, self._commit, _BATCH_ROWS), Counter())

    def _commit(self, batch: Sequence[Packed]) -> Counter[str]:
        replacing = self._replacing_markers
        markers = [replacing[row.new.id] for row in batch if row.new.id in replacing]
        holders = {
            marker.id: holder_of(marker, lambda id: replacing.get(id) or self.writer.episode(id))
            for marker in markers
        }

        def change(fence: Fence, draft: Draft) -> Counter[str]:
            fence.check(draft)
            for id, holder in holders.items():
                _check_again(draft.episode(id), holder)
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

        def commit(fence: Fence) -> Counter[str]:
            texts = [text for row in batch for text in row.new.texts]
            if self.update and any(row.is_postmortem for row in batch):
                texts.append(postmortems.RETRACTION.text)
            wanted = _wanted(batch, fence.entries)
            return self.writer.write(wanted, partial(change, fence), texts, _given_vectors(batch))

        return self.windows.keep(_files(batch), commit)


def _check_again(duplicate: Episode | None, holder: Episode | None) -> None:
    """Either may have been written since the plan was made."""
    if duplicate is None or duplicate.duplicate_of:
        return
    if holder is None or not holds(holder, duplicate):
        raise ConflictError(f"Episode {duplicate.id!r} changed during the import. Run it again.")


def _given_vectors(rows: Sequence[Packed]) -> dict[str, GivenVector]:
    given = (row for row in rows if row.vector)
    return {row.new.texts[0]: GivenVector(row.vector, row.vector_maker) for row in given}


def _files(rows: Sequence[Packed]) -> list[WindowFile]:
    return [file for row in rows for file in row.windows]


def _batches(rows: Iterator[Packed]) -> Iterator[list[Packed]]:
    """The last may be empty."""
    return sized_batches(rows, lambda row: row.size, most_items=_BATCH_ROWS, most_size=_BATCH_BYTES)


def _wanted(batch: Sequence[Packed], entries: Sequence[str] = ()) -> Wanted:
    decisions = [id for row in batch for id in row.new.later_decisions]
    return Wanted([row.new.id for row in batch], decisions, [CURATION_KEY, *entries])
