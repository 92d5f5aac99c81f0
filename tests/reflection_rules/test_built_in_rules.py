"""Each built-in rule fires where a person would want to be told, and nowhere else."""

import pytest

from casegraph.errors import BadRulesError
from casegraph.reflection_rules import loading, rule_set
from casegraph.reflection_rules.loading import built_in, failed_examples, load_rules

TEXT = "Checkout is slow"
RESTART = "Restart the pods"
FAILED_CALL = [{"source_type": "api", "source_id": "scada", "status": "failed"}]
FIRST_VERSIONS = {
    "data_gap": "deviation > 0.15",
    "weak_evidence": "best_relevance < 0.5 and decision_type != 'opening'",
    "failed_precedent": "not (success ?? false) and failed_precedents > 0",
}


def ids(reflections):
    return sorted(each.rule_id for each in reflections)


def checked(memory, heap):
    episode = memory.start(TEXT)
    episode.check("heap", heap)
    return episode


def past(memory, cause, heap, *, restart_works):
    episode = checked(memory, heap)
    episode.attempt(RESTART, worked=restart_works)
    if cause:
        episode.resolve(cause)


@pytest.fixture
def upgrade(monkeypatch):
    """The built-in rules are the first versions until this is called."""

    def forget():
        rule_set.parse_rules.cache_clear()
        rule_set.runnable_rules.cache_clear()

    def to_current():
        monkeypatch.undo()
        forget()

    first = dict(built_in())
    for id, when in FIRST_VERSIONS.items():
        first[id] = first[id].model_copy(
            update={"version": 1, "when": when, "examples": type(first[id].examples)()}
        )
    for module in (loading, rule_set):
        monkeypatch.setattr(module, "built_in", lambda: first)
    forget()
    yield to_current
    to_current()


@pytest.mark.parametrize("id", built_in())
def test_a_built_in_rule_passes_its_own_examples(id):
    (rule,) = load_rules({"id": id})
    assert list(failed_examples(rule)) == []


def test_weak_evidence_is_said_once_of_a_blind_failure(memory):
    assert memory.start(TEXT).attempt(RESTART, worked=True) == []
    assert memory.start(TEXT).decide(RESTART).observe("seconds", 40) == []
    assert checked(memory, 0.9).attempt(RESTART, worked=False) == []
    assert checked(memory, None).attempt(RESTART, worked=False) == []
    blind = memory.start(TEXT)
    assert ids(blind.attempt(RESTART, worked=False)) == ["weak_evidence"]
    assert blind.attempt("Roll back", worked=False) == []


def test_an_expectation_is_held_against_one_metric(memory):
    decision = checked(memory, 0.9).decide("Open the bypass", expected=3.4)
    assert decision.observe("state", "open") == []
    assert ids(decision.observe("pressure", 2.1)) == ["data_gap"]
    assert decision.observe("temperature", 80) == []
    assert ids(decision.observe("Pressure", 2.0)) == ["data_gap"]


@pytest.mark.parametrize("first_metric", ["pressure", "temperature"])
def test_a_gap_is_no_lesson_once_the_expectation_is_met(embedded, first_metric):
    decision = checked(embedded, 0.9).decide("Open the bypass", expected=3.4)
    decision.observe(first_metric, 80)
    assert ids(embedded.diagnose(TEXT).lessons) == ["data_gap"]
    decision.observe("pressure", 3.3, success=True)
    assert embedded.diagnose(TEXT).lessons == ()


def test_a_decision_with_many_metrics_is_told_each_thing_once(embedded):
    episode = checked(embedded, 0.9)
    episode.attempt(RESTART, worked=False)
    again = episode.decide(RESTART, evidence=FAILED_CALL)
    told = [ids(again.observe(metric, 1, success=False)) for metric in "abc"]
    assert told == [["fault_tolerance", "repeated_failure"], [], []]


def test_checks_and_retracted_attempts_are_no_failures(embedded):
    episode = embedded.start(TEXT)
    for _ in range(2):
        assert episode.check("heap", 0.9).observe("healthy", False, success=False) == []
    episode.attempt(RESTART, worked=False, id="slip")
    episode.retract("slip")
    assert episode.attempt(RESTART, worked=False) == []


def test_a_failed_action_of_a_task_is_told_only_that(embedded):
    task = embedded.task("t", episode=embedded.start(TEXT))
    task.move("executing")
    action = task.begin_action("Close V-3", expect={"open": 0})
    result = task.confirm_action(action.id, observed={"open": 0.9})
    assert ids(result.reflections) == ["unconfirmed_action"]


def test_only_confirmed_failures_are_precedents(memory):
    memory.rules.apply({"id": "any", "when": "failed_precedents > 0", "suggestion": "x"})
    past(memory, None, 0.2, restart_works=False)
    assert ids(checked(memory, 0.2).attempt(RESTART, worked=False)) == ["any"]
    past(memory, "bad deploy", 0.2, restart_works=False)
    assert ids(checked(memory, 0.2).attempt(RESTART, worked=False)) == ["any", "failed_precedent"]


def test_a_failure_under_another_cause_is_no_precedent(embedded):
    for _ in range(4):
        past(embedded, "bad deploy", 0.2, restart_works=False)
        past(embedded, "memory leak", 0.95, restart_works=True)
    past(embedded, "memory leak", 0.95, restart_works=False)
    assert checked(embedded, 0.95).attempt(RESTART, worked=False) == []
    assert ids(checked(embedded, 0.2).attempt(RESTART, worked=False)) == ["failed_precedent"]
    cleared = checked(embedded, 0.2)
    cleared.rule_out("bad deploy")
    assert cleared.attempt(RESTART, worked=False) == []


def test_an_action_that_worked_in_the_end_leaves_no_lesson_against_it(embedded):
    episode = embedded.start(TEXT)
    for _ in range(2):
        episode.attempt(RESTART, worked=False)
    assert ids(embedded.diagnose(TEXT).lessons) == ["repeated_failure", "weak_evidence"]
    episode.attempt(RESTART, worked=True)
    assert embedded.diagnose(TEXT).lessons == ()


def test_false_alarms_of_the_first_versions_stay_stored_and_teach_nothing(embedded, upgrade):
    embedded.start(TEXT).attempt("Clear the cache", worked=False)
    episode = checked(embedded, 0.9)
    episode.attempt("Clear the cache", worked=False)
    fix = episode.decide(RESTART, expected=200)
    fix.observe("latency", 900, success=True)
    fix.observe("pods", 3)
    stored = episode.get().all_reflections
    upgrade()
    assert episode.get().all_reflections == stored
    assert set(ids(stored)) == set(FIRST_VERSIONS)
    gap, blind = embedded.diagnose(TEXT).lessons
    assert "latency was 900" in gap.suggestion
    assert (blind.rule_id, episode.id in blind.episodes) == ("weak_evidence", False)


def test_overrides_of_the_first_versions_keep_working(embedded, upgrade):
    ours = [
        {"id": "data_gap", "version": 2, "when": "deviation > 0.25"},
        {"id": "failed_precedent", "version": 2, "severity": 0.6},
        {"id": "weak_evidence", "state": "active"},
    ]
    embedded.rules.apply(ours)
    upgrade()
    assert embedded.start(TEXT).attempt(RESTART, worked=True) == []
    embedded.rules.apply(ours)
    with pytest.raises(BadRulesError, match="raise its version"):
        embedded.rules.apply(ours[0] | {"when": "deviation > 0.5"})


def test_rolling_back_an_override_withdraws_its_lessons_and_no_built_in_one(embedded):
    checked(embedded, 0.9).decide("Open the bypass", expected=3).observe("pressure", 1)
    embedded.rules.apply({"id": "data_gap", "version": 2, "when": "true", "suggestion": "Ours."})
    checked(embedded, 0.9).attempt(RESTART, worked=True)
    assert len(embedded.diagnose(TEXT).lessons) == 2
    embedded.rules.rollback()
    (lesson,) = embedded.diagnose(TEXT).lessons
    assert "pressure was 1" in lesson.suggestion
