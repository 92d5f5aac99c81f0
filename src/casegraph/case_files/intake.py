"""The one loop over a user's rows, which cases, facts, evaluations and questions all go through.

It decides what makes a row bad and how that is worded. What a good row becomes is up to the caller.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from casegraph.case_files.results import Row
from casegraph.core.validation import FieldError
from casegraph.errors import BadRowsError, InvalidInputError

T = TypeVar("T")

ColumnOf = Callable[[str], str]
"""Gives the column that a field came from, so that an error names what the user sees."""

_PROBLEMS_IN_AN_ERROR = 20
"""About a screenful, by judgement. The error still counts them all."""


@dataclass(frozen=True)
class BadRow:
    row: Row
    reason: str


def read_rows(
    rows: Iterable[Row],
    accept: Callable[[Row], T],
    *,
    source_name: str | None = None,
    column_of: ColumnOf | None = None,
) -> Iterator[T | BadRow]:
    """What `accept` makes of each row, in order.

    A row is bad if it could not be read, or if `accept` raises `InvalidInputError`. A fault of the
    whole file is raised. `source_name` goes before each place, as in "past.csv, line 3".
    """
    for row in rows:
        if source_name:
            row = replace(row, place=f"{source_name}, {row.place}")
        outcome: T | BadRow
        try:
            if row.problems:
                raise FieldError(list(row.problems))
            outcome = accept(row)
        except InvalidInputError as error:
            outcome = BadRow(row, _reason(error, column_of))
        yield outcome


def _reason(error: InvalidInputError, column_of: ColumnOf | None) -> str:
    if column_of is None or not isinstance(error, FieldError):
        return str(error)
    faults = [(column_of(name) if name else name, why) for name, why in error.faults]
    return str(FieldError(faults))


@dataclass
class Intake:
    """Collects the bad rows and the notes of one import, over all of its sources."""

    problems: list[str] = field(default_factory=list)
    """One for each bad row, starting with its place."""
    notes: list[str] = field(default_factory=list)
    _tallies: Counter[str] = field(default_factory=Counter)

    def good_rows(
        self,
        rows: Iterable[Row],
        accept: Callable[[Row], T],
        *,
        source_name: str | None = None,
        column_of: ColumnOf | None = None,
    ) -> Iterator[T]:
        """Like `read_rows`, but the bad rows go to `problems`."""
        for outcome in read_rows(rows, accept, source_name=source_name, column_of=column_of):
            if isinstance(outcome, BadRow):
                self.refuse(outcome.row.place, outcome.reason)
            else:
                yield outcome

    def refuse(self, place: str, reason: str) -> None:
        """Counts a row as bad, such as one that is sound alone but contradicts another."""
        self.problems.append(f"{place}: {reason}")

    def add_notes(self, notes: Iterable[str], source_name: str | None = None) -> None:
        self.notes += [f"{source_name}: {note}" if source_name else note for note in notes]

    def tally(self, wording: str) -> None:
        """Counts one more in a note that all the sources share. `wording` holds `{count}`."""
        before = self._tallies[wording]
        self._tallies[wording] += 1
        note = wording.format(count=before + 1)
        if before:
            self.notes[self.notes.index(wording.format(count=before))] = note
        else:
            self.notes.append(note)

    def raise_if_any_is_bad(self) -> None:
        if self.problems:
            raise BadRowsError(self.problems[:_PROBLEMS_IN_AN_ERROR], len(self.problems))
