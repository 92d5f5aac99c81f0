"""From whatever holds traces to one table of spans."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from casegraph.errors import InvalidInputError
from casegraph.telemetry.gzipped import GZIP_ERRORS, unpacked
from casegraph.telemetry.traces.limits import MAX_BYTES, MAX_JSON_BYTES, MAX_SPANS, check_limit
from casegraph.telemetry.traces.otlp import is_otlp, otlp_rows
from casegraph.telemetry.traces.table_form import SCHEMA, known_columns, spans_in

_ROWS_AT_ONCE = 100_000
"""Of JSON. It bounds the memory that Python's objects take."""
_HEADER_BYTES = 65_536
"""How far into a CSV file its header is looked for."""
_DELIMITERS = ",;\t|"
_UNREADABLE = (pa.ArrowException, OSError, UnicodeError, csv.Error, *GZIP_ERRORS)


def read_traces(source: Any, *, scrub_secrets: bool = True) -> pa.Table:
    """The spans of a path, a file's contents, a table, parsed JSON, or a list of those."""
    parts = [SCHEMA.empty_table()]
    count = 0
    try:
        for table in _tables(source):
            count += table.num_rows
            check_limit(count, MAX_SPANS, "spans")
            parts.append(spans_in(table, scrub_secrets=scrub_secrets))
    except _UNREADABLE as error:
        # Arrow quotes a bad row after the second colon, and a row may hold a secret.
        cause = ":".join(str(error).split(":")[:2])
        raise InvalidInputError(
            f"The traces cannot be read ({cause}). Give whole files of Parquet, Arrow, "
            "or CSV or OTLP JSON in UTF-8."
        ) from error
    return pa.concat_tables(parts)


def _tables(source: Any) -> Iterator[pa.Table]:
    if isinstance(source, Path):
        check_limit(source.stat().st_size, MAX_BYTES, "bytes")
        yield from _tables_in_file(source.read_bytes())
    elif isinstance(source, bytes):
        yield from _tables_in_file(source)
    elif isinstance(source, dict):
        yield from _tables_in_json([source])
    elif isinstance(source, list | tuple):
        yield from _tables_in_json(part for part in source if isinstance(part, dict))
        for part in source:
            if not isinstance(part, dict):
                yield from _tables(part)
    elif hasattr(source, "select_dtypes"):
        yield _table_of_pandas(source)
    elif hasattr(source, "__arrow_c_stream__"):
        yield pa.table(source)
    else:
        raise InvalidInputError(
            f"Traces cannot be read from {type(source).__name__}. "
            "Give a file, a table of spans or OTLP JSON."
        )


def _table_of_pandas(frame: Any) -> pa.Table:
    """A column of objects may mix numbers with text, and the time may be the index."""
    frame = frame.reset_index(drop=frame.index.name in frame.columns)
    frame = frame[known_columns(map(str, frame.columns))]
    mixed = [name for name, kind in frame.dtypes.items() if kind.name == "object"]
    return pa.table(frame.astype(dict.fromkeys(mixed, "string")))


def _tables_in_file(contents: bytes) -> Iterator[pa.Table]:
    contents = unpacked(contents, MAX_BYTES)
    check_limit(len(contents), MAX_BYTES, "bytes")
    opening = contents[:_HEADER_BYTES].decode("utf-8-sig", errors="replace")
    if contents.startswith(b"PAR1"):
        yield _parquet(contents)
    elif contents.startswith(b"ARROW1"):
        file = pa.ipc.open_file(contents)
        yield from _gathered(map(file.get_batch, range(file.num_record_batches)))
    elif contents.startswith(b"\xff\xff\xff\xff"):
        yield from _gathered(pa.ipc.open_stream(contents))
    elif opening.lstrip().startswith(("{", "[")):
        yield from _tables_in_json(_documents(contents))
    elif opening.strip():
        yield _delimited(contents, opening)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Arrow's batches may be compressed, so their size is known only as each is read."""
    gathered, size = [], 0
    for batch in batches:
        size += batch.nbytes
        check_limit(size, MAX_BYTES, "bytes")
        gathered.append(batch)
    if gathered:
        yield pa.Table.from_batches(gathered)


def _parquet(contents: bytes) -> pa.Table:
    metadata = pyarrow.parquet.read_metadata(pa.BufferReader(contents))
    check_limit(metadata.num_rows, MAX_SPANS, "spans")
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    check_limit(sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes")
    names = known_columns(metadata.schema.to_arrow_schema().names)
    # As a dictionary, a long text that every row repeats is held once.
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(contents), read_dictionary=names)
    return file.read(names)


def _delimited(contents: bytes, opening: str) -> pa.Table:
    """The header is the line, and the delimiter the one, that give the most known columns."""
    headers = [
        (known_columns(next(csv.reader([line.strip("\r")], delimiter=delimiter))), row, delimiter)
        for row, line in enumerate(opening.splitlines()[:20])
        for delimiter in _DELIMITERS
    ]
    names, row, delimiter = max(headers, key=lambda header: len(header[0]))
    if not names:
        return pa.table({})
    return pyarrow.csv.read_csv(
        pa.BufferReader(contents),
        pyarrow.csv.ReadOptions(skip_rows=row),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=names, column_types=dict.fromkeys(names, pa.string())
        ),
    )


def _documents(contents: bytes) -> Iterator[Any]:
    """One document, or one a line."""
    lines = (line for line in io.BytesIO(contents) if line.strip())
    first, second = next(lines), next(lines, b"")
    is_one_a_line = first.rstrip().endswith((b"}", b"]")) and second.startswith((b"{", b"["))
    for number, text in enumerate(io.BytesIO(contents) if is_one_a_line else [contents]):
        check_limit(len(text), MAX_JSON_BYTES, "bytes in one JSON document")
        if not text.strip():
            continue
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            line = number + (1 if is_one_a_line else getattr(error, "lineno", 1))
            raise InvalidInputError(
                f"The traces are not valid JSON at line {line}. "
                "Give one whole document, or one on each line."
            ) from error
        yield from document if isinstance(document, list) else [document]


def _tables_in_json(documents: Iterable[Any]) -> Iterator[pa.Table]:
    rows = _rows(documents)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        # A root may leave out its parent, and every span of a batch may be a root.
        names = known_columns([*{name: None for row in batch for name in row}, "parentspan"])
        yield pa.table({name: _as_texts(batch, name) for name in names})


def _as_texts(rows: list[dict[str, Any]], name: str) -> pa.Array:
    """JSON may hold one id as a number and the next as text."""
    cells = [row.get(name) for row in rows]
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _rows(documents: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for document in documents:
        if not isinstance(document, dict):
            raise InvalidInputError(
                "The traces' JSON holds something other than objects. "
                "Give OTLP JSON, or an object for each span."
            )
        if is_otlp(document):
            yield from otlp_rows(document)
        elif document:
            yield document
