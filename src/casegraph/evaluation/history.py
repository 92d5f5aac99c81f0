"""Reads a history as what was known about each case before its cause was confirmed, and splits it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from casegraph.case_files import CaseFile, ReadOptions, Row
from casegraph.errors import BadRowsError, InvalidInputError
from casegraph.evaluation.results import Split
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.validation import FieldError
from casegraph.graph_model.values import EPOCH, Conditions
from casegraph.recording.import_rows import Incoming, RowReader

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
_PROBLEMS_SHOWN = 20


class Solved(NamedTuple):
    """A case with a confirmed cause."""

    id: str
    scene: str
    time: datetime | None
    text: str
    conditions: Conditions
    cause: str


@dataclass
class HistoryReader:
    scene: str | None
    options: ReadOptions | None
    scrub_secrets: bool
    skip_bad: bool
    notes: list[str] = field(default_factory=list)
    curation: Curation = field(default_factory=Curation)
    """The aliases and ignored conditions that exports carried."""

    def read(self, source: Source, label: str) -> list[Solved]:
        """The cases in the order of the source. `label` names it where it is not a file."""
        name = str(source) if isinstance(source, str | os.PathLike) else label
        cases, unsolved = [], 0
        for row in self._rows(source, name):
            episode, case = row.episode, row.case
            if row.curation:
                self.curation = self.curation.joined(row.curation)
            if self.scene not in (None, episode.scene):
                continue
            if episode.cause is None:
                unsolved += 1
                continue
            time = case.time if case else episode.time
            known = episode.conditions_when_confirmed
            cases.append(Solved(episode.id, episode.scene, time, episode.text, known, episode.cause))
        if not cases:
            where = f" in scene {self.scene!r}" if self.scene else ""
            hint = " For a table, name its column with --cause." if unsolved else ""
            raise InvalidInputError(f"No case of {name}{where} has a confirmed cause.{hint}")
        if unsolved:
            self.notes.append(f"Left out {unsolved:,} of the cases in {name}, for want of a confirmed cause.")
        return cases

    def _rows(self, source: Source, name: str) -> list[Incoming]:
        file = None
        if isinstance(source, str | os.PathLike):
            file = CaseFile(Path(source), self.options or ReadOptions())
            rows: Iterable[Row] = file.rows()
        elif isinstance(source, Mapping) or not isinstance(source, Iterable):
            raise InvalidInputError("Pass a path or a list of cases.")
        else:
            given: Iterable[Any] = source
            rows = (Row(f"row {at}", fields) for at, fields in enumerate(given, 1))
        reader, problems = RowReader(self.scene, self.scrub_secrets, EPOCH), []
        found: dict[str, Incoming] = {}
        for row in rows:
            try:
                if row.problems:
                    raise FieldError(list(row.problems))
                incoming = reader.read(row.place, row.fields)
                first = found.setdefault(incoming.episode.id, incoming)
                if first.episode != incoming.episode:
                    raise InvalidInputError(f"id: {first.episode.id!r} is also on {first.place}, with other content")
            except InvalidInputError as error:
                problems.append(f"{name}, {row.place}: {error}")
        if problems and not self.skip_bad:
            raise BadRowsError(problems[:_PROBLEMS_SHOWN], len(problems))
        if problems:
            self.notes.append(f"Left out {len(problems):,} of the rows in {name} as bad. The first is {problems[0]}")
        if file:
            self.notes += [f"{name}: {note}" for note in file.notes()]
        return list(found.values())


def split(cases: Sequence[Solved], share: float) -> tuple[list[Solved], list[Solved], Split]:
    """One scene's earlier cases, and the latest `share` of them. A lone case is not asked."""
    times = {case.time for case in cases}
    timed = None not in times and len(times) > 1
    ordered = sorted(cases, key=lambda case: case.time or EPOCH) if timed else list(cases)
    cut = max(1, len(ordered) - max(1, round(len(ordered) * share)))
    return ordered[:cut], ordered[cut:], "time" if timed else "file order"
