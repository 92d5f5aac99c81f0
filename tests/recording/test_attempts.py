"""Attempts, rule-outs and retractions, and what an episode's progress makes of them."""

import pytest

from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.graph_model.progress import attempts_in, progress_of
from casegraph.graph_model.trust import confirmed_part


def progress(episode):
    return progress_of(episode.get())


def test_an_attempt_is_one_write_that_runs_the_rules(memory):
    episode = memory.start("Checkout is slow")
    episode.attempt("Restart the pods", worked=False)
    lessons = episode.attempt("Restart the pods", worked=False)
    episode.attempt("Roll back", worked=True)
    assert "repeated_failure" in {each.rule_id for each in lessons}
    assert episode.get().version == 4
    assert progress(episode).failed == ("Restart the pods", "Restart the pods")
    assert progress(episode).worked == ("Roll back",)


def test_a_retry_with_the_same_id_is_a_repeat(memory):
    episode = memory.start("Checkout is slow")
    episode.attempt("Restart", worked=False)

    def record():
        return (
            episode.attempt("Restart", worked=False, id="a"),
            episode.rule_out("bad deploy", id="b"),
            episode.retract("b", reason="there was a hotfix", id="c"),
        )

    first, stored = record(), episode.get()
    assert (record(), episode.get()) == (first, stored)
    assert episode.retract("b").id == "c"
    with pytest.raises(ConflictError, match="Decision 'a' already exists"):
        episode.attempt("Restart", worked=True, id="a")
    with pytest.raises(ConflictError, match="already belongs"):
        memory.start("Another").attempt("Restart", worked=False, id="a")


def test_the_long_way_and_a_task_count_as_an_attempt_does(embedded):
    episode = embedded.start("Pressure is low")
    episode.decide("Bleed the line").observe("pressure", 1, success=False)
    episode.decide("No verdict yet").observe("pressure", 1)
    episode.check("flow", 3).observe("read", True, success=True)
    task = embedded.task("t", episode=episode)
    action = task.begin_action("Open V-3", expect="open")
    task.confirm_action(action.id, observed="shut")
    assert progress(episode).failed == ("Bleed the line", "Open V-3")
    task.confirm_action(action.id, observed="open")
    task.move("aborted")
    embedded.decision(episode.get().decisions[-1].id).observe("done", True, success=True)
    assert list(attempts_in(episode.get())) == [("Bleed the line", False), ("Open V-3", True)]


def test_a_rule_out_takes_a_known_spelling_and_sets_none(memory):
    memory.start("Old").resolve("Bad deploy")
    episode = memory.start("New")
    episode.rule_out("bad  DEPLOY", reason="no release this week")
    episode.rule_out("MEMORY LEAK")
    episode.resolve("memory leak")
    assert progress(episode).ruled_out == ("Bad deploy", "MEMORY LEAK")
    assert episode.get().cause == "memory leak"


def test_nothing_of_a_retracted_step_counts(memory):
    episode = memory.start("Pressure is low", conditions={"load": 1})
    episode.check("load", 2)
    episode.check("load", 3, id="reading")
    episode.check("flow", 9, id="new")
    episode.check("leak", None, id="empty")
    episode.check("heat", 5)
    episode.rule_out("cavitation", id="ruling")
    episode.attempt("Bleed", worked=False, id="first")
    episode.attempt("Bleed", worked=False, id="second")
    for id in ["reading", "new", "empty", "ruling", "first", "second"]:
        episode.retract(id, agent="lee")
    assert memory.decision("second").observe("pressure", 0, success=False) == []
    episode.resolve("cavitation")
    stored = episode.get()
    assert progress_of(stored)[:3] == ((), (), ())
    assert stored.decisions[-1].conditions == {"load": 2, "heat": 5}
    assert stored.conditions_when_confirmed == {"load": 2, "heat": 5}
    assert stored.findings_when_confirmed() == ({"heat": 5}, {})
    assert (stored.empty_checks, stored.all_reflections) == ((), [])
    assert (stored.decisions[-1].retracts, stored.decisions[-1].agent) == ("second", "lee")
    assert memory.verify().problems == ()


def test_an_agents_late_retraction_counts_only_once_it_is_confirmed(memory):
    episode = memory.start("Pressure is low")
    episode.check("load", 3, id="reading")
    episode.attempt("Bleed", worked=True, id="fix")
    episode.resolve("air lock")
    taught = episode.get()
    episode.retract("reading", agent="bot")
    episode.retract("fix", agent="bot")
    assert confirmed_part(episode.get()).decisions == taught.decisions
    assert episode.get().conditions_when_confirmed == {"load": 3}
    episode.resolve("air lock")
    assert list(attempts_in(confirmed_part(episode.get()))) == []
    assert episode.get().conditions_when_confirmed == {}


def test_what_cannot_be_retracted_is_refused(embedded):
    episode = embedded.start("Pressure is low", id="e")
    retraction = episode.retract(episode.rule_out("leak").id)
    elsewhere = embedded.start("Another").decide("Wait")
    with pytest.raises(InvalidInputError, match="opening"):
        episode.retract("e#0")
    with pytest.raises(InvalidInputError, match="is a retraction"):
        episode.retract(retraction.id)
    with pytest.raises(NotFoundError):
        episode.retract(elsewhere.id)
    assert episode.get().version == 3


def test_no_search_matches_a_retracted_reading(memory):
    episode = memory.start("Pressure is low", conditions={"site": "south"})
    reading = episode.check("site", "north")
    episode.attempt("Bleed", worked=True)
    episode.resolve("air lock")
    episode.retract(reading.id, agent="bot")
    assert len(memory.recall("pressure", where={"site": "north"}, confirmed=True)) == 1
    episode.resolve("air lock")
    assert len(memory.recall("pressure", where={"site": "north"})) == 0


def mistaken(memory):
    episode = memory.start("Pressure is low", id="e", owner="alice", time="2020-01-01")
    episode.rule_out("wrong password=Tr0ub4dor-3x", reason="tried with password=Tr0ub4dor-3x")
    episode.retract(episode.check("load", 3).id, reason="wrong gauge")
    episode.attempt("Bleed", worked=True)
    episode.resolve("air lock")
    return episode.get()


def test_these_steps_are_scrubbed_and_survive_an_export_and_the_cold_tier(memory, embedded):
    stored = mistaken(memory)
    assert "Tr0ub4dor" not in stored.model_dump_json()
    embedded.import_cases(memory.export())
    assert embedded.get("e") == stored
    assert memory.tiers.rebalance().archived == 1
    assert memory.get("e") == stored
    memory.episode("e").retract(stored.decisions[1].id)
    assert progress_of(memory.get("e")).ruled_out == ()


def test_an_export_cannot_retract_a_step_that_it_lacks(embedded, new_place):
    mistaken(embedded)
    (line,) = embedded.export()
    line["trajectory"]["decisions"][3]["retracts"] = "e#0"
    with pytest.raises(InvalidInputError, match="no earlier step"):
        new_place().open().import_cases([line])


def test_a_rule_out_follows_a_later_merge_until_it_is_retracted(embedded):
    causes = ["seal worn", "worn seal", "air lock"] * 3
    embedded.import_cases(
        {"text": f"Pressure is low at {n}", "cause": cause} for n, cause in enumerate(causes)
    )
    episode = embedded.start("Pressure is low")
    ruling = episode.rule_out("seal worn")
    embedded.causes.merge(None, ["seal worn"], "worn seal")
    assert [each.cause for each in episode.diagnose().causes] == ["air lock"]
    episode.retract(ruling.id)
    assert episode.diagnose().causes[0].cause == "worn seal"
