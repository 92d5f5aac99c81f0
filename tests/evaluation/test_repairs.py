"""Wasted cost, on synthetic histories whose best policy can be worked out by hand."""

import json

import pytest
from support import write_lines
from typer.testing import CliRunner

from casegraph.api.cli import app
from casegraph.errors import InvalidInputError
from casegraph.evaluation import evaluate, to_html
from casegraph.evaluation.repairs import evenly_spaced

CAUSES = ["leak"] * 3 + ["clog"] * 2 + ["drift"]


def history(times, scene="cooling"):
    """One code tells the causes apart, and the text does not."""
    codes = {"leak": "x", "clog": "y", "drift": "z"}
    return [
        {"scene": scene, "text": "alarm", "conditions": {"code": codes[cause]}, "cause": cause}
        for cause in CAUSES * times
    ]


def run(*sources, **options):
    return evaluate(*sources, embedder="none", hindsight=True, **options)


def test_each_policy_is_charged_for_its_checks_and_its_wrong_fixes():
    wasted = run(history(10), history(1)).wasted_cost
    assert dict(wasted) == {
        "repaired": 6,
        "next_step": 1,
        "fixed_checks": 1,
        "all_known": 0,
        "commonest_cause": pytest.approx((2 * 10 + 20) / 6),
    }


def test_a_cause_that_the_past_lacks_is_charged_for_every_known_fix():
    new = [{"scene": "cooling", "text": "alarm", "conditions": {"code": "x"}, "cause": "frost"}]
    wasted = run(history(10), new).wasted_cost
    assert (wasted.commonest_cause, wasted.all_known, wasted.fixed_checks) == (30, 30, 30)
    assert wasted.next_step == 31


def test_a_condition_that_the_case_lacks_is_an_empty_check():
    wasted = run(history(10), [{"scene": "cooling", "text": "alarm", "cause": "clog"}]).wasted_cost
    assert (wasted.next_step, wasted.fixed_checks) == (11, 10)


def test_the_repairs_are_shared_among_the_scenes():
    result = run(history(10) + history(20, scene="boiler"), repairs=9)
    assert [scene.wasted_cost.repaired for scene in result.scenes] == [6, 3]
    assert result.wasted_cost.repaired == 9
    assert to_html(result).count("Following next_step") == 3


def test_repairs_can_be_left_out():
    assert run(history(2), repairs=0).wasted_cost is None
    assert run(history(1), replay=True).wasted_cost is None
    with pytest.raises(InvalidInputError, match="0 for none"):
        run(history(2), repairs=-1)


def test_cases_are_taken_from_the_whole_span():
    assert evenly_spaced(range(7), 4) == [0, 1, 3, 5]
    assert evenly_spaced(range(2), 4) == [0, 1]


def test_the_command_shows_the_wasted_cost(tmp_path, monkeypatch):
    monkeypatch.setenv("CASEGRAPH_EMBEDDER", "none")
    write_lines(tmp_path / "past.jsonl", history(10))
    command = ["evaluate", str(tmp_path / "past.jsonl"), "--repairs", "5"]
    assert "mean over 5 cases" in CliRunner().invoke(app, command).stdout
    printed = CliRunner().invoke(app, [*command, "--json"]).stdout
    assert json.loads(printed)["wasted_cost"]["next_step"] == 1
