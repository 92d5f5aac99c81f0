"""The speed benchmarks run and judge rightly. Nothing here depends on how long anything takes."""

import importlib
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import write_lines

from casegraph import Memory


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def test_a_case_is_the_same_whatever_range_it_is_drawn_in(load):
    workload = load("workload")
    edge = workload.BLOCK
    cases, vectors = list(workload.cases(edge - 5, edge + 5)), workload.vectors(edge, edge + 5)
    workload.world.cache_clear()
    workload.drawn_block.cache_clear()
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
    assert load("speed.regression").verdict(old, new).is_slower is slower


def test_a_stall_counts_for_every_probe_that_it_held_up(load):
    held_up = load("live.neighbours").with_those_held_up
    assert held_up(0.01) == [0.01]
    assert held_up(0.12) == pytest.approx([0.12, 0.07, 0.02])


def test_a_history_longer_than_its_file_repeats_with_new_ids(load, tmp_path):
    appliances = load("live.appliances")
    (tmp_path / appliances.FOLDER).mkdir(parents=True)
    notes = [{"id": id, "text": f"note {id}"} for id in "ab"]
    write_lines(tmp_path / appliances.FOLDER / "past.jsonl", notes)
    cases = list(appliances.history(tmp_path, 1, 6))
    assert len({case["id"] for case in cases}) == len({case["text"] for case in cases}) == 5


@pytest.mark.parametrize(
    ("new", "largest", "mismatches"),
    [
        ([{"cause": "wear", "probability": 0.5}], 0, 0),
        ([{"cause": "wear", "probability": 0.75}], 0.25, 0),
        ([{"cause": "leak", "probability": 0.5}], 0, 1),
        ([{"cause": "wear"}], 0, 1),
        ([], 0, 1),
    ],
)
def test_any_change_to_an_answer_is_found(load, new, largest, mismatches):
    found = load("answers").Differences()
    found.add([{"cause": "wear", "probability": 0.5}], new)
    assert (found.largest, len(found.mismatches)) == (largest, mismatches)
    assert found.are_negligible == (largest == mismatches == 0)


def test_a_console_page_that_grows_over_three_times_is_named(load):
    console = load("console")
    small = dict.fromkeys(["/", "/causes", "/quality"], console.Times(10, 10))
    large = {
        "/": console.Times(30, 20),
        "/causes": console.Times(10, 31),
        "/quality": console.Times(40, 10),
    }
    table, too_slow = console.report(small, large)
    assert too_slow == ["/causes", "/quality"]
    assert "| `/` | 10.0 to 30.0 | 3.0 | 10.0 to 20.0 | 2.0 |" in table


def test_the_run_of_millions_names_the_largest_size_that_fits(load, tmp_path):
    disk = load("speed.millions.disk")
    with pytest.raises(disk.NoRoomError, match="The largest size that fits is"):
        disk.require_room(tmp_path, 10**12)
    assert 23_000_000 < disk.largest_size(50e9, 1800) < 50e9 / 1800
    assert disk.largest_size(1e6, 1800) == 0


@pytest.mark.parametrize("edge", [10_000, 10_000_000])
def test_the_run_of_millions_imports_the_plain_workload(load, tmp_path, edge):
    workload, inputs = load("workload"), load("speed.millions.inputs")
    start, stop = edge - 150, edge + 150
    inputs.write_chunk(tmp_path / "cases.parquet", start, stop, inputs.Vectors())
    table = pq.read_table(tmp_path / "cases.parquet")
    assert table.drop_columns("vector").to_pylist() == list(workload.cases(start, stop))
    assert np.allclose(table["vector"].to_pylist(), workload.vectors(start, stop), atol=1e-7)


def test_the_scorer_of_millions_gives_the_plain_scorers_scores(load, tmp_path):
    workload, jobs, plain = load("workload"), load("speed.job"), load("speed.brute_force")
    scorer, blocks = load("speed.millions.scorer"), load("speed.millions.blocks")
    jobs.prepare_questions(tmp_path)
    job = jobs.Job(tmp_path, 120)
    with Memory(job.emptied(), embedder=job.lookup, background=False) as memory:
        memory.import_cases(workload.cases(0, job.cases))
        queries = plain.queries_of(job, memory, range(3))
        (truths,) = plain.true_tops(job, memory, range(3), [workload.EVERYTHING])
    assert scorer.true_tops(queries, job.cases) == truths
    for start, stop in [(0, 120), (9_999_900, 10_000_100)]:
        table = plain.table_of(list(workload.cases(start, stop)), workload.vectors(start, stop))
        found = np.hstack(blocks.for_each_block(scorer.Scorer(queries).scores, start, stop))
        assert np.allclose(found, [plain.scores_of(each, table) for each in queries], 0, 1e-7)
