"""What the Incident screen shows beneath its answer: telemetry, precedents and the runbook."""

import math
from contextlib import suppress
from typing import NamedTuple

from casegraph.api.caller import Caller
from casegraph.context.builder import Request
from casegraph.context.results import Item
from casegraph.core.values import Conditions, ConditionValue
from casegraph.diagnosis.results import Diagnosis, NearEpisode, Suspect
from casegraph.diagnosis.selection import plausible_suspects
from casegraph.errors import CasegraphError, NotFoundError, StoreError
from casegraph.graph_model.models import FIRED, Episode
from casegraph.graph_model.read_conditions import given_so_far
from casegraph.graph_model.trust import confirmed_part
from casegraph.memory import Memory
from casegraph.pages.call_graph import CallGraph, call_graph
from casegraph.pages.diagnoses import strongest_signal
from casegraph.pages.signal_plots import Plot, plots_of
from casegraph.recall.precedents import differ

# All chosen by eye, so that each part takes less than a screen.
_MOST_SUSPECTS = 5
_SUSPECTS_PLOTTED = 3
_MOST_PRECEDENTS = 3
_MOST_CONDITIONS = 15
_MOST_FACTS = 4
_MOST_RUNBOOKS = 5

_CLOSE = 0.1
"""By judgement: two readings are never equal, and within this share they are the same news."""
_BUDGET = 8000
"""Tokens of the briefing that the facts are taken from: ample, so that none is crowded out."""
_RUNBOOK_LINE = "runbook_url: "


class Suspicion(NamedTuple):
    suspects: list[Suspect]
    graph: CallGraph | None
    plots: dict[str | None, list[Plot]]
    """By component. Under None are those of the signals that no suspect accounts for."""
    why_no_plots: str | None = None


class Cell(NamedTuple):
    value: ConditionValue | None
    differs: bool


class ComparedCondition(NamedTuple):
    name: str
    here: ConditionValue | None
    there: list[Cell]


class Comparison(NamedTuple):
    precedents: list[NearEpisode]
    signals: list[str]
    """The strongest of this incident, and then of each precedent. Empty text if it has none."""
    conditions: list[ComparedCondition]
    left_out: int


class Runbook(NamedTuple):
    addresses: list[str]
    facts: list[Item]
    trouble: str | None = None


def suspicion(memory: Memory, episode: Episode, diagnosis: Diagnosis) -> Suspicion | None:
    telemetry = episode.telemetry
    if telemetry is None or not (diagnosis.suspects or diagnosis.signals):
        return None
    from casegraph.telemetry.curves import Curves

    suspects = plausible_suspects(diagnosis)[:_MOST_SUSPECTS]
    graph = call_graph(telemetry.calls, suspects)
    try:
        curves = Curves(memory.window(episode.id))
    except CasegraphError as error:
        return Suspicion(suspects, graph, {}, why_no_plots=str(error))
    plots: dict[str | None, list[Plot]] = {
        each.component: plots_of(each.signals, curves, telemetry.onset)
        for each in suspects[:_SUSPECTS_PLOTTED]
    }
    plots[None] = plots_of(diagnosis.signals, curves, telemetry.onset)
    return Suspicion(suspects, graph, plots)


def comparison(memory: Memory, episode: Episode, diagnosis: Diagnosis) -> Comparison:
    """Conditions that differ come first, and last those that only the precedents know."""
    precedents, episodes = [], []
    for near in diagnosis.precedents[:_MOST_PRECEDENTS]:
        with suppress(NotFoundError, StoreError):
            stored = memory.parts.recorder.get(near.id)
            episodes.append(confirmed_part(stored) or stored)
            precedents.append(near)
    here = given_so_far(episode)
    there = [given_so_far(each) for each in episodes]
    names = dict.fromkeys(name for conditions in [here, *there] for name in conditions)
    rows = [_compared(name, here, there) for name in names]
    rows.sort(key=lambda row: (row.here is None, not any(cell.differs for cell in row.there)))
    return Comparison(
        precedents=precedents,
        signals=[strongest_signal(each) for each in [episode, *episodes]],
        conditions=rows[:_MOST_CONDITIONS],
        left_out=len(rows[_MOST_CONDITIONS:]),
    )


def runbook(who: Caller, episode: Episode, diagnosis: Diagnosis) -> Runbook:
    """The facts are those that an agent with this role would be briefed with."""
    addresses = _runbook_addresses(episode)
    if episode.cause:
        return Runbook(addresses, [])
    parts = who.memory.parts
    request = Request(episode=episode.id, roles=who.grant.roles, budget=_BUDGET)
    briefing = parts.contexts.build(request, parts.helpers.count_tokens, diagnosis)
    facts = [item for item in briefing.items if item.memory == "semantic"]
    facts.sort(key=lambda item: (not item.essential, item.pinned))
    return Runbook(addresses, facts[:_MOST_FACTS], briefing.reason)


def _runbook_addresses(episode: Episode) -> list[str]:
    steps = [episode.decisions[0], *episode.standing_steps]
    alerts = [each for step in steps for each in step.evidence if each.source_type == FIRED]
    lines = [line for alert in alerts for line in (alert.summary or "").splitlines()]
    found = [line.removeprefix(_RUNBOOK_LINE) for line in lines if line.startswith(_RUNBOOK_LINE)]
    return list(dict.fromkeys(found))[:_MOST_RUNBOOKS]


def _compared(name: str, here: Conditions, there: list[Conditions]) -> ComparedCondition:
    own = here.get(name)
    values = [conditions.get(name) for conditions in there]
    return ComparedCondition(name, own, [Cell(each, _clearly_differ(own, each)) for each in values])


def _clearly_differ(one: ConditionValue | None, other: ConditionValue | None) -> bool:
    if one is None or other is None:
        return False
    if isinstance(one, int | float) and isinstance(other, int | float):
        return not math.isclose(one, other, rel_tol=_CLOSE)
    return differ(one, other)
