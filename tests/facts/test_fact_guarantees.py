"""What facts keep through corrections, other spellings, wrong clocks and agents' writes."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from support import FakeClock

from casegraph.errors import ForbiddenError, InvalidInputError, StaleFactError
from casegraph.facts.searcher import FactQuestion

LIMIT = "cooling pump", "pressure limit"


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def memory(facts_place, clock):
    return facts_place.open(clock=clock)


@pytest.fixture
def facts(new_place, clock):
    """On SQLite, for rules that no database takes part in."""
    return new_place().open(clock=clock, embedder="none").facts


def test_a_correction_keeps_every_field_that_it_does_not_give(facts, clock):
    fields = dict(unit="MPa", kind="skill", role="admin", owner="kim", confidence=0.7)
    fields.update(importance=0.9, policy="weighted_average", scene_priority=2, fresh_for=60)
    fields.update(live_source="scada", valid_until=clock.now + timedelta(days=1))
    first = facts.add(*LIMIT, 1, **fields, metadata={"page": 3, "by": "lee"})
    assert facts.add(*LIMIT, 1).id == first.id
    second = facts.add(*LIMIT, 2, metadata={"page": 4})
    assert {name: getattr(second, name) for name in fields} == fields
    assert second.metadata == {"page": 4, "by": "lee"}
    clock.advance(days=1)
    third = facts.add(*LIMIT, 2)
    assert (third.valid_until, third.role, third.metadata) == (None, "admin", second.metadata)
    assert facts.add(*LIMIT, 2, inherit=False).metadata == {}


def test_a_corrected_preference_stays_its_owners(facts):
    facts.add("report", "language", "fr", kind="preference", owner="kim", role="staff")
    fact = facts.add("report", "language", "de", owner="kim")
    assert (fact.kind, fact.role, fact.version) == ("preference", "staff", 2)


def test_neither_approval_nor_an_empty_cell_lifts_a_restriction(facts):
    held = facts.add(*LIMIT, 2, review=True, valid_from="2026-02-01")
    facts.add(*LIMIT, 1, role="admin", owner="kim", valid_from="2026-01-01")
    approved = facts.approve(held.id)
    assert (approved.role, approved.owner) == ("admin", "kim")
    row = {"subject": "vault", "predicate": "code", "value": 1, "role": " "}
    facts.import_facts([row], defaults={"role": "admin"})
    assert facts.resolve("vault", "code").value is None


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_selector_is_refused(facts, blank):
    calls = [
        lambda: facts.search("language", owner=blank),
        lambda: facts.search("language", scenes=[blank]),
        lambda: facts.resolve(*LIMIT, owner=blank),
        lambda: facts.history(*LIMIT, scenes=blank),
        lambda: facts.conflicts(roles=[blank]),
        lambda: facts.add(*LIMIT, 1, role=blank),
        lambda: facts.import_facts([], defaults={"owner": blank}),
    ]
    for call in calls:
        with pytest.raises(InvalidInputError, match="is blank"):
            call()


def test_names_that_differ_in_case_or_spacing_are_one(facts_place, memory, clock):
    memory.facts.add("Cooling Pump", "Max Flow", 1, scene="Plant A", role="ops")
    other = facts_place.open(clock=clock).facts
    fact = other.add("coolingpump", "MAXFLOW", 2, scene="planta")
    assert (fact.text, fact.scene, fact.version) == ("Cooling Pump Max Flow: 2", "Plant A", 2)
    assert other.add("COOLING PUMP", "vendor", "Acme").subject == "Cooling Pump"
    asked = dict(scenes="PLANT  a", roles="ops")
    answer = memory.facts.resolve("CoolingPump", "max flow", **asked)
    assert (answer.subject, answer.value) == ("Cooling Pump", 2)
    assert len(memory.facts.history("CoolingPump", "max flow", **asked)) == 2
    assert memory.facts.search("max flow", **asked)[0].value == 2
    assert (
        memory.facts.resolve(fact.subject, fact.predicate, scenes="planta", roles="OPS").fact
        is None
    )


def test_writers_that_race_with_other_spellings_make_one_chain(facts_place):
    writers = [facts_place.open().facts for _ in range(4)]
    spellings = ["fan belt", "fanbelt", "Fan Belt", "FANBELT"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda facts, name: facts.add(name, "is", name), writers, spellings))
    assert [fact.version for fact in writers[0].history("fan belt", "is")] == [1, 2, 3, 4]


def test_settings_reach_a_scene_however_it_is_spelled(new_place):
    settings = dict(scene_priorities={"Fire Watch": 2}, escalation_words={"night shift": ["dark"]})
    facts = new_place().open(**settings).facts
    for value, scene in enumerate(["firewatch", "NightShift", "other"]):
        facts.add(*LIMIT, value, scene=scene)
    assert facts.resolve(*LIMIT, scenes=["FIRE WATCH", "other"]).value == 0
    assert facts.resolve(*LIMIT, scenes=["firewatch"], task="it is dark").value == 1


def test_what_an_older_memory_holds_apart_stays_apart(facts):
    names = [("a b", "Shop"), ("a b", "shop"), ("ab", "shop")]
    facts.import_facts(
        dict(subject=subject, predicate="p", scene=scene, value=at, id=str(at), inherit=False)
        for at, (subject, scene) in enumerate(names)
    )
    for at, (subject, scene) in enumerate(names):
        assert facts.resolve(subject, "p", scenes=scene).value == at
        assert facts.add(subject, "p", -at - 1, scene=scene, replaces=str(at)).version == 2


def test_a_write_with_the_clock_a_year_ahead_disables_nothing(memory, clock):
    facts = memory.facts
    facts.add(*LIMIT, "first")
    facts.add(*LIMIT, "scheduled", valid_from=clock.now + timedelta(days=30))
    facts.add("permit", "state", "open", valid_until=clock.now + timedelta(days=2))
    clock.advance(days=365)
    facts.add(*LIMIT, "ahead")
    assert "open" not in [hit.value for hit in facts.search("permit state")]
    clock.advance(days=-364)
    assert facts.search("permit state")[0].value == "open"
    assert facts.resolve(*LIMIT).value == "ahead"
    assert facts.add(*LIMIT, "rival", source="vendor").valid_from == clock.now
    assert facts.resolve(*LIMIT).value == "rival"
    clock.advance(days=1)
    facts.add(*LIMIT, "right")
    assert facts.resolve(*LIMIT, as_of=clock.now).value == "right"
    clock.advance(days=400)
    assert facts.resolve(*LIMIT).value == "scheduled"
    assert memory.verify().problems == ()


def test_a_clock_that_ran_ahead_keeps_no_value_fresh_and_revives_none(facts, clock):
    facts.add("valve", "state", "open")
    clock.advance(days=365)
    facts.add("tank", "level", 70, fresh_for=60)
    facts.add("valve", "state", "open")
    clock.advance(days=-364)
    with pytest.raises(StaleFactError):
        facts.resolve("tank", "level")
    facts.add("tank", "level", 70)
    assert facts.resolve("tank", "level").value == 70
    facts.add("valve", "state", "shut")
    clock.advance(seconds=60)
    with pytest.raises(StaleFactError):
        facts.resolve("tank", "level")
    clock.advance(days=400)
    assert facts.resolve("valve", "state").value == "shut"


def calls_made_by(work):
    """Python and C calls, which count work the same on a busy machine."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


def day(number):
    return FakeClock().now + timedelta(days=number - 4000)


HISTORIES = {
    "undated": lambda n: {},
    "oldest first": lambda n: {"valid_from": day(n)},
    "newest first": lambda n: {"valid_from": day(-n)},
    "shuffled": lambda n: {"valid_from": day(n * 7919 % 3001)},
    "with ids": lambda n: {"id": f"v{n}"},
    "held": lambda n: {"review": True},
    "many sources": lambda n: {"source": f"s{n}"},
    "many predicates": lambda n: {"predicate": f"p{n}"},
}


def growth(new_place, shape, write, sizes):
    """How many times more work the larger size takes."""
    costs = []
    for size in sizes:
        memory = new_place().open(clock=FakeClock(), embedder="none")
        memory.facts.import_facts([dict(subject="warm", predicate="up", value=1)])
        rows = [dict(subject="s", predicate="p", value=n) | shape(n) for n in range(size)]
        costs.append(calls_made_by(lambda: write(memory.facts, rows)))  # noqa: B023
        assert memory.verify().problems == ()
    return costs[1] / costs[0]


def import_twice(facts, rows):
    facts.import_facts(rows)
    assert facts.import_facts(rows).updated == 0


def add_each(facts, rows):
    for row in rows:
        facts.add(**row)


@pytest.mark.parametrize("shape", HISTORIES)
def test_an_import_is_linear_in_its_rows(new_place, shape):
    assert growth(new_place, HISTORIES[shape], import_twice, (50, 500)) < 11


@pytest.mark.parametrize("shape", ["undated", "oldest first", "many predicates"])
def test_single_writes_cost_the_same_however_long_the_history(new_place, shape):
    assert growth(new_place, HISTORIES[shape], add_each, (20, 200)) < 11


def test_versions_are_numbered_in_order_of_time_however_a_file_lists_them(facts):
    for numbers in (range(0, 60, 2), range(59, 0, -2)):
        facts.import_facts(
            dict(subject="s", predicate="p", value=n, valid_from=day(n)) for n in numbers
        )
    assert [(f.value, f.version) for f in facts.history("s", "p")] == [
        (n, n + 1) for n in range(60)
    ]


SUBJECTS = ["cooling pump", "fan", "valve"]
SCENES = ["all", "plant", "safety_compliance"]


def random_claim(rng, now):
    options = {
        "scene": SCENES,
        "source": ["manual", "chat"],
        "unit": ["MPa", "bar"],
        "importance": [0.1, 0.9, 1],
        "confidence": [0.2, 1],
        "scene_priority": [0, 999],
        "policy": ["weighted_average"],
        "valid_from": [now + timedelta(days=days) for days in (-9, -2, 3)],
    }
    claim = dict(subject=rng.choice(SUBJECTS), predicate="limit", value=rng.randrange(3))
    claim.update({name: rng.choice(each) for name, each in options.items() if rng.random() < 0.4})
    if rng.random() < 0.2:
        claim.update(kind="preference", owner="kim")
    return claim


def agents_claim(rng, now):
    claim = random_claim(rng, now) | {"trust": "untrusted"}
    extras = [
        {"subject": claim["subject"].upper().replace(" ", "")},
        {"subject": f"{claim['subject']} limit {rng.randrange(99)}", "importance": 1},
        {"scene": "PLANT"},
        {"repeated": [now + timedelta(hours=hours) for hours in (-30, 2, 50)]},
        {"fresh_for": 1, "live_source": "nowhere"},
        {"valid_until": now + timedelta(days=4), "metadata": {"by": "agent"}},
        {"inherit": False},
    ]
    restrictions = [{}, {"owner": "mallory"}, {"owner": "kim"}, {"role": "agents"}]
    return claim | rng.choice(extras) | rng.choice(restrictions)


def vouched_answers(facts):
    """Ids and versions are left out: an agent's earlier claim takes a number in its chain."""

    def shown(fact):
        return fact.model_dump(exclude={"id", "version", "write_hash"})

    def leading(hits):
        vouched = [hit for hit in hits if hit.fact and hit.fact.vouched]
        places = [at for at, hit in enumerate(hits) if hit.fact and hit.fact.vouched]
        assert not any(hit.fact and not hit.fact.vouched for hit in hits[: max(places, default=0)])
        return sorted((round(hit.score, 6), hit.text) for hit in vouched)

    answers = []
    for viewpoint in (
        {},
        {"scenes": SCENES},
        {"scenes": "plant", "owner": "kim", "task": "emergency"},
    ):
        for subject in SUBJECTS:
            try:
                answer = facts.resolve(subject, "limit", **viewpoint)
            except StaleFactError:
                answers.append(None)
                continue
            counts = any(each.trust != "untrusted" for each in answer.candidates)
            answers.append((answer.value, answer.fact and shown(answer.fact)) if counts else None)
        scores = [score for score, _ in leading(facts.search("pump limit", k=3, **viewpoint))]
        important = facts.searcher.important(FactQuestion(text="any", k=50, **viewpoint))
        answers += [scores, leading(important)]
    return answers


@pytest.mark.parametrize("seed", range(8))
def test_nothing_that_an_agent_writes_changes_a_vouched_answer(new_place, seed):
    rng, clock = random.Random(seed), FakeClock()
    clean, attacked = (new_place().open(clock=clock, embedder="none") for _ in range(2))
    for _ in range(12):
        for _ in range(4):
            attacked.facts.add(**agents_claim(rng, clock.now))
        clock.advance(hours=7)
        claim = random_claim(rng, clock.now) | {"trust": rng.choice(["normal", "trusted"])}
        if rng.random() < 0.2:
            claim["owner"] = "kim"
        for memory in (clean, attacked):
            memory.facts.add(**claim, as_roles=())
        assert vouched_answers(attacked.facts) == vouched_answers(clean.facts)
        for memory in (clean, attacked):
            # Those lookups count as use once the clock has moved on.
            memory.parts.access_log.flush()
    attacked.erase(owner="mallory")
    assert vouched_answers(attacked.facts) == vouched_answers(clean.facts)
    assert attacked.verify().problems == ()


@pytest.mark.parametrize("review", [False, True])
def test_a_curators_version_takes_no_owner_or_role_from_an_agents(memory, clock, review):
    memory.facts.add(*LIMIT, 9, trust="untrusted", owner="mallory", role="agents")
    clock.advance(seconds=1)
    fact = memory.facts.add(*LIMIT, 5, review=review, as_roles=())
    fact = memory.facts.approve(fact.id)
    assert (fact.owner, fact.role) == (None, None)
    memory.erase(owner="mallory")
    assert memory.facts.resolve(*LIMIT).value == 5
    assert [each.value for each in memory.facts.history(*LIMIT, roles="agents")] == [5]


def test_the_role_of_an_untrusted_fact_stops_only_untrusted_writers(facts):
    facts.add(*LIMIT, 9, trust="untrusted", role="agents")
    facts.add(*LIMIT, 8, trust="untrusted", role="agents", review=True)
    with pytest.raises(ForbiddenError):
        facts.add(*LIMIT, 7, trust="untrusted", as_roles=())
    rows = [
        dict(subject="cooling pump", predicate="pressure limit", value=5),
        dict(subject="fan", predicate="speed", value=1, trust="untrusted"),
    ]
    facts.import_facts(rows, as_roles=())
    assert facts.resolve(*LIMIT).value == 5


def test_an_agent_cannot_keep_an_approved_value_fresh(facts, clock):
    facts.approve(facts.add(*LIMIT, 1, fresh_for=60, trust="untrusted", review=True).id)
    clock.advance(seconds=60)
    facts.add(*LIMIT, 1, trust="untrusted")
    with pytest.raises(StaleFactError):
        facts.resolve(*LIMIT)
