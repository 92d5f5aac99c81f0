"""Small plots of the suspects' signals, with the onset marked."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.graph_model.signals import Signal

if TYPE_CHECKING:
    from casegraph.telemetry.curves import Curve, Curves

_MOST_PLOTS = 3
"""Of one suspect: one row."""
_MOST_COLUMNS = 150
"""About one for every two pixels of a plot."""
_MICROSECONDS = 1e6
_WHOLE = 100
"""Places in a plot are percentages of its width and height."""


class Plot(NamedTuple):
    name: str
    points: str
    """As an SVG polyline takes them."""
    onset: float | None
    """Its place, or None if it is outside the plot."""
    start: datetime
    end: datetime
    lowest: str
    highest: str


def plots_of(signals: Sequence[Signal], curves: "Curves", onset: datetime) -> list[Plot]:
    """Signals that share a curve share a plot."""
    plots: dict[str, Plot] = {}
    for signal in signals:
        curve = curves.behind(signal)
        if curve and np.isfinite(curve.values).sum() > 1:
            plots[curve.name] = plot_of(curve, onset)
        if len(plots) == _MOST_PLOTS:
            break
    return list(plots.values())


def plot_of(curve: "Curve", onset: datetime) -> Plot:
    """The curve must have two samples or more."""
    seconds = curve.times / _MICROSECONDS
    start, end = seconds[0], seconds[-1]
    is_sample = np.isfinite(curve.values)
    seconds, values = seconds[is_sample], curve.values[is_sample]
    lowest, highest = values.min(), values.max()
    across = np.interp(seconds, [start, end], [0, _WHOLE])
    down = np.interp(values, [lowest, highest], [_WHOLE, 0])
    onset_place = _WHOLE * (onset.timestamp() - start) / max(end - start, 1 / _MICROSECONDS)
    return Plot(
        name=curve.name,
        points=" ".join(f"{across[at]:.1f},{down[at]:.1f}" for at in _extremes(values)),
        onset=round(float(onset_place), 1) if 0 <= onset_place <= _WHOLE else None,
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(end, UTC),
        lowest=_rounded(lowest),
        highest=_rounded(highest),
    )


def _extremes(values: Floats) -> list[int]:
    """The positions of each column's lowest and highest, so that thinning loses no spike."""
    columns = np.array_split(np.arange(len(values)), min(len(values), _MOST_COLUMNS))
    lowest = [column[values[column].argmin()] for column in columns]
    highest = [column[values[column].argmax()] for column in columns]
    return sorted({*lowest, *highest})


def _rounded(value: float) -> str:
    """Three digits, and whole numbers in full."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
