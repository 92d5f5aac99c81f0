"""Diagnosis keeps the accuracy that docs/benchmarks.md publishes for the public sets."""

import json
import re
from importlib import import_module
from pathlib import Path
from statistics import fmean

import pytest

from casegraph import Memory

SETS = ["chemical-plant", "gaia", "laptops", "pipelines", "sockshop", "vacuums"]
ROOT = Path(__file__).parents[2]
SLACK = 1.0
"""In points of top-1. Another processor rounds differently, which can turn a few near ties."""
WITH_THE_FLOAT_MODEL = {"laptops": 74.6, "pipelines": 66.4, "vacuums": 76.1}
"""Top-1 where it was higher than with the 8-bit model. A faster embedder lowers no floor."""
MOST_WASTED = 13.2
"""On chemical-plant: about a point over the published figure, and under the hindsight policy's."""
SLACK_CASES = 2
"""Where a set is so small that these are more than a point."""


def published(name, count):
    """A set's row gives its name, its size and its number of causes, and then its figures."""
    row = rf"^\| {name} \| [^|]+ \| \d+ \|" + r" \**([\d.]+)\** \|" * count
    page = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    found = re.search(row, page, re.MULTILINE)
    assert found, f"docs/benchmarks.md needs a row for {name} with {count} figures."
    return [float(figure) for figure in found.groups()]


def floor(figure, asked):
    """In whole cases, as the published figure is rounded."""
    return round(figure * asked / 100) - max(SLACK * asked / 100, SLACK_CASES)


def read(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def assert_top1_holds(folder, memory):
    (figure,) = published(folder.name, 1)
    figure = max(figure, WITH_THE_FLOAT_MODEL.get(folder.name, 0))
    memory.import_cases(folder / "past.jsonl")
    cases = read(folder / "new.jsonl")
    right = 0
    for case in cases:
        diagnosis = memory.diagnose(
            case.get("text", ""), scene=case.get("scene"), conditions=case.get("conditions")
        )
        right += diagnosis.causes[0].cause == case["cause"]
    assert right >= floor(figure, len(cases))


@pytest.mark.parametrize("name", SETS)
def test_top1_is_within_a_point_of_the_published_figure(name, public_cases):
    with Memory() as memory:
        assert_top1_holds(public_cases / name, memory)


def test_a_large_history_keeps_its_published_top1_from_keywords_alone(public_histories):
    with Memory(embedder="none", background=False) as memory:
        assert_top1_holds(public_histories / "appliances", memory)


@pytest.mark.parametrize("name", ["dxy", "mz4"])
def test_interviews_keep_their_published_top1_at_each_stage(name, public_histories, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    sparse = import_module("history_kinds.sparse")
    case_sets = import_module("case_sets")
    figures = published(name, len(sparse.STAGES))
    cases = case_sets.load(public_histories / name)
    with Memory(embedder=cases.embedder, background=False) as memory:
        sparse.record(memory, cases.past)
        reached = sparse.top1_by_stage(memory, cases.new)
    asked = len(cases.new)
    for stage, top1, figure in zip(sparse.STAGES, reached, figures, strict=True):
        assert round(top1 * asked / 100) >= floor(figure, asked), stage


def test_following_next_step_wastes_little_on_the_chemical_plant(public_cases, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    with import_module("repair").prepared(public_cases / "chemical-plant") as (repairer, cases):
        assert fmean(map(repairer.following_next_step, cases)) <= MOST_WASTED


def test_recorded_attempts_cut_the_waste_on_a_synthetic_plant(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    waste = import_module("trajectories").measure(seed=0, trajectories=60, repairs=40)
    assert waste.recorded < waste.bare
