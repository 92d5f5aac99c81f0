"""When a breaker opens, and how soon it closes."""

import random
from contextlib import suppress

import pytest

from casegraph.core.guarding import Breaker
from casegraph.errors import StoreUnavailableError


class Server:
    """Behind a breaker, on a clock that the test moves."""

    def __init__(self):
        self.now = 0.0
        self.reached = 0
        self.breaker = Breaker("X", 0.5, 60, lambda: self.now)

    def call(self, error=None):
        with suppress(StoreUnavailableError, LookupError), self.breaker.passing():
            self.reached += 1
            if error:
                raise error("no")
        return self.breaker.state

    def fail_for(self, seconds, step):
        end = self.now + seconds
        while self.now < end:
            self.call(StoreUnavailableError)
            self.now += step


def test_it_opens_at_half_and_a_refusal_is_no_failure():
    server = Server()
    errors = [LookupError] * 3 + [StoreUnavailableError] * 3
    assert [server.call(error) for error in errors] == ["closed"] * 5 + ["open"]


def test_one_probe_goes_through_at_a_time():
    server = Server()
    server.fail_for(1, step=0.1)
    server.now += 1
    breaker = server.breaker
    with (
        breaker.passing(),
        pytest.raises(StoreUnavailableError, match="left alone"),
        breaker.passing(),
    ):
        pass
    assert breaker.state == "closed"


def test_an_outage_is_lengthened_by_a_quarter_at_most():
    draw = random.Random(0)
    server = Server()
    for seconds in [4, *(10 ** draw.uniform(0, 4) for _ in range(40))]:
        server.fail_for(seconds, step=seconds / 200)
        assert server.breaker.state != "closed"
        server.now += min(max(0.5, seconds / 4), 60)
        assert server.call() == "closed"


def test_a_long_outage_is_probed_seldom():
    server = Server()
    server.fail_for(600, step=0.1)
    assert server.reached < 50
