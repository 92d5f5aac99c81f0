"""The team's own rules: one that was tightened, and one on trial."""

from functools import partial

from casegraph.api.demo_history.calendar import Event
from casegraph.memory import Memory

_BUSY_FAILURE = {
    "id": "fails_under_load",
    "description": "A fix failed while the shop was busy.",
    "scenes": ["shop"],
    "when": "success == false and conditions.requests_per_s > 1000",
    "suggestion": '"{decision}" failed at {conditions.requests_per_s:.0f} requests a second. '
    "Look at the database's connections first.",
    "severity": 0.6,
    "examples": {
        "fires": [{"success": False, "conditions": {"requests_per_s": 1500}}],
        "silent": [{"success": False, "conditions": {"requests_per_s": 800}}],
    },
}
_TIGHTENED = {
    **_BUSY_FAILURE,
    "version": 2,
    "when": "success == false and conditions.requests_per_s > 1200",
}
_ON_TRIAL = {
    "id": "blind_restart",
    "description": "Something was restarted, and it did not help.",
    "when": "success == false and decision =~~ '(?i)restart|rerun'",
    "suggestion": '"{decision}" did not help. Take a reading before you restart.',
    "state": "shadow",
}


def events(memory: Memory) -> list[Event]:
    apply = memory.rules.apply
    return [
        Event(170.3, partial(apply, [_BUSY_FAILURE])),
        Event(141.6, partial(apply, [_TIGHTENED])),
        Event(88.2, partial(apply, [_ON_TRIAL])),
    ]
