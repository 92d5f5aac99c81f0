"""Replays, trajectories and near-twins in `evaluate`, on synthetic histories."""

import json
import random

import pytest
from support import write_lines

from casegraph.errors import InvalidInputError
from casegraph.evaluation import evaluate, near_twins, to_html
from casegraph.evaluation.solved import Solved

TEXTS = {"drift": "reading stays flat", "cavitation": "pump rattles loudly"}


def case(cause, day=None, **more):
    time = day and f"2026-01-{day:02}"
    return {"scene": "cooling", "text": TEXTS[cause], "cause": cause, "time": time, **more}


def alternating(days):
    return [case(list(TEXTS)[day % 2], day) for day in range(1, days + 1)]


def replay(*sources, **options):
    return evaluate(*sources, replay=True, embedder="none", **options)


def test_each_case_is_diagnosed_from_the_earlier_ones_whatever_the_order_of_the_file():
    cases = alternating(20)
    result = replay(cases)
    assert (result.past, result.asked, result.unseen) == (0, 20, 2)
    assert [(each.first, each.last, each.until.day, each.top1) for each in result.replay] == [
        (1, 10, 10, 0.8),
        (11, 20, 20, 1),
    ]
    assert replay(random.Random(0).sample(cases, len(cases))) == result


def test_cases_of_one_moment_do_not_teach_each_other():
    result = replay([*[case("drift", 1)] * 3, case("drift", 2)])
    assert (result.unseen, result.top1) == (3, 0.25)


def test_cases_without_times_come_in_file_order():
    result = replay([case("drift")] * 4)
    assert (result.scenes[0].split, result.top1) == ("file order", 0.75)
    assert result.replay[0].until is None


def test_a_first_file_is_known_from_the_start_even_where_ids_clash():
    new = [case("drift", 1, id="1"), case("cavitation", 2, id="2"), case("cavitation", 3, id="3")]
    result = replay([case("drift", 9, id="2")], new)
    assert (result.past, result.asked, result.unseen, result.top1) == (1, 3, 1, 2 / 3)


def test_a_trajectory_teaches_only_once_it_is_confirmed(embedded):
    for opened, confirmed, scene in [(1, 9, "slow"), (2, 3, "quick"), (4, 5, "quick")]:
        episode = embedded.start("alarm", scene=scene, time=f"2026-01-0{opened}")
        episode.resolve("drift", time=f"2026-01-0{confirmed}")
    result = replay(list(embedded.export()))
    assert [each.replay[0].until.day for each in result.scenes] == [5, 9]
    assert result.replay[0].until.day == 9


def test_a_replay_takes_no_test_share():
    with pytest.raises(InvalidInputError, match="asks every case"):
        replay(alternating(4), test_share=0.5)


def test_the_command_shows_a_replay_as_a_table_as_json_and_as_plots(new_place, tmp_path):
    place = new_place()
    file = write_lines(tmp_path / "cases.jsonl", alternating(20))
    printed = place.run("evaluate", file, "--replay", "--html", "page.html").stdout
    assert "replayed 20 cases in time order" in printed
    assert "2026-01-10" in printed
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Accuracy over time" in page
    assert "Calibration over time" in page
    result = json.loads(place.run("evaluate", file, "--replay", "--json").stdout)
    assert [period["top1"] for period in result["replay"]] == [0.8, 1]


def test_a_trajectory_is_taught_with_its_stages_and_nothing_after_its_confirmation(embedded):
    episode = embedded.start("alarm", scene="cooling", conditions={"load": 1})
    episode.check("noise", None)
    episode.decide("wait")
    episode.check("flow", 3)
    episode.resolve("drift")
    episode.check("code", "D1")
    original = episode.get()
    embedded.import_cases([Solved.of(original, has_time=True)._replace(id="copy").as_row()])
    copy = embedded.get("copy")
    assert copy.findings_when_confirmed() == ({"flow": 3}, {"noise": 1})
    assert copy.decisions[-1].conditions == {"load": 1, "flow": 3}


def test_checks_that_found_nothing_are_taught_and_asked_unless_ignored(embedded):
    for day in range(60):
        cause = list(TEXTS)[day % 2]
        episode = embedded.start("alarm", scene="cooling")
        episode.check("noise" if cause == "drift" else "offset", None)
        episode.resolve(cause)
    exported = list(embedded.export())
    assert evaluate(exported, embedder="none").top1 == 1
    assert evaluate(exported, embedder="none", ignore=["noise", "offset"]).top1 == 0.5


def test_a_trajectory_whose_opening_is_ignored_opens_at_its_first_finding(embedded):
    for cause in [*TEXTS] * 4:
        episode = embedded.start(scene="cooling", conditions={"site": "north"})
        episode.check("sound", TEXTS[cause].split()[1])
        episode.resolve(cause)
    assert evaluate(list(embedded.export()), embedder="none", ignore=["site"]).top1 == 1


def events(copies):
    """Each event's copies differ by a little noise. They follow one another."""
    draw = random.Random(0)
    readings = [[draw.gauss(0, 1) for _ in range(12)] for _ in range(20)]
    return [
        {
            "conditions": {f"s{at}": draw.gauss(value, 0.01) for at, value in enumerate(sensors)},
            "cause": f"fault {number % 3}",
        }
        for number, sensors in enumerate(readings)
        for _ in range(copies)
    ]


def test_near_twins_are_named_only_where_they_straddle_the_split():
    cases = events(copies=3)
    apart = evaluate(cases[:45], cases[45:], embedder="none")
    assert (apart.scenes[0].near_twins, apart.notes) == (None, ())

    straddling = evaluate(cases[:46], cases[46:], embedder="none")
    assert straddling.scenes[0].near_twins.count == 2
    assert "Near-twins in default: 2 of the 14 asked cases" in to_html(straddling)


def test_a_large_scene_is_searched_for_near_twins_around_its_split(monkeypatch):
    monkeypatch.setattr(near_twins, "_MOST_COMPARED", 20)
    cases = events(copies=3)
    twins = evaluate(cases[:31], cases[31:], embedder="none").scenes[0].near_twins
    assert (twins.count, twins.compared) == (2, 10)


def test_a_replay_counts_the_near_twins_of_earlier_moments_only():
    cases = events(copies=2)[:20]
    assert replay(cases).scenes[0].near_twins.count == 10
    together = [each | {"time": f"2026-01-{at // 2 + 1:02}"} for at, each in enumerate(cases)]
    assert replay(together).scenes[0].near_twins is None
