"""Records 97% as 97 where the scene's confirmed numbers for that condition run to 100."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from casegraph.case_files import ColumnReport
from casegraph.core.terms import written_percentage
from casegraph.core.values import Conditions
from casegraph.errors import StoreUnavailableError
from casegraph.graph_model.models import Episode
from casegraph.index.kinds import Kinds
from casegraph.index.percentages import PERCENT
from casegraph.index.tenant import Index
from casegraph.recording.import_rows import Packed

_ROWS_LOOKED_AT = 100
"""By judgement: enough to meet a file's conditions, and too few to slow an import."""


def scales_for(conditions: Conditions, index: Index, scene: Callable[[], str]) -> Kinds:
    """Call it before the transaction. The scene is read only if a value is a percentage."""
    if _percentages_in(conditions.items()):
        # The step is worth more than its scale, and the write itself reports a hot store's outage.
        with suppress(StoreUnavailableError):
            return Kinds.joined([each.kinds for each in index.view(scene()).scenes])
    return Kinds.of(())


class ImportedPercentages:
    """An import reads them as fractions, so that a row means the same at every run."""

    def __init__(self) -> None:
        self._scenes: set[str] = set()
        self._rows = 0
        self._examples: Conditions = {}

    def add(self, row: Packed) -> None:
        self._scenes.add(row.new.scene)
        self._rows += 1
        if self._rows <= _ROWS_LOOKED_AT:
            conditions = Episode.from_record(row.new.record).conditions
            self._examples |= _percentages_in(conditions.items())

    def notes(self, tables: Mapping[str, Sequence[ColumnReport]], index: Index) -> list[str]:
        """One for each condition that its scene holds on the other scale."""
        columns = (column for table in tables.values() for column in table)
        examples = self._examples | _percentages_in(
            (column.name.removeprefix("conditions."), example)
            for column in columns
            if column.kind == "number"
            for example in column.examples
        )
        notes = []
        for scene in sorted(self._scenes):
            scales = scales_for(examples, index, partial(str, scene))
            for name, number in scales.rescaled(examples).items():
                if isinstance(number, int | float):
                    notes.append(
                        f"Column {name!r}: {examples[name]} is read as {number / PERCENT:g}, but "
                        f"{scene} holds such a value as {number:g}. Remove the % signs to match."
                    )
        return notes


def _percentages_in(values: Iterable[tuple[str, object]]) -> Conditions:
    """0% is left out, as it is the same on both scales."""
    return {name: str(value) for name, value in values if written_percentage(value)}
