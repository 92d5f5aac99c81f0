import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from casegraph.diagnosis.fix_conditions import in_words, splits_in
from casegraph.diagnosis.fixes import fixes_of
from casegraph.graph_model.action_names import ActionNames
from casegraph.index.attempt_conditions import Feature, Features
from casegraph.index.attempts import Tried, action_key

START = datetime(2020, 1, 1, tzinfo=UTC)
RESTART, ROLL_BACK = "Restart the pods", "Roll back the release"


@pytest.fixture
def plain(new_place):
    return new_place("sqlite").open(embedder="none")


def fixes(memory, conditions=None, exclude=None):
    view = memory.parts.index.view("shop")
    return fixes_of(view.scenes[0], view.entries, conditions or {}, exclude)


def record(memory, cause, *attempts, action=None, **start):
    episode = memory.start("Checkout errors", scene="shop", **start)
    for wording, worked in attempts:
        episode.attempt(wording, worked=worked)
    if cause:
        episode.resolve(cause, action=action)
    return episode


def imported(memory, *cases):
    rows = [
        {"id": f"i{n}", "scene": "shop", "text": f"Errors {n}", "cause": cause, "action": action}
        for n, (cause, action) in enumerate(cases)
    ]
    memory.import_cases(rows)


def counts(found, cause):
    return {each.action: (each.times_worked, each.times_failed) for each in found.actions(cause)}


def test_a_restart_that_failed_in_nine_incidents_of_ten_says_so(memory):
    for _ in range(9):
        record(memory, "leak", ("Restarted the pods", False), action="Raise the limit")
    record(memory, "leak", (RESTART, True))
    (cause,) = memory.diagnose("Checkout errors", scene="shop").causes
    cure, restart = cause.actions
    assert (restart.action, len(restart.worked), len(restart.failed)) == (RESTART, 1, 9)
    assert restart.chance < 0.3 and cure.chance > 0.8


def test_an_episode_counts_once_and_only_as_it_was_confirmed(plain):
    tries = [(RESTART, False), ("restart pods", False), (ROLL_BACK, True)]
    episode = record(plain, "leak", *tries, action="Rolled back the release", id="a")
    episode.attempt("Reboot the node", worked=True)
    record(plain, None, (RESTART, True))
    assert counts(fixes(plain), "leak") == {ROLL_BACK: (1, 0), RESTART: (0, 1)}
    assert not fixes(plain).knows("Reboot the node")
    assert fixes(plain, exclude="a").table(["leak"]).keys == ()
    assert fixes(plain).knows(ROLL_BACK)


@pytest.mark.parametrize("seed", range(3))
def test_the_record_equals_a_recount_however_its_episodes_lie(new_place, seed):
    chance, place = random.Random(seed), new_place("sqlite")
    memory = place.open(embedder="none")
    causes, actions = ["a", "b", "c"], [f"Restart db-{number}" for number in range(9)]
    truth = {}
    for step in range(40):
        id = f"e{chance.randrange(25)}"
        if id in truth and chance.random() < 0.7:
            cause = chance.choice(causes)
            memory.episode(id).resolve(cause)
            truth[id] = cause, truth[id][1]
        elif id not in truth:
            tries = [(chance.choice(actions), chance.random() < 0.5) for _ in range(3)]
            truth[id] = chance.choice(causes), set(tries)
            time = START + timedelta(days=chance.randrange(5))
            record(memory, truth[id][0], *tries, id=id, time=time)
        if step == 20:
            memory.tiers.rebalance()
            assert memory.parts.index.view("shop").scenes[0].count("cold")
        table = fixes(memory).table(causes)
        recount = Counter((cause, *each) for cause, tries in truth.values() for each in tries)
        for found, worked in ((table.worked, True), (table.failed, False)):
            expected = [[recount[cause, name, worked] for cause in causes] for name in table.names]
            assert found.tolist() == expected

    copy = new_place("sqlite").open(embedder="none")
    copy.import_cases(memory.export())
    for cause in causes:
        assert fixes(copy).actions(cause) == fixes(memory).actions(cause)
    assert np.array_equal(fixes(copy).table(causes).chance, table.chance)


def test_a_fix_is_likely_for_its_own_cause_and_for_no_other(plain):
    imported(plain, *[(f"cause {n}", f"Replace part {n}") for n in range(10)])
    own, other, unknown = fixes(plain).chances("Replace part 0", ["cause 0", "cause 1", "new"])
    assert own > 0.9 and other < 0.01 and unknown < 0.01
    assert fixes(plain).chances("Pray", ["cause 0"])[0] < 0.01


def test_a_fix_is_surer_in_a_scene_whose_fixes_never_fail(plain):
    imported(plain, ("rare", "Replace the seal"), *[("common", RESTART)] * 200)
    assert fixes(plain).chances("Replace the seal", ["rare"])[0] > 0.98


def test_a_fix_for_many_causes_may_work_for_one_more(plain):
    imported(plain, ("other", ROLL_BACK), *[(f"cause {n}", RESTART) for n in range(10)])
    assert fixes(plain).chances(RESTART, ["other"])[0] > 0.5


def test_imports_that_name_only_successes_do_not_drown_recorded_failures(plain):
    imported(plain, *[("leak", RESTART)] * 40, *[("leak", ROLL_BACK)] * 160)
    for number in range(20):
        record(plain, "leak", (RESTART, number < 4))
    assert fixes(plain).chances(RESTART, ["leak"])[0] < 0.45


def test_a_step_that_only_went_well_is_no_cure(plain):
    for _ in range(3):
        episode = record(plain, None, ("Shed the load", True))
        for step in ("Collect a heap dump", RESTART, "Tell the team"):
            episode.decide(step).observe("done", True, success=True)
        episode.resolve("leak", action="Restarted the pods")
    chances = {each.action: each.chance for each in fixes(plain).actions("leak")}
    assert chances["Collect a heap dump"] < 0.01
    assert chances[RESTART] > 0.9 and chances["Shed the load"] < 0.01
    assert counts(fixes(plain), "leak")["Collect a heap dump"] == (3, 0)


def test_a_fix_is_learned_to_work_only_under_a_condition(plain):
    chance = random.Random(0)
    for number in range(30):
        known = {"deployed": number % 2 == 0, "load": number / 30, "noise": chance.random()}
        record(plain, "leak", (RESTART, known["load"] < 0.7), conditions=known)
        if known["deployed"]:
            record(plain, "bug", action=ROLL_BACK, conditions=known)
        else:
            record(plain, "bug", (ROLL_BACK, False), conditions=known)

    def chances(**conditions):
        table = fixes(plain, conditions).table(["leak", "bug"])
        assert table.names == (RESTART, ROLL_BACK)
        return table.chance.diagonal().tolist()

    assert min(chances(load=0.2, deployed=True)) > 0.9
    assert max(chances(load=0.9, deployed=False)) < 0.1
    assert chances(noise=0.5) == pytest.approx([0.7, 0.5], abs=0.06)
    assert fixes(plain).condition_for(fixes(plain).key(RESTART), "leak") == "load < 0.68"
    assert [each.when for each in fixes(plain).actions("bug")] == ["deployed is true"]

    plain.ignore_conditions("shop", ["deployed"])
    assert [each.when for each in fixes(plain).actions("bug")] == [None]


@pytest.mark.parametrize(("attempts", "conditions"), [(12, 1), (20, 50), (200, 50)])
def test_conditions_that_do_not_matter_are_seldom_taken_for_a_reason(attempts, conditions):
    chance = np.random.default_rng(0)
    features = [Feature(f"c{number}", None) for number in range(conditions)]
    trials = (
        (Features(features, chance.random((conditions, attempts))), chance.random(attempts) < 0.5)
        for _ in range(200)
    )
    assert sum(bool(splits_in(*trial)) for trial in trials) <= 2


def test_two_conditions_are_found_among_many():
    values = np.random.default_rng(0).random((50, 200)).round(1)
    features = [Feature(f"c{number}", None) for number in range(50)]
    splits = splits_in(Features(features, values), (values[3] < 0.5) & (values[7] >= 0.2))
    assert in_words(splits) == "c3 < 0.45 and c7 ≥ 0.15"


@pytest.mark.parametrize(
    ("wording", "meant"),
    [
        ("Replaced the diaphram", "Replace the diaphragm"),
        ("rollback", ROLL_BACK),
        ("Clean the filter", "Clean the oil filter"),
        ("Replace the pump", None),
        ("Restart", None),
        ("Restart db-3", None),
        ("Open the valve", None),
        ("Drain the tank", None),
        ("", None),
    ],
)
def test_a_wording_finds_the_only_action_that_it_is_close_to(plain, wording, meant):
    known = ["Replace the diaphragm", ROLL_BACK, "Clean the oil filter", "Replace the pump seal"]
    known += ["Restart db-1", "Open the inlet valve", "Drain the red tank", "Drain the blue tank"]
    imported(plain, *[(f"cause {number}", action) for number, action in enumerate(known)])
    found = fixes(plain)
    assert found.knows(wording) == bool(meant)
    if meant:
        assert found.key(wording) == found.key(meant)


def test_the_latest_episodes_are_cited_whichever_parts_hold_them(plain):
    draw = random.Random(0)
    days = {f"i{number}": day for number, day in enumerate(draw.sample(range(1000), 60))}
    oldest_first = sorted(days, key=days.get)
    batches = [oldest_first[50::2], oldest_first[:20], oldest_first[51::2], oldest_first[20:50]]
    for batch, cold in zip(batches, (True, True, False, False), strict=True):
        case = {"scene": "shop", "cause": "leak", "action": RESTART}
        plain.import_cases(
            [case | {"id": id, "text": id, "time": START + timedelta(days[id])} for id in batch],
            cold=cold,
        )
    tried = Tried(plain.parts.index.view("shop").scenes[0], ActionNames())
    assert len(tried.parts) > 1
    for most in (1, 7, 45, 100):
        for cause in ("leak", None):
            trials = tried.trials(action_key(ActionNames().key(RESTART)), cause, True, most)
            assert list(map(tried.id_of, trials)) == oldest_first[::-1][:most]


def test_episodes_are_cited_latest_first(plain):
    for day, cause in enumerate("abab"):
        record(plain, cause, (RESTART, False), id=f"e{day}", time=START + timedelta(days=day))
    found = fixes(plain)
    assert found.episodes(found.key(RESTART), None, False, 3) == ("e3", "e2", "e1")
    assert found.episodes(found.key(RESTART), "a", False, 3) == ("e2", "e0")
    assert found.episodes(found.key(RESTART), "a", True, 3) == ()


def test_a_check_is_made_as_confirmed_episodes_usually_made_it(plain):
    ways = ["max(pool)", "max(pool)", "Ask Lee", None, None, None]
    for day, how in enumerate(ways):
        episode = record(plain, None, id=f"e{day}", time=START + timedelta(days=day))
        episode.check("pool", 0.9 if day else None, how=how)
        episode.check("heap", 0.5)
        episode.resolve("leak")
        episode.check("heap", 0.6, how="Added after the confirmation")
    assert fixes(plain).how_checked("pool") == ("max(pool)", ("e1", "e0"))
    assert fixes(plain).how_checked("heap") == (None, ())


def test_a_question_s_cost_stands_before_the_scene_s(plain):
    imported(plain, ("leak", RESTART), ("bug", ROLL_BACK))
    plain.costs.set("shop", {RESTART: 3})
    found = fixes(plain)
    assert found.cost(RESTART, {}) == 3
    assert found.cost(RESTART, {"pod restart": 7}) == 7
    assert found.cost(ROLL_BACK, {"pod restart": 7}) is None
