"""When the fault began."""

from casegraph.errors import InvalidInputError
from casegraph.telemetry.window import Window


def onset_in(window: Window, alert_us: int | None) -> int:
    if alert_us is not None:
        return alert_us
    if window.series is not None:
        return int(window.series.times[len(window.series.times) * 3 // 4])
    for table in (window.traces, window.logs):
        if table is not None and len(table):
            times = table["time"].cast("int64").to_numpy()
            return int(times.min() + (times.max() - times.min()) * 3 // 4)
    raise InvalidInputError("the telemetry has no times. Pass the time of the alert.")
