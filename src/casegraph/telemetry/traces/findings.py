"""What changed in the traces at the onset."""

import pyarrow as pa

from casegraph.telemetry.traces.spans import spans_of
from casegraph.telemetry.window import Found


def found_in_traces(table: pa.Table, onset_us: int, logs: pa.Table | None = None) -> Found:
    if not table.num_rows:
        return Found()
    spans = spans_of(table)
    return Found(traits={service: {} for service in spans.services}, calls=spans.calls())
