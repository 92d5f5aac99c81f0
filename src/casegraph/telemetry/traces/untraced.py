"""Callees that record no spans, such as databases, but that their callers' spans name."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.telemetry.traces.spans import Spans, encoded, paired

_REMOTE_PROCEDURE = re.compile(r"(?:^|[/ .])\w+\.(?P<service>[A-Z]\w*Service)/[A-Z]\w*$")
"""gRPC's name for a call, such as `shop.CartService/GetCart`."""
_MOST_CALLEES = 1_000
"""The most called are kept. More names than this are hosts or ids, and not services."""


def untraced_answers(table: pa.Table, spans: Spans) -> pa.Table:
    """A span for each such callee. It lasts no time, so the whole call counts as a wait."""
    peers, peer = encoded(table["peer"].take(spans.row))
    kind = paired(spans.operation, peer)
    is_ever_answered = np.bincount(kind, (spans.child_count > 0) | spans.is_entry) > 0
    _, example, counts = np.unique(kind, return_index=True, return_counts=True)
    traced = {_plain(service) for service in spans.services}
    callees = {}
    for unanswered in np.flatnonzero(~is_ever_answered):
        span = example[unanswered]
        callee = peers[peer[span]] or _service_called(spans.operation_of(span))
        if callee and _plain(callee) not in traced:
            callees[unanswered] = callee
    kept = sorted(callees, key=lambda unanswered: -counts[unanswered])
    names = set(list(dict.fromkeys(callees[unanswered] for unanswered in kept))[:_MOST_CALLEES])
    calls = np.flatnonzero(np.isin(kind, [one for one in kept if callees[one] in names]))
    clients = table.take(spans.row[calls])
    answers = {
        **{name: clients[name] for name in clients.column_names},
        "span": pc.binary_join_element_wise(clients["span"], "answer", " "),
        "parent": clients["span"],
        "service": [callees[one] for one in kind[calls].tolist()],
        "duration_us": np.zeros(len(calls), np.int64),
    }
    return pa.table(answers, schema=table.schema)


def _service_called(operation: str) -> str:
    match = _REMOTE_PROCEDURE.search(operation)
    return match["service"].lower() if match else ""


def _plain(service: str) -> str:
    return re.sub(r"[\W_]", "", service.lower()).removesuffix("service")
