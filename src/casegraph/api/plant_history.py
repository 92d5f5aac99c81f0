"""A small synthetic history of a cooling system, for the demo."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

_LOW_PRESSURE = (
    "Pump {pump} discharge pressure low",
    "Low pressure alarm on pump {pump}",
    "Pump {pump} is not holding pressure",
)
_HOT = ("Cooling water too warm after pump {pump}", "Outlet temperature high on the {pump} loop")
_NOISY = ("Pump {pump} is noisy and running hot", "Grinding noise from pump {pump}")


class Fault(NamedTuple):
    """Each reading is drawn around its mean."""

    cause: str
    reports: tuple[str, ...]
    action: str
    load: tuple[float, float]
    vibration: float
    sensor_health: float
    filter_drop: float


_FAULTS = (
    Fault(
        "sensor drift", _LOW_PRESSURE, "Recalibrate the transmitter", (0.58, 0.72), 2.0, 0.60, 12
    ),
    Fault("cavitation", _LOW_PRESSURE, "Raise the suction head", (0.86, 0.98), 6.5, 0.95, 12),
    Fault("clogged strainer", _LOW_PRESSURE, "Clean the strainer", (0.70, 0.88), 2.5, 0.95, 45),
    Fault("fouled heat exchanger", _HOT, "Flush the heat exchanger", (0.55, 0.98), 2.0, 0.95, 14),
    Fault("worn bearing", _NOISY, "Replace the bearing", (0.55, 0.98), 8.0, 0.95, 12),
)


def plant_history(count: int = 100, seed: int = 7) -> Iterator[dict[str, Any]]:
    """Three of the faults are reported in the same words, and only the conditions tell them apart."""
    draw = random.Random(seed)
    for number in range(count):
        fault = _FAULTS[number % len(_FAULTS)]
        yield {
            "id": f"inc-{number + 1:03}",
            "scene": "cooling",
            "time": datetime(2025, 1, 6, tzinfo=UTC)
            + timedelta(days=3 * number, minutes=draw.randrange(1440)),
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
