"""Reads logs into one table."""

import gzip
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.secrets import scrub
from casegraph.telemetry.logs.table import SCHEMA

_LINE = (
    r"^(?P<time>\d{4}-\d\d-\d\dT\S+Z) (?P<source>\S+) "
    r"(?:(?P<level>DEBUG|INFO|WARN|ERROR|FATAL)(?:ING)? +)?(?P<message>.*)"
)


def read_logs(source: Any, *, near_us: int | None, scrub_secrets: bool) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    if isinstance(source, list):
        parts = [read_logs(each, near_us=near_us, scrub_secrets=scrub_secrets) for each in source]
        return pa.concat_tables([SCHEMA.empty_table(), *parts])
    data = source.read_bytes() if isinstance(source, Path) else source
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    parts = pc.extract_regex(data.decode(errors="replace").split("\n"), _LINE).drop_null()
    messages = parts.field("message")
    if scrub_secrets:
        messages = pa.array(map(scrub, messages.to_pylist()), pa.string())
    times = parts.field("time").cast(pa.timestamp("us", "UTC")).cast(pa.int64())
    levels = pc.replace_substring(pc.ascii_lower(parts.field("level")), "warn", "warning")
    return pa.table([times, parts.field("source"), levels, messages], schema=SCHEMA)
