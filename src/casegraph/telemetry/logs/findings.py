"""Finds signals, conditions and traits in logs."""

import math
from collections import Counter

import pyarrow as pa

from casegraph.graph_model.signals import Signal
from casegraph.telemetry.logs.templates import templates_of
from casegraph.telemetry.window import Found


def found_in_logs(table: pa.Table, onset_us: int) -> Found:
    found = Found(traits={source: {} for source in table["source"].unique().to_pylist()})
    before: Counter[tuple[str, str]] = Counter()
    after: Counter[tuple[str, str]] = Counter()
    for row in table.append_column("template", templates_of(table["message"])).to_pylist():
        if row["level"] in ("error", "fatal"):
            counts = before if row["time"] < onset_us else after
            counts[row["source"], row["template"]] += 1
    for (source, template), count in after.most_common(20):
        if (source, template) not in before:
            strength = 2 + math.log(count)
            text = f"{source} logged a new error {count} times: {template}"
            found.signals.append(
                Signal(source="logs", component=source, name=template, text=text, strength=strength)
            )
            found.traits[source].setdefault("logs.new_errors", strength)
    if found.signals:
        found.conditions["logs.errors"] = sorted({signal.name for signal in found.signals})
    return found
