"""Deadlines and circuit breakers for calls to servers."""

from casegraph.core.guarding.breaker import Breaker
from casegraph.core.guarding.deadline import about_to_commit
from casegraph.core.guarding.guard import Guard, Pace

__all__ = ["Breaker", "Guard", "Pace", "about_to_commit"]
