"""The time of `resolve` among 1,000 and 100,000 synthetic facts, on the database that the settings name."""

import random
import tempfile
import time
import uuid

from casegraph import Memory
from speed.job import Figures, Job
from speed.timing import summary

SCENES = ("safety_compliance", "industrial_power_grid", "equipment_maintenance", "all")
CALLS = 2000


def _among(count: int) -> tuple[dict[str, float], float]:
    rng, topics = random.Random(0), count // len(SCENES)
    rows = [
        {
            "subject": f"pump {topic}",
            "predicate": "limit",
            "value": rng.randrange(3),
            "scene": scene,
        }
        for topic in range(topics)
        for scene in SCENES
    ]
    with (
        tempfile.TemporaryDirectory() as home,
        Memory(home, tenant=uuid.uuid4().hex, embedder="none") as memory,
    ):
        began = time.perf_counter()
        memory.facts.import_facts(rows)
        rate, times = count / (time.perf_counter() - began), []
        for _ in range(CALLS):
            subject, began = f"pump {rng.randrange(topics)}", time.perf_counter()
            memory.facts.resolve(subject, "limit", scenes=SCENES[:3])
            times.append(time.perf_counter() - began)
        memory.erase(all=True)
    return summary(times), rate


def measure(_: Job) -> Figures:
    medians = []
    for count in (1000, 100_000):
        times, rate = _among(count)
        medians.append(times["median"])
        yield f"resolve among {count:,}", times
        yield f"imported a second, of {count:,}", rate
    yield "ratio", medians[1] / medians[0]
