"""The synthetic telemetry of one incident in a web shop, for the demo.

The cart's memory fills up, so it slows down, and so do the services that call it.
"""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

ALERT = "web latency is high"
_ONSET = datetime(2026, 3, 2, 8, 20, tzinfo=UTC)
ALERT_DELAY = timedelta(minutes=2)
_MINUTES = range(-40, 10)
"""From the onset."""
_NOISE = 0.04
"""The spread of a metric, as a share of its level."""
_LEVELS = {
    "web.latency_ms": (120, 640),
    "web.requests": (900, 900),
    "checkout.latency_ms": (80, 590),
    "checkout.memory_mb": (410, 410),
    "cart.latency_ms": (35, 540),
    "cart.memory_mb": (300, 980),
    "search.latency_ms": (45, 45),
    "search.memory_mb": (700, 700),
    "database.latency_ms": (6, 6),
}
"""Before the onset, and from then on."""
_CALLS = [
    ("web", "checkout"),
    ("web", "search"),
    ("checkout", "cart"),
    ("cart", "database"),
    ("search", "database"),
]


def shop_incident(onset: datetime = _ONSET, seed: int = 0) -> dict[str, Any]:
    """The arguments of `memory.start`, with the telemetry as text."""
    return {
        "text": ALERT,
        "scene": "shop",
        "time": onset + ALERT_DELAY,
        "series": _series(onset, seed),
        "logs": _logs(onset),
        "topology": _CALLS,
    }


def _series(onset: datetime, seed: int) -> str:
    chance = random.Random(seed)
    lines = [",".join(["time", *_LEVELS])]
    for minute in _MINUTES:
        levels = [before if minute < 0 else after for before, after in _LEVELS.values()]
        values = [f"{chance.gauss(level, _NOISE * level):.1f}" for level in levels]
        lines.append(",".join([_time(onset, minute), *values]))
    return "\n".join(lines)


def _logs(onset: datetime) -> str:
    lines = []
    for minute in _MINUTES:
        time = _time(onset, minute)
        for service in ("web", "checkout", "cart", "search"):
            lines.append(f"{time} {service} INFO health check passed")
        if minute >= 0:
            lines.append(f"{time} cart ERROR OutOfMemoryError: cannot grow the cache")
    return "\n".join(lines)


def _time(onset: datetime, minute: int) -> str:
    return f"{onset + timedelta(minutes=minute):%Y-%m-%dT%H:%M:%SZ}"
