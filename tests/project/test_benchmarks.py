"""The speed benchmarks run and judge rightly. Nothing here depends on how long anything takes."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def test_a_case_is_the_same_whatever_range_it_is_drawn_in(load):
    workload = load("workload")
    edge = workload.BLOCK
    cases, vectors = list(workload.cases(edge - 5, edge + 5)), workload.vectors(edge, edge + 5)
    workload._world.cache_clear()
    workload._drawn.cache_clear()
    assert [*workload.cases(edge - 5, edge), *workload.cases(edge, edge + 50)][:10] == cases
    assert np.array_equal(workload.vectors(edge, edge + 50)[:5], vectors)
    assert {len(case["conditions"]) for case in cases} == {8}


@pytest.mark.parametrize("system", ["recalling", "peers.scan"])
def test_the_exact_systems_find_all_of_the_true_top_ten(load, tmp_path, monkeypatch, system):
    jobs = load("speed.job")
    jobs.prepare_questions(tmp_path)
    monkeypatch.setattr(load("speed.timing"), "_WARM_UP_SECONDS", 0)
    figures = dict(load(f"speed.{system}").measure(jobs.Job(tmp_path, 400, timed=range(5))))
    assert [figures[name]["found"] for name in load("workload").FILTERS] == [1, 1, 1]
    assert "| 1 / 1 / 1 |" in load("speed.tables").render({system: figures})


def test_a_missed_neighbour_lowers_the_share_found(load):
    assert (
        load("speed.timing").share_found([["a", "x"], ["c", "d"]], [["a", "b"], ["d", "c"]]) == 0.75
    )


def test_a_crash_is_reported_and_loses_no_other_figure(load, tmp_path):
    runner = load("speed.runner").Runner(tmp_path, tmp_path / "results.json")
    runner.record("sound", "cases", 1)
    assert not runner.run("broken", "timing:absent")
    saved = json.loads((tmp_path / "results.json").read_text())
    assert saved["sound"] == {"cases": 1}
    assert "AttributeError" in saved["broken"]["failed"]


@pytest.mark.parametrize(("cold", "word"), [(1.9, "met"), (2.1, "missed")])
def test_a_target_is_judged_by_its_ratio(load, cold, word):
    figures = {"recall, winners cold": {"median": cold}, "recall, winners hot": {"median": 1}}
    assert f"| {cold} | at most 2 | {word} |" in load("speed.reach").render(
        {load("speed.parts").EMBEDDED: figures}
    )


@pytest.mark.parametrize(
    ("slowed", "factor", "slower"),
    [
        pytest.param(np.s_[:], 1.09, False, id="within the limit"),
        pytest.param(np.s_[:], 1.11, True, id="beyond it"),
        pytest.param(np.s_[::10], 3, True, id="only the tail"),
        pytest.param(np.s_[100:200], 3, False, id="one noisy round"),
    ],
)
def test_a_comparison_fails_when_p95_rises_by_over_a_tenth(load, slowed, factor, slower):
    old = np.random.default_rng(0).uniform(1, 2, 500)
    new = old.copy()
    new[slowed] *= factor
    assert load("speed.regression").verdict(old, new)[1] is slower
