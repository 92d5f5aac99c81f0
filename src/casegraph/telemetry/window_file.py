"""A window as one file: a zip archive of Parquet tables, which any tool can plot.

`window.json` holds the format, the names of the series and the calls. `series.parquet` has a row
for each time, and `logs.parquet` and `traces.parquet` are the window's own tables.
"""

import hashlib
import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from casegraph.errors import FormatVersionError
from casegraph.graph_model.signals import WindowRef
from casegraph.telemetry.window import MAX_TABLE_BYTES, Series, Window

WINDOW_FORMAT = 1
_HEADER = "window.json"
_TABLES = ("series", "logs", "traces")
_FAULTS_OF_A_FILE = (
    zipfile.BadZipFile,
    pa.ArrowException,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
)
_ROWS_OF_A_GROUP = 50_000
"""The writer holds a group in memory, and by default that is a million rows."""
_BYTES_OF_A_VALUE = 8
"""A number, or the offset of a text."""
_ID_DIGITS = 32
"""128 bits. Ids are stored, so this and `reference_to` are part of the format."""


def reference_to(window: Window) -> WindowRef:
    """Equal for equal contents, whatever file they came in and whichever Arrow packs them."""
    digest = hashlib.sha256(json.dumps(_described(window)).encode())
    for kind, table in _tables(window).items():
        digest.update(f"{kind} {len(table)}".encode())
        for name in sorted(table.column_names):
            for content in _contents(table[name]):
                digest.update(content)
    kinds = [*_tables(window), *(["topology"] if window.calls else [])]
    return WindowRef(id=digest.hexdigest()[:_ID_DIGITS], kinds=tuple(kinds))


def encode(window: Window) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        header = json.dumps({"format": WINDOW_FORMAT, **_described(window)})
        # A bare `ZipInfo` has a fixed date, so equal windows give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), header)
        for kind, table in _tables(window).items():
            sink = io.BytesIO()
            pq.write_table(table, sink, compression="zstd", row_group_size=_ROWS_OF_A_GROUP)
            archive.writestr(zipfile.ZipInfo(f"{kind}.parquet"), sink.getbuffer())
    return packed.getvalue()


def decode(data: bytes, id: str) -> Window:
    """Raises ValueError unless it is whole, and is the window with this id."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if any(each.compress_type != zipfile.ZIP_STORED for each in archive.infolist()):
                raise ValueError("it was packed by another program")
            header = json.loads(archive.read(_HEADER))
            if header["format"] != WINDOW_FORMAT:
                raise FormatVersionError(
                    f"A window of telemetry is in format {header['format']}, and this casegraph "
                    f"reads format {WINDOW_FORMAT}. Upgrade casegraph."
                )
            kinds = (kind for kind in _TABLES if f"{kind}.parquet" in archive.namelist())
            tables = {kind: _table_in(archive.read(f"{kind}.parquet")) for kind in kinds}
        window = Window(
            series=_series(header["series"], tables["series"]) if "series" in tables else None,
            logs=tables.get("logs"),
            traces=tables.get("traces"),
            calls=tuple((caller, callee) for caller, callee in header["calls"]),
        )
        is_the_one = reference_to(window).id == id
    except _FAULTS_OF_A_FILE as error:
        raise ValueError("it is not a whole archive of tables") from error
    if not is_the_one:
        raise ValueError("it does not match its checksum")
    return window


def _described(window: Window) -> dict[str, object]:
    return {"series": window.series.names if window.series else [], "calls": window.calls}


def _tables(window: Window) -> dict[str, pa.Table]:
    tables = {
        "series": None if window.series is None else _by_time(window.series),
        "logs": window.logs,
        "traces": window.traces,
    }
    return {kind: table for kind, table in tables.items() if table is not None}


def _by_time(series: Series) -> pa.Table:
    """One list of values for each time. A column for each series is far slower to write."""
    values = (
        np.where(np.isfinite(series.values), series.values, np.nan).astype(np.float64).T.ravel()
    )
    offsets = np.arange(len(series.times) + 1, dtype=np.int64) * len(series.names)
    lists = pa.LargeListArray.from_arrays(offsets, values)
    return pa.table({"time": pa.array(series.times, pa.int64()), "values": lists})


def _series(names: list[str], table: pa.Table) -> Series:
    values = pc.list_flatten(table["values"]).to_numpy().reshape(len(table), len(names))
    times = table["time"].to_numpy().astype(np.int64)
    if (np.diff(times) <= 0).any() or np.isinf(values).any() or not isinstance(names, list):
        raise ValueError("its series are not finite numbers at rising times")
    return Series([str(name) for name in names], times, values.T.astype(np.float64, order="C"))


def _table_in(data: bytes) -> pa.Table:
    """A small file can unpack to any size, so that is worked out first."""
    file = pq.ParquetFile(pa.BufferReader(data))
    groups = [file.metadata.row_group(each) for each in range(file.num_row_groups)]
    columns = [group.column(each) for group in groups for each in range(group.num_columns)]
    _check_size(sum(group.total_byte_size for group in groups))
    _check_size(sum(column.num_values for column in columns) * _BYTES_OF_A_VALUE)
    texts = [field.name for field in file.schema_arrow if pa.types.is_string(field.type)]
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read()
    chunks = (chunk for name in texts for chunk in table[name].chunks)
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in chunks)
    _check_size(sum(pc.sum(each, min_count=0).as_py() for each in lengths))
    return table.cast(file.schema_arrow)


def _check_size(unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_TABLE_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_TABLE_BYTES // 10**6:,} MB")


def _contents(column: pa.ChunkedArray) -> list[bytes]:
    """The values as bytes that do not depend on how they are chunked or encoded."""
    if pa.types.is_large_list(column.type):
        return [pc.list_flatten(column).to_numpy().astype("<f8").tobytes()]
    missing = np.packbits(column.is_null().to_numpy()).tobytes()
    if pa.types.is_primitive(column.type):
        numbers = column.cast("float64" if pa.types.is_floating(column.type) else "int64")
        return [missing, numbers.fill_null(0).to_numpy().tobytes()]
    texts = column.cast(pa.large_string()).fill_null("")
    digest = hashlib.sha256()
    for chunk in filter(len, texts.chunks):
        _, offsets, characters = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        digest.update(memoryview(characters or b"")[ends[0] : ends[-1]])
    return [missing, pc.binary_length(texts).to_numpy().tobytes(), digest.digest()]
