"""Half a year in the life of a memory, all of it synthetic, for `demo --console`.

It is recorded through the calls that a user makes, on a clock that is set back. So its lessons,
counts and diagnoses are those that casegraph really gives.
"""

import random

from casegraph.api.demo_history import facts, investigations, open_incidents, rules
from casegraph.api.demo_history.calendar import Calendar
from casegraph.memory import Memory

_SEED = 7
_CURATOR = "priya"


def fill(memory: Memory) -> None:
    """Record the history in an empty memory. It ends at the time of that memory's clock."""
    calendar = Calendar(memory.parts.clock())
    draw = random.Random(_SEED)
    with Memory(
        settings=memory.settings,
        connections=memory.parts.connections,
        embedder=memory.parts.space.embedder,
        clock=calendar.now,
        actor=_CURATOR,
    ) as past:
        # A fit after every incident would take minutes. A scene is still fitted as it doubles.
        past.parts.models.refits_stale = False
        investigations.import_older_tickets(past, calendar)
        events = [
            *investigations.events(past, calendar, draw),
            *rules.events(past),
            *facts.events(past),
        ]
        calendar.play(events)
        open_incidents.record(past, calendar, draw)
        calendar.turn_to_today()
        facts.propose(past)
        past.tiers.rebalance()
        for scene in past.scenes():
            past.refit(scene.name)
