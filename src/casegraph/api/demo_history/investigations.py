"""The closed incidents: imported tickets, and then investigations recorded step by step."""

import random
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from casegraph.api.demo_history import alerts
from casegraph.api.demo_history.calendar import Calendar, Event
from casegraph.api.demo_history.faults import SHOP, WAREHOUSE, System
from casegraph.api.plant_history import plant_history
from casegraph.facade.handles import EpisodeHandle
from casegraph.memory import Memory

Case = Mapping[str, Any]

_DAYS = 180
"""How long ago the first investigation was."""
_LAST_DAYS_AGO = 1
_ALERTING_FOR = timedelta(days=70)
"""Before that, people opened every incident themselves."""
_OLDER_TICKETS = 30
_DAYS_BETWEEN_TICKETS = 3
_COOLING_INVESTIGATIONS = 35
_SHOP_INVESTIGATIONS = 60
_WAREHOUSE_INVESTIGATIONS = 10
_WAREHOUSE_DAYS = 50
"""It is a young scene."""
_COOLING_REFLEX = "Restart the pump"
_PEOPLE = ("amara", "chen", "ingrid", "mateo", "priya")
_MINUTES_A_STEP = (2, 14)
_KNOWN_AT_FIRST = 0.35
"""The chance that a report comes with each further reading."""
_EARLY_BLUNDERS = 0.7
_LATE_BLUNDERS = 0.15
"""The chance of each needless step, which falls as the team learns."""
_RESPELLED = {"connection pool exhausted": "connection pool exhaustion"}
_RESPELLER = "mateo"
"""He words one cause in his own way, which leaves two to merge."""


class _Investigation(NamedTuple):
    case: Case
    reflex: str
    rival: Case
    """An incident that is reported alike, with another cause."""
    blunders: float


def import_older_tickets(memory: Memory, calendar: Calendar) -> None:
    tickets = []
    for number, case in enumerate(plant_history(_OLDER_TICKETS)):
        age = timedelta(days=_DAYS + _DAYS_BETWEEN_TICKETS * (_OLDER_TICKETS - number))
        tickets.append({**case, "time": calendar.today - age})
    calendar.turn_back(days=_DAYS)
    memory.import_cases(tickets)


def events(memory: Memory, calendar: Calendar, draw: random.Random) -> Iterator[Event]:
    plant = list(plant_history(_OLDER_TICKETS + _COOLING_INVESTIGATIONS))[_OLDER_TICKETS:]
    scenes = [
        (plant, _COOLING_REFLEX, _DAYS),
        (_cases(SHOP, _SHOP_INVESTIGATIONS, draw), SHOP.reflex, _DAYS),
        (_cases(WAREHOUSE, _WAREHOUSE_INVESTIGATIONS, draw), WAREHOUSE.reflex, _WAREHOUSE_DAYS),
    ]
    for cases, reflex, days in scenes:
        for number, case in enumerate(cases):
            progress = (number + draw.random()) / len(cases)
            investigation = _Investigation(
                case=case,
                reflex=reflex,
                rival=_rival(case, cases, draw),
                blunders=_between(_EARLY_BLUNDERS, _LATE_BLUNDERS, progress),
            )
            happen = partial(_investigate, memory, calendar, investigation, draw)
            yield Event(_between(days, _LAST_DAYS_AGO, progress), happen)


def _cases(system: System, count: int, draw: random.Random) -> list[dict[str, Any]]:
    cases = []
    for number in range(count):
        fault = system.draw_fault(number / count, draw)
        cases.append({**system.case(fault, draw), "id": f"{system.scene}-{number + 1:03}"})
    return cases


def _rival(case: Case, cases: list[dict[str, Any]], draw: random.Random) -> Case:
    others = [other for other in cases if other["cause"] != case["cause"]]
    alike = [other for other in others if other["text"] == case["text"]]
    return draw.choice(alike or others)


def _between(first: float, last: float, progress: float) -> float:
    return first + (last - first) * progress


def _investigate(
    memory: Memory, calendar: Calendar, investigation: _Investigation, draw: random.Random
) -> None:
    case = investigation.case
    person = draw.choice(_PEOPLE)
    if case["cause"] == alerts.CAUSE and calendar.today - calendar.now() < _ALERTING_FOR:
        episode = alerts.raise_alert(memory, calendar, draw)
    else:
        first, *others = case["conditions"]
        known = [first, *(name for name in others if draw.random() < _KNOWN_AT_FIRST)]
        episode = memory.start(
            case["text"],
            scene=case["scene"],
            conditions={name: case["conditions"][name] for name in known},
            agent=person,
            id=case["id"],
        )
    episode.diagnose()
    for step in _steps(episode, investigation, person, draw):
        calendar.let_pass(draw.randint(*_MINUTES_A_STEP))
        step()
    cause = case["cause"]
    if person == _RESPELLER:
        cause = _RESPELLED.get(cause, cause)
    episode.resolve(cause, action=case["action"], component=case.get("component"), by=person)


def _steps(
    episode: EpisodeHandle, investigation: _Investigation, person: str, draw: random.Random
) -> Iterator[Callable[[], object]]:
    def blunders() -> bool:
        return draw.random() < investigation.blunders

    case, rival = investigation.case, investigation.rival
    known = episode.get().conditions
    unknown = [name for name in case["conditions"] if name not in known]
    if blunders():
        yield partial(episode.attempt, investigation.reflex, worked=False, agent=person)
    if blunders():
        yield partial(episode.propose, rival["cause"], by=person)
        yield partial(episode.attempt, rival["action"], worked=False, agent=person)
    for name in unknown:
        yield partial(episode.check, name, case["conditions"][name], agent=person)
    if blunders():
        reason = "the readings do not fit"
        yield partial(episode.rule_out, rival["cause"], reason=reason, agent=person)
    yield partial(episode.attempt, case["action"], worked=True, agent=person)
