"""How facts are settled and ranked. No database takes part in this."""

import random
import sqlite3
from contextlib import closing

import pytest
from servers import free_ports
from support import FakeClock, investigate

from casegraph.errors import InvalidInputError, StaleFactError, StoreUnavailableError

SAFETY, GRID, UPKEEP = "safety_compliance", "industrial_power_grid", "equipment_maintenance"
AVERAGE, JUDGED = {"policy": "weighted_average"}, {"policy": "domain_expert_voting"}
JANUARY = {"valid_from": "2026-01-01"}
OPEN = object()


def told(place, claims, **settings):
    facts = place.open(clock=FakeClock(), **settings).facts
    for number, (value, scene, *more) in claims:
        facts.add("s", "p", value, scene=scene, source=f"source-{number}", **dict(*more))
    return facts


@pytest.mark.parametrize(
    ("claims", "task", "expected"),
    [
        ([(1, SAFETY), (2, GRID), (3, UPKEEP)], "", 1),
        ([(1, SAFETY), (2, GRID), (2.0, UPKEEP)], "", 2),
        ([(1, SAFETY), (2, GRID), (2, UPKEEP)], "EMERGENCIES!", 1),
        ([(2, GRID), (3, UPKEEP)], "shutdown", 2),
        ([(1, SAFETY), (2, GRID, {"scene_priority": 1.5})], "", 2),
        ([(1, SAFETY), (2, GRID, {"scene_priority": 1.5, "unit": "bar"})], "planned shutdown", 1),
        ([(1, "all"), (2, "x")], "", 2),
        ([(1, "x"), (2, "y")], "", OPEN),
        ([(1, "x"), (True, "y")], "", OPEN),
        ([(3.5, SAFETY, {"unit": "MPa"}), (35, GRID, {"unit": "kg"})], "", OPEN),
        ([(3.5, "x", {"unit": "MPa"}), (3.5, "x", JANUARY | {"unit": "kg"})], "", OPEN),
        ([(1, "x", JANUARY), (2, "x")], "", 2),
        ([(1, "x"), (2, "x")], "", OPEN),
        ([(1, "x"), (2, "x"), (3, SAFETY)], "", 3),
        ([(1, SAFETY), (2, SAFETY), (3, GRID)], "", OPEN),
        ([(1, "x", JANUARY | {"trust": "trusted"}), (2, "x")], "", 1),
        ([(1, SAFETY, {"trust": "untrusted", "scene_priority": 9}), (2, GRID)], "emergency", 2),
        ([(1, SAFETY), (2, GRID, {"trust": "trusted"})], "emergency", 1),
        ([(1, SAFETY), (2, GRID, {"trust": "trusted"})], "", 1),
        ([(1, "Safety Compliance"), (2, GRID), (2, UPKEEP)], "shut-down", 1),
        ([(10, "x", AVERAGE), (20, "x", {"confidence": 0.25})], "", 12),
        ([(10, "x", AVERAGE), ("high", "x")], "", OPEN),
        ([(10, "x", AVERAGE), (20, "x", JUDGED)], "", OPEN),
        ([(10, "x", JUDGED), (20, "x")], "", OPEN),
    ],
)
def test_the_answer_does_not_depend_on_the_order_of_arrival(new_place, claims, task, expected):
    scenes = [scene for _, scene, *_ in claims]
    for order in (
        list(enumerate(claims)),
        random.Random(1).sample(list(enumerate(claims))[::-1], len(claims)),
    ):
        facts = told(new_place(), order)
        answer = facts.resolve("s", "p", scenes=scenes, task=task)
        assert (answer.value, answer.conflict) == (
            (None, True) if expected is OPEN else (expected, False)
        )
        assert all(each.why for each in answer.candidates)
        assert expected is not OPEN or facts.conflicts()


def test_an_escalation_word_brings_its_scene_in(new_place):
    facts = told(
        new_place(),
        enumerate([(1, "fire"), (2, GRID)]),
        escalation_words={"fire": ["smoke", "起火"]},
    )
    tasks = ["Smoke in bay 2", "二号机起火了", "smokestack check", "emergency"]
    assert [facts.resolve("s", "p", scenes=GRID, task=task).value for task in tasks] == [1, 1, 2, 2]


def test_judges_vote_by_weight(new_place):
    facts = told(new_place(), enumerate([(10, "all", JUDGED), (20, "all")]))
    facts.register_judge("careful", lambda rivals: min(rivals, key=lambda fact: fact.value))
    facts.register_judge("bold", lambda rivals: max(rivals, key=lambda fact: fact.value))
    assert "tied" in facts.resolve("s", "p").reason
    facts.register_judge(
        "chief", lambda rivals: max(rivals, key=lambda fact: fact.value), weight=0.5
    )
    assert (facts.resolve("s", "p").value, facts.conflicts()) == (20, [])
    facts.register_judge("broken", lambda rivals: 1 / 0)
    with pytest.raises(InvalidInputError, match="'broken' failed"):
        facts.resolve("s", "p")


def test_a_dead_source_matters_only_where_it_could_change_the_answer(new_place):
    facts = told(
        new_place(), enumerate([(1, SAFETY), (2, GRID, JANUARY | {"fresh_for": 5}), (3, UPKEEP)])
    )
    answer = facts.resolve("s", "p", scenes=[SAFETY, GRID])
    assert [each.value for each in answer.candidates] == [answer.value, None] == [1, None]
    with pytest.raises(StaleFactError):
        facts.resolve("s", "p", scenes=[SAFETY, GRID, UPKEEP])


def test_search_weighs_freshness_and_drops_what_faded_unused(new_place):
    clock = FakeClock()
    memory = new_place().open(clock=clock, embedder="none")
    for name, kind, importance in (
        ("a", "preference", 0.1),
        ("b", "preference", 0.1),
        ("c", "skill", 0.1),
    ):
        memory.facts.add(name, "report", "short", kind=kind, importance=importance)
    memory.facts.add("d", "report", "short", kind="preference", confidence=0.5)
    clock.advance(days=270)
    memory.facts.resolve("b", "report")
    memory.close()
    hits = {hit.subject: hit for hit in memory.facts.search("short report")}
    assert [(name, hit.freshness) for name, hit in hits.items()] == [
        ("c", 1),
        ("b", 0.125),
        ("d", 0.125),
    ]
    assert hits["d"].score == pytest.approx(0.6 * hits["d"].similarity + 0.3 * 0.125 + 0.1 * 0.5)
    assert memory.facts.resolve("a", "report").value == "short"


def test_recall_works_with_the_facts_database_down_and_counts_what_the_log_lost(new_place):
    place = new_place(facts_url=f"postgresql://nobody@127.0.0.1:{free_ports(1)[0]}/none")
    with place.open() as memory:
        investigate(memory)
        assert (
            memory.recall("pump")[0].id
            == memory.diagnose("pump").causes[0].precedents[0]
            == "inc-1"
        )
        with pytest.raises(StoreUnavailableError):
            memory.facts.add("s", "p", 1)
    assert place.open().lost_log_entries() == 2


def test_search_follows_a_restored_backup_and_verify_finds_a_hole(embedded, tmp_path):
    def copy(source, target):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)

    database = embedded.settings.home / "facts.db"
    embedded.facts.add("pump", "a", 1)
    copy(database, tmp_path / "backup")
    embedded.facts.add("pump", "b", 2)
    assert len(embedded.facts.search("pump")) == 2
    copy(tmp_path / "backup", database)
    for value in (3, 4):
        embedded.facts.add("pump", "c", value)
    assert sorted(hit.value for hit in embedded.facts.search("pump")) == [1, 4]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("DELETE FROM cg_facts WHERE fact_version = 2")
    assert "is broken" in embedded.verify().problems[0]


def test_the_commands(new_place, tmp_path):
    place = new_place()
    (tmp_path / "limits.csv").write_text(
        f"Subject;Predicate;Value;Scene\npump;limit;3,5;{GRID}\npump;limit;3;{SAFETY}\n"
    )
    assert place.json("facts", "import", "limits.csv")[0]["added"] == 2
    (answer,) = place.json(
        "facts", "resolve", "pump", "limit", "--scene", GRID, "--task", "an emergency"
    )
    assert (answer["value"], [each["value"] for each in answer["candidates"]]) == (3, [3, 3.5])
    assert answer["candidates"][0]["id"] in place.run("explain", answer["query_id"]).stdout
    (held,) = place.json(
        "facts", "add", "pump", "limit", "-1.50", "--scene", GRID, "--trust", "untrusted"
    )
    assert (held["value"], held["state"]) == (-1.5, "held")
    assert (
        place.json("facts", "review", "--approve", held["id"])[0]["facts"][0]["state"] == "accepted"
    )


def test_an_update_keeps_the_role_owner_and_unit(embedded):
    embedded.facts.add("vault", "code", 1111, role="admin", owner="kim", unit="pin")
    for value in (1111, 2222):
        fact = embedded.facts.add("vault", "code", value)
        assert (fact.role, fact.owner, fact.unit) == ("admin", "kim", "pin")
    assert embedded.facts.resolve("vault", "code").value is None
    embedded.facts.add("vault", "code", 2222, inherit=False)
    assert embedded.facts.resolve("vault", "code").value == 2222


def test_each_owner_has_their_own_preference(embedded):
    facts = embedded.facts
    for owner in ("kim", "lee"):
        facts.add("report", "language", f"{owner}'s", kind="preference", owner=owner)
    assert (facts.resolve("report", "language").conflict, facts.conflicts()) == (True, [])
    facts.add("report", "language", "general", kind="preference")
    for owner, expected in (("kim", "kim's"), ("lee", "lee's"), ("max", "general")):
        assert facts.resolve("report", "language", owner=owner).value == expected
        assert [hit.value for hit in facts.search("report language", owner=owner)] == [expected]


def test_search_puts_an_old_exact_match_first_and_shows_a_conflict(new_place):
    facts = new_place().open(embedder="all-MiniLM-L6-v2-int8").facts
    facts.add("pump P-101", "flow", 10, valid_from="2022-01-01")
    facts.add("pump P-102", "flow", 20, unit="l/s")
    assert [hit.value for hit in facts.search("pump P-101 flow")] == [10, 20]
    facts.add("pump P-102", "flow", 72, unit="kg/h", source="datasheet")
    assert "units clash" in facts.search("pump P-102 flow")[0].error


def test_a_stale_value_is_not_served_as_of_any_time_and_an_export_keeps_its_age(new_place):
    facts, copy = (new_place().open(clock=FakeClock()).facts for _ in range(2))
    facts.add("tank", "level", 70, fresh_for=60, **JANUARY)
    facts.add("tank", "level", 70)
    with pytest.raises(StaleFactError):
        facts.resolve("tank", "level", as_of="2026-02-01")
    copy.import_facts(facts.export())
    assert copy.resolve("tank", "level").value == 70


def test_an_untrusted_value_cannot_get_in_by_a_future_date_or_as_a_preference(embedded):
    facts = embedded.facts
    early = facts.add("s", "p", 999, trust="untrusted", valid_from="2999-01-01")
    facts.add("s", "p", 998, trust="untrusted", kind="preference", owner="kim")
    facts.add("s", "p", 1)
    assert facts.resolve("s", "p", as_of="2999-06-01", owner="kim").value == 1
    assert ([fact.id for fact in facts.pending()], embedded.verify().problems) == ([early.id], ())
