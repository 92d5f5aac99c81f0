"""A small synthetic history of a cooling system, for the demo."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

_START = datetime(2025, 1, 6, tzinfo=UTC)
_DAYS_APART = 3
_MINUTES_A_DAY = 24 * 60

_LOW_PRESSURE = (
    "Pump {pump} discharge pressure low",
    "Low pressure alarm on pump {pump}",
    "Pump {pump} is not holding pressure",
)
_HOT = ("Cooling water too warm after pump {pump}", "Outlet temperature high on the {pump} loop")
_NOISY = ("Pump {pump} is noisy and running hot", "Grinding noise from pump {pump}")


class Fault(NamedTuple):
    """`load` is a range and the other readings are means, by default those of a sound plant.

    All the numbers here are made up.
    """

    cause: str
    reports: tuple[str, ...]
    action: str
    load: tuple[float, float] = (0.55, 0.98)
    vibration: float = 2.0
    sensor_health: float = 0.95
    filter_drop: float = 12


_FAULTS = (
    Fault(
        "sensor drift",
        _LOW_PRESSURE,
        "Recalibrate the transmitter",
        load=(0.58, 0.72),
        sensor_health=0.60,
    ),
    Fault("cavitation", _LOW_PRESSURE, "Raise the suction head", load=(0.86, 0.98), vibration=6.5),
    Fault(
        "clogged strainer",
        _LOW_PRESSURE,
        "Clean the strainer",
        load=(0.70, 0.88),
        vibration=2.5,
        filter_drop=45,
    ),
    Fault("fouled heat exchanger", _HOT, "Flush the heat exchanger", filter_drop=14),
    Fault("worn bearing", _NOISY, "Replace the bearing", vibration=8.0),
)


def plant_history(count: int = 100, seed: int = 7) -> Iterator[dict[str, Any]]:
    """Three faults are reported in the same words, and only the conditions tell them apart."""
    draw = random.Random(seed)
    for number in range(count):
        fault = _FAULTS[number % len(_FAULTS)]
        since_start = timedelta(days=_DAYS_APART * number, minutes=draw.randrange(_MINUTES_A_DAY))
        yield {
            "id": f"inc-{number + 1:03}",
            "scene": "cooling",
            "time": _START + since_start,
            "text": draw.choice(fault.reports).format(pump=f"P-{draw.randint(1, 8)}"),
            "conditions": {
                "load": round(draw.uniform(*fault.load), 2),
                "vibration_mm_s": round(draw.gauss(fault.vibration, 0.6), 1),
                "sensor_health": round(min(draw.gauss(fault.sensor_health, 0.05), 1), 2),
                "filter_drop_kpa": round(draw.gauss(fault.filter_drop, 4)),
            },
            "cause": fault.cause,
            "action": fault.action,
        }
