"""What a chart shows, and where that lies in its picture. `templates/charts.html` draws it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

_MOST_X_TICKS = 4
"""More dates than this overlap."""
_ROUND_STEPS = (1, 2, 5, 10)
_Y_INTERVALS = 4

Ticks = Mapping[float, str]
"""Labels, by their place on an axis from 0 to 1."""
QUARTERS: Ticks = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}


class Point(NamedTuple):
    """`x`, `y` and the ends of `interval` are from 0 to 1. `note` shows under the pointer."""

    x: float
    y: float
    note: str = ""
    interval: tuple[float, float] | None = None
    label: str = ""


class Curve(NamedTuple):
    name: str
    points: Sequence[Point]
    is_joined: bool = True
    """False where a line would make a trend of points that are each uncertain."""


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    x_ticks: Ticks
    y_ticks: Ticks
    curves: Sequence[Curve] = ()
    guide: Curve | None = None
    """A dashed line to compare the curves with."""
    bars: Sequence[Point] = ()


class Bar(NamedTuple):
    label: str
    value: float | None
    note: str


def shares(name: str, points: Sequence[tuple[float, float]]) -> Curve:
    return Curve(name, [Point(x, y, f"{y:.1%}") for x, y in points])


def level(name: str, y: float) -> Curve:
    return Curve(name, [Point(0, y), Point(1, y)])


def reliability_chart(title: str, curve: Curve) -> Chart:
    diagonal = Curve("Perfectly calibrated", [Point(0, 0), Point(1, 1)])
    return Chart(title, "Stated probability", QUARTERS, QUARTERS, [curve], diagonal)


def slots(count: int) -> list[float]:
    """The middles of so many equal parts of an axis."""
    return [(number + 0.5) / count for number in range(count)]


def thinned(ticks: Ticks) -> Ticks:
    """As many as fit, evenly spaced, with the last."""
    stride = math.ceil(len(ticks) / _MOST_X_TICKS)
    return dict(list(ticks.items())[::-stride])


def bar_chart(
    title: str, x_title: str, bars: Sequence[Bar], label: Callable[[int], str] = "{:,}".format
) -> Chart:
    """`label` words a whole number on the vertical axis."""
    step = _round_step(max(bar.value or 0 for bar in bars) / _Y_INTERVALS)
    top = step * _Y_INTERVALS
    placed = dict(zip(slots(len(bars)), bars, strict=True))
    return Chart(
        title,
        x_title,
        x_ticks=thinned({x: bar.label for x, bar in placed.items()}),
        y_ticks={value / top: label(value) for value in range(0, top + 1, step)},
        bars=[Point(x, (bar.value or 0) / top, bar.note) for x, bar in placed.items()],
    )


def _round_step(least: float) -> int:
    power: int = 10 ** math.floor(math.log10(max(least, 1)))
    return next(step * power for step in _ROUND_STEPS if step * power >= least)


def day(when: date) -> str:
    return f"{when.day} {when:%b}"


def time_axis(since: date, until: date) -> str:
    """Its title, from the first and last day of its last period."""
    days = (until - since).days + 1
    return f"{'By day' if days == 1 else f'Every {days:,} days'}, to {day(until)} {until.year}"
