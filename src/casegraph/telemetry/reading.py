"""Reads what a caller gave into one window, and joins the windows of an episode's steps."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from casegraph.core.secrets import scrub
from casegraph.core.validation import FieldError, Model, checked
from casegraph.errors import InvalidInputError
from casegraph.graph_model.pod_names import component_of
from casegraph.graph_model.signals import Call
from casegraph.telemetry.logs import read_logs
from casegraph.telemetry.series import joined_series, read_series
from casegraph.telemetry.sources import Paths, source_of
from casegraph.telemetry.traces import read_traces
from casegraph.telemetry.window import MAX_TABLE_BYTES, Series, Window

T = TypeVar("T")

MAX_CALLS = 20_000
"""In a topology. By judgement: thousands of services, each of which calls several."""
_MAX_TOPOLOGY_BYTES = 10_000_000
"""Room for that many pairs of the longest names."""
_TOPOLOGY_FORM = 'give pairs of a caller and its callee, such as [["web", "cart"]].'


class _Topology(Model):
    calls: Annotated[tuple[Call, ...], Field(max_length=MAX_CALLS)]


def read_window(
    given: Mapping[str, Any], *, paths: Paths | None, near_us: int | None, scrub_secrets: bool
) -> Window:
    """`given` has any of series, logs, traces and topology. An error names the one at fault."""

    def read(kind: str, reader: Callable[[Any], T]) -> T | None:
        if kind not in given:
            return None
        try:
            is_pairs = kind == "topology" and isinstance(given[kind], list | tuple)
            return reader(given[kind] if is_pairs else source_of(given[kind], paths))
        except InvalidInputError as error:
            raise FieldError([(kind, str(error))]) from error
        except RecursionError:
            raise FieldError([(kind, "is nested too deeply.")]) from None
        except OSError as error:
            raise FieldError([(kind, f"cannot be read: {error}.")]) from error

    return Window(
        calls=read("topology", partial(_read_calls, scrub_secrets=scrub_secrets)) or (),
        series=read("series", partial(_read_series, scrub_secrets=scrub_secrets)),
        logs=read("logs", partial(read_logs, near_us=near_us, scrub_secrets=scrub_secrets)),
        traces=read("traces", partial(read_traces, scrub_secrets=scrub_secrets)),
    )


def checked_window(window: Window, *, scrub_secrets: bool) -> Window:
    """A window from another memory's file, with the checks and the scrubbing of any other."""
    tables = {"logs": window.logs, "traces": window.traces, "topology": window.calls}
    given = {kind: each for kind, each in tables.items() if each is not None}
    read = read_window(given, paths=None, near_us=None, scrub_secrets=scrub_secrets)
    series = window.series
    return replace(read, series=_scrubbed(series) if series and scrub_secrets else series)


def joined_windows(windows: Sequence[Window]) -> Window:
    """Windows may overlap. A line or a span that an earlier one has is not counted again."""
    series = [each.series for each in windows if each.series is not None]
    logs = [each.logs for each in windows if each.logs is not None]
    traces = [each.traces for each in windows if each.traces is not None]
    if max(sum(each.nbytes for each in tables) for tables in (logs, traces)) > MAX_TABLE_BYTES:
        raise InvalidInputError(
            f"An episode holds at most {MAX_TABLE_BYTES // 10**6:,} MB of logs, and as much of "
            "traces. Retract some, or attach a shorter stretch."
        )
    return Window(
        series=reduce(joined_series, series) if series else None,
        logs=reduce(_with_new_rows, logs) if logs else None,
        traces=reduce(_with_new_rows, traces) if traces else None,
        calls=tuple(sorted({call for each in windows for call in each.calls})),
    )


def _with_new_rows(earlier: pa.Table, later: pa.Table) -> pa.Table:
    """Unlike a join, grouping takes two nulls as equal."""
    both = pa.concat_tables([earlier, later])
    if not len(earlier):
        return both
    numbered = both.append_column("row", pa.array(np.arange(len(both))))
    groups = numbered.group_by(both.column_names).aggregate([("row", "min"), ("row", "list")])
    repeated = groups.filter(groups["row_min"].to_numpy() < len(earlier))["row_list"]
    is_kept = np.ones(len(both), bool)
    is_kept[repeated.combine_chunks().flatten().to_numpy()] = False
    is_kept[: len(earlier)] = True
    return both.filter(is_kept)


def _read_series(source: Any, *, scrub_secrets: bool) -> Series:
    series = read_series(source)
    return _scrubbed(series) if scrub_secrets else series


def _scrubbed(series: Series) -> Series:
    """A label may hold a secret. Names that differ in nothing else are numbered."""
    names: dict[str, None] = {}
    for number, name in enumerate(map(scrub, series.names)):
        names[f"{name} ({number})" if name in names else name] = None
    return series._replace(names=list(names))


def _read_calls(source: Any, *, scrub_secrets: bool) -> tuple[Call, ...]:
    if isinstance(source, Path):
        with source.open("rb") as file:
            source = file.read(_MAX_TOPOLOGY_BYTES + 1)
    if isinstance(source, bytes):
        if len(source) > _MAX_TOPOLOGY_BYTES:
            raise InvalidInputError(f"is larger than {_MAX_TOPOLOGY_BYTES // 10**6} MB.")
        try:
            source = json.loads(source)
        except (ValueError, RecursionError):
            raise InvalidInputError(f"is not JSON; {_TOPOLOGY_FORM}") from None
    try:
        calls = checked(_Topology, {"calls": source}).calls
    except FieldError as error:
        raise InvalidInputError(f"{_TOPOLOGY_FORM} {error}") from None

    def named(name: str) -> str:
        return component_of(scrub(name) if scrub_secrets else name)

    return tuple(sorted({(named(caller), named(callee)) for caller, callee in calls}))
