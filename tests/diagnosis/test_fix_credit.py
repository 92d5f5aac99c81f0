"""A failed fix is not advised again in other words, and only a cure is learned as one."""

import pytest

from casegraph import Memory
from casegraph.core.actions.containment import contained_in
from casegraph.core.terms import action_name

ALERT = "Checkout 5xx rate is high"
RESTART = "Restart the pods"
FIXES = {"memory leak": RESTART, "bad deploy": "Roll back the release"}


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path, embedder="none") as memory:
        yield memory


def learn(memory, *pairs):
    memory.import_cases([{"text": ALERT, "cause": c, "action": a} for c, a in pairs * 4])


def advised(memory, **steps):
    diagnosis = memory.diagnose(ALERT, **steps)
    return {step.name for step in (diagnosis.next_step, *diagnosis.plan) if step.kind == "fix"}


@pytest.mark.parametrize(
    ("action", "wording"),
    [
        (RESTART, "restart the pods again"),
        (RESTART, "Tried restarting the pods"),
        (RESTART, "Restart the pods (second time)"),
        (RESTART, "Restart the pods at 10:42"),
        (RESTART, "Restart the pods to free memory"),
        (RESTART, "Restarted the pods, but it did not help"),
        (RESTART, "Restarted pods and monitored for 30 min"),
        ("更换轴承", "更换了轴承"),
        ("更换轴承", "已更换轴承"),
        ("更换轴承", "轴承已更换"),
    ],
)
def test_asides_are_no_part_of_an_action(action, wording):
    assert action_name(wording) == action_name(action)


@pytest.mark.parametrize(
    ("failed", "other"),
    [
        ("Restart db-1", "Restart db-2"),
        ("Deploy to test cluster", "Deploy to release cluster"),
        ("Restart db-2 on host 1", "Restart db-1"),
        ("Replace the pump seal", "Replace the pump"),
        ("Do not restart the pods", RESTART),
        ("Restart all pods except checkout", RESTART),
        (RESTART, "Restart the pods and clear the cache"),
        ("Schedule the backup at 02:00", "Schedule the backup at 04:00"),
        ("Set the mode to force sync", "Set the mode to stop writes"),
    ],
)
def test_an_action_does_not_contain_one_that_conflicts_or_does_more(failed, other):
    key = action_name(failed)
    assert action_name(other) not in {key, *contained_in(key)}


@pytest.mark.parametrize(
    "wording",
    ["Restart all pods", "Restarted the checkout pods", "Restart the pods and clear the cache"],
)
def test_a_fix_fails_with_a_wording_that_contains_it(memory, wording):
    learn(memory, *FIXES.items())
    episode = memory.start(ALERT)
    episode.attempt(wording, worked=False)
    diagnosis = episode.diagnose()
    assert (diagnosis.causes[0].cause, diagnosis.warnings) == ("bad deploy", ())
    assert RESTART not in {step.name for step in (diagnosis.next_step, *diagnosis.plan)}
    assert f"{RESTART} (worked" not in memory.context(episode).text


def test_fixes_of_different_causes_do_not_fail_together(memory):
    learn(memory, ("memory leak", RESTART), ("stuck lock", "Restart the db pods"))
    assert advised(memory, failed=["Restart the db pods"]) == {RESTART}
    assert advised(memory, failed=[RESTART]) == {"Restart the db pods"}


def test_close_notes_of_one_fix_are_not_advised_in_turn(memory):
    notes = [RESTART, "Restarted the checkout pods", "Did a rolling restart of the pods"]
    learn(memory, *(("memory leak", note) for note in notes))
    assert [advised(memory, failed=[note]) for note in notes] == [set()] * len(notes)


def test_an_unknown_failed_action_gets_a_suggestion(memory):
    learn(memory, *FIXES.items())
    (warning,) = memory.diagnose(ALERT, failed=["Kick the pods"]).warnings
    assert warning.endswith("Did you mean 'Restart the pods'?")


@pytest.mark.parametrize("extra", ["Update the status page", "Drain the node"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_named", [True, False])
def test_what_accompanies_every_fix_is_no_cure(memory, extra, order, is_named):
    for cause, fix in [*FIXES.items()] * 5:
        episode = memory.start(ALERT)
        for action in [fix, extra][::order]:
            episode.decide(action).observe("done", True, success=True)
        episode.resolve(cause, action=fix if is_named else None)
    assert advised(memory) == set(FIXES.values())


def test_the_action_that_a_confirmation_names_takes_the_credit(memory):
    for _ in range(5):
        episode = memory.start(ALERT)
        episode.attempt("Drain the node", worked=True)
        episode.resolve("memory leak", action=RESTART)
    assert advised(memory) == {RESTART}


def test_looking_is_no_cure(memory):
    for _ in range(5):
        episode = memory.start(ALERT)
        episode.decide("Look at the dashboard").observe("opened", True, success=True)
        episode.resolve("memory leak")
    assert advised(memory) == {"Fix memory leak"}


def test_a_placeholder_is_stored_and_is_no_action(memory):
    learn(memory, *(("false alarm", each) for each in ["none", "N/A", "-", "No action", "无"]))
    assert not memory.actions.list("default")
    assert "N/A" in str(list(memory.export()))
