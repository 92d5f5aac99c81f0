"""The options that name an incident's telemetry."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Telemetry")


Series = Annotated[
    list[Path] | None, _option("Metrics, as CSV, Parquet or Prometheus's JSON. Repeat it for more.")
]
Logs = Annotated[list[Path] | None, _option("A log, perhaps gzipped. Repeat it for more.")]
Traces = Annotated[list[Path] | None, _option("Spans, as a table or OTLP. Repeat it for more.")]
Topology = Annotated[Path | None, _option("A JSON file of pairs: a caller and its callee.")]
AlertTime = Annotated[
    str | None, _option("When the alert fired, in ISO form. The onset is sought from there.")
]
StepTime = Annotated[str | None, _option("The step's own time, in ISO form. The default is now.")]


def telemetry_in(
    series: list[Path] | None,
    logs: list[Path] | None,
    traces: list[Path] | None,
    topology: Path | None,
) -> dict[str, Any]:
    """As the Python API takes it. Paths are made absolute, as `--from` moves where they start."""

    def absolute(path: Path) -> Path:
        return path.expanduser().absolute()

    files = {"series": series, "logs": logs, "traces": traces}
    given = {kind: [absolute(path) for path in paths or ()] for kind, paths in files.items()}
    return {**given, "topology": absolute(topology) if topology else None}
