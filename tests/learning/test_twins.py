"""One event may leave many near-identical episodes. All of them here are synthetic."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from casegraph.learning.twins import twin_groups

SENSORS = [f"sensor_{number}" for number in range(12)]


def readings(draw, events, copies, noise=0.02):
    centres = draw.normal(size=(events, len(SENSORS)))
    centres[:, 0] += np.arange(events) % 3
    rows = np.repeat(centres, copies, axis=0)
    rows += noise * draw.normal(size=rows.shape)
    return [dict(zip(SENSORS, row.tolist(), strict=True)) for row in rows]


def described(conditions=None, text="", cause="wear", time=None):
    return SimpleNamespace(text=text, conditions=conditions or {}, cause=cause, time=time)


def detailed_text(event):
    return " ".join(f"{part}{event}" for part in "vwxyz")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("copies", [1, 2, 7])
def test_the_copies_of_each_event_and_no_others_share_a_group(seed, copies):
    rows = readings(np.random.default_rng(seed), 40, copies)
    by_event = twin_groups([described(row) for row in rows]).reshape(40, copies)
    assert (by_event == by_event[:, :1]).all()
    assert len(set(by_event[:, 0])) == 40


def test_separate_incidents_may_agree_in_a_few_words():
    texts = ["disk full", "pump trips", "link down"] * 10
    assert len(set(twin_groups([described(text=text) for text in texts]))) == len(texts)


def test_a_detailed_text_that_is_repeated_is_one_event():
    texts = [detailed_text(event) for event in range(10)] * 3
    assert len(set(twin_groups([described(text=text) for text in texts]))) == 10


@pytest.mark.parametrize(("hours_apart", "events"), [(0.5, 10), (24, 30)])
def test_the_same_alert_on_another_day_is_another_incident(hours_apart, events):
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hours_apart * n) for n in range(3)]
    alerts = [described(text=detailed_text(n), time=time) for n in range(10) for time in times]
    assert len(set(twin_groups(alerts))) == events


def test_causes_that_always_look_the_same_are_not_events():
    alerts = [described(text=detailed_text(n), cause=f"cause {n}") for n in range(10)] * 3
    assert len(set(twin_groups(alerts))) == len(alerts)


@pytest.mark.parametrize("repeats", [10, 40])
def test_an_alert_with_several_causes_keeps_their_rates(embedded, repeats):
    embedded.import_cases(
        {
            "id": f"{n}-{at}",
            "text": detailed_text(n),
            "cause": f"{'usual' if at % 10 else 'rare'} {n}",
        }
        for at in range(repeats)
        for n in range(5)
    )
    leader = embedded.diagnose(detailed_text(0)).causes[0]
    assert leader.cause == "usual 0"
    assert leader.probability == pytest.approx(0.9, abs=0.15)


def test_repeats_change_neither_confidence_nor_abstentions(new_place):
    questions = readings(np.random.default_rng(1), 60, 1)

    def answers(copies):
        memory = new_place().open()
        rows = readings(np.random.default_rng(0), 60, copies)
        memory.import_cases(
            {"conditions": row, "cause": f"fault {at // copies % 3}"} for at, row in enumerate(rows)
        )
        found = [memory.diagnose(conditions=question) for question in questions]
        confidence = np.mean([each.causes[0].probability for each in found])
        return confidence, np.mean([each.abstained for each in found])

    assert answers(5) == pytest.approx(answers(1), abs=0.07)
