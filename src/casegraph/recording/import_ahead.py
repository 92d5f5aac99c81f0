"""Checks a file's plain rows ahead of the import, in batches that other cores can take.

A row is read there as if it were the file's first, and its names were spelled as stored. The import
keeps that result only where both prove true, and otherwise reads the row again in its turn.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

from casegraph.case_files import Row
from casegraph.case_files.unknown_causes import means_not_known
from casegraph.core.batches import sized_batches
from casegraph.core.workers import mapped_beside
from casegraph.errors import InvalidInputError
from casegraph.graph_model.inputs import Case
from casegraph.graph_model.spellings import Spellings
from casegraph.recording.import_rows import Packed, Prepared, RowReader

_PLAIN_FIELDS = frozenset(Case.model_fields)
# Of one batch. By judgement: about a tenth of a second's work, and little to hold.
_BATCH_ROWS = 1_000
_BATCH_CHARACTERS = 1_000_000
_CHARACTERS_OF_AN_ITEM = 20


@dataclass(frozen=True)
class PreparedRow(Row):
    prepared: Prepared | None = None


class Circumstances(NamedTuple):
    """All that reading a plain row depends on, but the rows before it."""

    scene: str | None
    scrub_secrets: bool
    now: datetime
    actor: str | None


class _AsGiven(Spellings):
    def case(self, case: Case) -> Case:
        return case


def read_ahead(rows: Iterable[Row], circumstances: Circumstances) -> Iterator[Row]:
    """The same rows in the same order, the plain ones as `PreparedRow`."""

    def task_of(batch: list[Row]) -> tuple[Circumstances, list[dict[str, Any]]]:
        return circumstances, [row.fields for row in batch]

    for is_plain, run in groupby(rows, _is_plain):
        if not is_plain:
            yield from run
            continue
        for batch, results in mapped_beside(_prepare, _batches(run), task_of):
            for row, prepared in zip(batch, results, strict=True):
                yield PreparedRow(row.place, row.fields, row.problems, row.vector, prepared)


def _prepare(task: tuple[Circumstances, list[dict[str, Any]]]) -> list[Prepared | None]:
    """None for a row that the import must read itself, such as a bad one."""
    given, rows = task
    reader = RowReader(given.scene, given.scrub_secrets, given.now, UTC, _AsGiven({}), given.actor)
    return [_prepared(reader, fields) for fields in rows]


def _prepared(reader: RowReader, fields: dict[str, Any]) -> Prepared | None:
    cause = fields.get("cause")
    if isinstance(cause, str) and means_not_known(cause):
        return None  # The import's options say whether it is one, and its report counts them.
    try:
        incoming = reader.read(Row("", fields))
        if incoming is None or incoming.case is None:
            return None
        case = incoming.case
        hash = incoming.episode.write_hash
        return Prepared(Packed.of(incoming), hash, tuple(case.conditions), case.id is not None)
    except InvalidInputError:
        return None


def _is_plain(row: Row) -> bool:
    """It has no fault so far, and neither telemetry nor a trajectory."""
    is_a_case = isinstance(row.fields, Mapping) and _PLAIN_FIELDS.issuperset(row.fields)
    return is_a_case and not row.problems


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batches = sized_batches(rows, _rough_size, most_items=_BATCH_ROWS, most_size=_BATCH_CHARACTERS)
    return filter(None, batches)


def _rough_size(row: Row) -> int:
    size = 0
    for value in row.fields.values():
        if isinstance(value, str):
            size += len(value)
        elif isinstance(value, (dict, list)):
            size += len(value) * _CHARACTERS_OF_AN_ITEM
    return size
