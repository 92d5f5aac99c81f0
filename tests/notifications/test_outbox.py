"""The outbox's promises, under random incidents, outages and pauses."""

import random
from collections import Counter

import pytest
from support import FakeClock

from casegraph.notifications.news import Standing
from casegraph.notifications.outbox import WINDOW, Outbox

MOST = 4


@pytest.mark.parametrize("seed", range(10))
def test_each_opening_is_sent_or_counted_and_no_window_passes_the_cap(seed):
    chance, clock, outbox = random.Random(seed), FakeClock(), Outbox()
    standings, sent, counted = {}, [], Counter()

    def review(id):
        outbox.review(id, standings[id], 1, MOST, clock.now)

    def send(works):
        for id in outbox.due(clock.now):
            kind = outbox.waiting()[id].kind
            if works:
                sent.append((clock.now, id, kind))
                outbox.note_sent(id, kind, standings[id], clock.now)
            else:
                outbox.note_failure(id, standings[id], "down", clock.now)
            review(id)
        if works and outbox.is_summary_due(clock.now):
            counted.update(outbox.summary.counts)
            outbox.note_summary(None, clock.now)

    for _ in range(150):
        id = f"inc-{chance.randrange(30)}"
        if id not in standings:
            outbox.watch([id], 0, clock.now)
        standings[id] = Standing((chance.randrange(3),), chance.random() < 0.3)
        review(id)
        send(works=chance.random() < 0.6)
        clock.advance(seconds=chance.choices([1, 40, 90_000], [30, 60, 1])[0])
        outbox = Outbox.model_validate_json(outbox.model_dump_json(exclude_defaults=True))
    for _ in range(4):
        clock.now += WINDOW
        send(works=True)

    assert not outbox.waiting() and outbox.summary is None
    once_only = Counter((id, kind) for _, id, kind in sent if kind != "changed")
    assert set(once_only.values()) == {1}
    assert sum(kind == "opened" for _, kind in once_only) + counted["opened"] == len(standings)
    for start, _, _ in sent:
        assert sum(start <= time < start + WINDOW for time, _, _ in sent) <= MOST


def test_causes_that_all_but_tie_may_swap_places_unremarked():
    now, outbox = FakeClock().now, Outbox()
    outbox.watch(["inc"], 0, now)
    outbox.note_sent("inc", "opened", Standing((1, 2)), now)
    outbox.review("inc", Standing((2, 1)), 1, MOST, now)
    assert outbox.due(now) == []
    outbox.review("inc", Standing((2,)), 2, MOST, now)
    assert outbox.due(now) == ["inc"]
