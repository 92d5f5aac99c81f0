"""What goes wrong in the web shop and in the data warehouse. All the numbers are made up."""

import random
from collections.abc import Mapping
from typing import Any, NamedTuple

_SPREAD = 0.12
"""Of a reading, as a share of its usual value."""


class Fault(NamedTuple):
    cause: str
    reports: tuple[str, ...]
    action: str
    readings: Mapping[str, Any]
    """Those that differ from the sound system's."""
    component: str | None = None
    early_share: float = 1
    late_share: float = 1
    """How common it is when the history begins, and when it ends."""


class System(NamedTuple):
    scene: str
    sound: Mapping[str, Any]
    """The readings when nothing is wrong. The first is known when an incident opens."""
    faults: tuple[Fault, ...]
    reflex: str
    """What people try first, though it cures nothing."""

    def fault(self, cause: str) -> Fault:
        return next(fault for fault in self.faults if fault.cause == cause)

    def case(self, fault: Fault, draw: random.Random) -> dict[str, Any]:
        """One incident, as `import_cases` takes it."""
        usual = {**self.sound, **fault.readings}
        return {
            "scene": self.scene,
            "text": draw.choice(fault.reports),
            "conditions": {name: _reading(value, draw) for name, value in usual.items()},
            "cause": fault.cause,
            "action": fault.action,
            "component": fault.component,
        }

    def draw_fault(self, progress: float, draw: random.Random) -> Fault:
        """`progress` runs from 0 to 1 through the history."""
        shares = [
            fault.early_share * (1 - progress) + fault.late_share * progress
            for fault in self.faults
        ]
        return draw.choices(self.faults, shares)[0]


def _reading(usual: Any, draw: random.Random) -> Any:
    if isinstance(usual, str):
        return usual
    drawn = draw.gauss(usual, _SPREAD * usual)
    return round(drawn) if isinstance(usual, int) else round(drawn, 2)


_ERRORS = (
    "Checkout 5xx rate is above 2%",
    "Customers get errors when they pay",
    "Checkout requests are failing",
)
_SLOW = ("web latency is high", "Pages load slowly for most customers", "p99 latency is over 2 s")

SHOP = System(
    scene="shop",
    sound={
        "requests_per_s": 900,
        "db_connections": 70,
        "cart_memory_mb": 300,
        "minutes_since_deploy": 1400,
        "cache_hit_percent": 72,
        "payment_provider": "healthy",
    },
    faults=(
        Fault(
            "connection pool exhausted",
            _ERRORS,
            "Raise the pool size",
            {"requests_per_s": 1500, "db_connections": 195},
            component="database",
            early_share=3,
        ),
        Fault(
            "bad deploy",
            _ERRORS,
            "Roll back the release",
            {"minutes_since_deploy": 12},
            component="checkout",
            early_share=2,
            late_share=2,
        ),
        Fault(
            "payment provider outage",
            (*_ERRORS, "Card payments time out"),
            "Switch to the backup payment provider",
            {"payment_provider": "degraded"},
        ),
        Fault(
            "memory leak",
            _SLOW,
            "Cap the cart's cache",
            {"cart_memory_mb": 960},
            component="cart",
            late_share=4,
        ),
        Fault(
            "cold cache",
            (*_SLOW, "Search is slow after the nightly reindex"),
            "Warm the search cache",
            {"cache_hit_percent": 15, "db_connections": 120},
            component="search",
        ),
    ),
    reflex="Restart the pods",
)

_LATE = ("The nightly load is three hours late", "Sales dashboard shows yesterday's figures")
_FAILED = ("The orders load failed", "Load job exited with an error")

WAREHOUSE = System(
    scene="warehouse",
    sound={"rows_millions": 4.0, "disk_used_gb": 480, "rejected_rows": 20, "source": "reachable"},
    faults=(
        Fault(
            "schema change upstream",
            (*_FAILED, "Column not found in the orders feed"),
            "Update the column mapping",
            {"rejected_rows": 90_000},
        ),
        Fault(
            "disk full",
            (*_LATE, *_FAILED),
            "Drop the old staging tables",
            {"disk_used_gb": 990, "rows_millions": 7.0},
        ),
        Fault(
            "expired credentials",
            (*_LATE, "The CRM export is refused"),
            "Rotate the service account's key",
            {"source": "denied"},
        ),
    ),
    reflex="Rerun the job",
)
