"""Deadlines and circuit breakers for calls to servers."""

from casegraph.guarding.breaker import Breaker
from casegraph.guarding.deadline import about_to_commit
from casegraph.guarding.guard import Guard, Pace

__all__ = ["Breaker", "Guard", "Pace", "about_to_commit"]
