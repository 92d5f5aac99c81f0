"""How the first diagnoses turned out."""

from collections.abc import Sequence
from datetime import timedelta

from casegraph.api.console.paging import whole_number
from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Page, Visit
from casegraph.audit.quality import MOST_MISSES
from casegraph.audit.quality_results import PeriodFigures, Quality, Share
from casegraph.core.wording import counted
from casegraph.pages import charts
from casegraph.pages.charts import QUARTERS, Bar, Chart, Curve, Point
from casegraph.pages.filters import duration

screen = Screen("Quality", "/quality")

_SPANS = {"30 days": 30, "90 days": 90, "A year": 365, "All time": None}
_MISSES_AT_FIRST = 10
_TELLING_FROM = 20
"""With fewer diagnoses, a share's interval is about half of the scale or more."""
_TIME_UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "min": timedelta(minutes=1)}
_LEAST_UNITS = 3
"""An axis is in the largest unit of which its longest time has this many."""


@screen("GET", "/quality", "reader")
def quality(visit: Visit) -> Page:
    scene = visit.optional("scene")
    days = whole_number(visit, "days")
    misses = whole_number(visit, "misses") or _MISSES_AT_FIRST
    report = visit.memory.quality(scene, days=days, misses=misses)
    values = {
        "report": report,
        "scene": scene,
        "scenes": visit.memory.parts.index.scene_names(),
        "days": days,
        "spans": _SPANS,
        "is_telling": report.right.total >= _TELLING_FROM,
        "most_misses": MOST_MISSES,
        "diagnosis_charts": [_accuracy(report), _calibration(report)] if report.right.total else [],
        "fix_charts": [_steps(report.periods), _times(report.periods)] if report.fixed else [],
        "timedelta": timedelta,
    }
    return Page("quality/quality.html", values)


def _accuracy(report: Quality) -> Chart:
    placed = dict(zip(charts.slots(len(report.periods)), report.periods, strict=True))
    right = [
        _point(x, period.right, _dates(period))
        for x, period in placed.items()
        if period.right.total
    ]
    stated = [Point(x, period.stated) for x, period in placed.items() if period.stated is not None]
    return Chart(
        title="Right at first, over time",
        x_title=_x_title(report.periods),
        x_ticks=charts.thinned({x: charts.day(period.until) for x, period in placed.items()}),
        y_ticks=QUARTERS,
        curves=[Curve("Right, with its 95% range", right)],
        guide=Curve("Stated", stated),
    )


def _calibration(report: Quality) -> Chart:
    points = []
    for band in report.calibration:
        point = _point(band.stated, band.right, f"Stated {band.stated:.0%}")
        points.append(point._replace(label=f"{band.right.total:,}"))
    curve = Curve("Right, out of how many", points, is_joined=False)
    return charts.reliability_chart("Calibration", curve)


def _point(x: float, right: Share, what: str) -> Point:
    note = f"{what}: {right.count:,} of {right.total:,} right"
    return Point(x, right.value or 0, note, (right.low, right.high))


def _steps(periods: Sequence[PeriodFigures]) -> Chart:
    bars = [_bar(each, each.steps_to_fix, f"{each.steps_to_fix or 0:g} steps") for each in periods]
    return charts.bar_chart("Median steps to a fix", _x_title(periods), bars)


def _times(periods: Sequence[PeriodFigures]) -> Chart:
    times = [timedelta(seconds=period.seconds_to_fix or 0) for period in periods]
    fitting = (unit for unit, length in _TIME_UNITS.items() if max(times) >= _LEAST_UNITS * length)
    unit = next(fitting, "min")
    bars = [
        _bar(period, time / _TIME_UNITS[unit], duration(time))
        for period, time in zip(periods, times, strict=True)
    ]
    title = "Median time to a fix"
    return charts.bar_chart(title, _x_title(periods), bars, lambda count: f"{count} {unit}")


def _bar(period: PeriodFigures, value: float | None, in_words: str) -> Bar:
    note = f"{_dates(period)}: {in_words}, in {counted(period.fixed, 'incident')}"
    return Bar(charts.day(period.until), value, note)


def _dates(period: PeriodFigures) -> str:
    return f"{period.since} to {period.until}"


def _x_title(periods: Sequence[PeriodFigures]) -> str:
    return charts.time_axis(periods[-1].since, periods[-1].until)
