from datetime import timedelta

import pytest
from support import FakeClock, ids, investigate

from casegraph.errors import InvalidInputError


def test_the_filter_runs_before_the_search(memory):
    memory.import_cases(
        [
            {"id": f"same-{n}", "text": "pump pressure low", "conditions": {"load": 0.95}}
            for n in range(1000)
        ]
        + [
            {"id": f"other-{n}", "text": "valve stuck", "conditions": {"load": 0.65}}
            for n in range(5)
        ]
    )
    found = memory.recall("pump pressure low", where={"load": {"gte": 0.6, "lte": 0.7}}, k=5)
    assert ids(found) == [f"other-{n}" for n in range(5)]
    assert ids(memory.recall("pump pressure low", k=3)) == ["same-0", "same-1", "same-10"]


def test_numbers_are_compared_as_numbers(memory):
    memory.import_cases(
        [{"id": str(load), "conditions": {"load": load}} for load in (-5, 9, 9.5, 10, 100, "20")]
    )
    assert ids(memory.recall(where={"load": {"gte": 10}})) == ["10", "100", "20"]


def test_long_integers_and_version_words_are_matched_exactly(embedded):
    values = [2**60, 2**60 + 1, "2.1", "2.10", True, 1]
    embedded.import_cases(
        [{"id": str(n), "conditions": {"v": value}} for n, value in enumerate(values)]
    )
    assert [ids(embedded.recall(where={"v": value})) for value in values] == [
        [str(n)] for n in range(6)
    ]


def test_a_question_takes_the_kind_that_the_scene_holds(embedded):
    embedded.import_cases(
        [
            {"id": v, "conditions": {"version": [v], "load": float(v) + n}}
            for n, v in enumerate(["2.1", "2.10"])
        ]
    )
    for value, id in ((2.1, "2.1"), ("2.10", "2.10")):
        assert ids(embedded.recall(where={"version": value})) == [id]
        assert [
            each.id for each in embedded.recall(conditions={"version": value}) if each.score
        ] == [id]
    assert (
        ids(embedded.recall(where={"load": "3.10"}))
        == ids(embedded.recall(where={"load": {"gt": "2.50"}}))
        == ["2.10"]
    )


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"load": {"greater": 1}}, "'greater'. Did you mean 'gt'"),
        ({"laod": 1}, "'laod'. Did you mean 'load'"),
        ({"load": {"gte": "high"}}, "needs a number"),
        ({"load": {"in": 1}}, "needs a list"),
        ({"load": {}}, "no operator"),
        ({"load": None}, "must be a number, a word or a boolean"),
        ("load > 1", "must map"),
    ],
)
def test_no_filter_is_silently_dropped(memory, where, message):
    memory.import_cases([{"text": "leak", "conditions": {"load": 1}, "cause": "seal"}])
    for ask in (memory.recall, memory.diagnose):
        with pytest.raises(InvalidInputError, match=message):
            ask("leak", where=where)


def test_an_empty_memory_returns_nothing(memory):
    assert memory.recall("leak", where={"load": 1}) == []
    assert memory.diagnose("leak", scene="cooling").abstained


def test_text_is_never_read_as_syntax(memory):
    trace = "Traceback (most recent call last):\n  File \"app.py\", line 3\nKeyError: 'x'"
    texts = [
        "/var/log",
        r"C:\x",
        "a:b",
        "(",
        "AND",
        '"',
        trace,
        "'; DROP TABLE episodes; --",
        "$tenant {x} *",
    ]
    memory.import_cases([{"id": str(n), "text": text} for n, text in enumerate(texts)])
    assert [memory.recall(text)[0].episode.text for text in texts] == texts


def test_chinese_and_codes_are_found_with_the_default_model(place):
    memory = place.open(embedder=None)
    texts = [
        "二号冷却泵报E1042出口压力偏低",
        "锅炉漏",
        "阀门卡涩",
        "冷凝器真空下降",
        "Error E1043",
        "E1024 on pump",
    ]
    texts += [
        "firmware V2.1 crashes",
        "firmware V2.10 crashes",
        "errors at 20/min",
        "errors at 200/min",
    ]
    memory.import_cases([{"id": str(n), "text": text} for n, text in enumerate(texts)])
    asked = {
        "冷却泵": "0",
        "E1042": "0",
        "crash on V2.1": "6",
        "crash on V2.10": "7",
        "20/min": "8",
        "200/min": "9",
    }
    assert {text: memory.recall(text)[0].id for text in asked} == asked


def test_a_precedent_shows_its_work(memory):
    investigate(memory)
    (found,) = memory.recall(
        "pressure low", conditions={"load": 0.9, "sensor_health": 0.82, "site": "north"}
    )
    parts = found.parts
    assert found.score == pytest.approx(
        (1 - parts.text_weight) * parts.conditions + parts.text_weight * parts.text
    )
    assert [(each.condition, each.precedent) for each in found.differences] == [
        ("load", 0.65),
        ("site", None),
    ]
    assert (found.decision, found.tier, found.cause) == ("inc-1-switch", "hot", "sensor drift")
    assert found.episode == memory.get("inc-1")


def test_one_decision_point_must_pass_every_test(embedded):
    embedded.start("leak", conditions={"load": 0.2, "site": "a"}).decide(
        "raise", conditions={"load": 0.9, "site": "b"}
    )
    assert embedded.recall(where={"load": 0.9, "site": "a"}) == []
    assert len(embedded.recall(where={"load": {"gt": 0}})) == 1


def test_recency_halves_the_score(new_place):
    clock = FakeClock()
    memory = new_place().open(clock=clock)
    memory.start("leak", id="a-old")
    clock.advance(days=30)
    memory.start("leak", id="b-new")
    found = memory.recall("leak", half_life=timedelta(days=30))
    assert [(each.id, round(each.score, 5)) for each in found] == [("b-new", 1), ("a-old", 0.5)]


def test_no_read_crosses_tenants(place):
    ours, theirs = place.open(), place.open(tenant=place.settings["tenant"].upper())
    investigate(ours, "shared-id", owner="ours")
    for id in ("shared-id", "theirs"):
        investigate(theirs, id, owner="theirs")
    theirs.episode("theirs").resolve("their secret")
    assert [each.episode.owner for each in ours.recall("pressure")] == ["ours"]
    assert [(each.cause, each.precedents) for each in ours.diagnose("pump").causes] == [
        ("sensor drift", ("shared-id",))
    ]
    assert ours.related("shared-id", 3) == []
    assert (
        [line["owner"] for line in ours.export()]
        == [each.owner for each in ours.episodes().episodes]
        == ["ours"]
    )
    with pytest.raises(LookupError):
        ours.decision("theirs-switch")
