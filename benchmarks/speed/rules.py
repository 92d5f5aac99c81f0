"""Times `observe` with no rules and with fifty, on the store that the settings name, in scratch tenants."""

import tempfile
import time
import uuid
from contextlib import ExitStack

from casegraph import Memory
from speed.job import Figures, Job
from speed.timing import summary

ROUNDS = 400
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
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        memories = [
            Memory(folder, tenant=f"benchmark-{uuid.uuid4().hex}", embedder="none")
            for _ in range(2)
        ]
        for memory in memories:
            stack.callback(stack.enter_context(memory).erase, all=True)
        built_in = [rule.id for rule in memories[0].rules.list()]
        memories[0].rules.apply([{"id": id, "state": "retired"} for id in built_in])
        whens = [SHAPES[n % len(SHAPES)].format(n=n + 1) for n in range(50 - len(built_in))]
        memories[1].rules.apply(
            [
                {"id": f"r{n}", "when": when, "suggestion": "Check {metric}."}
                for n, when in enumerate(whens)
            ]
        )

        times: list[list[float]] = [[], []]
        fired = 0
        for _ in range(ROUNDS):
            for memory, taken in zip(memories, times, strict=True):
                episode = memory.start(
                    "Pump pressure low", conditions={"load": 0.95, "site": "north"}
                )
                decision = episode.decide("Open the bypass", expected=3.4, evidence=EVIDENCE)
                start = time.perf_counter()
                fired = len(decision.observe("pressure", 2.8, success=True))
                taken.append(time.perf_counter() - start)
        none, fifty = (summary(taken[ROUNDS // 4 :]) for taken in times)
        yield "store", memories[0].check()[1].detail.partition(" at ")[0]
        yield "observe with no rules", none
        yield f"observe with fifty, of which {fired} fire", fifty
        yield "ratio", fifty["median"] / none["median"]
