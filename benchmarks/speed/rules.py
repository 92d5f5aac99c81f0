"""Times `observe` with no rules and with fifty, in scratch tenants of the settings' store."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from casegraph import Memory
from casegraph.facade.handles import DecisionHandle
from speed.job import Figures, Job
from speed.timing import seconds, summary

ROUNDS = 400
WARM_UP_ROUNDS = 100
RULES = 50
EVIDENCE = [
    {"source_type": kind, "source_id": kind, "relevance": 0.8} for kind in ("log", "api", "sensor")
]
SHAPES = (
    "deviation > {n} / 100 and conditions.load > 0.9",
    "metric == 'pressure' and value < {n} / 100",
    "$any([e.status == 'failed' for e in evidence]) or api_failure_rate > {n} / 100",
    "decision =~~ 'valve V-{n}' and success == false",
    "conditions.absent > {n}",
)


def measure(_: Job) -> Figures:
    with _scratch_tenant() as bare, _scratch_tenant() as ruled:
        built_in = bare.rules.list()
        bare.rules.apply([{"id": rule.id, "state": "retired"} for rule in built_in])
        ruled.rules.apply([_rule(number) for number in range(RULES - len(built_in))])

        bare_times, ruled_times = [], []
        for _ in range(ROUNDS):
            bare_times.append(seconds(_observe, _new_decision(bare)))
            ruled_times.append(seconds(_observe, _new_decision(ruled)))
        none = summary(bare_times[WARM_UP_ROUNDS:])
        fifty = summary(ruled_times[WARM_UP_ROUNDS:])
        fired = len(_observe(_new_decision(ruled)))

        _, graph, *_ = bare.check()
        yield "store", graph.detail.partition(" at ")[0]
        yield "observe with no rules", none
        yield f"observe with fifty, of which {fired} fire", fifty
        yield "ratio", fifty["median"] / none["median"]


@contextmanager
def _scratch_tenant() -> Iterator[Memory]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(folder, tenant=f"benchmark-{uuid.uuid4().hex}", embedder="none") as memory,
    ):
        try:
            yield memory
        finally:
            memory.erase(all=True)


def _rule(number: int) -> dict[str, str]:
    when = SHAPES[number % len(SHAPES)].format(n=number + 1)
    return {"id": f"r{number}", "when": when, "suggestion": "Check {metric}."}


def _new_decision(memory: Memory) -> DecisionHandle:
    episode = memory.start("Pump pressure low", conditions={"load": 0.95, "site": "north"})
    return episode.decide("Open the bypass", expected=3.4, evidence=EVIDENCE)


def _observe(decision: DecisionHandle) -> list:
    return decision.observe("pressure", 2.8, success=True)
