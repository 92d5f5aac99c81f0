"""A file of cases or a caller's rows, as checked episodes. Imports and evaluations read alike."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from casegraph.case_files import CaseFile, ReadOptions, Row
from casegraph.case_files.intake import Intake
from casegraph.case_files.prose.files import Documents, holds_prose, tables_in
from casegraph.case_files.results import given_row
from casegraph.case_files.sent_file import File, SentFile
from casegraph.case_files.tables.cells import CellError
from casegraph.case_files.tables.times import zone_named
from casegraph.core.secrets import scrub
from casegraph.embedding.embedders import Embedder
from casegraph.errors import InvalidInputError
from casegraph.graph_model.spellings import Spellings
from casegraph.recording.actor import ACTOR
from casegraph.recording.given_vectors import GivenVectors
from casegraph.recording.import_ahead import Circumstances, PreparedRow, read_ahead
from casegraph.recording.import_rows import Checked, Incoming, RowReader
from casegraph.telemetry.sources import Paths

T = TypeVar("T")
Source = File | Iterable[Mapping[str, Any]]
Opened = CaseFile | Documents | Iterable[Mapping[str, Any]]
_NAMES_A_FILE = (str, os.PathLike, SentFile)
_UNDATED = "Postmortems with no date, which get that of the import: {count:,}."
_WITHOUT_SYMPTOMS = (
    "Postmortems in which no symptom was recognised: {count:,}. They are "
    'found by their other words. A heading "Impact" gives one an opening.'
)


def sources_of(given: Any) -> list[Source]:
    """A path or a sent file, a list of them, or rows."""
    if isinstance(given, _NAMES_A_FILE):
        given = [given]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError("Pass a path, a list of paths, or a list of cases.")
    is_filled_list = isinstance(given, list | tuple) and len(given) > 0
    if is_filled_list and all(isinstance(each, _NAMES_A_FILE) for each in given):
        return [each if isinstance(each, SentFile) else Path(each) for each in given]
    return [given]


@dataclass(frozen=True)
class CaseReader:
    """Reads the sources of one import or evaluation. Bad rows and notes go to `intake`."""

    intake: Intake
    options: ReadOptions | None
    scene: str | None
    """The scene of rows that name none."""
    scrub_secrets: bool
    now: datetime
    spellings: Spellings
    paths: Paths | None = None
    """Without it, neither a source nor a row's telemetry can be a file."""

    def each_of(self, sources: Iterable[Source]) -> list[Source]:
        """With its files in place of a folder that holds files of cases, and no documents."""
        found: list[Source] = []
        for source in sources:
            if self.paths and isinstance(source, Path) and source.is_dir():
                found += tables_in(source) or [source]
            else:
                found.append(source)
        return found

    def open(self, source: Source) -> Opened:
        if not isinstance(source, Path | SentFile):
            return source
        if isinstance(source, Path) and self.paths is None:
            raise InvalidInputError("Only Python and the command line read files. Send the cases.")
        options = self.options or ReadOptions()
        if holds_prose(source, options):
            return Documents(source, options)
        return CaseFile(source, options)

    def read(self, source: Opened, name: str | None) -> Iterator[Incoming]:
        """The good rows of an opened source. `name` goes before each of its places and notes."""
        reader = self._row_reader(source)
        if isinstance(source, Documents):
            yield from self._postmortems(source, reader)
            self.intake.add_notes(source.notes(), name)
        elif isinstance(source, CaseFile):
            yield from self._of_file(source, name, source.cases(), reader.read)
        else:
            rows = (given_row(number, fields) for number, fields in enumerate(source, 1))
            yield from filter(None, self.intake.good_rows(rows, reader.read, source_name=name))
        self.intake.add_notes(reader.notes(), name)

    def checked(self, source: Opened, name: str | None, embedder: Embedder) -> Iterator[Checked]:
        """As `read`, in the form that an import holds, with any vectors that a file gives."""
        if isinstance(source, CaseFile):
            yield from self._checked_file(source, name, embedder)
            return
        for incoming in self.read(source, name):
            try:
                yield Checked.of(incoming)
            except InvalidInputError as error:
                self.intake.refuse(incoming.place, str(error))

    def _checked_file(
        self, file: CaseFile, name: str | None, embedder: Embedder
    ) -> Iterator[Checked]:
        reader = self._row_reader(file)
        vectors = GivenVectors(embedder) if file.options.vectors else None

        def accept(row: Row) -> Checked | None:
            checked = _checked(row, reader)
            if checked and vectors:
                return checked._replace(row=vectors.attached(checked.row, row))
            return checked

        circumstances = Circumstances(self.scene, self.scrub_secrets, self.now, ACTOR.get())
        yield from self._of_file(file, name, read_ahead(file.cases(), circumstances), accept)
        self.intake.add_notes(reader.notes(), name)
        if vectors:
            vectors.check_latest()
            self.intake.add_notes([vectors.note()], name)

    def _row_reader(self, source: Opened) -> RowReader:
        zone = zone_named(self.options.tz if self.options else None)
        paths = self.paths
        # Neither a pipe nor a sent file has a folder of its own.
        file = source.path if isinstance(source, CaseFile) else None
        if isinstance(file, Path) and file.is_file():
            paths = Paths(file.parent)
        return RowReader(
            self.scene,
            self.scrub_secrets,
            self.now,
            zone,
            self.spellings,
            ACTOR.get(),
            paths,
            known_causes=self.options.known_cause if self.options else (),
        )

    def _of_file(
        self,
        file: CaseFile,
        name: str | None,
        rows: Iterable[Row],
        accept: Callable[[Row], T | None],
    ) -> Iterator[T]:
        for condition in file.conditions_kept_apart():
            self.spellings.keep("condition", condition)
        read = self.intake.good_rows(rows, accept, source_name=name, column_of=file.column_of)
        yield from filter(None, read)
        self.intake.add_notes(file.notes(), name)

    def _postmortems(self, documents: Documents, reader: RowReader) -> Iterator[Incoming]:
        """Each file is one row, so a bad one does not hide the faults of the others."""
        for file in documents.files:
            try:
                postmortem = documents.read(file, scrub if self.scrub_secrets else str)
                incoming = reader.read_postmortem(str(file), postmortem)
            except (InvalidInputError, CellError) as error:
                self.intake.refuse(str(file), str(error))
                continue
            if postmortem.time is None:
                self.intake.tally(_UNDATED)
            if not postmortem.has_symptoms:
                self.intake.tally(_WITHOUT_SYMPTOMS)
            yield incoming


def _checked(row: Row, reader: RowReader) -> Checked | None:
    prepared = row.prepared if isinstance(row, PreparedRow) else None
    if prepared and reader.takes(prepared):
        return Checked(prepared.row._replace(place=row.place), prepared.write_hash)
    incoming = reader.read(row)
    return Checked.of(incoming) if incoming else None
