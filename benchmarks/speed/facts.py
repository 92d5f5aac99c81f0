"""The time of `resolve` among synthetic facts, on the database that the settings name."""

import random
import tempfile
import uuid

from casegraph import Memory
from speed.job import Figures, Job
from speed.timing import seconds, summary

SCENES = ("safety_compliance", "industrial_power_grid", "equipment_maintenance", "all")
ASKED_SCENES = tuple(scene for scene in SCENES if scene != "all")
CALLS = 2000
FEW = 1000
MANY = 100_000


def _among(count: int) -> tuple[dict[str, float], float]:
    rng = random.Random(0)
    topics = count // len(SCENES)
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
        rate = count / seconds(memory.facts.import_facts, rows)
        subjects = [f"pump {rng.randrange(topics)}" for _ in range(CALLS)]
        times = [
            seconds(memory.facts.resolve, subject, "limit", scenes=ASKED_SCENES)
            for subject in subjects
        ]
        memory.erase(all=True)
    return summary(times), rate


def measure(_: Job) -> Figures:
    medians = {}
    for count in (FEW, MANY):
        times, rate = _among(count)
        medians[count] = times["median"]
        yield f"resolve among {count:,}", times
        yield f"imported a second, of {count:,}", rate
    yield "ratio", medians[MANY] / medians[FEW]
