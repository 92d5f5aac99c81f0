"""Prometheus as a source of series and of checks' results.

`promql` puts an alert's labels into a query, `client` asks the server, and `source` joins the two
for one table of the settings. Nothing here reads or writes a memory.
"""

from casegraph.telemetry.prometheus.source import Source, Sources, TenantSources

__all__ = ["Source", "Sources", "TenantSources"]
