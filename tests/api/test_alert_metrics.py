"""From a faulty exporter, through Prometheus and Alertmanager, to a diagnosis that names it."""

import json
import random
import time

import pytest
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from relay import Relay
from servers import HOST
from serving import client, ok, served, token_for

ERROR_RATES = {"flaky network": 0.1, "database down": 0.8}
FIXES = {"flaky network": "Replace the switch", "database down": "Fail over"}
SHOPS = {f"shop-{number}": cause for number, cause in enumerate([*ERROR_RATES] * 6)}
"""Each is a namespace that will have this fault, and so an incident of its own."""
NORMAL_SECONDS = 5
PATIENCE_SECONDS = 90
QUERIES = {
    "error_rate": 'max by (service) (errors{namespace="${namespace}"})',
    "cpu": 'max by (service) (cpu{namespace="${namespace}"})',
}
RULE = {
    "alert": "CheckoutFails",
    "expr": "max by (namespace) (errors) > 0.05",
    "for": "1s",
    "annotations": {"summary": "Checkouts are failing"},
}


class Shops:
    """Synthetic. The faults differ in nothing but the error rate of the service `cart`."""

    def __init__(self):
        self.dice = random.Random(17)
        self.first_scraped = None

    def collect(self):
        self.first_scraped = self.first_scraped or time.monotonic()
        is_broken = time.monotonic() - self.first_scraped > NORMAL_SECONDS
        errors = GaugeMetricFamily("errors", "Share.", labels=["namespace", "service"])
        cpu = GaugeMetricFamily("cpu", "Share.", labels=["namespace", "service"])
        for shop, cause in SHOPS.items():
            for service in ("web", "cart", "search"):
                rate = ERROR_RATES[cause] if is_broken and service == "cart" else 0.01
                errors.add_metric([shop, service], rate * self.dice.uniform(0.8, 1.2))
                cpu.add_metric([shop, service], self.dice.uniform(0.3, 0.4))
        return [errors, cpu]


@pytest.fixture
def exporter():
    registry = CollectorRegistry()
    registry.register(Shops())
    server, thread = start_http_server(0, HOST, registry)
    yield f"{HOST}:{server.server_port}"
    server.shutdown()
    server.server_close()
    thread.join()


def routing(url, token):
    authorization = {"authorization": {"credentials": token}}
    webhook = {"url": f"{url}/v1/alertmanager?scene=shop", "http_config": authorization}
    timing = {"group_wait": "0s", "group_interval": "300ms", "repeat_interval": "2s"}
    return {
        "route": {"receiver": "casegraph", "group_by": ["namespace"], **timing},
        "receivers": [{"name": "casegraph", "webhook_configs": [webhook]}],
    }


def fetched_episodes(memory):
    """By shop, once each has its whole window."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        episodes = memory.episodes().episodes
        done = [each for each in episodes if each.decisions[-1].id.endswith("-metrics")]
        if len(done) == len(SHOPS):
            return {each.conditions["namespace"]: memory.episode(each.id) for each in done}
        assert time.monotonic() < deadline, f"{len(done)} of {len(episodes)} were fetched"
        time.sleep(0.2)


def test_faults_that_differ_only_in_their_error_rate_are_located_and_then_told_apart(
    new_place, exporter, start_alertmanager, start_prometheus
):
    place = new_place()
    token = token_for(place, "agent", name="alertmanager")
    # Each of the three servers needs the next one's address, so a relay closes the circle.
    with Relay(None) as relay:
        table = {
            "url": f"http://{HOST}:{relay.port}",
            "tenant": place.settings["tenant"],
            "series": QUERIES,
            "before_seconds": 30,
            "after_seconds": 2,
            "step_seconds": 0.2,
        }
        settings = json.dumps([table])
        memory = place.open(embedder="none", prometheus=[table])
        with served(place, prometheus=settings) as server, client(server.url, token) as http:
            alertmanager = start_alertmanager(routing(server.url, token))
            _, port = start_prometheus(exporter, [RULE], alertmanager).split(":")
            relay.target = int(port)

            episodes = fetched_episodes(memory)
            assert {each.diagnose().suspects[0].component for each in episodes.values()} == {"cart"}

            *past, flaky, down = SHOPS
            for shop in past:
                episodes[shop].resolve(SHOPS[shop], action=FIXES[SHOPS[shop]], component="cart")
            memory.refit("shop")
            for shop in (flaky, down):
                best = episodes[shop].diagnose().causes[0]
                assert (best.cause, best.probability > 0.75) == (SHOPS[shop], True), best

            # Without its metrics it is a coin toss, and the check that settles it has a query.
            began = episodes[down].get().time
            bare = {"scene": "shop", "conditions": {"namespace": down}, "time": began}
            episode = memory.start("Checkouts are failing", **bare)
            diagnosis = episode.diagnose()
            step = diagnosis.next_step
            assert diagnosis.next_checks[0].condition == step.name
            assert QUERIES["error_rate"].replace("${namespace}", down) in step.how
            checked = ok(http.post(f"/v1/episodes/{episode.id}/fetch", json={"check": step.name}))
            assert checked["value"] is not None
            assert episode.diagnose().next_step.name == FIXES["database down"]

        another = memory.start("Checkouts are failing", **bare)
        (printed,) = place.json("fetch", another.id, prometheus=settings)
        assert printed["diagnosis"]["causes"][0]["cause"] == "database down"
