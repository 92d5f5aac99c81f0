"""A table of spans, under any of the usual names of its columns, as the table of a window."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.case_files.tables.cells import CellError
from casegraph.case_files.tables.times import TimeReader
from casegraph.core.postings import Floats
from casegraph.core.secrets import scrub
from casegraph.core.values import MAX_ID, MAX_NAME, microseconds
from casegraph.errors import InvalidInputError
from casegraph.telemetry.traces.limits import MAX_BYTES, MAX_NAMES, MAX_SERVICES, check_limit
from casegraph.telemetry.traces.operations import LONGEST_READ, without_ids

Columns = dict[str, pa.Array]
TIME = pa.timestamp("us", tz="UTC")
SCHEMA = pa.schema(
    {
        "time": TIME,
        "trace": pa.string(),
        "span": pa.string(),
        "parent": pa.string(),
        "service": pa.string(),
        "operation": pa.string(),
        "duration_us": pa.int64(),
        "error": pa.bool_(),
        "peer": pa.string(),
    }
)

_MICROSECONDS_IN = {
    **dict.fromkeys(("us", "micros", "microseconds", ""), 1.0),
    **dict.fromkeys(("ns", "nano", "nanos", "nanoseconds"), 1e-3),
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e3),
    **dict.fromkeys(("s", "sec", "seconds"), 1e6),
}
"""By the end of a duration's name."""
_DURATIONS = {
    stem + unit: scale
    for stem in ("duration", "latency", "elapsed")
    for unit, scale in _MICROSECONDS_IN.items()
}
_TIME_ENDINGS = ("unixnano", *_MICROSECONDS_IN)
_STARTS = ("starttime", "start", "starttimestamp", "timestamp", "time")
_NAMES = {
    "time": [stem + ending for stem in _STARTS for ending in _TIME_ENDINGS],
    "end": [stem + ending for stem in ("endtime", "end") for ending in _TIME_ENDINGS],
    "trace": ["trace", "traceid", "contexttraceid"],
    "span": ["span", "spanid", "contextspanid", "id"],
    "parent": ["parent", "parentspanid", "parentid", "parentspan"],
    "service": ["service", "servicename", "resourceservicename", "component", "podname", "pod"],
    "operation": ["operation", "operationname", "spanname", "name", "endpoint", "methodname"],
    "peer": ["peer", "peerservice", "dbsystem"],
    "duration_us": list(_DURATIONS),
    "error": ["error", "iserror", "haserror", "failed"],
    "status": ["statuscode", "status", "otelstatuscode"],
    "http_status": ["httpstatus", "httpstatuscode", "httpresponsestatuscode"],
}
"""Without case or punctuation. The first that a table has is read."""
_KNOWN_NAMES = {name for names in _NAMES.values() for name in names}

_UNKNOWN_SERVICE = "unknown_service"
"""OpenTelemetry's own name for a service that gave none."""
_UNPRINTABLE = r"(\x1b\[[\d;]*m|[\p{Cc}\p{Z}])+"
"""A terminal's colours, control characters and every kind of space."""
_NO_ID = r"(?i)^(|-1|-|nan|null|none|nil|n/?a|<na>|root|\\N)$"
_FAILED = r"(?i)^(true|t|yes|y|1|5\d\d|.*(error|fail|exception|timeout).*)$"
_FAILED_STATUS = r"(?i)^(2|4|1[345]|5\d\d|.*(error|fail|exception|timeout|unavailable).*)$"
"""OpenTelemetry's 2; gRPC's codes for a server's faults; HTTP's 5xx; and words."""
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SMALLEST_IN_UNIT = {1e17: 1e-3, 1e14: 1.0, 1e11: 1e3, 0: 1e6}
"""Microseconds in the unit of a time since 1970, by its size. It holds from 1973 to 5138."""
_LATEST_US = 2.5e17
"""A little before the year 10000, where Python's dates end."""
_EARLIEST_PROGRESS = 0.01
"""The typical child starts after more than this share of its parent has passed."""
_LONGEST_US = 1e12
"""Eleven days. A span is cut to this, so that sums over millions of them fit in 64 bits."""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("μ", "u"))


def known_columns(names: Iterable[str]) -> list[str]:
    """Those worth reading."""
    return [name for name in names if _plain(name) in _KNOWN_NAMES]


def spans_in(table: pa.Table, *, scrub_secrets: bool) -> pa.Table:
    names = _names_by_role(table.column_names)
    columns = {
        role: _as_array(table.column(table.column_names.index(name)))
        for role, name in names.items()
    }
    check_limit(sum(map(_expanded_bytes, columns.values())), MAX_BYTES, "bytes")
    trace = _ids(columns["trace"])
    span = _ids(columns["span"])
    # A row with neither id is an empty line or a note.
    is_span = pc.or_(trace.is_valid(), span.is_valid())
    columns = {role: column.filter(is_span) for role, column in columns.items()}
    starts = _complete(_times(columns["time"], names["time"]), names["time"])
    absent = pa.nulls(len(starts))
    scrubbed = partial(_names, scrub_secrets=scrub_secrets)
    services = _by_distinct(columns["service"], scrubbed)
    check_limit(len(services.unique()), MAX_SERVICES, "services")
    spans = {
        "time": starts,
        "trace": _complete(trace.filter(is_span), names["trace"]),
        "span": _complete(span.filter(is_span), names["span"]),
        "parent": _ids(columns["parent"]),
        "service": pc.if_else(pc.equal(services, ""), _UNKNOWN_SERVICE, services),
        "operation": _by_distinct(
            columns.get("operation", absent), lambda written: scrubbed(without_ids(written))
        ),
        "error": _errors(columns, len(starts)),
        "peer": _by_distinct(columns.get("peer", absent), scrubbed),
    }
    spans["duration_us"] = _durations(columns, names, spans)
    return pa.table(spans, schema=SCHEMA)


def _as_array(column: pa.ChunkedArray) -> pa.Array:
    """Polars holds text as views, which few of Arrow's functions take."""
    array = column.combine_chunks()
    if pa.types.is_dictionary(array.type) and pa.types.is_string_view(array.type.value_type):
        return pa.DictionaryArray.from_arrays(array.indices, array.dictionary.cast(pa.string()))
    return array.cast(pa.string()) if pa.types.is_string_view(array.type) else array


def _expanded_bytes(column: pa.Array) -> int:
    """A small file may repeat one long text in every row."""
    if not pa.types.is_dictionary(column.type) or not pa.types.is_string(column.type.value_type):
        return int(column.nbytes)
    return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0)


def _names_by_role(header: list[str]) -> dict[str, str]:
    written = {_plain(name): name for name in reversed(header)}
    names = {}
    for role, spellings in _NAMES.items():
        present = [written[spelling] for spelling in spellings if spelling in written]
        if present:
            names[role] = present[0]
    missing = [role for role in ("time", "trace", "span", "parent", "service") if role not in names]
    if "duration_us" not in names and "end" not in names:
        missing.append("duration_us")
    if missing:
        raise InvalidInputError(
            f"The traces have no column for {', '.join(missing)}. Give OTLP JSON, or a table "
            "whose first row names time, trace, span, parent, service, operation and duration_us."
        )
    return names


def _complete(column: pa.Array, name: str) -> pa.Array:
    if column.null_count:
        place = pc.index(column.is_null(), True).as_py() + 1
        raise InvalidInputError(f"Span {place} has no {name!r}. Fill it in, or remove the span.")
    return column


def _texts(column: pa.Array) -> pa.Array:
    """Trimmed, and empty where there is no value."""
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def _by_distinct(column: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Converts each distinct text once."""
    encoded = column if pa.types.is_dictionary(column.type) else _texts(column).dictionary_encode()
    distinct = pa.concat_arrays([_texts(encoded.dictionary), pa.array([""])])
    places = encoded.indices.cast(pa.int32()).fill_null(len(distinct) - 1)
    return convert(distinct).take(places)


def _ids(column: pa.Array) -> pa.Array:
    if pa.types.is_binary(column.type) or pa.types.is_fixed_size_binary(column.type):
        column = pa.array([raw and raw.hex() for raw in column.to_pylist()], pa.string())
    if pa.types.is_floating(column.type):
        # A data frame turns whole numbers into floats once one of them is missing.
        column = pc.if_else(pc.is_finite(column), column, None).cast(pa.int64())
    return _by_distinct(column, _id_texts)


def _id_texts(texts: pa.Array) -> pa.Array:
    check_limit(pc.max(pc.binary_length(texts)).as_py(), MAX_ID, "characters in an id")
    ids = pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")
    return pc.if_else(pc.match_substring_regex(ids, _NO_ID), None, ids)


def _names(texts: pa.Array, *, scrub_secrets: bool) -> pa.Array:
    """Printable, without secrets, and no longer than a name may be."""
    openings = pc.utf8_slice_codeunits(texts, 0, LONGEST_READ)
    spaced = pc.replace_substring_regex(openings, _UNPRINTABLE, " ")
    printable = pc.utf8_trim_whitespace(spaced).dictionary_encode()
    check_limit(len(printable.dictionary), MAX_NAMES, "different operations or services")
    distinct = printable.dictionary.to_pylist()
    names = [(scrub(name) if scrub_secrets else name)[:MAX_NAME] for name in distinct]
    return pa.array(names, pa.string()).take(printable.indices)


def _numbers(column: pa.Array, name: str) -> Floats:
    """NaN where there is none."""
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        texts = _texts(column)
        is_number = pc.match_substring_regex(texts, _NUMBER)
        wrong = texts.filter(pc.invert(pc.or_(is_number, pc.match_substring_regex(texts, _NO_ID))))
        if len(wrong):
            raise InvalidInputError(
                f"The traces' {name!r} holds {wrong[0].as_py()[:40]!r}. "
                "Write a plain number, such as 1250.5, with any unit in the column's name."
            )
        column = pc.if_else(is_number, texts, None)
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _times(column: pa.Array, name: str) -> pa.Array:
    """A time with no zone is in UTC."""
    if pa.types.is_timestamp(column.type):
        return column.cast(TIME, safe=False)
    texts = _texts(column)
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    if pc.all(pc.match_substring_regex(texts, _NUMBER), min_count=0).as_py():
        return _since_1970(_numbers(column, name), name)
    for iso_form in (pa.timestamp("ns", tz="UTC"), pa.timestamp("ns")):
        try:
            return texts.cast(iso_form).cast(TIME, safe=False)
        except pa.ArrowInvalid:
            continue
    return _by_distinct(texts, lambda written: _written_times(written, name))


def _since_1970(numbers: Floats, name: str) -> pa.Array:
    is_missing = np.isnan(numbers)
    numbers = np.where(is_missing, 0, numbers)
    if (numbers < 0).any():
        raise InvalidInputError(f"The traces' {name!r} is negative. Count time from 1970.")
    sizes = [numbers >= smallest for smallest in _SMALLEST_IN_UNIT]
    moments = numbers * np.select(sizes, list(_SMALLEST_IN_UNIT.values()))
    if (moments > _LATEST_US).any():
        raise InvalidInputError(f"The traces' {name!r} is too large. Count time from 1970.")
    return pa.array(np.rint(moments).astype(np.int64), TIME, mask=is_missing)


def _written_times(texts: pa.Array, name: str) -> pa.Array:
    reader = TimeReader(None, None)
    moments = []
    for text in texts.to_pylist():
        try:
            moments.append(microseconds(reader.read(text)) if text else None)
        except CellError as error:
            raise InvalidInputError(
                f"The traces' {name!r} holds {text[:40]!r}, which is not clearly one time. "
                "Write it as 2024-05-03T08:22:00.125Z, or as a number since 1970."
            ) from error
    return pa.array(moments, TIME)


def _durations(columns: Columns, names: dict[str, str], spans: Columns) -> pa.Array:
    """A span that never ended, or whose clock was set back, lasts 0."""
    name = names.get("duration_us", "")
    states_its_unit = _plain(name) not in ("", "duration", "latency", "elapsed")
    if "end" in columns and not states_its_unit:
        ends = _times(columns["end"], names["end"])
        lengths = _numbers(pc.subtract(ends, spans["time"]).cast(pa.int64()), name)
    elif pa.types.is_duration(columns["duration_us"].type):
        in_microseconds = columns["duration_us"].cast(pa.duration("us"), safe=False)
        lengths = _numbers(in_microseconds.cast(pa.int64()), name)
    else:
        lengths = _numbers(columns["duration_us"], name)
        unit = _DURATIONS[_plain(name)] if states_its_unit else _unit_by_nesting(lengths, spans)
        lengths = lengths * unit
    return pa.array(np.rint(np.nan_to_num(lengths).clip(0, _LONGEST_US)).astype(np.int64))


def _unit_by_nesting(lengths: Floats, spans: Columns) -> float:
    """The microseconds in an unnamed unit: that in which children start during their parents.

    Without clear evidence it is one, as in Jaeger and Zipkin."""
    parent = pc.index_in(
        pc.binary_join_element_wise(spans["trace"], spans["parent"], " "),
        pc.binary_join_element_wise(spans["trace"], spans["span"], " "),
    )
    parent = parent.fill_null(-1).to_numpy()
    children = np.flatnonzero((parent >= 0) & (lengths[parent] > 0))
    service = spans["service"].dictionary_encode().indices.to_numpy()
    on_one_clock = children[service[children] == service[parent[children]]]
    children = on_one_clock if len(on_one_clock) else children
    if not len(children):
        return 1.0
    start = spans["time"].cast(pa.int64()).to_numpy()
    progress = (start[children] - start[parent[children]]) / lengths[parent[children]]
    typical, late = np.quantile(progress, [0.5, 0.95])
    nanosecond, millisecond, second = (_MICROSECONDS_IN[unit] for unit in ("ns", "ms", "s"))
    if 0 < late <= nanosecond:
        return nanosecond
    fitting = [unit for unit in (second, millisecond) if typical > _EARLIEST_PROGRESS * unit]
    return fitting[0] if fitting else 1.0


def _errors(columns: Columns, count: int) -> pa.Array:
    failed = pa.array(np.zeros(count, dtype=bool))
    patterns = {"error": _FAILED, "status": _FAILED_STATUS, "http_status": r"^5\d\d$"}
    for role, pattern in patterns.items():
        if role in columns:
            failed = pc.or_(failed, pc.match_substring_regex(_codes(columns[role]), pattern))
    return failed


def _codes(column: pa.Array) -> pa.Array:
    """As text, with 500.0 as 500."""
    return pc.replace_substring_regex(_texts(column), r"\.0+$", "")
