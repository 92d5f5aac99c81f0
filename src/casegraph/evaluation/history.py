"""Reads a history as what was known about each case before its cause was, and splits it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from casegraph.case_files import ReadOptions
from casegraph.case_files.intake import Intake
from casegraph.core.names import name_key
from casegraph.core.values import EPOCH
from casegraph.errors import InvalidInputError
from casegraph.evaluation.results import Split
from casegraph.evaluation.solved import Solved
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.spellings import Spellings
from casegraph.recording.case_source import CaseReader
from casegraph.recording.import_rows import Incoming
from casegraph.telemetry.sources import Paths

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass
class HistoryReader:
    scene: str | None
    options: ReadOptions | None
    scrub_secrets: bool
    skip_bad: bool
    notes: list[str] = field(default_factory=list)
    curation: Curation = field(default_factory=Curation)
    """The aliases and ignored conditions that exports carried."""
    _spellings: Spellings = field(default_factory=lambda: Spellings({}))
    """Shared by the past and the new cases, so that both spell each name alike."""

    def read(self, source: Source, label: str) -> list[Solved]:
        """The cases in the order of the source. `label` names it where it is not a file."""
        name = str(source) if isinstance(source, str | os.PathLike) else label
        cases = []
        unsolved = 0
        for row in self._rows(source, name):
            episode, case = row.episode, row.case
            if row.curation:
                self.curation = self.curation.joined(row.curation)
            is_other_scene = self.scene and name_key(self.scene) != name_key(episode.scene)
            if episode.repeat or is_other_scene:
                continue
            if episode.cause is None:
                unsolved += 1
                continue
            has_time = case is None or case.time is not None
            cases.append(Solved.of(episode, has_time))
        if not cases:
            where = f" in scene {self.scene!r}" if self.scene else ""
            hint = " For a table, name its column with --cause." if unsolved else ""
            raise InvalidInputError(f"No case of {name}{where} has a confirmed cause.{hint}")
        if unsolved:
            self.notes.append(
                f"Left out {unsolved:,} of the cases in {name}, for want of a confirmed cause."
            )
        return cases

    def _rows(self, source: Source, name: str) -> list[Incoming]:
        """The first good row of each id."""
        if isinstance(source, Mapping) or not isinstance(source, os.PathLike | Iterable):
            raise InvalidInputError("Pass a path or a list of cases.")
        intake = Intake()
        reader = CaseReader(
            intake, self.options, self.scene, self.scrub_secrets, EPOCH, self._spellings, Paths()
        )
        opened = reader.open(Path(source) if isinstance(source, str | os.PathLike) else source)
        by_id: dict[str, Incoming] = {}
        for incoming in reader.read(opened, name):
            first = by_id.setdefault(incoming.episode.id, incoming)
            if first.episode != incoming.episode:
                intake.refuse(
                    incoming.place,
                    f"id: {first.episode.id!r} is also on {first.place}, with other content. "
                    "If each row is a change to one ticket, pass --event-log.",
                )
        if not self.skip_bad:
            intake.raise_if_any_is_bad()
        if intake.problems:
            self.notes.append(
                f"Left out {len(intake.problems):,} of the rows in {name} as bad. "
                f"The first is {intake.problems[0]}"
            )
        self.notes += intake.notes
        return list(by_id.values())


def split(cases: Sequence[Solved], share: float) -> tuple[list[Solved], list[Solved], Split]:
    """One scene's earlier cases, and the latest `share` of them. A lone case is not asked."""
    times = {case.time for case in cases}
    has_times = None not in times and len(times) > 1
    ordered = sorted(cases, key=lambda case: case.time or EPOCH) if has_times else list(cases)
    asked = max(1, round(len(cases) * share))
    taught = max(1, len(cases) - asked)
    return ordered[:taught], ordered[taught:], "time" if has_times else "file order"
