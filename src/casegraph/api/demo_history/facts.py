"""What the team knows: limits that have changed, runbooks, a conflict, and values to review."""

from functools import partial

from casegraph.api.demo_history.calendar import Event
from casegraph.memory import Memory

_LATENCY_RUNBOOK = """\
# Web latency is high

## Memory leak in the cart
The cart's cache has no bound, so its memory grows until it spends its time collecting garbage.

1. Read `cart_memory_mb`. Over 800 is a leak.
2. Cap the cart's cache: `shopctl set cart cache.max_mb=256`.
3. A restart of the pods helps for minutes only.

## Cold cache
After the nightly reindex the search cache is empty. Warm it with `shopctl warm search`.
"""
_PUMP_RUNBOOK = """\
# Pump discharge pressure low

## Clogged strainer
A drop of over 35 kPa across the filter means a clogged strainer. Switch to the standby pump,
close both valves, and clean the strainer.

## Cavitation
The pump rattles at high load. Raise the suction head, or lower the load to under 85%.
"""


def events(memory: Memory) -> list[Event]:
    add, add_document = memory.facts.add, memory.facts.add_document
    pool_size = partial(add, "checkout database", "pool size", scene="shop", source="helm")
    memory_limit = partial(add, "cart", "memory limit", scene="shop")
    depends_on = partial(add, "checkout", "depends on", scene="shop", multiple=True)
    pressure_limit = partial(add, "pump P-7", "pressure limit", scene="cooling")
    interval = partial(add, "strainer", "cleaning interval", unit="day", scene="cooling")
    cache_size = partial(add, "search", "cache size", scene="shop")
    return [
        Event(178.2, partial(add_document, "pumps.md", _PUMP_RUNBOOK, scene="cooling")),
        Event(177.4, partial(pressure_limit, 3.5, unit="MPa", source="datasheet")),
        Event(176.1, partial(interval, 90, source="maintenance plan", trust="trusted")),
        Event(175.3, partial(pool_size, 100)),
        Event(174.2, partial(depends_on, "cart")),
        Event(174.1, partial(depends_on, "payment provider")),
        Event(150.5, partial(memory_limit, 1, unit="GiB", source="helm")),
        Event(120.4, partial(pool_size, 150)),
        Event(95.7, partial(add_document, "web-latency.md", _LATENCY_RUNBOOK, scene="shop")),
        Event(61.3, partial(pool_size, 200)),
        Event(40.6, partial(add, "nightly load", "deadline", "06:00 UTC", scene="warehouse")),
        Event(33.8, partial(cache_size, 4, unit="GiB", source="helm")),
        Event(27.1, partial(cache_size, 50_000, unit="entries", source="wiki")),
        Event(22.2, partial(pressure_limit, 3.0, unit="MPa", source="inspection report")),
        Event(12.5, partial(memory_limit, 2, unit="GiB", source="wiki")),
        Event(3.4, partial(interval, 30, source="night agent", trust="untrusted")),
    ]


def propose(memory: Memory) -> None:
    """Each fix that keeps working waits for review as a skill."""
    memory.facts.propose_skills()
