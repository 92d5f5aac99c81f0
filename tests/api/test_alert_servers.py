"""A real Prometheus, through a real Alertmanager, to a real `casegraph serve`."""

import json
import time

import pytest
from playwright.sync_api import expect
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from servers import HOST, free_ports
from serving import served, token_for

from casegraph.recording.alert_history import alert_histories

ALERTS = ("Standing", "Outage", "Errors", "Latency", "Flapping")
PATIENCE_SECONDS = 90


@pytest.fixture
def exporter():
    """Its address, and a gauge that is 1 for each alert that should fire."""
    registry = CollectorRegistry()
    broken = Gauge("broken", "What is broken.", ["what"], registry=registry)
    server, thread = start_http_server(0, HOST, registry)
    yield f"{HOST}:{server.server_port}", broken
    server.shutdown()
    server.server_close()
    thread.join()


def rule(name):
    return {
        "alert": name,
        "expr": f'broken{{what="{name}"}} > 0',
        "labels": {"service": "shop"},
        "annotations": {"summary": f"{name} in the shop", "value": "{{ $value }}"},
    }


def routing(url, token):
    webhook = {
        "url": f"{url}/v1/alertmanager",
        "send_resolved": True,
        "http_config": {"authorization": {"credentials": token}},
    }
    timing = {"group_wait": "0s", "group_interval": "300ms", "repeat_interval": "1s"}
    return {
        "route": {"receiver": "casegraph", "group_by": ["service"], **timing},
        "receivers": [{"name": "casegraph", "webhook_configs": [webhook]}],
    }


def test_standing_resolved_and_flapping_alerts_each_stay_in_their_own_episode(
    new_place, exporter, start_alertmanager, start_prometheus
):
    place = new_place()
    memory, token = place.open(embedder="none"), token_for(place, "agent", name="alertmanager")
    target, broken = exporter

    def episodes():
        return [memory.get(each["id"]) for each in memory.export()]

    def state(name):
        """The episode that has this alert, and whether it is firing there."""
        for episode in episodes():
            histories = alert_histories(episode)
            for item in (item for decision in episode.decisions for item in decision.evidence):
                if item.summary.startswith(name):
                    return episode.id, histories[item.source_id.partition("/")[2]].is_firing
        return None, None

    def switch(name, *, on):
        """Returns the alert's episode, once the change has come all the way."""
        broken.labels(name).set(on)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            id, is_firing = state(name)
            if is_firing == on:
                return id
            assert time.monotonic() < deadline, f"No news of {name}: {episodes()}"
            time.sleep(0.05)

    with served(place) as server:
        alertmanager = start_alertmanager(routing(server.url, token))
        start_prometheus(target, [rule(name) for name in ALERTS], alertmanager)

        standing = switch("Standing", on=True)
        memory.episode(standing).resolve("old certificate")
        confirmed = memory.get(standing)

        # Prometheus sends this one again, as resolved, for the rest of the test.
        outage = switch("Outage", on=True)
        switch("Outage", on=False)
        memory.episode(outage).resolve("bad deploy")

        third = switch("Errors", on=True)
        assert switch("Latency", on=True) == third
        for _ in range(4):
            assert switch("Flapping", on=True) == switch("Flapping", on=False) == third

    assert {each.id: each.decisions[-1].conditions["alerts"] for each in episodes()} == {
        standing: ["Standing"],
        outage: ["Outage"],
        third: ["Errors", "Flapping", "Latency"],
    }
    assert memory.get(standing) == confirmed
    latest = memory.get(third)
    assert [(each["alert"], each["count"]) for each in latest.metadata["flaps"].values()] == [
        ("Flapping", 3)
    ]
    assert latest.conditions["Errors.value"] == 1
    assert {decision.recorded_by for decision in latest.decisions} == {"alertmanager"}


def click_link(page, message):
    """From a page of another site, as a chat program's is."""
    _, _, address = message["message"].rpartition(" ")
    page.goto("about:blank")
    page.set_content(f'<a href="{address}">The link</a>')
    page.get_by_role("link").click()
    return address


def test_a_cause_confirmed_from_a_notification_leads_the_next_one(
    new_place, exporter, webhook, start_alertmanager, start_prometheus, browser
):
    place = new_place()
    cause = "expired certificate"
    target, broken = exporter
    agent, curator = token_for(place, "agent"), token_for(place, "curator", name="ada")
    (port,) = free_ports(1)
    route = {"name": "chat", "url": webhook.url, "tenant": place.settings["tenant"]}
    settings = {"notify": json.dumps([route]), "console_url": f"http://{HOST}:{port}"}

    with served(place, port, **settings) as server, browser.new_context() as context:
        start_prometheus(target, [rule("Outage")], start_alertmanager(routing(server.url, agent)))
        broken.labels("Outage").set(1)
        opened = webhook.wait_for(1)
        assert opened["title"] == "Incident in shop: Outage in the shop"
        assert "I have not seen this before" in opened["message"]
        broken.labels("Outage").set(0)
        asked = webhook.wait_for(2)
        assert "Confirm the cause" in asked["message"]

        page = context.new_page()
        address = click_link(page, asked)
        page.get_by_label("Token").fill(curator)
        page.get_by_role("button", name="Sign in").click()
        expect(page).to_have_url(address)
        page.get_by_label("Cause", exact=True).fill(cause)
        with page.expect_navigation():
            page.get_by_role("button", name="Confirm the cause").click()

        broken.labels("Outage").set(1)
        again = webhook.wait_for(3)
        assert again["message"].startswith(f"Likely cause: {cause} (")
        assert "Nearest precedent: Outage in the shop" in again["message"]
        assert click_link(page, again) != address
        expect(page.locator("#likely-cause")).to_contain_text(cause)

    assert len(webhook.received) == 3
    first = place.open(embedder="none").get(address.rpartition("/")[2])
    assert [(each.cause, each.by) for each in first.confirmations] == [(cause, "ada")]
