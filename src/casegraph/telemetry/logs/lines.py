"""Splits lines into time, source, level and message, whatever wraps them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.telemetry.logs.columns import (
    Flags,
    flags,
    holding,
    joined,
    lengths,
    previous,
    with_column,
)
from casegraph.telemetry.logs.headers import Habits, Headers
from casegraph.telemetry.logs.joining import roles_of, roles_of_records
from casegraph.telemetry.logs.levels import levels_of
from casegraph.telemetry.logs.manifests import hints_at_a_manifest
from casegraph.telemetry.logs.records import Fields, entries_of, fields_of_json
from casegraph.telemetry.logs.scrubbing import may_hold_secrets, needs_its_header
from casegraph.telemetry.logs.shapes import Shaped, Span
from casegraph.telemetry.logs.table import LINES
from casegraph.telemetry.logs.timestamps import ANY_DATE, MONTH, TimeHints, stamps_in, times_of

_JSON = r'^\s?\{\s*"'
_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)"
_WRAPPERS = (
    # The Container Runtime Interface. P marks a part of a long line.
    rf"^(?P<time>{_ISO_TIME})(?P<stream> std(?:out|err) )(?P<part>[FP])(?P<end> |$)",
    # kubectl logs --prefix
    r"^(?P<before>\[pod/)(?P<source>[^/\] ]+)(?P<end>/[^\] ]+\] )",
    # docker compose logs
    r"^(?P<source>[a-z][\w.-]*)(?P<end> +\| ?)",
    # The --timestamps of both, or a collector, before a line that has fields or a time of its own.
    rf"^(?P<time>{_ISO_TIME})(?P<gap> )(?P<source>(?:[a-z][\w.-]* )?)(?P<inner>\{{\"|{ANY_DATE})",
)
_SYSLOG = rf"^(?:<\d+>)?{MONTH} +\d+ \d\d:"
_DOCKER_PART_BYTES = 16_000
"""Docker splits a line at 16 KiB, and ends only the last part with a line feed."""
_MOST_WRAPPERS = 3
"""As in a prefix, then a timestamp, then JSON."""


@dataclass
class LineReader:
    """Reads the lines of one file into tables of the schema `LINES`."""

    hints: TimeHints
    scrub_secrets: bool
    habits: Habits

    def read(self, lines: Shaped) -> pa.Table:
        filled = lines.only(holding(lines.samples, r"\S"))
        return self.read_numbered(filled, depth=0).drop_columns("row")

    def read_fields(self, fields: Fields, whole: pa.Array) -> pa.Table:
        columns = entries_of(fields, whole, self.hints)
        messages = Shaped.of(columns["message"])
        columns["role"] = roles_of_records(messages.samples)[messages.shapes]
        columns["doubtful"] = self._doubtful(messages)
        columns["header"] = pc.binary_join_element_wise(columns["source"], "", " ")
        columns["in_manifest"] = self._in_manifest(messages)
        columns["wrapper_level"] = pa.repeat("", len(messages))
        return pa.table(columns, schema=LINES)

    def _doubtful(self, messages: Shaped) -> Flags:
        if not self.scrub_secrets:
            return np.zeros(len(messages), bool)
        return may_hold_secrets(messages)[messages.shapes]

    def _in_manifest(self, texts: Shaped) -> Flags:
        if not self.scrub_secrets:
            return np.zeros(len(texts), bool)
        return hints_at_a_manifest(texts.samples)[texts.shapes]

    def read_numbered(self, lines: Shaped, depth: int) -> pa.Table:
        """With each line's number in the column `row`, as the parts of a long line become one."""
        lines = lines.with_plain_spaces()
        unread = np.ones(len(lines.samples), bool)
        parts = []
        for pattern in (_JSON, *_WRAPPERS, None) if depth < _MOST_WRAPPERS else (None,):
            fits = unread & holding(lines.samples, pattern) if pattern else unread
            if not fits.any():
                continue
            fitting = lines.only(fits)
            if pattern is None:
                part = _numbered(self._plain(fitting))
            elif pattern == _JSON:
                part = self._json(fitting, depth)
            else:
                part = self._wrapped(fitting, pattern, depth)
            parts.append(_renumbered(part, fits[lines.shapes]))
            unread = unread & ~fits
        return _in_order(parts)

    def _plain(self, lines: Shaped) -> pa.Table:
        stamps = stamps_in(lines, self.hints)
        rests = lines.after(stamps.ends)
        headers = Headers(rests, stamps.ends > 0, holding(lines.samples, _SYSLOG), self.habits)
        spelled = pc.if_else(pc.equal(stamps.levels, ""), headers.levels, stamps.levels)
        if self.scrub_secrets:
            # In "password: X" and "mysql -pX", what passes for a source gives the secret away.
            headers.ends[needs_its_header(rests, headers.sources, headers.ends)] = 0
        messages = rests.after(headers.ends)
        columns = [
            stamps.times,
            rests.pieces(headers.sources),
            levels_of(spelled).take(lines.shapes),
            messages.texts(),
            roles_of(messages.samples)[lines.shapes],
            self._doubtful(messages),
            rests.pieces(Span(np.zeros_like(headers.ends), headers.ends)),
            self._in_manifest(rests),
            pa.repeat("", len(lines)),
        ]
        return pa.table(columns, schema=LINES)

    def _json(self, lines: Shaped, depth: int) -> pa.Table:
        texts = lines.texts()
        fields = fields_of_json(texts, lines.samples)
        if "log" not in fields:
            return _numbered(self.read_fields(fields, texts))
        # Docker and its collectors put a whole line under "log".
        outer = pa.table(entries_of(fields, texts, self.hints))
        inner = fields["log"].cast(pa.string())
        is_wrapper = flags(inner.is_valid())
        inner = inner.filter(is_wrapper)
        is_part = ~flags(pc.ends_with(inner, "\n")) & (lengths(inner) >= _DOCKER_PART_BYTES)
        inner = pc.utf8_rtrim(inner, "\r\n")
        unwrapped = self._unwrapped(inner, is_part, outer.filter(is_wrapper), depth)
        others = {key: column.filter(~is_wrapper) for key, column in fields.items()}
        rest = _numbered(self.read_fields(others, texts.filter(~is_wrapper)))
        return _in_order([_renumbered(unwrapped, is_wrapper), _renumbered(rest, ~is_wrapper)])

    def _wrapped(self, lines: Shaped, pattern: str, depth: int) -> pa.Table:
        spans = lines.match(pattern).spans
        outer = {"time": pa.nulls(len(lines), pa.int64()), "source": pa.repeat("", len(lines))}
        if "time" in spans:
            outer["time"] = times_of(lines.pieces(spans["time"]), self.hints)
        if "source" in spans:
            outer["source"] = pc.ascii_rtrim(lines.pieces(spans["source"]), " ")
        is_part = np.zeros(len(lines), bool)
        if "part" in spans:
            is_part = flags(pc.equal(lines.pieces(spans["part"]), "P"))
        inner = lines.after(spans["inner"].start if "inner" in spans else spans["end"].end)
        return self._unwrapped(inner.texts(), is_part, pa.table(outer), depth)

    def _unwrapped(self, inner: pa.Array, is_part: Flags, outer: pa.Table, depth: int) -> pa.Table:
        """A wrapper's time counts first, as it has a zone, and so does its source."""
        begins = ~previous(is_part)
        if is_part.any():
            inner = joined(inner, begins, "")
        # What a container prints does not begin with its own name.
        habits = Habits(is_alone=False, source_comes_first=False)
        reader = replace(self, habits=habits)
        read = _renumbered(reader.read_numbered(Shaped.of(inner), depth + 1), begins)
        outer = outer.take(read["row"])
        times = pc.coalesce(outer["time"], read["time"])
        sources = pc.if_else(pc.equal(outer["source"], ""), read["source"], outer["source"])
        headers = pc.binary_join_element_wise(outer["source"], read["header"], " ")
        if "level" in outer.column_names:
            read = with_column(read, "wrapper_level", outer["level"])
        read = with_column(read, "header", headers)
        return with_column(with_column(read, "time", times), "source", sources)


def _numbered(table: pa.Table) -> pa.Table:
    return table.append_column("row", pa.array(np.arange(len(table))))


def _renumbered(part: pa.Table, chosen: Flags) -> pa.Table:
    """The part's rows, numbered as they were before they were chosen."""
    return with_column(part, "row", pa.array(np.flatnonzero(chosen)).take(part["row"]))


def _in_order(parts: list[pa.Table]) -> pa.Table:
    if len(parts) == 1:
        return parts[0]
    return pa.concat_tables([_numbered(LINES.empty_table()), *parts]).sort_by("row")
