"""A file's contents as a table or as parsed JSON. Its name says nothing about its format."""

import io
import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from casegraph.case_files.tables.delimited import read_delimited
from casegraph.case_files.tables.table import HeaderHints
from casegraph.case_files.tables.text_file import TextFile
from casegraph.core.scratch import writing_scratch
from casegraph.errors import InvalidInputError
from casegraph.telemetry.gzipped import GZIP_ERRORS, unpacked
from casegraph.telemetry.series.limits import (
    MAX_BYTES,
    check_bytes,
    check_cells,
    check_points,
    check_series,
)
from casegraph.telemetry.series.tables import TIME_COLUMNS, key_of

_PARQUET = b"PAR1"
_JSON = re.compile(r"\s*[\[{]")
_QUOTED = re.compile(rb'"[^"]*"')
_CSV_BLOCK_BYTES = 16 * 2**20
"""Arrow needs the header within one block."""


def contents_of(path: Path) -> bytes:
    try:
        check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"it cannot be read ({error.strerror}). Check the path.") from error


def parsed_file(contents: bytes) -> Any:
    check_bytes(len(contents))
    contents = _decompressed(contents)
    if contents.startswith(_PARQUET):
        return _parquet(contents)
    try:
        text = contents.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            f"byte {error.start:,} is not UTF-8. Give Parquet, or CSV or JSON saved as UTF-8."
        ) from error
    if _JSON.match(text):
        return _json(text)
    check_cells(max(text.count(separator) for separator in ",;\t|") + text.count("\n"))
    return _plain_csv(contents) or _untidy_csv(contents)


def _decompressed(contents: bytes) -> bytes:
    try:
        plain = unpacked(contents, MAX_BYTES)
    except GZIP_ERRORS as error:
        raise InvalidInputError(f"the gzip data is damaged ({error}). Copy it again.") from error
    check_bytes(len(plain))
    return plain


def _parquet(contents: bytes) -> pa.Table:
    try:
        metadata = pq.read_metadata(pa.BufferReader(contents))
        check_series(metadata.num_columns - 1)
        check_cells(metadata.num_rows * metadata.num_columns)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        check_bytes(sum(group.total_byte_size for group in groups))
        leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        if any(leaf.max_repetition_level for leaf in leaves):
            raise InvalidInputError("a column holds lists or maps. Give each label a column.")
        # A label is stored once however many rows have it, and must not be spelled out for each.
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(pa.BufferReader(contents), metadata=metadata, read_dictionary=texts)
        return file.read()
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InvalidInputError(
            f"this is not a readable Parquet file ({error}). Export it again."
        ) from error


def _json(text: str) -> Any:
    check_points(text.count("]") + text.count("}"))
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"this is not valid JSON ({error}). Save one whole answer in each file."
        ) from error


def _plain_csv(contents: bytes) -> pa.Table | None:
    """Arrow's reader is many times faster, for a file with commas and its header on top."""
    header = io.BytesIO(contents).readline().partition(b"\r")[0]
    check_series(_QUOTED.sub(b"", header).count(b","))
    options = pyarrow.csv.ReadOptions(block_size=_CSV_BLOCK_BYTES)
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(pa.BufferReader(contents), read_options=options)
        for name, cells in zip(table.column_names, table.columns, strict=True):
            is_typed = not pa.types.is_string(cells.type) and not cells.null_count
            if is_typed and (key_of(name) in TIME_COLUMNS or pa.types.is_timestamp(cells.type)):
                return table
    return None


def _untidy_csv(contents: bytes) -> pa.Table:
    """As text, with any separator, title rows, blank rows and repeated headers."""
    hints = HeaderHints(usual=frozenset({*TIME_COLUMNS, "metric", "value"}))
    with writing_scratch(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        path.write_bytes(contents)
        table = read_delimited(TextFile(path, None), None, None, hints)
        check_series(len(table.labels) - 1)
        rows = []
        for record in table.records():
            if record.fault:
                fault = record.fault.replace(", or pass --skip-bad", "")
                raise InvalidInputError(f"{record.place} {fault}")
            rows.append(record.cells)
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    return pa.table(columns, names=list(table.labels)) if rows else pa.table({})
