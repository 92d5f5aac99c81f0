"""The seeded, synthetic inputs of `wide.py`: a plain history, and five awkward ones."""

import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import workload

from casegraph import Memory

_CAUSES = 4
"""Of the awkward histories, which are too short for the workload's forty."""
_START = datetime(2026, 3, 2, 8, tzinfo=UTC)
_SERVICES = ("web", "checkout", "cart", "search", "database")
_ROUTINE_LINES = (
    "INFO GET /api/orders/{n} 200 in {m} ms trace={id}",
    "INFO POST /api/cart/{n}/items 201 in {m} ms trace={id}",
    "DEBUG cache hit for key session:{id} ttl={m}",
    "INFO connection {n} to 10.0.{m}.7:5432 returned to the pool",
    "WARN slow query took {m} ms: SELECT * FROM stock WHERE sku = {n}",
    "INFO heartbeat {n} acknowledged by the coordinator",
)
_RARE_LINE_ONE_IN = 50
_LOG_LINES_A_SERIES = 20
_MINUTES = 60
_ONSET_MINUTE = 45


def ticket(number: int, _size: int = 0) -> dict:
    (case,) = workload.cases(number, number + 1)
    return case


def _short_history_ticket(number: int) -> dict:
    cause = number % _CAUSES
    return {**ticket(number), "cause": f"cause {cause}", "action": f"repair {cause}"}


def _log_line(draw: random.Random, time: datetime, message: str | None = None) -> str:
    routine = draw.choice(_ROUTINE_LINES).format(
        n=draw.randrange(10**6), m=draw.randrange(256), id=draw.randbytes(8).hex()
    )
    return f"{time.isoformat()} {draw.choice(_SERVICES)} {message or routine}\n"


def long_log(number: int, characters: int) -> dict:
    """Routine lines, among which a few are errors in words of their own."""
    case = _short_history_ticket(number)
    draw = random.Random(number)
    text = ""
    while len(text) < characters:
        is_rare = draw.randrange(_RARE_LINE_ONE_IN) == 0
        error = "ERROR " + " ".join(draw.sample(case["text"].split(), 6)) if is_rare else None
        text += _log_line(draw, _START + timedelta(milliseconds=len(text)), error)
    return {**case, "text": text}


def many_conditions(number: int, count: int) -> dict:
    """Gauges, of which one in a hundred tells of the cause."""
    case = _short_history_ticket(number)
    draw = random.Random(number)
    for gauge in range(count - len(case["conditions"])):
        shift = 3 if gauge % 100 == number % _CAUSES else 0
        case["conditions"][f"gauge_{gauge}"] = round(draw.gauss(shift, 1), 3)
    return case


def with_telemetry(number: int, series: int) -> dict:
    """An hour of series and logs, in which one service slows down."""
    draw = random.Random(number)
    culprit = _SERVICES[number % _CAUSES]
    names = [f"{_SERVICES[at % len(_SERVICES)]}.latency_{at}" for at in range(series)]
    rows = [",".join(["time", *names])]
    for minute in range(_MINUTES):
        slow = culprit if minute >= _ONSET_MINUTE else None
        values = [draw.gauss(300 if name.split(".")[0] == slow else 100, 4) for name in names]
        time = _START + timedelta(minutes=minute)
        rows.append(",".join([time.isoformat(), *(f"{value:.1f}" for value in values)]))
    lines = series * _LOG_LINES_A_SERIES
    gap = timedelta(minutes=_MINUTES) / lines
    return {
        **_short_history_ticket(number),
        "time": (_START + timedelta(minutes=_ONSET_MINUTE)).isoformat(),
        "series": "\n".join(rows),
        "logs": "".join(_log_line(draw, _START + gap * at) for at in range(lines)),
    }


def add_steps(memory: Memory, episode_id: str, count: int) -> None:
    """Checks, and now and then a fix that fails. Their wordings recur, as an agent's do."""
    episode = memory.episode(episode_id)
    for step in range(count):
        if step % 10:
            episode.check(f"gauge_{step % 50}", step)
        else:
            episode.attempt(f"restart unit {step % 70}", worked=False)


def add_tenants(memory: Memory, _episode_id: str, count: int) -> None:
    cases = [_short_history_ticket(number) for number in range(_CAUSES)]
    for number in range(max(count - 1, 1)):
        with memory.for_tenant(f"tenant-{number}") as other:
            other.import_cases(cases)


class Input(NamedTuple):
    name: str
    """With a place for each of the two sizes."""
    usual_size: int
    case: Callable[[int, int], dict]
    """From its number and the size."""
    episodes: int | None = None
    """How long the history is. None: the size."""
    prepare: Callable[[Memory, str, int], None] | None = None
    """Is given the memory, the open episode that is asked about, and the size."""


def _few_causes(number: int, _size: int) -> dict:
    return _short_history_ticket(number)


INPUTS = {
    "plain": Input("{:,} / {:,} episodes", 1000, ticket),
    "logs": Input("64 logs of {:,} / {:,} bytes as text", 10_000, long_log, 64),
    "conditions": Input("100 episodes of {:,} / {:,} conditions", 200, many_conditions, 100),
    "tenants": Input("{:,} / {:,} tenants", 20, _few_causes, 40, add_tenants),
    "steps": Input("An episode of {:,} / {:,} steps", 50, _few_causes, 40, add_steps),
    "telemetry": Input("12 windows of {:,} / {:,} series, with logs", 100, with_telemetry, 12),
}
