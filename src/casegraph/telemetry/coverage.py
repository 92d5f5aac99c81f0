"""Whether the parts of a window belong together: in time, and in the names of components."""

from collections.abc import Collection

import pyarrow.compute as pc

from casegraph.graph_model.signals import Call, Source
from casegraph.telemetry.stretch import Stretch
from casegraph.telemetry.window import Window


class Coverage:
    """The incident's time is the alert's. If no telemetry reaches that, as when old files are read
    today, it is that of the series, or else of the logs."""

    def __init__(self, window: Window, alert_us: int | None) -> None:
        self._stretches = stretches = _stretches_in(window)
        self._alert = alert = None if alert_us is None else Stretch(alert_us, alert_us)
        incident = next(iter(stretches.values()), None)
        if alert and any(each.reaches(alert) for each in stretches.values()):
            incident = alert
        self.on_time = {
            kind: each for kind, each in stretches.items() if incident and each.reaches(incident)
        }
        self.astray = tuple(kind for kind in stretches if kind not in self.on_time)

    def warnings(self) -> list[str]:
        return [
            f"The {kind} ({stretch.in_words()}) do not cover the incident's time "
            f"({self._alert.in_words()}). Check its `time`, and give times with their zone: "
            "those without one are read as UTC."
            for kind, stretch in self._stretches.items()
            if self._alert and not stretch.reaches(self._alert)
        ]


def about_the_topology(calls: Collection[Call], components: Collection[str]) -> list[str]:
    """A warning, if it has no name in common with the telemetry."""
    named = {end for call in calls for end in call}
    if not named or not components or not named.isdisjoint(components):
        return []
    return [
        f"The topology names none of the components in the telemetry: it has {min(named)!r}, "
        f"and they have names such as {min(components)!r}. Use the same names in both."
    ]


def _stretches_in(window: Window) -> dict[Source, Stretch]:
    """Of each kind that has times."""
    stretches: dict[Source, Stretch] = {}
    if window.series is not None and len(window.series.times):
        stretches["series"] = Stretch(int(window.series.times[0]), int(window.series.times[-1]))
    for kind in ("logs", "traces"):
        table = getattr(window, kind)
        if table is not None and table["time"].null_count < len(table):
            ends = pc.min_max(table["time"].cast("int64")).as_py()
            stretches[kind] = Stretch(ends["min"], ends["max"])
    return stretches
