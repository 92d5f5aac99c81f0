import random
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from support import FakeClock

from casegraph.errors import ConflictError, InvalidInputError
from casegraph.jobs.catalog import JOBS
from casegraph.jobs.runner import Runner
from casegraph.jobs.schedules import trigger_of
from casegraph.settings import load_settings


def test_missed_runs_are_made_up_once_by_one_runner(place):
    clock = FakeClock()
    memory = place.open(clock=clock, refit_cron="off")
    memory.import_cases([{"text": "leak", "cause": "seal", "time": "2020-01-01"}])
    first, second = Runner(memory), Runner(place.open(clock=clock, refit_cron="off"))
    assert first.run_due() == {}
    clock.advance(days=9)
    done = second.run_due()
    assert {name: state.ok for name, state in done.items()} == dict.fromkeys(
        JOBS.keys() - {"refit", "llm"}, True
    )
    assert first.run_due() == second.run_due() == {}
    assert (first.statuses()[0].result, first.statuses()[0].next_run.hour) == (
        "1 archived, 0 restored",
        2,
    )


def test_a_lease_keeps_others_out_until_it_runs_out(place, monkeypatch):
    clock = FakeClock()
    first, second = (Runner(place.open(clock=clock)) for _ in range(2))

    def slow(memory, progress):
        monkeypatch.setitem(JOBS, "compact", lambda *_: "second")
        with pytest.raises(ConflictError):
            second.once("compact")
        clock.advance(minutes=3)
        assert second.once("compact").ok
        return "first"

    monkeypatch.setitem(JOBS, "compact", slow)
    assert first.once("compact").result == "first"
    assert first.statuses()[1].result == "second"


def test_a_failure_is_recorded_and_a_stopped_job_stays_due(new_place, monkeypatch):
    clock = FakeClock()
    runner = Runner(new_place().open(clock=clock))
    runner.run_due()
    clock.advance(days=1)
    monkeypatch.setitem(JOBS, "rebalance", lambda *_: 1 / 0)
    monkeypatch.setitem(
        JOBS, "compact", lambda memory, progress: (runner.stopping.set(), progress("", 0, 0))
    )
    assert {name: state.ok for name, state in runner.run_due().items()} == {
        "rebalance": False,
        "compact": False,
    }
    assert [each.next_run <= clock() for each in runner.statuses()[:2]] == [False, True]


@pytest.mark.parametrize(
    ("days", "day"), [("* * 0", 7), ("* * 7", 7), ("* * 1-5", 1), ("* * fri-sun", 5), ("20 * 3", 3)]
)
def test_days_are_counted_as_cron_counts_them(days, day):
    trigger = trigger_of(load_settings(sweep_cron=f"0 3 {days}"), "sweep")
    assert trigger.get_next_fire_time(None, datetime(2026, 6, 1, tzinfo=UTC)).day == day
    with pytest.raises(InvalidInputError, match="sweep_cron"):
        trigger_of(load_settings(sweep_cron=f"0 25 {days}"), "sweep")


def test_a_tick_with_the_clock_a_year_ahead_stops_no_job(place):
    clock = FakeClock()
    runner = Runner(place.open(clock=clock, llm=lambda *_: {"items": []}))
    runner.run_due()
    clock.advance(days=365)
    runner.run_due()
    clock.advance(days=-365)
    assert {(job.ok, job.next_run) for job in runner.statuses()} == {(None, clock.now)}
    assert runner.run_due().keys() == JOBS.keys()
    assert runner.run_due() == {}


def test_a_lease_from_the_future_keeps_nobody_out(new_place, monkeypatch):
    place = new_place()
    ahead = Runner(place.open(clock=FakeClock(datetime(2030, 1, 1, tzinfo=UTC))))
    right = Runner(place.open(clock=FakeClock()))

    def slow(memory, progress):
        monkeypatch.setitem(JOBS, "compact", lambda *_: "taken over")
        return right.once("compact").result

    monkeypatch.setitem(JOBS, "compact", slow)
    assert ahead.once("compact").result == "taken over"


MONTHS = ["", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]


def random_field(rng, lowest, highest, names=()):
    """A field's text and the values that it means, made side by side, so nothing is parsed."""

    def spelled(number):
        return names[number].title() if number < len(names) and rng.random() < 0.5 else str(number)

    items, meant = [], set()
    for _ in range(rng.choice([1, 1, 2, 3])):
        first, last = sorted(rng.randint(lowest, highest) for _ in range(2))
        step = rng.choice([1, 2, 3, 7])
        text, numbers = rng.choice(
            [
                ("*", range(lowest, highest + 1)),
                (f"*/{step}", range(lowest, highest + 1, step)),
                (spelled(first), [first]),
                (f"{spelled(first)}-{spelled(last)}", range(first, last + 1)),
                (f"{spelled(first)}-{spelled(last)}/{step}", range(first, last + 1, step)),
            ]
        )
        items.append(text)
        meant.update(numbers)
    return ",".join(items), meant


def times_by_hand(fields, start):
    (_, minutes), (_, hours), (day_text, days), (_, months), (weekday_text, weekdays) = fields
    needs = all if day_text.startswith("*") or weekday_text.startswith("*") else any
    for offset in range(366 * 30):
        date = start + timedelta(days=offset)
        on_weekday = bool({date.isoweekday(), date.isoweekday() % 7} & weekdays)
        if date.month in months and needs([date.day in days, on_weekday]):
            yield date.replace(hour=min(hours), minute=min(minutes))


def test_any_schedule_fires_when_a_plain_reading_says():
    rng = random.Random(13)
    for _ in range(300):
        ranges = [(0, 59), (0, 23), (1, 31), (1, 12, MONTHS), (0, 7, WEEKDAYS)]
        fields = [random_field(rng, *each) for each in ranges]
        schedule = " ".join(text for text, _ in fields)
        trigger = trigger_of(load_settings(sweep_cron=schedule), "sweep")
        midnight = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=rng.randrange(365))
        for _, expected in zip(range(8), times_by_hand(fields, midnight), strict=False):
            assert trigger.get_next_fire_time(None, midnight) == expected, schedule
            midnight = expected.replace(hour=0, minute=0) + timedelta(days=1)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("@hourly", "2026-06-01T01:00"),
        ("@DAILY", "2026-06-02T00:00"),
        ("@weekly", "2026-06-07T00:00"),
        ("@monthly", "2026-07-01T00:00"),
        ("@yearly", "2027-01-01T00:00"),
        ("0 0 2 jan-dec/3 *", "2026-07-02T00:00"),
        ("0 0 * * sun-sun", "2026-06-07T00:00"),
        ("0 0 30 feb mon", "2027-02-01T00:00"),
        ("5/20 * * * *", "2026-06-01T00:05"),
    ],
)
def test_nicknames_and_odd_schedules_are_read_as_cron_reads_them(schedule, expected):
    trigger = trigger_of(load_settings(sweep_cron=schedule), "sweep")
    due = trigger.get_next_fire_time(None, datetime(2026, 6, 1, 0, 1, tzinfo=UTC))
    assert f"{due:%Y-%m-%dT%H:%M}" == expected


@pytest.mark.parametrize(
    "schedule",
    [
        *("0 0 * * 1,fri-mon", "0 22-2 * * *", "0 0 * nov-feb *", "0 0 30 2 *", "*/0 * * * *"),
        *("@reboot", " ", "0 0 * *", "0 0 L * *", "0 0 * * 8", "0 0 * * 1,", "0 0 * * mon#2"),
    ],
)
def test_a_schedule_that_crons_disagree_on_or_never_run_is_refused(schedule):
    with pytest.raises(InvalidInputError, match="sweep_cron"):
        trigger_of(load_settings(sweep_cron=schedule), "sweep")


SIGNALLED_ON_ANOTHER_THREAD = """
import os, runpy, signal, threading
def take():
    if os.read(0, 1):
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
threading.Thread(target=take, daemon=True).start()
runpy.run_module("casegraph", run_name="__main__")
"""


@pytest.mark.parametrize("taker", ["any thread", "another thread"])
def test_the_daemon_makes_up_a_missed_run_beside_other_processes_and_stops_on_sigterm(
    new_place, taker
):
    place = new_place()
    memory = place.open(embedder="none", clock=FakeClock(datetime(2020, 1, 1, tzinfo=UTC)))
    memory.import_cases([{"text": "leak", "cause": "seal"}])
    Runner(memory).run_due()
    program = ["-m", "casegraph"] if taker == "any thread" else ["-c", SIGNALLED_ON_ANOTHER_THREAD]
    options = dict(
        env=place.environment(), stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    with subprocess.Popen(
        [sys.executable, *program, "jobs", "run", "--all-tenants"], **options
    ) as daemon:
        try:
            assert any("rebalance: 1 archived" in line for line in daemon.stderr)
            assert memory.recall("leak")[0].tier == "cold"
            if taker == "any thread":
                daemon.send_signal(signal.SIGTERM)
            assert daemon.communicate("x", timeout=60)[1].endswith("Stopped.\n")
        finally:
            daemon.kill()
    assert daemon.returncode == 0
    assert not any(job["running"] for job in place.json("jobs", "list")[0]["jobs"])
