import signal
import subprocess
import sys
from datetime import UTC, datetime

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
    assert {name: state.ok for name, state in done.items()} == dict.fromkeys(JOBS.keys() - {"refit"}, True)
    assert first.run_due() == second.run_due() == {}
    assert (first.statuses()[0].result, first.statuses()[0].next_run.hour) == ("1 archived, 0 restored", 2)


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


def test_a_failure_is_recorded_and_a_stopped_job_stays_due(embedded, monkeypatch):
    embedded._clock = clock = FakeClock()
    runner = Runner(embedded)
    runner.run_due()
    clock.advance(days=1)
    monkeypatch.setitem(JOBS, "rebalance", lambda *_: 1 / 0)
    monkeypatch.setitem(JOBS, "compact", lambda memory, progress: (runner.stopping.set(), progress("", 0, 0)))
    assert {name: state.ok for name, state in runner.run_due().items()} == {"rebalance": False, "compact": False}
    assert [each.next_run <= clock() for each in runner.statuses()[:2]] == [False, True]


@pytest.mark.parametrize(
    ("days", "day"), [("* * 0", 7), ("* * 7", 7), ("* * 1-5", 1), ("* * fri-sun", 5), ("20 * 3", 3)]
)
def test_days_are_counted_as_cron_counts_them(days, day):
    trigger = trigger_of(load_settings(sweep_cron=f"0 3 {days}"), "sweep")
    assert trigger.get_next_fire_time(None, datetime(2026, 6, 1, tzinfo=UTC)).day == day
    with pytest.raises(InvalidInputError, match="sweep_cron"):
        trigger_of(load_settings(sweep_cron=f"0 25 {days}"), "sweep")


SIGNALLED_ON_ANOTHER_THREAD = """
import os, runpy, signal, threading
def take():
    if os.read(0, 1):
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
threading.Thread(target=take, daemon=True).start()
runpy.run_module("casegraph", run_name="__main__")
"""


@pytest.mark.parametrize("taker", ["any thread", "another thread"])
def test_the_daemon_makes_up_a_missed_run_beside_other_processes_and_stops_on_sigterm(new_place, taker):
    place = new_place()
    memory = place.open(embedder="none", clock=FakeClock(datetime(2020, 1, 1, tzinfo=UTC)))
    memory.import_cases([{"text": "leak", "cause": "seal"}])
    Runner(memory).run_due()
    program = ["-m", "casegraph"] if taker == "any thread" else ["-c", SIGNALLED_ON_ANOTHER_THREAD]
    options = dict(env=place.environment(), stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, *program, "jobs", "run", "--all-tenants"], **options) as daemon:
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
