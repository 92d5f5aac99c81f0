"""Reads logs of any form into one table."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from casegraph.errors import InvalidInputError
from casegraph.telemetry.logs import files
from casegraph.telemetry.logs.columns import lengths, with_column
from casegraph.telemetry.logs.entries import entries_in
from casegraph.telemetry.logs.file_names import sources_named_by
from casegraph.telemetry.logs.headers import Habits
from casegraph.telemetry.logs.lines import LineReader
from casegraph.telemetry.logs.records import MESSAGE_KEYS, fields_of_table
from casegraph.telemetry.logs.shapes import Shaped
from casegraph.telemetry.logs.table import SCHEMA
from casegraph.telemetry.logs.timestamps import TimeHints
from casegraph.telemetry.logs.zones import hours_meant_by

_PARQUET = b"PAR1"
_JSON_ARRAY = re.compile(rb'\s*\[\s*(?:\{\s*"|\]\s*$)')
_CSV_HEADER = re.compile(rb'(?:"?[\w@. ]*"?(?P<delimiter>[,;\t]))+"?[\w@. ]+"?\n')
_MAX_DOCUMENT_BYTES = 100_000_000
"""Of a JSON array or a CSV file, which is parsed whole."""
_BATCH_ROWS = 50_000
_PARQUET_BATCH_ROWS = 5_000
"""Fewer, as a dictionary of long texts grows when it is read."""


def read_logs(source: Any, *, near_us: int | None = None, scrub_secrets: bool = True) -> pa.Table:
    """The entries in a path, a file's contents, a table, JSON objects, or a list of those.

    `near_us` is about when the incident was, for times that lack a year, a date or a clear zone.
    """
    parts = _parts_of(source)
    _refuse_early_if_too_large([part for part in parts if isinstance(part, Path | bytes)])
    names = sources_named_by([part for part in parts if isinstance(part, Path)])

    def read(part: Any, hints: TimeHints, budget: files.Budget) -> pa.Table:
        reader = LineReader(hints, scrub_secrets, Habits(is_alone=len(parts) == 1))
        name = names[part] if isinstance(part, Path) else ""
        with _naming_the_file(part):
            entries = list(entries_in(_lines_in(part, reader, budget), name, scrub_secrets))
        return pa.concat_tables([SCHEMA.empty_table(), *_with_early_times(entries)])

    budget = files.Budget()
    hints = [TimeHints(near_us) for _ in parts]
    tables = [read(part, own, budget) for part, own in zip(parts, hints, strict=True)]

    def read_again(zone: str, hours: float) -> pa.Array:
        """The files that name the zone are judged together, as only one may hold the incident."""
        times = []
        for at, own in enumerate(hints):
            if zone in own.ambiguous_zones:
                if own.hours_of(zone) != hours:
                    own.zone_hours[zone] = hours
                    tables[at] = read(parts[at], own, files.Budget())
                times += tables[at]["time"].chunks
        return pa.chunked_array(times, pa.int64())

    for zone in sorted({zone for own in hints for zone in own.ambiguous_zones}):
        read_again(zone, hours_meant_by(zone, near_us, partial(read_again, zone)))
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def _refuse_early_if_too_large(sources: list[Path | bytes]) -> None:
    if files.may_pass_the_limits(sources):
        budget = files.Budget()
        for source in sources:
            with _naming_the_file(source):
                files.count_against(budget, source)


@contextmanager
def _naming_the_file(part: Any) -> Iterator[None]:
    label = f"{part}: " if isinstance(part, Path) else ""
    try:
        yield
    except (InvalidInputError, pa.ArrowException) as error:
        raise InvalidInputError(f"{label}{error}") from error
    except OSError as error:
        raise InvalidInputError(f"{label}cannot be read: {error.strerror or error}.") from error


def _parts_of(source: Any) -> list[Any]:
    """Each is read as one file. A list of lines or JSON objects is one part."""
    if isinstance(source, Mapping):
        return [[source]]
    if isinstance(source, pa.RecordBatchReader):
        # A stream can be read only once, and an ambiguous zone has it read again.
        return [source.read_all()]
    if not isinstance(source, list | tuple):
        return [source]
    if all(isinstance(each, str | Mapping) for each in source):
        return [list(source)]
    return [part for each in source for part in _parts_of(each)]


def _lines_in(part: Any, reader: LineReader, budget: files.Budget) -> Iterator[pa.Table]:
    if isinstance(part, list):
        part = _as_file(part)
    if isinstance(part, Path | bytes):
        with files.opened(part) as stream:
            yield from _lines_in_file(stream, reader, budget)
    elif hasattr(part, "__arrow_c_stream__") or hasattr(part, "__dataframe__"):
        yield from _rows_in(iter(pa.table(part).to_batches(_BATCH_ROWS)), reader, budget)
    else:
        raise InvalidInputError(
            f"a {type(part).__name__} is no log. Give a path, a file's contents or a table."
        )


def _as_file(items: list[Any]) -> bytes:
    lines = (
        each if isinstance(each, str) else json.dumps(each, default=str, skipkeys=True)
        for each in items
    )
    return "\n".join(lines).encode(errors="replace")


def _lines_in_file(
    stream: BinaryIO, reader: LineReader, budget: files.Budget
) -> Iterator[pa.Table]:
    if stream.read(len(_PARQUET)) == _PARQUET:
        parquet = pyarrow.parquet.ParquetFile(stream)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        declared_size = sum(group.total_byte_size for group in groups)
        files.Budget().spend(lines=parquet.metadata.num_rows, size=declared_size)
        yield from _rows_in(parquet.iter_batches(_PARQUET_BATCH_ROWS), reader, budget)
        return
    stream.seek(0)
    blocks = files.blocks_of(stream, budget)
    first = next(blocks, b"\n")
    blocks = chain([first], blocks)
    delimiter = _csv_delimiter(first)
    if delimiter:
        yield from _rows_in(_csv_batches(_whole(blocks), delimiter), reader, files.Budget())
        return
    if _JSON_ARRAY.match(first):
        blocks = files.blocks_of(io.BytesIO(_as_file(_json_array(_whole(blocks)))), files.Budget())
    for block in blocks:
        budget.spend(lines=block.count(b"\n"))
        lines = Shaped.of_lines(block)
        files.check_line_length(lengths(lines.samples).max(initial=0))
        yield reader.read(lines)


def _rows_in(
    batches: Iterator[pa.RecordBatch], reader: LineReader, budget: files.Budget
) -> Iterator[pa.Table]:
    for batch in batches:
        budget.spend(lines=len(batch), size=batch.nbytes)
        fields = fields_of_table(pa.table(batch))
        if fields.keys().isdisjoint(MESSAGE_KEYS):
            raise InvalidInputError(
                f"none of the columns {batch.schema.names[:20]} holds the messages. "
                "Name that column 'message'."
            )
        yield reader.read_fields(fields, pa.repeat("", len(batch)))


def _whole(blocks: Iterator[bytes]) -> bytes:
    document = bytearray()
    for block in blocks:
        document += block
        if len(document) > _MAX_DOCUMENT_BYTES:
            raise InvalidInputError(
                f"a JSON array or CSV file may have {_MAX_DOCUMENT_BYTES:,} bytes. Use JSON lines."
            )
    return bytes(document)


def _json_array(document: bytes) -> list[Any]:
    try:
        return list(json.loads(document))
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the JSON array is broken: {error}.") from None


def _csv_delimiter(start: bytes) -> str | None:
    """A CSV file is known by a first line that names a column of messages."""
    header = _CSV_HEADER.match(start)
    if header is None:
        return None
    names = header[0].lower().replace(b'"', b"").split(header["delimiter"])
    has_messages = any(name.strip().decode() in MESSAGE_KEYS for name in names)
    return header["delimiter"].decode() if has_messages else None


def _csv_batches(document: bytes, delimiter: str) -> Iterator[pa.RecordBatch]:
    layout = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(document), parse_options=layout)
    except pa.ArrowInvalid:
        # Arrow's own message quotes the row, which may hold a secret.
        raise InvalidInputError(
            "a row has more or fewer cells than the header. Put quotes around the messages."
        ) from None
    yield from table.combine_chunks().to_batches(_BATCH_ROWS)


def _with_early_times(entries: list[pa.Table]) -> list[pa.Table]:
    """A banner before a file's first timed line takes that line's time."""
    if not any(table["time"].null_count for table in entries):
        return entries
    table = pa.concat_tables(entries)
    times = pc.fill_null_backward(pc.fill_null_forward(table["time"].combine_chunks()))
    return [with_column(table, "time", times)]
