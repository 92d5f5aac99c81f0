"""Reads logs, and finds signals in them."""

from casegraph.telemetry.logs.findings import found_in_logs
from casegraph.telemetry.logs.reading import read_logs
from casegraph.telemetry.logs.table import SCHEMA
from casegraph.telemetry.logs.templates import templates_of

__all__ = ["SCHEMA", "found_in_logs", "read_logs", "templates_of"]
