import random

import pytest
import random_cases
from support import FakeClock, investigate

from casegraph.errors import BadRulesError, NotFoundError

LOG = [{"source_type": "log", "source_id": "a"}]
ALWAYS = {"id": "always", "when": "true", "suggestion": "Saw {value}."}


def kinds(reflections):
    return sorted(each.tag_type for each in reflections)


def act(memory, text="pump pressure low", action="open bypass", value=1, **outcome):
    return memory.start(text).decide(action, evidence=LOG).observe("m", value, **outcome)


def status(memory, id):
    return next(
        (each.events, each.fired, each.skipped, each.failed)
        for each in memory.rules.list()
        if each.id == id
    )


def test_every_matching_rule_fires_and_is_stored_with_its_outcome(place, memory):
    failed_call = [{"source_type": "api", "source_id": "scada", "status": "failed"}]
    decision = memory.start("leak", id="a").decide("switch", expected=99.5, evidence=failed_call)
    tags = decision.observe("voltage", 80.0, success=False, id="o")
    assert kinds(tags) == ["data_gap", "fault_tolerance", "weak_evidence"]
    assert tags[0].values == {
        "deviation": pytest.approx(0.196, abs=1e-3),
        "value": 80,
        "expected": 99.5,
        "expected_metric": True,
    }
    assert decision.observe("voltage", 80.0, success=False, id="o") == tags
    assert place.open().get("a").all_reflections == tags
    assert status(memory, "data_gap") == (1, 1, 0, 0)
    if place.store == "neo4j":
        found = place.cypher(
            "MATCH (:OutcomeMetric {tenant: $t})-[r:TRIGGERS]->(g) RETURN g.rule_id, r.weight"
        )
        assert sorted(found) == [
            ["data_gap", 0.7],
            ["fault_tolerance", 0.6],
            ["weak_evidence", 0.3],
        ]


def test_failures_are_noticed_within_an_episode_and_across_similar_ones(memory):
    episode = memory.start("pump pressure low")
    tags = [
        kinds(episode.decide(text, evidence=LOG).observe("m", 0, success=False))
        for text in ("Open bypass", "open  bypass.")
    ]
    assert tags == [[], ["repeated_failure"]]
    episode.resolve("worn seal")
    assert kinds(act(memory, success=False)) == ["failed_precedent"]
    assert (
        act(memory, success=True)
        == act(memory, action="close valve")
        == act(memory, "vpn drops hourly")
        == []
    )


def test_a_wrong_guess_is_a_lesson_until_the_cause_is_corrected_to_it(memory):
    episode = memory.start("leak")
    episode.propose("seal")
    assert (
        kinds(episode.resolve("weld")) == kinds(memory.diagnose("leak").lessons) == ["misdiagnosis"]
    )
    assert episode.resolve("seal") == []
    assert memory.diagnose("leak").lessons == ()


def test_a_failing_rule_loses_nothing_and_stops_no_other(memory, caplog):
    memory.rules.apply([ALWAYS, {"id": "broken", "when": "value / 0 > 1", "suggestion": "x"}])
    memory.rules.register("crash")(
        lambda facts: facts["conditions"].clear() or facts.episode.nothing
    )
    memory.rules.register("needs")(lambda facts: facts["conditions"]["load"] > 1)
    memory.rules.register("reads", severity=1)(
        lambda facts: f"{facts['metric']}: {len(memory.recall('pump'))}"
    )
    tags = act(memory)
    assert [(each.suggestion, each.values) for each in tags] == [
        ("Saw 1.", {}),
        ("m: 1", {"metric": "m"}),
    ]
    counts = [status(memory, id) for id in ("broken", "crash", "needs", "data_gap")]
    assert counts == [(1, 0, 0, 1), (1, 0, 0, 1), (1, 0, 1, 0), (1, 0, 1, 0)]
    assert "crash failed with AttributeError" in caplog.text


def test_a_rule_is_rolled_out_and_back_in_every_process(place):
    author, agent = place.open(), place.open()
    assert act(agent) == []
    author.rules.apply(ALWAYS | {"state": "shadow"})
    assert (act(agent), status(author, "always"), agent.diagnose("pump").lessons) == (
        [],
        (1, 1, 0, 0),
        (),
    )
    assert author.rules.apply(ALWAYS).version == author.rules.apply(ALWAYS).version == 2
    assert kinds(act(agent)) == kinds(agent.diagnose("pump pressure").lessons) == ["always"]
    with pytest.raises(BadRulesError, match="raise its version"):
        author.rules.apply(ALWAYS | {"when": "value > 0"})

    author.rules.apply({"id": "always", "state": "retired"})
    assert (act(agent), agent.diagnose("pump pressure").lessons) == ([], ())
    author.rules.rollback()
    assert kinds(agent.diagnose("pump pressure").lessons) == ["always"]
    assert [rule.state for rule in author.rules.rollback().rules] == ["shadow"]
    assert author.rules.rollback().rules == agent.diagnose("pump pressure").lessons == ()
    assert [each.version for each in agent.rules.history()] == [1, 2, 3, 4, 5, 6]
    with pytest.raises(NotFoundError):
        author.rules.rollback()
    assert place.open(tenant=f"{author.tenant}-2").rules.history() == []


def test_a_rollback_withdraws_the_undone_versions_lessons_for_good(embedded):
    for version, suggestion in ((1, "Good."), (2, "Bad.")):
        embedded.rules.apply(ALWAYS | {"version": version, "suggestion": suggestion})
        act(embedded)
    embedded.rules.rollback()
    with pytest.raises(BadRulesError, match="above 2"):
        embedded.rules.apply(ALWAYS | {"version": 2})
    embedded.rules.apply(ALWAYS | {"version": 3})
    assert [each.suggestion for each in embedded.diagnose("pump pressure low").lessons] == ["Good."]
    with pytest.raises(BadRulesError, match="'weak_evidence'"):
        embedded.rules.apply({"id": "weak_evidnce", "state": "retired"})


def test_built_in_and_python_rules_can_be_turned_off_and_rules_keep_to_their_scenes(embedded):
    embedded.rules.register("mine")(lambda facts: True)
    assert kinds(embedded.start("x").attempt("y", worked=False)) == ["mine", "weak_evidence"]
    off = [{"id": id, "state": "retired"} for id in ("mine", "weak_evidence")]
    embedded.rules.apply([*off, ALWAYS | {"scenes": ["other"]}])
    assert embedded.start("x").attempt("y", worked=False) == []
    assert kinds(embedded.start("x", scene="other").decide("y").observe("m", 1)) == ["always"]


def test_lessons_are_told_once_ranked_and_cited(embedded):
    embedded.rules.apply([ALWAYS, {"id": "once", "when": "value == 2", "suggestion": "Rare."}])
    for value in (1, 2, 3.5):
        act(embedded, value=value)
    act(embedded, "vpn drops hourly")
    common, rare = embedded.diagnose("pump pressure low").lessons
    assert (common.rule_id, len(common.episodes), rare.rule_id, len(rare.episodes)) == (
        "always",
        3,
        "once",
        1,
    )
    assert {embedded.get(id).text for id in common.episodes} == {"pump pressure low"}


def test_a_backtest_replays_what_happened_and_writes_nothing(new_place):
    draw, memory = random.Random(2), new_place().open(clock=FakeClock())
    history = {
        "id": "history",
        "when": "[d for d in decisions if d.failed].length * 2 >= decisions.length",
        "suggestion": "x",
    }
    memory.rules.apply([history, {"id": "failed_precedent", "state": "retired"}])
    decisions = [investigate(memory, str(n), cause=None).decide("retry") for n in range(6)]
    for _ in range(40):
        if draw.random() < 0.3:
            decisions.append(
                memory.episode(str(draw.randrange(6))).decide(
                    "retry", conditions=random_cases.conditions(draw)
                )
            )
        draw.choice(decisions).observe("m", 1, success=draw.random() < 0.5)
    memory.episode("0").resolve("drift")
    head = memory.parts.store.head(memory.tenant)

    replayed = {
        each.id: (each.events, each.fired, each.skipped, each.failed)
        for each in memory.rules.backtest().rules
    }
    assert replayed == {id: status(memory, id) for id in replayed}
    (stricter,) = memory.rules.backtest({"id": "data_gap", "when": "deviation > 0.5"}).rules
    assert (stricter.fired, stricter.gained, stricter.lost, stricter.missing) == (
        0,
        0,
        6,
        {"deviation": 46},
    )
    assert memory.parts.store.head(memory.tenant) == head
