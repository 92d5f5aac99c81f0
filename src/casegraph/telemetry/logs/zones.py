"""Decides which zone a name such as CST means, by when the incident was."""

from collections.abc import Callable
from datetime import UTC, timedelta, timezone

import pyarrow as pa
import pyarrow.compute as pc

from casegraph.errors import InvalidInputError
from casegraph.telemetry.logs.timestamps import AMBIGUOUS_ZONES
from casegraph.telemetry.stretch import Stretch


def hours_meant_by(zone: str, near_us: int | None, times_at: Callable[[float], pa.Array]) -> float:
    """The one offset with which the logs reach the incident. `times_at` reads them with each."""
    readings = {hours: times_at(hours) for hours in AMBIGUOUS_ZONES[zone]}
    first, *others = readings.values()
    if all(times.equals(first) for times in others):
        # A wrapper, such as Docker's, gave every entry's time.
        return AMBIGUOUS_ZONES[zone][0]
    fitting = [hours for hours, times in readings.items() if _reach(times, near_us)]
    if len(fitting) == 1:
        return fitting[0]
    offsets = " or ".join(map(_spelled, fitting or readings))
    if fitting:
        why = "reach the incident's time with each. Give only the stretch around the incident"
    else:
        why = "reach the incident's time with none. Give its `time`"
    raise InvalidInputError(
        f"the zone {zone} may mean {offsets}, and the logs {why}, "
        f"or replace {zone} with its offset."
    )


def _reach(times: pa.Array, moment_us: int | None) -> bool:
    ends = pc.min_max(times).as_py()
    if moment_us is None or ends["min"] is None:
        return False
    return Stretch(ends["min"], ends["max"]).reaches(Stretch(moment_us, moment_us))


def _spelled(hours: float) -> str:
    return str(timezone(timedelta(hours=hours))).removeprefix(str(UTC))
