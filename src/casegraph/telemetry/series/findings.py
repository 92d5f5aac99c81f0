"""Signals, traits and conditions from series."""

from casegraph.telemetry.series.changes import changes_in
from casegraph.telemetry.series.conditions import conditions_of
from casegraph.telemetry.series.signals import signal_of, strongest_rows
from casegraph.telemetry.series.traits import traits_of
from casegraph.telemetry.window import Found, Series


def found_in_series(series: Series, onset_us: int) -> Found:
    if not series.values.size:
        return Found()
    changes = changes_in(series, onset_us)
    return Found(
        signals=[signal_of(changes, row) for row in strongest_rows(changes)],
        conditions=conditions_of(changes),
        traits=traits_of(changes),
    )
