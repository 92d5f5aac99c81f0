"""Metrics: reading them, and finding how each changed at the onset."""

from casegraph.telemetry.series.findings import found_in_series
from casegraph.telemetry.series.owners import with_components
from casegraph.telemetry.series.reading import joined_series, read_series

__all__ = ["found_in_series", "joined_series", "read_series", "with_components"]
