"""The incidents that wait in the inbox."""

import random

from casegraph.api.demo_history.alerts import MINUTES_TO_FETCH, raise_alert
from casegraph.api.demo_history.calendar import Calendar
from casegraph.api.demo_history.faults import SHOP, WAREHOUSE
from casegraph.memory import Memory

_UNLABELLED = 6
_DAYS_BETWEEN_UNLABELLED = 2.3


def record(memory: Memory, calendar: Calendar, draw: random.Random) -> None:
    _leave_unlabelled(memory, calendar, draw)
    _report_a_stranger(memory, calendar)
    _begin_on_a_pump(memory, calendar)
    _report_failing_payments(memory, calendar, draw)
    calendar.turn_back(minutes=MINUTES_TO_FETCH + 1)
    raise_alert(memory, calendar, draw)


def _leave_unlabelled(memory: Memory, calendar: Calendar, draw: random.Random) -> None:
    """They are over, and nobody has said what they were."""
    for number in range(_UNLABELLED):
        calendar.turn_back(days=_DAYS_BETWEEN_UNLABELLED * (_UNLABELLED - number))
        case = WAREHOUSE.case(WAREHOUSE.faults[number % len(WAREHOUSE.faults)], draw)
        memory.start(
            case["text"],
            scene=case["scene"],
            conditions=case["conditions"],
            id=f"unlabelled-{number + 1}",
        )


def _report_a_stranger(memory: Memory, calendar: Calendar) -> None:
    calendar.turn_back(minutes=190)
    memory.start("Badge reader rejects every card", scene="cooling", id="badge-reader")


def _begin_on_a_pump(memory: Memory, calendar: Calendar) -> None:
    calendar.turn_back(minutes=52)
    episode = memory.start(
        "Pump P-7 discharge pressure low",
        scene="cooling",
        conditions={"load": 0.71},
        agent="ingrid",
        id="pump-p7",
    )
    calendar.let_pass(9)
    episode.propose("sensor drift", by="ingrid")
    episode.attempt("Recalibrate the transmitter", worked=False, agent="ingrid")
    calendar.let_pass(14)
    episode.check("sensor_health", 0.94, agent="ingrid")
    calendar.let_pass(3)
    episode.rule_out("sensor drift", reason="the local gauge reads the same", agent="ingrid")


def _report_failing_payments(memory: Memory, calendar: Calendar, draw: random.Random) -> None:
    calendar.turn_back(minutes=31)
    case = SHOP.case(SHOP.fault("bad deploy"), draw)
    memory.start(
        case["text"], scene=case["scene"], conditions=case["conditions"], id="checkout-errors"
    )
