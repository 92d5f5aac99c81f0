"""Reads entries whose fields have names: JSON objects, and the rows of a table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from casegraph.telemetry.logs.columns import flags
from casegraph.telemetry.logs.levels import levels_of
from casegraph.telemetry.logs.timestamps import TimeHints, times_of

Fields = dict[str, pa.Array]
"""Columns, by their keys in lower case. A nested key has dots."""

# In each list, the first key that an entry has is the one that counts.
_TIME = (
    "time timestamp @timestamp ts @t t.$date t datetime date asctime timeunixnano timemillis "
    "__realtime_timestamp"
)
_LEVEL = (
    "level severity severitytext severity_text levelname log.level loglevel log_level lvl @l "
    "priority s status"
)
_SOURCE = (
    "service service.name service_name servicename resource.service.name app application "
    "kubernetes.labels.app kubernetes.labels.app.kubernetes.io/name "
    "kubernetes.labels.app_kubernetes_io/name kubernetes.labels.k8s-app "
    "kubernetes.pod_name kubernetes.pod.name k8s.pod.name resource.k8s.pod.name "
    "component pod pod_name podname "
    # Many pods give their container the same name, such as "server".
    "kubernetes.container_name kubernetes.container.name container_name container.name container "
    "syslog_identifier source host hostname"
)
_MESSAGE = "message msg @message @m @mt body text textpayload event log line content"
_DETAILS = "error err error.message err.message"
_STACK = (
    "stack stacktrace stack_trace exception exc_info traceback error.stack_trace error.stack "
    "err.stack exception.stacktrace @x"
)
_STATUS = "status status_code statuscode http.status_code"

MESSAGE_KEYS = _MESSAGE.split()
KEYS = frozenset(" ".join([_TIME, _LEVEL, _SOURCE, _MESSAGE, _DETAILS, _STACK, _STATUS]).split())
_PARENTS = frozenset(key.rsplit(".", dots + 1)[0] for key in KEYS for dots in range(key.count(".")))
"""The objects that hold known keys."""

_DEEPEST_KEY = 3
_ARROW_TYPES = {str: pa.string(), int: pa.float64(), float: pa.float64(), bool: pa.bool_()}


def fields_of_table(table: pa.Table) -> Fields:
    for _ in range(_DEEPEST_KEY):
        table = table.flatten()
    named = zip(table.column_names, table.columns, strict=True)
    return {
        name.lower(): column.combine_chunks()
        for name, column in named
        if name.lower() in KEYS and not pa.types.is_nested(column.type)
    }


def fields_of_objects(objects: Sequence[Mapping[str, Any]]) -> Fields:
    columns: dict[str, list[str | None]] = {}
    for row, each in enumerate(objects):
        for key, value in _known_items(each):
            if key not in columns:
                columns[key] = [None] * len(objects)
            columns[key][row] = value
    return {key: pa.array(values, pa.string()) for key, values in columns.items()}


def fields_of_json(lines: pa.Array, samples: pa.Array) -> Fields:
    """`samples` has one line of each shape. A line that is no JSON object has no fields."""
    schema = _schema_of([_object_in(sample) for sample in samples.to_pylist()])
    options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
    [text] = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=text.as_buffer().size + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(text.as_buffer()), whole, options)
    except pa.ArrowInvalid:
        table = None  # Arrow refuses them all if one is broken, or if a key changes its type.
    if table is None or len(table) != len(lines):
        return fields_of_objects([_object_in(line) for line in lines.to_pylist()])
    return fields_of_table(table)


def entries_of(fields: Fields, whole: pa.Array, hints: TimeHints) -> dict[str, pa.Array]:
    """The columns of a log table. `whole` stands in where an entry has no message."""
    count = len(whole)
    times = [times_of(fields[key], hints) for key in _TIME.split() if key in fields]
    levels = [levels_of(_texts(fields[key])) for key in _LEVEL.split() if key in fields]
    status = _first(fields, _STATUS, count)
    status = pc.if_else(pc.utf8_is_digit(status), status, None)
    message = _first(fields, _MESSAGE, count)
    extended = pc.utf8_rtrim(message, "\r\n")
    for separator, addition in (
        (" status=", status),
        (": ", _first(fields, _DETAILS, count)),
        ("\n", _first(fields, _STACK, count)),
    ):
        if addition.null_count < count:
            longer = pc.binary_join_element_wise(extended, addition, separator)
            extended = pc.coalesce(longer, extended)
    return {
        "time": pc.coalesce(*times, pa.nulls(count, pa.int64())),
        "source": _first(fields, _SOURCE, count).fill_null(""),
        "level": pc.coalesce(*map(_texts, levels), pa.repeat("", count)),
        "message": pc.coalesce(extended, whole),
    }


def _first(fields: Fields, keys: str, count: int) -> pa.Array:
    columns = [_texts(fields[key]) for key in keys.split() if key in fields]
    return pc.coalesce(*columns, pa.nulls(count, pa.string()))


def _texts(column: pa.Array) -> pa.Array:
    """With null for empty text."""
    texts = column.cast(pa.string())
    is_empty = flags(pc.equal(texts, ""))
    return pc.if_else(is_empty, None, texts) if is_empty.any() else texts


def _object_in(line: str) -> dict[str, Any]:
    try:
        parsed = json.loads(line.rstrip(", "), strict=False)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _known_items(each: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in each.items():
        key = f"{prefix}{name}".lower()
        if isinstance(value, Mapping):
            if key in _PARENTS:
                yield from _known_items(value, f"{key}.")
        elif key in KEYS and value is not None:
            text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
            # JSON can spell half of a surrogate pair, which UTF-8 cannot.
            yield key, text.encode(errors="replace").decode()


def _schema_of(objects: Sequence[Mapping[str, Any]], prefix: str = "") -> pa.Schema:
    """Only the known keys, as a log may have any number of others."""
    values: dict[str, list[Any]] = {}
    for each in objects:
        for name, value in each.items():
            if value is not None:
                values.setdefault(name, []).append(value)
    types = {}
    for name, seen in values.items():
        key = f"{prefix}{name}".lower()
        if isinstance(seen[0], dict):
            if key in _PARENTS:
                nested = [value for value in seen if isinstance(value, dict)]
                types[name] = pa.struct(_schema_of(nested, f"{key}."))
        elif key in KEYS:
            types[name] = _ARROW_TYPES.get(type(seen[0]), pa.string())
    return pa.schema(types)
