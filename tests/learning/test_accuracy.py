"""Diagnosis keeps the accuracy that docs/benchmarks.md publishes for the public incident sets."""

import json
import re
from pathlib import Path

import pytest

from casegraph import Memory

SETS = ["chemical-plant", "gaia", "laptops", "pipelines", "sockshop", "vacuums"]
BENCHMARKS = Path(__file__).parents[2] / "docs" / "benchmarks.md"
SLACK = 1.0
"""In points of top-1. Another processor rounds differently, which can turn a few near ties."""


def published_top1(name):
    """A row of the table starts with the set, its size, its number of causes and its top-1."""
    row = rf"^\| {name} \| [^|]+ \| \d+ \| ([\d.]+) \|"
    return float(re.search(row, BENCHMARKS.read_text(encoding="utf-8"), re.MULTILINE)[1])


@pytest.mark.parametrize("name", SETS)
def test_top1_is_within_a_point_of_the_published_figure(name, public_cases):
    cases = [
        json.loads(line) for line in (public_cases / name / "new.jsonl").read_bytes().splitlines()
    ]
    right = 0
    with Memory() as memory:
        memory.import_cases(public_cases / name / "past.jsonl")
        for case in cases:
            diagnosis = memory.diagnose(
                case.get("text", ""), scene=case.get("scene"), conditions=case.get("conditions")
            )
            right += diagnosis.causes[0].cause == case["cause"]
    assert 100 * right / len(cases) >= published_top1(name) - SLACK
