"""First diagnoses are kept, and judged by the causes as they stand."""

import random
from datetime import timedelta

import numpy as np
import pytest
from browsing import LOOPBACK, new_token
from fastapi.testclient import TestClient

from casegraph.api.http.app import create_app
from casegraph.audit.periods import DAY, MOST_PERIODS, Periods, date_of
from casegraph.errors import InvalidInputError, NotFoundError

TEXTS = {"drift": "the reading stays flat", "cavitation": "the pump rattles loudly"}


def teach(memory):
    cases = [{"text": text, "cause": cause} for cause, text in TEXTS.items()] * 12
    numbered = [case | {"text": f"{case['text']} {at}"} for at, case in enumerate(cases)]
    memory.import_cases(numbered, scene="cooling")


def diagnosed(memory, id, looks_like, **options):
    episode = memory.start(TEXTS[looks_like], scene="cooling", id=id, **options)
    diagnosis = episode.diagnose()
    assert (diagnosis.causes[0].cause, diagnosis.abstained) == (looks_like, False)
    return episode


def score(memory):
    right = memory.quality().right
    return right.count, right.total


def test_only_the_first_diagnosis_before_any_confirmation_counts(memory):
    teach(memory)
    missed = diagnosed(memory, "missed", "drift")
    missed.rule_out("drift")
    assert missed.diagnose().causes[0].cause == "cavitation"
    assert score(memory) == (0, 0)
    missed.resolve("cavitation")

    late = memory.start(TEXTS["drift"], scene="cooling")
    late.resolve("drift")
    late.diagnose()
    late.reopen()
    late.diagnose()
    late.resolve("drift")

    briefed = memory.start(TEXTS["drift"], scene="cooling")
    memory.context(briefed)
    briefed.resolve("drift")

    quality = memory.quality()
    assert (quality.diagnosed, score(memory)) == (2, (1, 2))
    assert [(each.id, each.named, each.cause) for each in quality.misses] == [
        ("missed", "drift", "cavitation")
    ]
    assert sum(band.right.total for band in quality.calibration) == 2


def test_the_verdict_follows_corrections_merges_renames_and_tiers_until_erasure(place, memory):
    teach(memory)
    episode = diagnosed(memory, "one", "drift")
    episode.resolve("drift")
    assert score(memory) == (1, 1)
    episode.resolve("stuck sensor")
    assert score(memory) == (0, 1)
    memory.causes.merge("cooling", ["drift"], "stuck sensor")
    assert score(memory) == (1, 1)
    memory.causes.merge("cooling", ["stuck sensor"], "bad sensor")
    memory.rename_scene("cooling", "plant")
    memory.tiers.sweep()
    assert score(memory) == (1, 1)
    assert place.open().quality() == memory.quality()
    memory.causes.split("plant", ["drift"])
    assert memory.quality("plant").misses[0].named == "drift"

    memory.erase(episode="one")
    assert score(memory) == (0, 0)
    assert memory.parts.store.notes(memory.tenant, "first-diagnosis") == {}


def test_an_abstention_is_neither_right_nor_wrong(embedded):
    episode = embedded.start("never seen", scene="new")
    episode.diagnose()
    episode.resolve("drift")
    quality = embedded.quality()
    assert (quality.diagnosed, quality.abstained, quality.right.value) == (1, 1, None)
    assert quality.misses == ()


def test_steps_and_time_run_to_the_fix_and_leave_out_what_was_retracted(embedded):
    began = embedded.parts.clock() - timedelta(days=10)
    episode = embedded.start("alarm", scene="cooling", time=began)
    episode.check("flow", 3, time=began)
    episode.retract(episode.check("noise", 1, time=began).id, time=began)
    episode.attempt("Restart", worked=False, time=began + timedelta(minutes=5))
    episode.attempt("Recalibrate", worked=True, time=began + timedelta(minutes=20))
    episode.check("flow", 9)
    episode.resolve("drift")
    embedded.import_cases([{"text": "row", "cause": "drift", "action": "Wait"}], scene="cooling")
    quality = embedded.quality(days=30)
    assert (quality.fixed, quality.steps_to_fix, quality.seconds_to_fix) == (1, 3, 1200)
    (period,) = [each for each in quality.periods if each.fixed]
    assert period.since <= began.date() <= period.until
    assert embedded.quality(days=7).fixed == 0
    with pytest.raises(InvalidInputError, match="days"):
        embedded.quality(days=0)
    with pytest.raises(NotFoundError, match="cooling"):
        embedded.quality("coolin")


def test_every_day_falls_in_the_period_whose_dates_hold_it():
    chance = random.Random(0)
    for _ in range(100):
        first = chance.randrange(-500, 500)
        periods = Periods(first, first + chance.randrange(400))
        dates = periods.dates()
        assert len(dates) == periods.size <= MOST_PERIODS
        days = np.arange(first, periods.last_day + 1)
        for day, number in zip(days.tolist(), periods.of(days * DAY + 1), strict=True):
            since, until = dates[number]
            assert since <= date_of(day) <= until


def test_a_diagnosis_over_http_is_kept_and_reported_there(embedded):
    teach(embedded)
    headers = {"Authorization": f"Bearer {new_token(embedded, 'reader')}"}
    episode = embedded.start(TEXTS["drift"], scene="cooling", id="one")
    with TestClient(create_app(embedded), base_url=f"http://{LOOPBACK}", headers=headers) as web:
        assert web.post("/v1/episodes/one/diagnose", json={}).status_code == 200
        episode.resolve("cavitation")
        assert [miss["id"] for miss in web.get("/v1/quality").json()["misses"]] == ["one"]
        profile = web.get("/v1/causes/profile", params={"cause": "Cavitation"}).json()
        assert (profile["name"], profile["episodes"]) == ("cavitation", 13)
