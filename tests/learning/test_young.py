"""A scene's probabilities are honest from its first case. All the data here is synthetic."""

import random
from statistics import fmean

import numpy as np
import pytest

from casegraph.learning.fitting.folds import folds
from casegraph.learning.model.novelty import strangeness, unseen_share
from casegraph.learning.model.stack import Sharpness

CAUSES = 8
SENSORS = 30
SHIFTS = (2, 4, 8, 16)
"""From a scene that a few cases teach next to nothing, to a plain one."""


def noisy_case(draw, shift):
    """Each cause shifts one sensor of many, by so many standard deviations."""
    cause = draw.randrange(CAUSES)
    sensors = {f"s{at}": draw.gauss(shift if at == cause else 0, 1) for at in range(SENSORS)}
    return {"conditions": sensors, "cause": f"cause {cause}"}


def overstatement(memory, size):
    """The first probability less accuracy, over hard and easy scenes of so many cases."""
    draw = random.Random(size)
    gaps = []
    for number, shift in enumerate(SHIFTS * 4):
        scene = f"plant {size} {number}"
        memory.import_cases([noisy_case(draw, shift) | {"scene": scene} for _ in range(size)])
        for _ in range(25):
            case = noisy_case(draw, shift)
            first = memory.diagnose(scene=scene, conditions=case["conditions"], k=1).causes[0]
            gaps.append(first.probability - (first.cause == case["cause"]))
    return fmean(gaps)


def test_the_first_probability_matches_accuracy_from_the_first_case(embedded):
    gaps = [overstatement(embedded, size) for size in (1, 3, 10)]
    assert fmean(gaps) == pytest.approx(0, abs=0.05)
    # One size's few draws have a standard error of about 0.025.
    assert gaps == pytest.approx([0, 0, 0], abs=0.1)


def test_a_repeat_is_recognised_where_no_cause_has_yet_recurred(embedded):
    causes = {
        "printer jams on thick paper": "worn roller",
        "vpn drops hourly": "short lease",
        "disk is full": "unrotated logs",
        "emails bounce": "bad record",
    }
    embedded.import_cases({"text": text, "cause": cause} for text, cause in causes.items())
    for text, cause in causes.items():
        repeat = embedded.diagnose(text)
        assert (repeat.causes[0].cause, repeat.abstained) == (cause, False)
        assert repeat.causes[0].probability > 0.6
    assert embedded.diagnose("coffee machine leaks").unseen > 0.75


@pytest.mark.parametrize(("cases", "seen_once"), [(1, 1), (10, 4), (500, 500), (100_000, 0)])
def test_the_chance_of_a_new_cause_never_falls_as_an_incident_gets_stranger(cases, seen_once):
    chances = [unseen_share(strange, cases, seen_once) for strange in np.linspace(-10, 10, 81)]
    assert chances == sorted(chances)
    assert 0 < chances[0] < 0.01
    assert 0.75 < chances[-1] < 1


def test_a_lead_over_rivals_counts_only_until_the_model_can_be_trusted():
    def strange(trust, lead):
        return strangeness(doubt=0, trust=trust, own=1, lead=lead, nearest=1)

    assert strange(trust=0, lead=0.8) < strange(trust=0, lead=0)
    assert strange(trust=1, lead=0.8) == strange(trust=1, lead=0)


@pytest.mark.parametrize("seed", range(5))
def test_folds_ask_each_cause_in_runs_from_the_latest_back(seed):
    labels = np.random.default_rng(seed).geometric(0.3, 80) - 1
    found = list(folds(labels))
    for cause, size in enumerate(np.bincount(labels)):
        asked = [at for fold in reversed(found) for at in fold.asked if labels[at] == cause]
        assert asked == (np.flatnonzero(labels == cause).tolist() if size > 1 else [])
    for fold in found:
        assert set(labels[fold.taught]) == set(labels)


@pytest.mark.parametrize("sharpness", [Sharpness(), Sharpness(0.4, 2.7), Sharpness(2.7, 0.4)])
def test_sharpness_keeps_the_order_of_causes_and_their_ties(sharpness):
    first, tied, third, last = sharpness.probabilities(np.array([2.0, 2.0, 1.9, -1.0]))
    assert first == tied > third > last > 0
    assert first + tied + third + last == pytest.approx(1)
