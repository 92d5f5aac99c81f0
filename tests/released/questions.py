"""What a pinned memory is asked: by its release when it is pinned, and by the tests ever after."""

from datetime import UTC, datetime

from pydantic_core import to_jsonable_python

TENANT, OTHER_TENANT = "pinned-plant", "Pinned Shop/2"
NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
"""The clock stands still here, so that no task, fact or log entry ever expires."""
ROLES = ["engineer"]
TOPICS = [
    ("pump", "pressure limit"),
    ("pump", "vendor"),
    ("vault", "location"),
    ("report", "language"),
    ("pumps.md", "document"),
]
NOTIFICATION = {
    "version": "4",
    "groupKey": '{}:{service="checkout"}',
    "receiver": "casegraph",
    "alerts": [
        {
            "status": "firing",
            "labels": {"alertname": name, "service": "checkout", "instance": f"web-{number}"},
            "annotations": {"summary": f"{name} on web-{number}"},
            "startsAt": f"2026-06-01T11:5{number}:00Z",
            "generatorURL": f"https://prometheus.example/{name}",
            "fingerprint": f"{number:016x}",
        }
        for number, name in enumerate(["HighErrorRate", "SlowQueries"], start=1)
    ],
}


def about_episodes(memory):
    """All that an export carries."""
    ids = sorted(line["id"] for line in memory.export())
    scenes = sorted(scene.name for scene in memory.scenes())
    return to_jsonable_python(
        {
            "episodes": [memory.get(id) for id in ids],
            "scenes": scenes,
            "causes": {scene: memory.causes.list(scene) for scene in scenes},
            "curation": memory.curation(),
        }
    )


def about_searches(memory):
    """Only questions with one clear answer, as a later release may score better."""

    def recalled(**question):
        return sorted(each.id for each in memory.recall("pressure low", k=50, **question))

    diagnosis = memory.diagnose("Oil drips from the shaft seal", scene="cooling")
    return {
        "in cooling": recalled(scene="cooling"),
        "in Cooling": recalled(scene="Cooling"),
        "high load": recalled(scene="cooling", where={"load": {"gte": 0.9}}),
        "high Load": recalled(scene="cooling", where={"Load": {"gte": 0.9}}),
        "cause": diagnosis.causes[0].cause,
        "related": sorted(each.id for each in memory.related("seal-1")),
    }


def about_upkeep(memory):
    stats = memory.tiers.stats()
    return to_jsonable_python(
        {
            "tiers": stats.model_dump(include={"hot", "cold", "open", "pinned", "erased"}),
            "dead rows": stats.dead_rows,
            "rules": memory.rules.history(),
            "fired": {rule.id: rule.fired for rule in memory.rules.list() if rule.fired},
        }
    )


def about_facts(memory):
    facts = memory.facts
    resolved = [
        facts.resolve(*topic, scenes=["cooling"], roles=ROLES, owner="alice") for topic in TOPICS
    ]
    return to_jsonable_python(
        {
            "versions": [list(facts.history(*topic, roles=ROLES)) for topic in TOPICS],
            "values": [each.value for each in resolved],
            "in 2025": facts.resolve("pump", "pressure limit", as_of="2025-06-01").value,
            "without the role": facts.resolve("vault", "location").value,
            "pending": facts.pending(),
            "count": len(list(facts.export())),
            "found": facts.search("how often to grease the bearings")[0].heading,
        }
    )


def about_task(memory):
    task = memory.task("task-1")
    return to_jsonable_python({"task": task.snapshot(), "turns": task.turns(all=True)})
