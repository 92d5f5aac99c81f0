"""Traces: reading them, and what changed in them at the onset.

- `reading`, `table_form`, `otlp` and `operations`: from a file to a table of spans.
- `spans`: the spans as trees, with each one's own time.
- `findings`: what changed. Start there.
"""

from casegraph.telemetry.traces.findings import found_in_traces
from casegraph.telemetry.traces.reading import read_traces

__all__ = ["found_in_traces", "read_traces"]
