import random

import pytest

from casegraph.api import compact
from casegraph.api.cli.diagnosis_views import show_diagnosis
from casegraph.diagnosis.results import Diagnosis, LikelyCause, NextCheck, Step
from casegraph.learning.results import CheckResult


def long_tailed(rare):
    """Synthetic: 120 cases of four causes, and `rare` more that look alike but have their own."""
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnop", k=6)) for _ in range(1200)]
    cases = []
    for number in range(120 + rare):
        kind = number % 4
        text = draw.sample(words[kind * 10 : kind * 10 + 10], 6) + draw.sample(words[40:], 10)
        cause = f"common {kind}" if number < 120 else f"rare {number}"
        cases.append({"text": " ".join(text), "cause": cause, "scene": "plant"})
    return cases


@pytest.mark.parametrize("rare", [40, 400])
def test_a_cause_that_happened_once_is_named_from_half_its_words(embedded, rare):
    cases = long_tailed(rare)
    embedded.import_cases(cases)
    for case in cases[120 :: rare // 20]:
        found = embedded.diagnose(" ".join(case["text"].split()[::2]), k=1000)
        first, second, *_ = found.causes
        assert first.cause == case["cause"]
        assert second.probability > 0.001
        assert found.unseen + sum(each.probability for each in found.causes) == pytest.approx(1)


def test_a_check_that_finds_nothing_is_shown_in_words(capsys):
    nothing = CheckResult(result=None, chance=1, cause="wear", probability=1)
    cause = LikelyCause(
        cause="wear", probability=1, precedents=("a",), actions=(), supporting=(), opposing=()
    )
    check = NextCheck(condition="leak", bits=1, cost=1, results=(nothing,))
    step = Step(kind="check", name="leak", reason="It tells them apart.", chance=1)
    found = Diagnosis(scene="plant", causes=(cause,), next_step=step, next_checks=(check,))
    show_diagnosis(found)
    assert "nothing found -> wear" in capsys.readouterr().out
    (reply,) = compact.diagnosis(found)["next_checks"]
    assert reply["results"] == [{"if": "nothing found", "then": "wear"}]
