"""Histories in which people recorded only what they noticed. All of them are synthetic."""

import random

import pytest

from casegraph.errors import InvalidInputError

SIGNS = {"bearing": "noise", "seal": "puddle", "motor": "smell"}


def investigate(memory, count, seed=0):
    """Each looks for signs until it finds its own. The value that is found says nothing."""
    draw = random.Random(seed)
    for cause in list(SIGNS) * count:
        episode = memory.start("Pump trips", scene="pumps")
        for sign in draw.sample(list(SIGNS.values()), len(SIGNS)):
            episode.check(sign, True if sign == SIGNS[cause] else None)
            if sign == SIGNS[cause]:
                break
        episode.resolve(cause)


def chance_of(cause, diagnosis):
    return next(each.probability for each in diagnosis.causes if each.cause == cause)


def test_a_check_is_a_step_that_adds_its_condition(memory):
    episode = memory.start("5xx rate is high", scene="checkout")
    episode.check("db_pool", 0.98, how="max(db_pool_used_ratio)")
    episode.check("heap_dump", None)
    _, found, empty = memory.get(episode.id).decisions
    assert (found.text, found.decision_type) == ("max(db_pool_used_ratio)", "check")
    assert (found.added, found.empty) == (("db_pool",), ())
    assert (empty.text, empty.empty) == ("Check heap_dump", ("heap_dump",))
    assert empty.conditions == {"db_pool": 0.98}


def test_a_check_that_is_repeated_with_its_id_is_stored_once(embedded):
    episode = embedded.start("5xx rate is high")
    for _ in range(2):
        episode.check("heap_dump", None, id="look-1")
    assert len(embedded.get(episode.id).decisions) == 2


@pytest.mark.parametrize("value", [None, 1])
def test_a_check_needs_a_name(embedded, value):
    episode = embedded.start("5xx rate is high")
    with pytest.raises(InvalidInputError):
        episode.check("", value)
    assert len(embedded.get(episode.id).decisions) == 1


def test_a_later_find_replaces_an_empty_check(embedded):
    episode = embedded.start("5xx rate is high")
    episode.check("heap_dump", None)
    episode.check("Heap_Dump", "leak")
    assert embedded.get(episode.id).empty_checks == ()


def test_checks_after_the_confirmation_teach_nothing(embedded):
    episode = embedded.start("5xx rate is high")
    episode.check("db_pool", None)
    episode.resolve("leak")
    episode.check("heap_dump", None)
    episode.check("patched", True)
    assert embedded.get(episode.id).findings_when_confirmed() == ({}, {"db_pool": 1})


def test_that_a_condition_was_recorded_is_evidence(embedded):
    investigate(embedded, 20)
    for cause, sign in SIGNS.items():
        assert chance_of(cause, embedded.diagnose(scene="pumps", conditions={sign: True})) > 0.8


def test_checks_that_find_nothing_point_to_the_cause_that_is_left(embedded):
    investigate(embedded, 20)
    episode = embedded.start("Pump trips", scene="pumps")
    assert chance_of("motor", episode.diagnose()) < 0.5
    episode.check("noise", None)
    episode.check("puddle", None)
    diagnosis = episode.diagnose()
    assert chance_of("motor", diagnosis) > 0.6
    assert not {"noise", "puddle"} & {check.condition for check in diagnosis.next_checks}


@pytest.mark.parametrize("found", ["wet", 5.0])
def test_a_check_that_is_still_to_be_made_is_not_one_that_found_nothing(embedded, found):
    for cause in ["seal", "cavitation"] * 30:
        episode = embedded.start("Pump pressure low")
        episode.check("leak", found if cause == "seal" else None)
        episode.resolve(cause)
    episode = embedded.start("Pump pressure low")
    diagnosis = episode.diagnose()
    assert chance_of("cavitation", diagnosis) == pytest.approx(0.5, abs=0.1)
    assert diagnosis.next_checks[0].condition == "leak"
    episode.check("leak", None)
    assert chance_of("cavitation", episode.diagnose()) > 0.9
