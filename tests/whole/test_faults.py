"""Each operation is stopped at each of its steps: by SIGKILL, a failing call and a lost reply."""

import errno
import os
import sys
from contextlib import suppress

import pytest
from faults import (
    CALLS,
    LATER,
    OPERATIONS,
    At,
    contents,
    files_on_disk,
    holding_marker,
    hooked,
    killed_at,
    opened,
    prepare,
)
from support import FakeClock

from casegraph.errors import OutcomeUnknownError, StoreError, StoreUnavailableError

pytestmark = pytest.mark.parametrize("operation", OPERATIONS)
HOT_COLD_FILES = {
    "archive": (0, 2, 1),
    "restore": (1, 1, 1),
    "compact": (0, 3, 1),
    "sweep": (0, 3, 1),
    "erase": (0, 1, 1),
}


class Trial:
    """A fresh tenant, ready for the operation."""

    def __init__(self, place, operation):
        self.place, self.operation, self.clock = place, operation, FakeClock()
        self.memory = opened(place, clock=self.clock)
        prepare(self.memory, operation)
        self.before = contents(self.memory)
        self.after = [each for each in self.before if operation != "erase" or each[0] == "b"]
        self.clock.now = LATER

    def run(self):
        OPERATIONS[self.operation](self.memory)

    def assert_sound(self):
        assert self.memory.verify().problems == ()
        assert contents(self.memory) in (self.before, self.after)

    def assert_converges(self):
        self.run()
        if self.operation == "erase":
            assert holding_marker(self.memory) == []
        self.clock.advance(days=1)
        assert self.memory.tiers.sweep().erasures_finished == 0
        found = self.memory.verify()
        assert (found.problems, found.notes, contents(self.memory)) == ((), (), self.after)
        assert (found.hot, found.cold, found.files) == HOT_COLD_FILES[self.operation]
        assert len(files_on_disk(self.memory)) == found.files


@pytest.fixture
def trials(place, new_place, operation):
    """Yields each step with its number and a trial of its own."""

    def each(steps):
        assert steps
        for number, step in enumerate(steps):
            own = new_place(place.store)
            yield number, step, Trial(own, operation)
            own.close()

    return each


def steps_of(trial, names, prefix):
    trace = At(-1, None, prefix)
    with hooked(trial.memory, trace, names):
        trial.run()
    return trace.steps


@pytest.mark.skipif(sys.platform == "win32", reason="It needs SIGKILL and fork.")
def test_a_kill_at_every_step_and_another_during_recovery(place, trials, operation):
    _, steps = killed_at(Trial(place, operation).place, operation, sys.maxsize)
    second_kills = 0
    for number, _, trial in trials(steps):
        assert killed_at(trial.place, operation, number) == (True, steps[: number + 1])
        trial.assert_sound()
        second_kills += killed_at(trial.place, operation, number // 2 + 1)[0]
        trial.assert_sound()
        trial.assert_converges()
    assert second_kills


def test_every_call_fails_in_turn(place, trials, operation):
    def fail(step):
        if step.split()[1] in ("put", "delete", "open", "version", "list"):
            code = errno.ENOSPC if step == "before put" else errno.EIO
            raise OSError(code, os.strerror(code))
        raise StoreUnavailableError("The connection was lost.")

    for number, step, trial in trials(steps_of(Trial(place, operation), CALLS, "before")):
        hook = At(number, fail, "before")
        with hooked(trial.memory, hook, CALLS), suppress(StoreError):
            trial.run()
        assert hook.reached == step
        trial.assert_sound()
        trial.assert_converges()


def test_every_commit_lands_and_its_reply_is_lost(place, trials, operation):
    def lose(step):
        raise OutcomeUnknownError("The reply was lost.")

    for number, step, trial in trials(steps_of(Trial(place, operation), ["transact"], "after")):
        hook = At(number, lose, "after")
        with hooked(trial.memory, hook, ["transact"]), suppress(OutcomeUnknownError):
            trial.run()
        assert hook.reached == step
        trial.assert_sound()
        trial.assert_converges()
