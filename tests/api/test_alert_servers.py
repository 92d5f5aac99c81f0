"""A real Prometheus, through a real Alertmanager, to a real `casegraph serve`."""

import time

import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from servers import HOST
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
