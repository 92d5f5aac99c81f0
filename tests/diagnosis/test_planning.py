import itertools
import math
import random

import numpy as np
import pytest

from casegraph import Memory
from casegraph.api.plant_history import plant_history
from casegraph.diagnosis.troubleshooting import Problem

ALARM = "Pump P-7 pressure low"
DRIFTING = {"load": 0.72, "sensor_health": 0.3}
RECALIBRATE = "Recalibrate the transmitter"


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("plant"), embedder="none") as memory:
        memory.import_cases(plant_history(50))
        yield memory


@pytest.fixture
def scratch(tmp_path):
    with Memory(tmp_path, embedder="none") as memory:
        yield memory


def ask(memory, text=ALARM, scene="cooling", **more):
    return memory.diagnose(text, scene=scene, **more)


def chances(diagnosis):
    return {each.cause: each.probability for each in diagnosis.causes}


def record(memory, cause, attempts, **conditions):
    episode = memory.start("Checkout is slow", scene="shop", conditions=conditions)
    for action, worked in attempts:
        episode.attempt(action, worked=worked)
    episode.resolve(cause)


def test_an_episode_and_a_question_that_tried_the_same_get_the_same_answer(memory):
    memory.import_cases(plant_history(50))
    episode = memory.start(ALARM, scene="cooling", conditions=DRIFTING)
    assert episode.diagnose().next_step.name == RECALIBRATE

    episode.attempt(RECALIBRATE, worked=False)
    episode.decide("Recalibrated the transmitter.").observe("pressure", 2, success=False)
    episode.rule_out("cavitation")
    episode.decide("The strainer was found clogged", decision_type="note")
    found = episode.diagnose()

    assert found.causes[0].cause == "clogged strainer"
    assert chances(found)["sensor drift"] < 0.05
    assert (found.next_step.kind, found.next_step.name) == ("fix", "Clean the strainer")
    assert all(memory.get(id).cause == "clogged strainer" for id in found.next_step.episodes)
    assert [each.reason for each in found.avoid] == [
        "It has already failed twice in this incident."
    ]
    asked = ask(
        memory,
        conditions=DRIFTING,
        failed=[RECALIBRATE] * 2,
        ruled_out=["Cavitation"],
        findings=["The strainer was found clogged"],
    )
    assert chances(asked) == pytest.approx(chances(found))


def test_a_failure_lowers_a_cause_by_how_often_the_fix_has_worked_for_it(scratch):
    for number in range(10):
        record(scratch, "leak", [("Restart", True)])
        often = [("Restart", True)] if number % 2 else [("Restart", False), ("Roll back", True)]
        record(scratch, "bad deploy", often)
        record(scratch, "full disk", [("Restart", False), ("Free space", True)])

    before = chances(ask(scratch, "Checkout is slow", "shop"))
    after = chances(ask(scratch, "Checkout is slow", "shop", failed=["Restart"]))
    kept = {cause: after[cause] / before[cause] for cause in before}
    assert kept["leak"] / kept["full disk"] < 0.2
    assert 0.3 < kept["bad deploy"] / kept["full disk"] < 0.6

    cured = ask(scratch, "Checkout is slow", "shop", worked=["Roll back"])
    assert chances(cured)["bad deploy"] > 0.9
    assert cured.next_step is None


def test_an_unknown_action_changes_nothing_and_settles_nothing(plant):
    before = ask(plant, conditions=DRIFTING)
    episode = plant.start(ALARM, scene="cooling", conditions=DRIFTING)
    episode.attempt("Wait an hour", worked=False)
    episode.decide("Take a photograph").observe("pictures", 1, success=True)
    after = episode.diagnose()
    assert chances(after) == pytest.approx(chances(before))
    assert after.next_step.name == RECALIBRATE
    assert after.next_step.reason.startswith('Only if "Take a photograph" has not settled it.')
    assert "'Wait an hour'" in after.warnings[0]


def test_any_fix_that_is_said_to_have_worked_ends_the_plan_until_another_fails(plant):
    episode = plant.start(ALARM, scene="cooling", conditions=DRIFTING)
    episode.attempt("Kick the pump", worked=True)
    assert episode.diagnose().next_step is None
    assert ask(plant, worked=["Kick the pump"]).next_step is None
    episode.attempt("Kick it harder", worked=False)
    assert episode.diagnose().next_step.name == RECALIBRATE


def test_the_plan_opens_with_what_is_next_once_the_fix_has_failed(plant):
    found = ask(plant, conditions=DRIFTING)
    after = ask(plant, conditions=DRIFTING, failed=[found.next_step.name]).next_step
    assert (found.plan[0].name, found.plan[0].chance) == (after.name, pytest.approx(after.chance))


def test_a_fix_that_fails_under_these_conditions_is_avoided(scratch):
    for _ in range(8):
        record(scratch, "leak", [("Roll back", True)], deployed=True)
        record(scratch, "leak", [("Roll back", False), ("Restart", True)], deployed=False)
    found = ask(scratch, "Checkout is slow", "shop", conditions={"deployed": False})
    assert [each.name for each in found.avoid] == ["Roll back"]
    assert "only when deployed is true" in found.avoid[0].reason
    assert not ask(scratch, "Checkout is slow", "shop", conditions={"deployed": True}).avoid


def test_a_fix_that_worked_and_then_failed_has_failed(plant):
    episode = plant.start(ALARM, scene="cooling", conditions=DRIFTING)
    episode.attempt(RECALIBRATE, worked=True)
    episode.attempt("Recalibrated the transmitter", worked=False)
    found = episode.diagnose()
    assert chances(found) == pytest.approx(
        chances(ask(plant, conditions=DRIFTING, failed=[RECALIBRATE]))
    )
    assert len(found.avoid) == 1


def test_a_failure_outlasts_a_merge_of_its_cause(scratch):
    for cause in ["memory leak", "bad deploy"] * 5:
        record(scratch, cause, [], heap=0.9 if cause == "memory leak" else 0.2)
    scratch.causes.merge("shop", ["memory leak"], into="heap leak")
    found = ask(scratch, "Checkout is slow", "shop", failed=["Fix memory leak"])
    assert found.next_step.name == "Fix bad deploy"


def test_the_usual_fix_of_one_of_the_likeliest_causes_is_not_avoided(scratch):
    for _ in range(6):
        record(scratch, "leak", [("Restart", True)])
        for cause in ("full disk", "bad deploy", "dns"):
            record(scratch, cause, [("Restart", False), (f"Mend the {cause}", True)])
    assert not ask(scratch, "Checkout is slow", "shop").avoid


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cost", [0, 1e9, 1e39, 1e300, math.inf])
def test_one_odd_cost_leaves_the_rest_of_the_plan(plant, cost):
    found = ask(plant, costs={"Replace the bearing": cost})
    assert "check" in [each.kind for each in (found.next_step, *found.plan)]


def test_a_borrowed_fix_can_be_forbidden_by_its_lender(scratch):
    scratch.import_cases(plant_history(50))
    scratch.start(ALARM, scene="boiler")
    fix = ask(scratch, scene="boiler", conditions=DRIFTING).next_step.name
    scratch.costs.set("cooling", {fix: math.inf})
    assert ask(scratch, scene="boiler", conditions=DRIFTING).next_step.name != fix


def test_the_cost_of_escalating_can_be_stored(scratch):
    record(scratch, "leak", [("Restart", True)])
    scratch.costs.set("shop", {"Escalate": 5})
    assert ask(scratch, "Checkout is slow", "shop").next_step.kind == "escalate"


def test_the_unseen_cause_takes_the_mass_when_every_known_fix_has_failed(plant):
    every = [action.action for each in ask(plant).causes for action in each.actions]
    found = ask(plant, conditions=DRIFTING, failed=every)
    assert found.unseen > 0.9
    assert found.abstained
    assert found.next_step.kind == "escalate"


def test_a_cause_that_is_ruled_out_is_gone_until_that_is_retracted(plant):
    episode = plant.start(ALARM, scene="cooling", conditions=DRIFTING)
    before = episode.diagnose()
    step = episode.rule_out("Sensor Drift")
    found = episode.diagnose()
    assert "sensor drift" not in chances(found)
    assert RECALIBRATE not in [each.name for each in (found.next_step, *found.plan)]
    episode.retract(step.id)
    assert chances(episode.diagnose()) == chances(before)


def test_a_misspelled_rule_out_is_pointed_out(plant):
    (warning,) = ask(plant, ruled_out=["sensor drfit"]).warnings
    assert "Did you mean 'sensor drift'?" in warning


def test_costs_decide_between_checking_fixing_and_escalating(plant):
    first = ask(plant).next_step
    assert first.kind == "check"
    assert ask(plant).next_checks[0].condition == first.name
    assert ask(plant, costs={first.name: 50}).next_step.name != first.name

    no_checks = dict.fromkeys(plant.scenes("cooling")[0].conditions, math.inf)
    cheap = ask(plant, costs={**no_checks, "Raise the suction head": 1})
    assert (cheap.next_step.name, cheap.warnings) == ("Raise the suction head", ())
    assert ask(plant, costs={**no_checks, "escalate": 12}).next_step.kind == "escalate"
    assert ask(plant, conditions=DRIFTING, costs={RECALIBRATE: 300}).plan


def test_causes_that_share_their_fix_are_not_told_apart(scratch):
    for number in range(12):
        record(scratch, "leak", [("Restart", True)], heap=0.9 + number / 200)
        record(scratch, "deadlock", [("Restart", True)], heap=0.2 + number / 200)
    found = ask(scratch, "Checkout is slow", "shop")
    assert found.next_checks[0].condition == "heap"
    assert found.next_step.name == "Restart"


def test_a_fix_that_mostly_fails_is_avoided(scratch):
    record(scratch, "leak", [("Restart", True)])
    for _ in range(9):
        record(scratch, "leak", [("Restart", False), ("Roll back", True)])
    found = ask(scratch, "Checkout is slow", "shop")
    assert found.next_step.name == "Roll back"
    (avoided,) = found.avoid
    assert (avoided.name, avoided.reason) == ("Restart", "It failed in 9 of 10 tries with leak.")
    assert "Restart" not in [each.name for each in found.plan]


def test_a_check_says_how_it_was_made_before(scratch):
    for number in range(16):
        episode = scratch.start("Checkout is slow", scene="shop")
        episode.check("pool", 0.9 if number % 2 else 0.1, how="max(db_pool_used_ratio)")
        episode.resolve("pool exhausted" if number % 2 else "bad deploy")
    step = ask(scratch, "Checkout is slow", "shop").next_step
    assert (step.kind, step.name, step.how) == ("check", "pool", "max(db_pool_used_ratio)")
    assert step.episodes

    fix = ask(scratch, "Checkout is slow", "shop", conditions={"pool": 0.9}).next_step
    assert (fix.name, fix.cause) == ("Fix pool exhausted", "pool exhausted")


def test_an_empty_memory_and_an_unfamiliar_incident_escalate(plant, scratch):
    assert ask(scratch).next_step.kind == "escalate"
    assert ask(plant, "Kafka consumer lag").next_step.kind == "escalate"


def test_borrowed_causes_follow_what_was_tried(plant):
    found = ask(plant, scene="boiler", failed=[RECALIBRATE], ruled_out=["cavitation"])
    assert found.causes[0].borrowed_from == "cooling"
    assert found.next_step.name == "Clean the strainer"


@pytest.mark.parametrize("seed", range(10))
def test_following_the_plan_never_repeats_a_step_and_ends_in_escalation(plant, seed):
    chance = random.Random(seed)
    case = chance.choice(list(plant_history(50)))
    conditions, empty, failed = {}, [], []
    for _ in range(30):
        found = ask(plant, conditions=conditions, empty=empty, failed=failed)
        assert sum(chances(found).values()) + found.unseen == pytest.approx(1)
        steps = [found.next_step, *found.plan]
        assert not {each.name for each in steps} & {*conditions, *empty, *failed}
        assert all(0 <= each.chance <= 1 and each.reason for each in steps)
        step = found.next_step
        if step.kind == "escalate":
            return
        if step.kind == "fix":
            failed.append(step.name)
        elif chance.random() < 0.3:
            empty.append(step.name)
        else:
            conditions[step.name] = case["conditions"][step.name]
    pytest.fail("It never escalated.")


def cheapest_by_brute_force(weights, works, costs, escalating):
    best = math.inf
    for length in range(len(costs) + 1):
        for order in itertools.permutations(range(len(costs)), length):
            left, spent = weights.sum(), 0
            for fix in order:
                spent += left * costs[fix]
                left -= weights[fix] * works[fix]
            best = min(best, spent + left * escalating)
    return best


@pytest.mark.parametrize("seed", range(20))
def test_a_checks_saving_is_that_of_the_best_of_all_orders(seed):
    chance = np.random.default_rng(seed)
    belief = chance.dirichlet([3, 3, 3, 3, 0.3])
    works, costs = chance.uniform(0.8, 1, 4), chance.uniform(5, 15, 4)
    results = chance.dirichlet([0.3] * 3, size=5).astype(np.float32)
    problem = Problem(np.hstack([np.diag(works), np.zeros((4, 1))]), costs, 200)

    (check,) = problem.worthwhile_checks(belief, results, np.array([0, 3]), np.zeros(1))

    before = cheapest_by_brute_force(belief, works, costs, 200)
    after = sum(cheapest_by_brute_force(belief * each, works, costs, 200) for each in results.T)
    assert check.saving == pytest.approx(before - after, abs=1e-3)
