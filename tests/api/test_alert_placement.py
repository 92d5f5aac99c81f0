"""Which episode a firing belongs to."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from support import FakeClock

from casegraph import from_alertmanager, record_alert
from casegraph.errors import NotFoundError
from casegraph.graph_model.trust import confirmed_part
from casegraph.recording.alert_history import firings_of

JANUARY = datetime(2026, 1, 10, 23, 50, 0, 157_000, tzinfo=UTC)
"""Just before midnight, so that most incidents here span two days."""
HOUR, DAY = 60, 24 * 60
MARCH = 60 * DAY


def at(minutes):
    return JANUARY + timedelta(minutes=minutes)


def alert(name, starts, ends=None):
    """Its times are in minutes."""
    return {
        "status": "firing" if ends is None else "resolved",
        "labels": {"alertname": name, "service": "shop"},
        "startsAt": at(starts).isoformat(),
        "endsAt": "0001-01-01T00:00:00Z" if ends is None else at(ends).isoformat(),
        "fingerprint": name.encode().hex(),
    }


def sent(*alerts, group="shop", left_out=0):
    return {"groupKey": group, "alerts": list(alerts), "truncatedAlerts": left_out}


def send(memory, *alerts, **fields):
    return record_alert(memory, sent(*alerts, **fields)).id


def names(memory, id):
    return memory.get(id).decisions[-1].conditions["alerts"]


def flaps(memory, id):
    counted = memory.get(id).metadata.get("flaps", {})
    return {each["alert"]: each["count"] for each in counted.values()}


STANDING = alert("S", 0)


@pytest.mark.parametrize("starts", [5, MARCH])
def test_a_new_firing_never_joins_a_confirmed_episode(memory, starts):
    first = send(memory, STANDING)
    memory.episode(first).resolve("old certificate")
    confirmed = memory.get(first)
    second = send(memory, STANDING, alert("B", starts))
    assert (names(memory, second), memory.get(second).status) == (["B"], "open")
    assert send(memory, STANDING, alert("B", starts), alert("C", starts + 1)) == second
    assert send(memory, STANDING) == first
    assert memory.get(first) == confirmed


def test_a_new_firing_never_joins_a_long_quiet_episode(embedded):
    first = send(embedded, STANDING)
    b, c, d = alert("B", 5 * HOUR), alert("C", 10 * HOUR), alert("D", 17 * HOUR)
    assert send(embedded, STANDING, b) == first
    assert send(embedded, STANDING, b, c) == first
    assert send(embedded, STANDING, b, c, d) != first


@pytest.mark.parametrize("hours_apart", [1, 4, 5])
@pytest.mark.parametrize("name", ["X{}", "F"], ids=["other alerts", "one alert"])
def test_each_outage_beside_a_standing_alert_has_its_own_episode(embedded, name, hours_apart):
    send(embedded, STANDING)
    ids = []
    for number in range(1, 9):
        outage, starts = name.format(number), number * hours_apart * HOUR
        ids.append(send(embedded, STANDING, alert(outage, starts)))
        assert send(embedded, STANDING, alert(outage, starts, starts + 5)) == ids[-1]
    assert len(set(ids)) == len(ids)


def test_outages_beside_a_standing_alert_stay_apart_though_no_end_is_sent(memory):
    send(memory, STANDING)
    ids = {send(memory, STANDING, alert(f"X{n}", n * 5 * HOUR)) for n in range(1, 5)}
    assert len(ids) == 4


def test_outages_beside_an_alert_that_never_stops_flapping_stay_apart(embedded):
    ids = []
    for starts in range(0, 9 * HOUR, 10):
        noise = alert("F", starts, starts + 5)
        send(embedded, noise)
        if starts % (2 * HOUR) == 0:
            ids.append(send(embedded, noise, alert(f"X{starts}", starts + 1, starts + 4)))
    assert len(set(ids)) == len(ids) == 5


def test_an_incident_stays_whole_while_its_first_alert_is_young_or_others_keep_coming(embedded):
    first = send(embedded, STANDING, alert("B", 1, 5))
    assert send(embedded, STANDING, alert("B", 30, 35)) == first
    assert send(embedded, STANDING, alert("C", 55, 90)) == first
    assert send(embedded, STANDING, alert("D", 100)) == first


def test_a_time_from_the_future_keeps_no_episode_open(embedded):
    first = send(embedded, STANDING, alert("X", 365 * DAY))
    assert send(embedded, STANDING, alert("B", MARCH)) != first


def test_a_new_firing_never_joins_a_full_episode(embedded):
    first = embedded.episode(send(embedded, STANDING))
    first.decide("Read the logs", conditions={f"line {n}": n for n in range(1300)})
    assert send(embedded, STANDING, alert("B", 1)) != first.id
    assert send(embedded, alert("S", 0, 2)) == first.id
    assert first.get().decisions[-1].text == "Resolved: S."


def test_a_resolved_alert_that_is_sent_again_draws_nothing_to_its_episode(memory):
    a, b = alert("A", 0, 5), alert("B", 7)
    send(memory, alert("A", 0))
    first = send(memory, a)
    memory.episode(first).resolve("bad deploy")
    second = send(memory, b)
    assert send(memory, a, b) == send(memory, b, alert("C", 8)) == second != first
    assert (names(memory, first), names(memory, second)) == (["A"], ["B", "C"])


def test_an_incident_that_is_over_takes_no_other_alert(embedded):
    first = send(embedded, alert("A", 0, 5))
    assert send(embedded, alert("A", 0, 5), alert("B", 7)) != first


def test_a_confirmed_episode_hears_of_its_own_alerts_end_and_stays_as_confirmed(embedded):
    send(embedded, alert("A", 0, 1))
    episode = embedded.episode(send(embedded, alert("A", 2)))
    episode.resolve("bad deploy")
    before = episode.get()
    for _ in range(2):
        assert send(embedded, alert("A", 2, 3), left_out=1) == episode.id
    assert [each.text for each in episode.get().decisions[len(before.decisions) :]] == [
        "Resolved: A."
    ]
    assert confirmed_part(episode.get()).model_copy(update={"version": before.version}) == before


def test_erased_firings_stay_away_and_new_ones_are_recorded(memory):
    a, b = alert("A", 0), alert("B", 1)
    send(memory, a)
    memory.erase(episode=send(memory, a, b))
    for repeat in ([a], [a, b], [b], [alert("B", 1, 5)]):
        with pytest.raises(NotFoundError, match="erased"):
            send(memory, *repeat)
    assert names(memory, send(memory, a, b, alert("C", 2))) == ["C"]


def test_a_cold_episode_keeps_its_alerts_and_stays_cold(place):
    memory = place.open(clock=FakeClock())
    first = send(memory, alert("A", 0), STANDING)
    memory.episode(first).resolve("old certificate")
    assert memory.tiers.rebalance().archived == 1
    assert send(place.open(), STANDING) == first
    assert names(memory, send(memory, STANDING, alert("B", MARCH))) == ["B"]
    assert memory.tiers.stats().cold == 1
    assert send(memory, alert("S", 0, MARCH)) == first
    assert memory.verify().problems == ()


def test_two_thousand_flaps_are_counted_in_a_small_episode(embedded):
    ids = {send(embedded, STANDING, alert("F", 2 * n, 2 * n + 1)) for n in range(2001)}
    (id,) = ids
    assert flaps(embedded, id) == {"F": 2000}
    episode = embedded.get(id)
    assert len(episode.to_record()) < 5000
    for n in (0, 1, 700, 1990, 2000):
        assert (
            send(embedded, alert("F", 2 * n)) == send(embedded, alert("F", 2 * n, 2 * n + 1)) == id
        )
    assert embedded.get(id) == episode


def test_a_lone_alert_flaps_in_one_episode_until_it_stays_away(memory):
    ids = set()
    for starts, ends in [(0, 10 * HOUR), (10 * HOUR + 5, 11 * HOUR), (11 * HOUR + 5, 12 * HOUR)]:
        ids |= {send(memory, alert("F", starts)), send(memory, alert("F", starts, ends))}
    (id,) = ids
    assert flaps(memory, id) == {"F": 2}
    assert send(memory, alert("F", 13 * HOUR)) != id


def test_a_flapping_alert_does_not_swallow_a_later_outage(embedded):
    (noisy,) = {send(embedded, alert("F", starts, starts + 20)) for starts in range(0, DAY, 30)}
    outage = send(embedded, alert("F", DAY), alert("B", DAY + 1))
    assert outage != noisy
    assert names(embedded, outage) == ["B", "F"]


def test_flaps_that_come_out_of_order_count_once_each(embedded):
    order = [3, 1, 4, 1, 0, 2, 4, 3]
    (id,) = {send(embedded, alert("F", 2 * n, 2 * n + 1)) for n in order}
    assert flaps(embedded, id) == {"F": 4}


def test_new_firings_stay_together_however_far_apart_they_started(embedded):
    id = send(embedded, STANDING, alert("B", MARCH))
    assert names(embedded, id) == ["B", "S"]
    assert send(embedded, alert("B", MARCH)) == send(embedded, STANDING) == id


def test_truncated_notifications_of_a_group_need_share_no_alert(embedded):
    first = send(embedded, alert("A", 0), left_out=1)
    assert send(embedded, alert("A", 0, 5), left_out=1) == send(embedded, alert("B", 1)) == first
    assert send(embedded, alert("C", 2), group="another", left_out=1) != first


def test_an_alert_that_is_routed_to_two_groups_is_recorded_once(embedded):
    id = send(embedded, alert("A", 0))
    send(embedded, alert("A", 0), alert("B", 1))
    assert (
        send(embedded, alert("A", 0), group="a") == send(embedded, alert("B", 1), group="b") == id
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-01-10T23:50:00.157999999Z",
        "2026-01-10T23:50:00.158Z",
        "2026-01-10T23:50:00Z",
        "2026-01-11T05:20:00.157+05:30",
    ],
)
def test_another_spelling_of_a_start_is_the_same_firing(embedded, spelling):
    episode = embedded.episode(send(embedded, STANDING))
    episode.resolve("old certificate")
    before = episode.get()
    assert record_alert(embedded, sent(STANDING | {"startsAt": spelling})).get() == before


def test_a_start_that_a_restart_reset_continues_the_open_episode(embedded):
    assert send(embedded, alert("A", 0), alert("B", 1)) == send(
        embedded, alert("A", 90), alert("B", 90)
    )


@pytest.mark.parametrize("is_cold", [False, True])
def test_an_episode_without_anchors_is_found_by_any_of_its_alerts(place, is_cold):
    memory = place.open(clock=FakeClock())
    older = memory.start(**from_alertmanager(sent(alert("A", 0), STANDING)))
    if is_cold:
        older.resolve("old certificate")
        assert memory.tiers.rebalance().archived == 1
    before = older.get()
    for process in (memory, place.open()):
        assert record_alert(process, sent(STANDING)).get() == before
    assert names(memory, send(memory, STANDING, alert("B", MARCH))) == ["B"]


def test_many_episodes_of_one_group_and_day_are_all_found(embedded):
    pairs = [(alert(f"A{n}", 20 + n), alert(f"B{n}", 20.5 + n)) for n in range(40)]
    ids = [send(embedded, *pair) for pair in pairs]
    embedded.erase(episode=ids[0])
    assert [send(embedded, second) for _, second in pairs[1:]] == ids[1:]


def test_replicas_at_once_open_one_episode_and_count_each_flap(place):
    payloads = [sent(STANDING, alert("F", MARCH + n, MARCH + n + 0.5)) for n in (0, 1, 1, 2, 3)]
    replicas = [place.open() for _ in payloads]
    replicas[0].episode(send(replicas[0], STANDING)).resolve("old certificate")
    together = threading.Barrier(len(payloads))

    def record(memory, payload):
        together.wait()
        return record_alert(memory, payload).id

    with ThreadPoolExecutor(len(payloads)) as pool:
        (id,) = set(pool.map(record, replicas, payloads))
    assert flaps(replicas[0], id) == {"F": 3}


def random_history(draw, length):
    """One group's notifications, some repeated, late, truncated or in another zone."""
    firing, ended, now, history = {}, [], 0, []
    for _ in range(length):
        now += draw.choice([1, 1, 3, 20, 2 * HOUR, 3 * DAY])
        name = draw.choice("ABCDE")
        if name in firing:
            ended.append(alert(name, firing.pop(name), now))
        else:
            firing[name] = now
        latest_ended = [each for each in ended[-2:] if each["labels"]["alertname"] not in firing]
        alerts = [alert(*each) for each in firing.items()] + latest_ended
        zone = timezone(timedelta(hours=draw.choice([0, 2, -8])))
        for position, each in enumerate(alerts):
            starts = datetime.fromisoformat(each["startsAt"]).astimezone(zone)
            alerts[position] = each | {"startsAt": starts.isoformat()}
        kept = draw.sample(alerts, min(len(alerts), draw.choice([2, 9, 9])))
        history.append(sent(*kept, left_out=len(alerts) - len(kept)))
        if draw.random() < 0.2:
            history.append(draw.choice(history))
        if draw.random() < 0.2:
            history[-2:] = reversed(history[-2:])
    return history


def firings_in(payload):
    return {
        (datetime.fromisoformat(each["startsAt"]), each["fingerprint"])
        for each in payload["alerts"]
    }


@pytest.mark.parametrize("seed", range(3))
def test_in_any_history_each_firing_is_recorded_once_and_no_confirmation_changes(place, seed):
    draw = random.Random(seed)
    replicas = [place.open(clock=FakeClock(at(365 * DAY))) for _ in range(2)]
    memory, history = replicas[0], random_history(draw, 25)
    seen, confirmed, ids = set(), {}, set()
    for payload in history:
        episode = record_alert(draw.choice(replicas), payload)
        ids.add(episode.id)
        new = firings_in(payload) - seen
        seen |= new
        if new:
            assert episode.id not in confirmed
            assert new <= set(firings_of(episode.get()))
        if episode.id not in confirmed and draw.random() < 0.2:
            episode.resolve("bad deploy")
            confirmed[episode.id] = episode.get()
            if draw.random() < 0.3:
                memory.tiers.rebalance()

    episodes = {id: memory.get(id) for id in ids}
    recorded = Counter(firing for each in episodes.values() for firing in firings_of(each))
    assert recorded == Counter(seen)
    for id, before in confirmed.items():
        assert confirmed_part(episodes[id]).model_copy(update={"version": before.version}) == before
    for payload in draw.sample(history, len(history)):
        assert record_alert(memory, payload).id in ids
    assert {id: memory.get(id) for id in ids} == episodes
