"""Seeded synthetic histories and questions. Their few words give many ties and near misses."""

from datetime import UTC, datetime, timedelta

WORDS = [
    "pump",
    "valve",
    "leak",
    "low",
    "pressure",
    "V2.1",
    "V2.10",
    "冷却泵",
    "E1042",
    "(hot)",
    "noisy",
    "seal",
]
TAGS = ["p7 low", "Fan", "disk full", "oom"]
START = datetime(2026, 1, 1, tzinfo=UTC)


def text(draw):
    return " ".join(draw.choices(WORDS, k=draw.randint(1, 4)))


def value(draw, name):
    if name == "load":
        return draw.choice([-5, 0, 0.65, 9.5, 10, round(draw.random(), 2)])
    if name == "alerts":
        return draw.sample(TAGS, draw.randint(0, 3))
    return draw.choice(
        {"site": ["north", "North", "south"], "mixed": [1, 2.5, "off", True, ["off", "x"]]}[name]
    )


def conditions(draw):
    return {
        name: value(draw, name)
        for name in ("load", "alerts", "site", "mixed")
        if draw.random() < 0.6
    }


def moment(draw):
    return START + timedelta(days=draw.randrange(200))


def case(draw, id):
    known = conditions(draw)
    return {
        "id": id,
        "scene": draw.choice(["a", "b/..\\c=%"]),
        "time": moment(draw),
        "agent": draw.choice(["ada", "bo", None]),
        "owner": draw.choice(["team-a", "team-b"]),
        "text": text(draw) if not known or draw.random() < 0.8 else None,
        "conditions": known,
        "cause": draw.choice(["drift", "wear", "clog", None]),
    }


def step(draw, memory, id):
    """One random write to a stored episode."""
    episode, roll = memory.episode(id), draw.random()
    if roll < 0.6:
        evidence = [{"source_type": "log", "source_id": str(draw.randrange(9))}]
        fields = {"conditions": conditions(draw), "time": moment(draw), "evidence": evidence}
        decision = episode.decide(text(draw), decision_type=draw.choice(["check", "fix"]), **fields)
        decision.observe("pressure", draw.random(), success=draw.choice([True, False, None]))
    elif roll < 0.8:
        episode.resolve(draw.choice(["drift", "wear", "leak"]), action=text(draw), by="lee")
    else:
        memory.import_cases([case(draw, id)], update=True)


def where(draw):
    tests = {
        "load": [
            {"gte": 0.3, "lt": 10},
            {"gt": 0},
            {"lte": 0.65},
            0.65,
            {"in": [0, 10]},
            {"ne": -5},
        ],
        "alerts": [{"has": "fan"}, {"has": ["oom", "p7 low"]}, ["oom"], [], {"ne": ["oom"]}],
        "site": ["north", {"ne": "south"}, {"in": ["south", "east"]}, {"in": []}],
        "mixed": [{"gte": 1}, "off", True, 1, {"has": "off"}, {"ne": 1}],
    }
    return {
        name: draw.choice(tests[name])
        for name in draw.sample(sorted(tests), draw.choice([0, 0, 1, 1, 2]))
    }


def question(draw):
    def sometimes(choice):
        return choice if draw.random() < 0.2 else None

    return {
        "text": text(draw) if draw.random() < 0.8 else "",
        "conditions": conditions(draw),
        "where": where(draw),
        "scene": draw.choice([None, "a"]),
        "since": sometimes(moment(draw)),
        "until": sometimes(moment(draw)),
        "agent": sometimes("ada"),
        "decision_type": sometimes("fix"),
        "half_life": sometimes(timedelta(days=draw.choice([0.1, 30]))),
        "confirmed": draw.random() < 0.2,
    }
