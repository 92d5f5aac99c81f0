"""Which request wrote which log line, told from the line's source and time."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

from casegraph.core.postings import Longs
from casegraph.graph_model.pod_names import component_of
from casegraph.telemetry.logs import templates_of
from casegraph.telemetry.traces.spans import Flags, Spans, encoded, paired

_SLACK_US = 1_000
"""Logs are usually timed to the millisecond."""
_LEAST_SHARE_TRACED = 0.5
"""If fewer of a service's lines fall within its spans, traces are sampled or the clocks differ."""
_OPENING = 1_000
"""The characters of an error in which a service's name is looked for."""
_PLACE_IN_CODE = r"^.{0,100}?(?P<place>[A-Za-z]\w*(?:#|\.[a-z]{1,5}:)\d+)\s"
"""Such as `Cart#52` or `cart.go:52`. It tells apart two statements that write the same words."""


class Lines(NamedTuple):
    """The lines that were surely written in one visit to a service."""

    visits: Longs
    """Those whose lines are known, even if they wrote none."""
    visit: Longs
    time: Longs
    statement: Longs
    missed: Longs
    """The service that an error line names, if the visit did not reach it. Otherwise -1."""
    templates: list[str]
    """By statement."""
    is_error: Flags
    """By statement."""


def lines_in(spans: Spans, logs: pa.Table) -> Lines:
    logs = logs.filter(logs["time"].is_valid())
    time = logs["time"].cast(pa.int64()).to_numpy()
    sources, source = encoded(logs["source"])
    places = {service: place for place, service in enumerate(spans.services)}
    writer = np.array([places.get(component_of(name), -1) for name in sources], np.int64)[source]
    entries = np.flatnonzero(spans.is_entry)
    visit = np.full(len(time), -1)
    is_known = np.zeros(len(spans), dtype=bool)
    is_in_window = (time >= spans.start.min()) & (time <= spans.end.max())
    for service in np.unique(writer[writer >= 0]):
        own = entries[spans.service[entries] == service]
        rows = np.flatnonzero((writer == service) & is_in_window)
        if not len(rows) or not len(own):
            continue
        start, end = spans.start[own], spans.end[own]
        busy_until = np.maximum.accumulate(end)
        latest = np.searchsorted(start, time[rows] + _SLACK_US, side="right") - 1
        is_traced = (latest >= 0) & (time[rows] <= busy_until[latest] + _SLACK_US)
        if is_traced.mean() < _LEAST_SHARE_TRACED:
            continue
        is_alone = np.r_[True, busy_until[:-1] < start[1:]] & np.r_[end[:-1] < start[1:], True]
        # Logs may start later or end sooner than traces.
        is_known[own] = is_alone & (end >= time.min()) & (start <= time.max())
        visit[rows[is_traced]] = own[latest[is_traced]]
    rows = np.flatnonzero((visit >= 0) & is_known[visit])
    logs, visit = logs.take(rows), visit[rows]
    statement, templates, is_error = _statements(logs)
    errors = np.flatnonzero(is_error[statement])
    missed = np.full(len(rows), -1)
    missed[errors] = _missed_services(spans, logs["message"].take(errors), visit[errors])
    visits = spans.visits[is_known[spans.visits]]
    return Lines(visits, visit, time[rows], statement, missed, templates, is_error)


def _missed_services(spans: Spans, messages: pa.ChunkedArray, visit: Longs) -> Longs:
    """A call that finds no one to connect to may leave no span, but only such a line."""
    missed = np.full(len(visit), -1)
    writer = spans.service[visit]
    for caller in np.unique(writer):
        rows = np.flatnonzero(writer == caller)
        openings = pc.utf8_slice_codeunits(messages.take(rows), 0, _OPENING)
        calls = spans.called[spans.caller[spans.called] == caller]
        for callee in np.unique(spans.service[calls]):
            names_it = pc.match_substring_regex(openings, _as_an_address(spans.services[callee]))
            reached_from = spans.entry[spans.parent[calls[spans.service[calls] == callee]]]
            missed[rows[names_it.to_numpy() & ~np.isin(visit[rows], reached_from)]] = callee
    return missed


def _as_an_address(service: str) -> str:
    """A name that is a plain word, such as "order", counts only in a URL or with a port."""
    name = re2.escape(service)
    if service.isalpha() and not service.endswith("service"):
        return rf"//{name}[:/.]|(^|[^\w-]){name}:\d{{2,5}}\b"
    return rf"(^|[^\w-]){name}([^\w-]|$)"


def _statements(logs: pa.Table) -> tuple[Longs, list[str], Flags]:
    messages = logs["message"].combine_chunks()
    templates, template = encoded(pa.chunked_array([templates_of(messages)]))
    places = pc.struct_field(pc.extract_regex(messages, _PLACE_IN_CODE), "place")
    _, place = encoded(pa.chunked_array([places.fill_null("")]))
    has_place = places.is_valid().to_numpy(zero_copy_only=False)
    statement = paired(place, np.where(has_place, 0, template + 1))
    example = np.unique(statement, return_index=True)[1]
    is_error = pc.is_in(logs["level"].take(example), pa.array(["error", "fatal"])).to_numpy()
    return statement, [templates[code] for code in template[example]], is_error
