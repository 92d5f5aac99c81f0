"""Diagnosis from raw telemetry keeps its accuracy, on the public sets and on synthetic systems."""

from importlib import import_module
from pathlib import Path
from statistics import fmean

import pytest

ROOT = Path(__file__).parents[2]
FLOORS = {"petshop": 83, "trainticket": 73, "chemical-plant": 81, "openstack": 72}
"""Top-1 in %, a few cases under the figures in docs/benchmarks.md."""


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("telemetry")


def top1(benchmark, new, past=(), of_components=True):
    answers = benchmark.answers_to(new, past, of_components)
    return benchmark.top1([each.name for each in answers], new)


@pytest.mark.parametrize("name", ["petshop", "trainticket"])
def test_suspects_keep_their_top1_with_no_history(name, benchmark, public_telemetry):
    past, new = benchmark.telemetry_cases.read(public_telemetry / name)
    assert top1(benchmark, past + new) >= FLOORS[name]


def test_a_past_of_other_components_does_no_harm(benchmark, public_telemetry):
    past, new = benchmark.telemetry_cases.read(public_telemetry / "petshop")
    assert top1(benchmark, new, past) >= FLOORS["petshop"]


@pytest.mark.parametrize("name", ["chemical-plant", "openstack"])
def test_causes_keep_their_top1_with_history(name, benchmark, public_telemetry):
    past, new = benchmark.telemetry_cases.read(public_telemetry / name)
    assert top1(benchmark, new, past, of_components=False) >= FLOORS[name]


def test_synthetic_faults_are_found_with_no_graph_and_no_alert(benchmark):
    cases = [case for seed in range(4) for case in benchmark.System(seed).incidents(10)]
    assert top1(benchmark, cases) >= 90


def test_a_synthetic_system_with_no_fault_has_no_likely_suspect(benchmark):
    cases = [benchmark.System(seed).incident("cart", fault=None) for seed in range(20)]
    answers = benchmark.answers_to(cases, [], of_components=True)
    assert fmean(each.probability for each in answers) < 0.15
