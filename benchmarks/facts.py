"""The median time of `resolve` among 1,000 and 100,000 synthetic facts, on the database that the settings name."""

import json
import random
import statistics
import tempfile
import time
import uuid

from casegraph import Memory

SCENES = ("safety_compliance", "industrial_power_grid", "equipment_maintenance", "all")
CALLS = 2000


def measure(count: int) -> dict[str, float]:
    rng, topics = random.Random(0), count // len(SCENES)
    rows = [
        {"subject": f"pump {topic}", "predicate": "limit", "value": rng.randrange(3), "scene": scene}
        for topic in range(topics)
        for scene in SCENES
    ]
    with tempfile.TemporaryDirectory() as home, Memory(home, tenant=uuid.uuid4().hex, embedder="none") as memory:
        began = time.perf_counter()
        memory.facts.import_facts(rows)
        rate, times = count / (time.perf_counter() - began), []
        for _ in range(CALLS):
            subject, began = f"pump {rng.randrange(topics)}", time.perf_counter()
            memory.facts.resolve(subject, "limit", scenes=SCENES[:3])
            times.append(time.perf_counter() - began)
        memory.erase(all=True)
    return {"facts": count, "resolve_ms": round(statistics.median(times) * 1000, 3), "imported_a_second": round(rate)}


if __name__ == "__main__":
    small, large = measure(1000), measure(100_000)
    print(json.dumps({"runs": [small, large], "ratio": round(large["resolve_ms"] / small["resolve_ms"], 2)}))
