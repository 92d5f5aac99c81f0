import random
import shutil

import pytest
import random_cases
from support import ids

from casegraph.api.plant_history import plant_history
from casegraph.learning.fitting import scene as fitting
from casegraph.learning.training_set import cut_size

LOW = "Pump P-7 discharge pressure low"


def chances(diagnosis):
    return {each.cause: each.probability for each in diagnosis.causes}


@pytest.fixture
def plant(embedded):
    embedded.import_cases(plant_history(cut_size(100)))
    return embedded


def test_it_is_useful_from_the_first_case_and_says_that_it_is_not_calibrated(embedded):
    embedded.start("printer jams on thick paper", id="a").resolve("worn roller")
    again = embedded.diagnose("printer jams on thick paper")
    assert (again.causes[0].precedents, again.abstained, again.calibrated) == (("a",), False, False)
    assert 0.5 < again.causes[0].probability < 1
    other = embedded.diagnose("vpn drops hourly")
    assert (other.abstained, other.causes[0].cause) == (True, "worn roller")


def test_a_cause_confirmed_a_moment_ago_counts_without_a_refit(plant, monkeypatch):
    incident = {
        "text": "Coupling guard rattles",
        "scene": "cooling",
        "conditions": {"load": 0.3, "vibration_mm_s": 12},
    }
    assert plant.diagnose(**incident).abstained
    monkeypatch.delattr(fitting, "fit_scene")
    plant.start(**incident, id="new").resolve("loose guard")
    after = plant.diagnose(**incident)
    assert (after.causes[0].cause, after.causes[0].precedents, after.abstained) == (
        "loose guard",
        ("new",),
        False,
    )
    assert "coupling" in [clue.value for clue in after.causes[0].supporting]
    assert chances(plant.diagnose())["loose guard"] < 0.02
    assert chances(plant.diagnose(LOW, conditions={"load": 0.62}))["loose guard"] < 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("size", "causes"), [(1, 1), (36, 2), (40, 40)])
@pytest.mark.parametrize("value", [1, []])
def test_a_scene_in_which_nothing_varies_gives_its_prior(embedded, size, causes, value):
    embedded.import_cases(
        {"conditions": {"x": value}, "cause": str(n % causes)} for n in range(size)
    )
    diagnosis = embedded.diagnose(conditions={"x": value})
    assert diagnosis.causes[0].probability == pytest.approx(
        (1 - diagnosis.unseen) / causes, abs=0.05
    )


def test_a_correction_is_relearned(embedded):
    embedded.import_cases(
        [{"id": text, "text": text, "cause": "wrong"} for text in ("disk full", "fan stuck")]
    )
    embedded.diagnose("fan stuck")
    embedded.episode("fan stuck").resolve("dust")
    assert embedded.diagnose("fan stuck").causes[0].cause == "dust"


def test_nothing_written_after_the_cause_was_known_is_learned(new_place):
    answers = []
    for hindsight in (False, True):
        memory = new_place().open()
        for case in plant_history(20):
            after = {"detail": case["cause"], "action": case["cause"]} if hindsight else {}
            memory.import_cases([case | {"action": None} | after])
            if hindsight:
                memory.episode(case["id"]).decide(
                    case["cause"], conditions={"verdict": case["cause"]}
                )
        diagnosis = memory.diagnose(
            "cavitation pump", conditions={"load": 0.6, "verdict": "cavitation"}
        )
        answers.append([each.probability / (1 - diagnosis.unseen) for each in diagnosis.causes])
    assert answers[0] == pytest.approx(answers[1])


def test_unknown_conditions_are_summed_over_not_taken_as_average(embedded):
    draw = random.Random(0)
    levels = {"low": -10, "middle": 0, "high": 10}
    causes = [*levels] * 20
    embedded.import_cases(
        {
            "cause": cause,
            "conditions": {"level": draw.gauss(levels[cause], 1), "noise": draw.random()},
        }
        for cause in causes
    )
    unsure = embedded.diagnose(conditions={"noise": 0.5})
    assert list(chances(unsure).values()) == pytest.approx([1 / 3] * 3, abs=0.12)
    assert not unsure.abstained
    (check,) = unsure.next_checks
    assert (check.condition, [each.cause for each in check.results]) == (
        "level",
        ["low", "middle", "high"],
    )
    assert check.bits == pytest.approx(1.5, abs=0.25)
    assert chances(embedded.diagnose(conditions={"level": 0}))["middle"] > 0.9


def test_following_the_checks_through_an_episode_finds_the_cause(plant):
    truth = {"load": 0.8, "vibration_mm_s": 2.4, "sensor_health": 0.96, "filter_drop_kpa": 46}
    episode = plant.start(LOW, scene="cooling")
    first = episode.diagnose().next_checks[0].condition
    assert episode.diagnose(costs={first: 100}).next_checks[0].condition != first
    assert first not in [
        check.condition for check in episode.diagnose(costs={first: float("inf")}).next_checks
    ]
    for _ in range(2):
        name = episode.diagnose().next_checks[0].condition
        episode.decide(f"read {name}", conditions={name: truth.pop(name)})
    assert chances(episode.diagnose())["clogged strainer"] > 0.85


def test_words_and_tags_are_checks_too(embedded):
    rows = [("leak", "North", ["wet floor", "hum"]), ("clog", "south", ["hum"])] * 15
    embedded.import_cases(
        {"cause": c, "conditions": {"site": s, "seen": t, "serial": f"s{n}"}}
        for n, (c, s, t) in enumerate(rows)
    )
    checks = {
        check.condition: check for check in embedded.diagnose().next_checks if check.bits > 0.1
    }
    assert checks.keys() == {"site", "seen"}
    assert [(each.result, each.cause) for each in checks["site"].results] == [
        ("North", "leak"),
        ("south", "clog"),
    ]
    assert (checks["seen"].results[0].result, checks["seen"].results[0].cause) == (
        {"has": "wet floor"},
        "leak",
    )


def test_each_cause_is_explained(plant):
    diagnosis = plant.diagnose("Grinding noise from pump P-7", conditions={"vibration_mm_s": 8.2})
    by_cause = {each.cause: each for each in diagnosis.causes}
    supporting = {(clue.condition, clue.value) for clue in by_cause["worn bearing"].supporting}
    assert {("vibration_mm_s", 8.2), (None, "grinding")} <= supporting
    assert "vibration_mm_s" in [clue.condition for clue in by_cause["sensor drift"].opposing]
    assert all(
        {plant.get(id).cause for id in each.precedents} == {each.cause} for each in diagnosis.causes
    )


def test_strange_incidents_are_novel_and_familiar_ones_are_not(plant):
    familiar = [
        plant.diagnose(case["text"], conditions=case["conditions"])
        for case in plant_history(40, seed=1)
    ]
    assert sum(each.abstained for each in familiar) <= 2
    usual = next(plant_history(1))["conditions"]
    for strange in (
        plant.diagnose(conditions=usual | {"vibration_mm_s": 900}),
        plant.diagnose("qwfp zxcv", conditions=usual),
    ):
        assert strange.abstained
        assert strange.unseen > max(each.unseen for each in familiar if not each.abstained)


def test_probabilities_are_calibrated_on_noisy_labels(embedded):
    draw = random.Random(3)

    def case():
        x = draw.random()
        return {
            "conditions": {"x": x, "y": draw.random()},
            "cause": "ab"[(x > 0.5) != (draw.random() < 0.25)],
        }

    embedded.import_cases([case() for _ in range(400)])
    tops = [embedded.diagnose(conditions=case()["conditions"]) for _ in range(60)]
    assert tops[0].calibrated
    assert sum(each.causes[0].probability for each in tops) / 60 == pytest.approx(0.73, abs=0.07)


def test_a_mention_of_the_cause_is_learned_from_three_cases_each(embedded):
    draw, services = random.Random(0), [f"svc-{n}" for n in range(8)]

    def case(cause):
        noise = [f"{draw.choice(services)} latency up" for _ in range(4)]
        return {
            "cause": cause,
            "conditions": {
                "alerts": [f"{cause} {draw.choice(['cpu', 'disk', 'heap'])} up", *noise]
            },
        }

    embedded.import_cases([case(cause) for cause in services * 3])
    assert [
        embedded.diagnose(conditions=case(each)["conditions"]).causes[0].cause for each in services
    ] == services


def test_recall_learns_which_conditions_matter(embedded):
    draw = random.Random(0)

    def case(cause):
        return {
            "cause": cause,
            "conditions": {
                "signal": "ab".index(cause) + draw.gauss(0, 0.2),
                **{f"n{n}": draw.random() for n in range(30)},
            },
        }

    embedded.import_cases([case(cause) for cause in "ab" * 40])
    found = [
        each.cause == cause
        for cause in "ab" * 10
        for each in embedded.recall(conditions=case(cause)["conditions"])
    ]
    assert sum(found) >= 95


def test_where_limits_causes_and_precedents(plant):
    diagnosis = plant.diagnose(LOW, where={"filter_drop_kpa": {"gt": 30}})
    assert list(chances(diagnosis)) == ["clogged strainer"]
    assert set(diagnosis.causes[0].precedents) <= set(
        ids(plant.recall(where={"filter_drop_kpa": {"gt": 30}}, k=99))
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 3, 9, 30, 170])
def test_any_scene_gives_one_sound_answer_cached_damaged_or_refitted(new_place, size):
    draw, place = random.Random(size), new_place()
    memory = place.open()
    memory.import_cases([random_cases.case(draw, str(n)) | {"scene": "a"} for n in range(size)])
    questions = [
        {
            "text": draw.choice(["", random_cases.text(draw)]),
            "conditions": random_cases.conditions(draw),
        }
        for _ in range(15)
    ]
    answers = [memory.diagnose(**each) for each in questions]
    for answer in answers:
        assert sum(chances(answer).values()) + answer.unseen == pytest.approx(1)
        assert 0 <= answer.novelty <= 1
    cached = place.open()
    assert [cached.diagnose(**each) for each in questions] == answers
    for file in memory.settings.cache.rglob("*/*/*-*"):
        file.write_bytes(file.read_bytes()[:-99])
    assert place.open().diagnose(**questions[0]) == answers[0]
    shutil.rmtree(memory.settings.cache, ignore_errors=True)
    assert place.open().diagnose(**questions[1]) == answers[1]


def test_a_new_process_uses_the_cached_model_without_loading_the_fitting_code(new_place):
    place = new_place()
    memory = place.open(embedder="none")
    memory.import_cases(plant_history(30))
    program = (
        "import sys, casegraph\n"
        "print(repr(casegraph.Memory().diagnose('low')), 'scipy' in sys.modules)"
    )
    expected = memory.diagnose("low")
    assert place.spawn(program).communicate()[0] == f"{expected!r} False\n"
