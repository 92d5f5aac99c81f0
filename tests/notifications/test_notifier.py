"""Which messages are sent, when, and by whom."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from receivers import Webhook
from residue import MARKER, traces
from serving import client, ok, served, token_for
from support import FakeClock

from casegraph import record_alert
from casegraph.errors import StoreUnavailableError
from casegraph.jobs.leases import LEASE
from casegraph.jobs.notifying import Notifier
from casegraph.notifications.status import status_of
from casegraph.notifications.target import Target
from casegraph.recording import openings

CONSOLE = "http://127.0.0.1:8377"
SYMPTOM = "checkout errors are high"
HISTORY = [
    {"text": text, "cause": cause, "action": action, "scene": "shop", "id": f"{cause}-{number}"}
    for number in range(4)
    for text, cause, action in [
        (SYMPTOM, "bad deploy", "Roll back"),
        ("search is slow and the disk is full", "disk full", "Delete old logs"),
    ]
]


class Desk:
    """A replica that the test turns by hand, and a writer whose settings have no routes."""

    def __init__(self, place, *routes, clock=None):
        self.clock = clock or FakeClock()
        self.writer = place.open(clock=self.clock)
        tables = [{"tenant": place.settings["tenant"], **route} for route in routes]
        self.memory = place.open(clock=self.clock, notify=tables, console_url=CONSOLE)
        settings = self.memory.settings
        self.notifiers = [
            Notifier(lambda: self.memory, Target(route, settings)) for route in settings.notify
        ]
        self.turn()

    def turn(self, **later):
        self.clock.advance(**later)
        for notifier in self.notifiers:
            notifier.run_due()

    def start(self, text=SYMPTOM, scene="shop", **fields):
        return self.writer.start(text, scene=scene, **fields)

    def status(self):
        return status_of(self.memory.settings.notify[0], self.memory.parts.outboxes)


def route(hook, name="chat", **more):
    return {"name": name, "url": hook.url, **more}


def alerts(*firings):
    """Each firing is a name, the minute of its start, and its status."""
    return {
        "groupKey": "shop",
        "alerts": [
            {
                "status": status,
                "labels": {"alertname": name, "service": "shop"},
                "annotations": {"summary": SYMPTOM},
                "startsAt": f"2026-06-01T00:{minute:02}:00Z",
                "endsAt": f"2026-06-01T00:{minute:02}:30Z",
            }
            for name, minute, status in firings
        ],
    }


def kinds(hook):
    return [title.partition(" in ")[0] for title in hook.titles]


def test_an_opening_is_told_once_with_cause_step_precedent_and_link(place, webhook):
    desk = Desk(place, route(webhook))
    desk.writer.import_cases(HISTORY)
    desk.start(id="inc 1/ä")
    desk.turn()
    desk.turn(hours=2)

    (message,) = webhook.received
    assert message["title"] == f"Incident in shop: {SYMPTOM}"
    cause, step, precedent, link = message["message"].splitlines()
    assert cause.startswith("Likely cause: bad deploy (")
    assert re.fullmatch(r"Next step: Roll back \(\d\d% to work\)", step)
    assert precedent.startswith(f"Nearest precedent: {SYMPTOM} (2026-06-01, cause: bad deploy")
    assert link == f"Open the incident: {CONSOLE}/incidents/inc%201%2F%C3%A4"


def test_history_and_other_scenes_and_tenants_are_no_news(place, webhook):
    place.open().start("before there was a route", scene="shop")
    desk = Desk(place, route(webhook, scenes=["Shop"]))
    desk.writer.import_cases([{"id": "old", "text": "imported while open", "scene": "shop"}])
    desk.writer.episode("old").check("load", 1)
    desk.start("understood at once").resolve("bad deploy")
    desk.start("elsewhere", scene="plant")
    with desk.writer.for_tenant(desk.writer.tenant + "-other") as other:
        other.start("another tenant's", scene="shop")
    desk.start("news")
    desk.turn()

    assert webhook.titles == ["Incident in shop: news"]


def test_an_unfamiliar_incident_is_said_to_be_one(new_place, webhook):
    desk = Desk(new_place(), route(webhook))
    desk.writer.import_cases(HISTORY)
    desk.start("certificate expired on gateway")
    desk.turn()
    assert "I have not seen this before" in webhook.received[0]["message"]


def test_only_a_change_of_the_leading_cause_is_told_again(place, webhook):
    desk = Desk(place, route(webhook))
    desk.writer.import_cases(HISTORY)
    episode = desk.start()
    desk.turn()
    episode.check("load", 0.5)
    desk.turn()
    assert kinds(webhook) == ["Incident"]

    episode.rule_out("bad deploy")
    desk.turn()
    episode.check("memory", 0.5)
    desk.turn()
    assert kinds(webhook) == ["Incident", "New diagnosis"]
    assert "Likely cause: bad deploy" not in webhook.received[1]["message"]


def test_a_suspect_in_later_telemetry_is_told(new_place, webhook):
    from casegraph.api.shop_incident import shop_incident

    desk = Desk(new_place(), route(webhook))
    incident = shop_incident()
    episode = desk.start(incident["text"], time=incident["time"])
    desk.turn()
    episode.attach(series=incident["series"])
    desk.turn()

    assert kinds(webhook) == ["Incident", "New diagnosis"]
    suspect = episode.diagnose().suspects[0].component
    assert f"Suspect: {suspect} (" in webhook.received[1]["message"]


def test_a_change_is_found_behind_a_large_import(new_place, webhook):
    desk = Desk(new_place(), route(webhook))
    record_alert(desk.writer, alerts(("Errors", 0, "firing")))
    desk.turn()
    desk.writer.import_cases({"text": f"ticket {n}", "scene": "desk"} for n in range(510))
    record_alert(desk.writer, alerts(("Errors", 0, "resolved")))
    desk.turn()
    assert kinds(webhook) == ["Incident", "Resolved"]


def test_confirmation_is_asked_for_once_when_all_alerts_resolve_however_they_flap(place, webhook):
    desk = Desk(place, route(webhook))
    record_alert(desk.writer, alerts(("Errors", 0, "firing"), ("Slow", 0, "firing")))
    desk.turn()
    record_alert(desk.writer, alerts(("Errors", 0, "resolved"), ("Slow", 0, "firing")))
    desk.turn()
    assert kinds(webhook) == ["Incident"]

    record_alert(desk.writer, alerts(("Slow", 0, "resolved")))
    for minute in range(1, 4):
        for status in ("firing", "resolved"):
            desk.turn(seconds=30)
            record_alert(desk.writer, alerts(("Errors", minute, status)))
    desk.turn()
    assert kinds(webhook) == ["Incident", "Resolved"]
    assert f"Confirm the cause: {CONSOLE}/incidents/am-" in webhook.received[1]["message"]


def test_a_confirmed_incident_asks_for_nothing(place, webhook):
    desk = Desk(place, route(webhook))
    episode = record_alert(desk.writer, alerts(("Errors", 0, "firing")))
    desk.turn()
    episode.resolve("bad deploy")
    record_alert(desk.writer, alerts(("Errors", 0, "resolved")))
    desk.turn()
    assert kinds(webhook) == ["Incident"]


def test_an_undone_confirmation_is_asked_for_again(place, webhook):
    desk = Desk(place, route(webhook))
    episode = record_alert(desk.writer, alerts(("Errors", 0, "firing")))
    desk.turn()
    episode.resolve("bad deploy")
    desk.turn()
    episode.reopen()
    desk.turn()
    assert kinds(webhook) == ["Incident"]
    record_alert(desk.writer, alerts(("Errors", 0, "resolved")))
    desk.turn()
    assert kinds(webhook) == ["Incident", "Resolved"]


def test_an_incident_that_cannot_be_diagnosed_is_told_all_the_same(new_place, webhook):
    def broken(texts):
        raise RuntimeError("no model")

    place = new_place()
    writer = place.open(clock=FakeClock())
    writer.import_cases(HISTORY)
    place.settings["embedder"] = broken
    desk = Desk(place, route(webhook))
    writer.start("the cart is empty", scene="shop")
    desk.turn()
    assert "could not be diagnosed" in webhook.received[0]["message"]


def test_a_dead_target_is_retried_with_backoff_and_the_other_gets_no_duplicate(
    place, webhook, run_receiver
):
    other = run_receiver(Webhook())
    webhook.answer = lambda body: 503
    desk = Desk(place, route(webhook), route(other, "other"))
    desk.start()
    tries = []
    for _ in range(8):
        desk.turn(seconds=1)
        tries.append(webhook.tries)
    assert tries == [1, 1, 2, 2, 2, 2, 3, 3]
    (check,) = [each for each in desk.memory.check() if not each.ok]
    assert "HTTP status 503" in check.detail

    webhook.answer = lambda body: 200
    desk.turn(minutes=1)
    assert kinds(webhook) == kinds(other) == ["Incident"]
    assert desk.status().unsent == ()


def test_a_refused_message_holds_up_no_other_and_is_given_up_aloud(new_place, webhook):
    webhook.answer = lambda body: 400 if body["title"].endswith("refused") else 200
    desk = Desk(new_place(), route(webhook))
    refused = desk.start("refused")
    desk.start("taken")
    desk.turn()
    desk.turn()
    assert webhook.titles == ["Incident in shop: taken"]

    desk.turn(hours=25)
    desk.turn(minutes=1)
    assert webhook.titles[1:] == ["1 notification was left out"]
    (failure,) = desk.status().unsent
    assert (failure.episode, failure.state) == (refused.id, "given up")


def test_a_storm_is_capped_and_summed_up_once(place, webhook, monkeypatch):
    monkeypatch.setattr(openings, "MOST_QUEUED", 8)
    desk = Desk(place, route(webhook, most_messages=3))
    for number in range(11):
        desk.start(f"storm {number}")
    desk.turn()
    assert webhook.titles == [f"Incident in shop: storm {number}" for number in range(3)]
    assert desk.status().left_out == 8

    desk.turn(minutes=1)
    desk.turn(minutes=10)
    desk.start("calm")
    desk.turn()
    assert webhook.titles[3:] == ["8 notifications were left out", "Incident in shop: calm"]
    summary = webhook.received[3]["message"]
    assert summary.startswith(f"Incidents opened: 8\nIn shop: storm 3: {CONSOLE}/incidents/")


def test_of_several_replicas_one_sends_each(place, webhook):
    clock = FakeClock()
    desks = [Desk(place, route(webhook), clock=clock) for _ in range(3)]

    def work(desk):
        for number in range(3):
            desk.start(f"incident {number} at replica {desks.index(desk)}")
            desk.turn()

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, desks))
    for desk in desks:
        desk.turn()
    assert len(webhook.titles) == len(set(webhook.titles)) == 9


def test_a_message_is_not_repeated_when_the_store_fails_just_after_it(
    new_place, webhook, monkeypatch
):
    def down(*_):
        raise StoreUnavailableError("down")

    def take_the_store_down(body):
        outage.setattr(desk.memory.parts.store, "transact", down)
        return 200

    desk = Desk(new_place(), route(webhook))
    desk.start("first")
    with monkeypatch.context() as outage, pytest.raises(StoreUnavailableError):
        webhook.answer = take_the_store_down
        desk.turn()
    webhook.answer = lambda body: 200
    desk.start("second")
    desk.turn()
    assert webhook.titles == ["Incident in shop: first", "Incident in shop: second"]


def test_a_hung_target_delays_nobody_and_its_message_outlives_a_kill(place, webhook, run_receiver):
    other = run_receiver(Webhook())
    is_hanging, is_killed = threading.Event(), threading.Event()

    def hang(body):
        is_hanging.set()
        is_killed.wait()
        return 503

    webhook.answer = hang
    routes = [route(webhook, url=f"{webhook.url}?rto=600"), route(other, "other")]
    tables = [{"tenant": place.settings["tenant"], **each} for each in routes]
    token = token_for(place, "agent")
    try:
        with (
            served(place, notify=json.dumps(tables), console_url=CONSOLE) as server,
            client(server.url, token) as http,
        ):
            ok(http.post("/v1/alertmanager", json=alerts(("Errors", 0, "firing"))))
            assert is_hanging.wait(90)
            ok(http.post("/v1/episodes", json={"text": "second", "scene": "shop"}))
            other.wait_for(2)
    finally:
        is_killed.set()

    webhook.answer = lambda body: 200
    place.settings["embedder"] = "none"
    Desk(place, route(webhook), clock=FakeClock(place.open().parts.clock() + LEASE))
    assert sorted(webhook.titles) == sorted(other.titles)


@pytest.mark.parametrize("how", ["episode", "owner", "all"])
def test_erasure_reaches_every_stage_of_the_outbox(place, webhook, how):
    webhook.answer = lambda body: 503
    desk = Desk(place, route(webhook, most_messages=1))
    ids = [f"{MARKER}-{stage}" for stage in ("given-up", "waiting", "left-out", "queued")]
    for id in ids:
        desk.start(MARKER, id=id, owner="ada")
        if id != ids[-1]:
            desk.turn()
        if id == ids[0]:
            desk.turn(hours=25)
    assert {each.episode for each in desk.status().unsent} >= {ids[0], ids[1], ids[3]}

    if how == "episode":
        receipt, *_ = [desk.writer.erase(episode=id) for id in ids]
    else:
        receipt = desk.writer.erase(**{"owner": "ada"} if how == "owner" else {"all": True})
    assert "notifications" in receipt.checked
    assert not traces(place)
    assert not desk.writer.verify().problems

    webhook.answer = lambda body: 200
    desk.start("afterwards")
    desk.turn(minutes=10)
    assert webhook.titles[0] == "Incident in shop: afterwards"
    assert MARKER not in str(webhook.received)


def test_a_route_that_is_gone_stops_collecting(new_place, webhook):
    desk = Desk(new_place(), route(webhook))
    desk.clock.advance(days=8)
    desk.start()
    assert desk.status().unsent == ()
