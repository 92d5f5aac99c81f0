"""Records 97% as 97 where the scene's confirmed numbers for that condition run to 100."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from casegraph.case_files import ColumnReport
from casegraph.core.terms import written_percentage
from casegraph.core.values import Conditions
from casegraph.errors import ColdFileError, StoreUnavailableError
from casegraph.graph_model.models import Episode
from casegraph.index.kinds import Kinds
from casegraph.index.percentages import PERCENT
from casegraph.index.tenant import Index
from casegraph.recording.import_rows import Packed

_ROWS_LOOKED_AT = 100
"""By judgement: enough to meet a file's conditions, and too few to slow an import."""


def scales_for(conditions: Conditions, index: Index, scene: Callable[[], str]) -> Kinds:
    """Call it before the transaction. The scene is read only if a value is a percentage."""
    if percentages_in(conditions.items()):
        # The step is worth more than its scale, and the write itself reports a hot store's outage.
        with suppress(StoreUnavailableError, ColdFileError):
            return Kinds.joined([each.kinds for each in index.view(scene()).scenes])
    return Kinds.of(())


class ImportedPercentages:
    """An import reads them as fractions, so that a row means the same at every run."""

    def __init__(self) -> None:
        self._rows = 0
        self._examples_by_scene: dict[str, Conditions] = {}

    def add(self, row: Packed) -> None:
        examples = self._examples_by_scene.setdefault(row.new.scene, {})
        self._rows += 1
        if self._rows <= _ROWS_LOOKED_AT:
            conditions = Episode.from_record(row.new.record).conditions
            examples |= percentages_in(conditions.items())

    def notes(self, tables: Mapping[str, Sequence[ColumnReport]], index: Index) -> list[str]:
        """One for each condition that its scene holds on the other scale."""
        columns = (column for table in tables.values() for column in table)
        of_tables = percentages_in(
            (column.name.removeprefix("conditions."), example)
            for column in columns
            if column.kind == "number"
            for example in column.examples
        )
        notes = []
        # A table's examples do not say which scene's they are.
        is_one_scene = len(self._examples_by_scene) == 1
        for scene, of_rows in sorted(self._examples_by_scene.items()):
            examples = of_rows | of_tables if is_one_scene else of_rows
            scales = scales_for(examples, index, partial(str, scene))
            for name, number in scales.rescaled(examples).items():
                if isinstance(number, int | float):
                    notes.append(
                        f"Column {name!r}: {examples[name]} is read as {number / PERCENT:g}, but "
                        f"{scene} holds such a value as {number:g}. Remove the % signs to match."
                    )
        return notes


def percentages_in(values: Iterable[tuple[str, object]]) -> Conditions:
    """0% is left out, as it is the same on both scales."""
    return {name: str(value) for name, value in values if written_percentage(value)}
