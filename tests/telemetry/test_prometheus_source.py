"""Fetching from a real Prometheus: labels, tenants, retries, replicas and guards."""

import json
import random
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from relay import Relay
from servers import HOST, find_program, free_ports, serving
from serving import client, ok, served, token_for
from support import FakeClock

from casegraph import Memory, record_alert
from casegraph.errors import NotFoundError, QueryError, StoreUnavailableError
from casegraph.jobs.fetching import PATIENCE, SURVEY_INTERVAL, Fetcher

PIECES = [*"\"'`\\\n\r\t{}()[]|.*+?^$#,=~ é\ufffd\u2028😀", "${name}", '"} or {name=~".+', "\\E"]
_dice = random.Random(17)
ODD_NAMES = sorted(
    {".*", *(f"a{''.join(_dice.choices(PIECES, k=4))}z" for _ in range(40)), "a.z", "abz"}
)
CLOCK_FACE = 'label_replace(vector(time() % 7), "service", "cart", "", "")'
"""A series that has a value at any time, so that a test may choose its own clock."""
HUNTER2_IN_BCRYPT = "$2b$04$casegraphcasegraphcasej6/7Y2xRR94NdXmqOpKziqYyatk5Jv6"


@contextmanager
def prometheus_in(folder, config, *options, port=None):
    (folder / "config.yml").write_text(config)
    port = port or free_ports(1)[0]
    program = find_program("Prometheus", "prometheus", "CASEGRAPH_TEST_PROMETHEUS")
    command = [program, "--config.file=config.yml", "--storage.tsdb.path=data", *options]

    def probe():
        if "ready to receive" not in (folder / "server.log").read_text():
            raise ConnectionError

    with serving([*command, f"--web.listen-address={HOST}:{port}"], folder, probe):
        yield port


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """Of a Prometheus that has scraped `odd`, which numbers ODD_NAMES, and two teams' `sales`."""
    registry = CollectorRegistry()
    odd = Gauge("odd", "Numbered.", ["name"], registry=registry)
    for number, name in enumerate(ODD_NAMES):
        odd.labels(name).set(number)
    sales = Gauge("sales", "Private.", ["team"], registry=registry)
    sales.labels("a").set(1)
    sales.labels("b").set(20)
    exporter, _ = start_http_server(0, HOST, registry)
    job = f"{{job_name: t, static_configs: [{{targets: ['{HOST}:{exporter.server_port}']}}]}}"
    config = f"{{global: {{scrape_interval: 200ms}}, scrape_configs: [{job}]}}"
    folder = tmp_path_factory.mktemp("prometheus")
    with prometheus_in(folder, config) as port:
        table = {"url": f"http://{HOST}:{port}", "checks": {"sales": "sum(sales)"}}
        with Memory(folder / "home", embedder="none", prometheus=[table]) as memory:
            episode, deadline = memory.start("Scraped yet?"), time.monotonic() + 90
            while memory.prometheus.check(episode, "sales").value is None:
                assert time.monotonic() < deadline
                time.sleep(0.2)
        yield port
    exporter.shutdown()
    exporter.server_close()


def tables(place, port, **keys):
    table = {"url": f"http://{HOST}:{port}", "tenant": place.settings["tenant"]}
    return [table | {"series": {"face": CLOCK_FACE}} | keys]


def notification(starts, group="cart"):
    alert = {"labels": {"alertname": "Errors", "service": group}, "startsAt": starts.isoformat()}
    return {"groupKey": group, "alerts": [alert]}


def fetches(episode):
    return [step.id.removeprefix(episode.id) for step in episode.get().decisions if step.window]


def test_any_label_selects_its_own_series_and_no_other(new_place, port):
    place = new_place()
    checks = {"equal": 'odd{name="${name}"}', "regex": 'odd{name=~"${name}"}'}
    checks["total"] = 'sum(odd{name="$name"})'
    memory = place.open(prometheus=tables(place, port, checks=checks))
    for number, name in enumerate(ODD_NAMES):
        episode = memory.start("Odd", conditions={"name": name})
        assert memory.prometheus.check(episode, "equal").value == number, name
        assert memory.prometheus.check(episode, "regex").value == number, name
    several = memory.start("Odd", conditions={"name": ODD_NAMES[:9]})
    assert memory.prometheus.check(several, "total").value == sum(range(9))


def test_a_check_records_a_number_or_nothing_found_and_never_a_guess(place, port):
    checks = {
        "sales": 'sales{team="${team}"}',
        "refunds": "refunds",
        "ratio": "vector(0) / 0",
        "everyone": "sales",
        "zone": 'sales{zone="${zone}"}',
    }
    memory = place.open(prometheus=tables(place, port, checks=checks))
    episode = memory.start("Sales fell", conditions={"team": "b"})
    for name in ("Sales", "refunds", "ratio"):
        memory.prometheus.check(episode, name)
    with pytest.raises(QueryError, match="gave 2 series"):
        memory.prometheus.check(episode, "everyone")
    with pytest.raises(QueryError, match="needs the label 'zone'"):
        memory.prometheus.check(episode, "zone")
    episode.check("stored", 1, how="sum(sales)")
    with pytest.raises(NotFoundError, match="no query for 'stored'"):
        memory.prometheus.check(episode, "stored")

    recorded = episode.get()
    assert recorded.decisions[1].text == 'sales{team="b"}'
    assert recorded.decisions[-1].conditions == {"team": "b", "Sales": 20, "stored": 1}
    assert set(recorded.empty_checks) == {"refunds", "ratio"}


def test_the_next_step_shows_its_query_and_one_call_answers_it(new_place, port):
    place = new_place()
    memory = place.open(prometheus=tables(place, port, checks={"sales": 'sales{team="${team}"}'}))
    memory.import_cases(
        {"text": "Queue grows", "scene": "shop", "conditions": {"sales": sales + number / 50}}
        | {"cause": cause, "action": action}
        for number in range(-8, 8)
        for cause, action, sales in [("rush", "Add workers", 20), ("deadlock", "Restart", 1)]
    )
    episode = memory.start("Queue grows", scene="shop", conditions={"team": "b"})
    step = episode.diagnose().next_step
    assert (step.kind, step.how) == ("check", 'sales{team="b"}')
    assert memory.prometheus.check(episode).value == 20
    assert episode.diagnose().next_step.name == "Add workers"


def test_a_condition_of_series_is_answered_by_a_fetch_and_no_other_is(new_place, port):
    place, clock = new_place(), FakeClock()
    memory = place.open(prometheus=tables(place, port), clock=clock)
    episode = memory.start("Errors")
    with pytest.raises(NotFoundError, match="no query for 'face'"):
        memory.prometheus.check(episode, "face")
    with pytest.raises(QueryError, match="once the window has ended"):
        memory.prometheus.check(episode, "web.face change")
    clock.advance(minutes=5)
    assert memory.prometheus.check(episode, "series changed").value is not None
    assert memory.prometheus.check(episode, "web.face change").value is None
    assert episode.get().empty_checks == ("web.face change",)


def test_no_tenant_reads_another_s_metrics(new_place, port):
    place = new_place()
    checks = {"named": 'sales{team=~"${team}"}', "all": "sum(sales)"}
    both = [
        *tables(place, port, tenant="a", scope={"team": "a"}, checks=checks),
        *tables(place, port, tenant="b", scope={"team": "b"}, checks=checks | {"own": "sales"}),
    ]
    root = place.open(prometheus=both)
    with root.for_tenant("a") as memory:
        episode = memory.start("Sales fell", conditions={"team": "b"})
        assert memory.prometheus.check(episode, "named").value is None
        assert memory.prometheus.check(episode, "all").value == 1
        with pytest.raises(NotFoundError):
            memory.prometheus.check(episode, "own")
    with pytest.raises(NotFoundError, match="No Prometheus is set"):
        root.prometheus.fetch(root.start("Sales fell"))
    assert root.check()[-1].detail == "none, as no table names this tenant"


def test_a_bad_or_huge_query_costs_only_its_own_series(new_place, port):
    place = new_place()
    padded = f'label_replace(odd, "padding", "{"$1" * 4000}", "job", "(.*)")'
    huge = f'label_replace({padded}, "padding", "{"$1" * 250}", "padding", "(.*)")'
    series = {"wrong": "rate(odd)", "huge": huge, "face": CLOCK_FACE}
    memory = place.open(prometheus=tables(place, port, series=series, step_seconds=0.5))
    fetched = memory.prometheus.fetch(memory.start("Errors"))
    assert fetched.series == 1
    assert "expected type range vector" in fetched.problems["wrong"]
    assert "32 MB" in fetched.problems["huge"]
    doctor = memory.check()[-1]
    assert (doctor.part, doctor.ok, "'wrong'" in doctor.detail) == ("prometheus", False, True)


def test_the_rest_of_the_window_is_fetched_once_it_has_happened_even_after_a_restart(place, port):
    clock = FakeClock()
    memory = place.open(prometheus=tables(place, port), clock=clock)
    began = clock.now - timedelta(seconds=30)
    episode = record_alert(memory, notification(began))

    def last_sample():
        return datetime.fromtimestamp(memory.window(episode.id).series.times[-1] / 1e6, UTC)

    Fetcher(lambda: memory).run_due()
    assert (fetches(episode), last_sample()) == (["-metrics-early"], clock.now)

    restarted = Fetcher(lambda: memory)
    restarted.run_due()
    assert fetches(episode) == ["-metrics-early"]
    clock.advance(minutes=5)
    restarted.run_due()
    assert fetches(episode) == ["-metrics-early", "-metrics"]
    assert last_sample() == began + timedelta(minutes=5)


def test_replicas_attach_each_window_of_a_storm_once(place, port):
    clock = FakeClock()
    memories = [place.open(prometheus=tables(place, port), clock=clock) for _ in range(3)]
    began = clock.now - timedelta(hours=1)
    storm = [record_alert(memories[0], notification(began, f"s{each}")) for each in range(6)]
    confirmed, erased = storm.pop(), storm.pop()
    replicas = [Fetcher(lambda memory=memory: memory) for memory in memories]
    for replica in replicas:
        replica.notice(confirmed.id, clock.now)
        replica.notice(erased.id, clock.now)
    confirmed.resolve("bad deploy")
    memories[0].erase(episode=erased.id)

    threads = [threading.Thread(target=replica.run_due) for replica in replicas]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [fetches(episode) for episode in storm] == [["-metrics"]] * len(storm)
    assert fetches(confirmed) == []


def test_a_replica_takes_over_the_alerts_of_one_that_has_gone(new_place, port):
    place, clock = new_place(), FakeClock()
    memory = place.open(prometheus=tables(place, port), clock=clock)
    survivor = Fetcher(lambda: memory)
    survivor.run_due()
    episode = record_alert(memory, notification(clock.now))
    clock.now += 2 * SURVEY_INTERVAL
    survivor.run_due()
    assert fetches(episode) == ["-metrics"]


def test_a_fetch_is_retried_through_an_outage_but_not_for_ever(new_place, tmp_path):
    place, clock = new_place(), FakeClock()
    (port,) = free_ports(1)
    memory = place.open(prometheus=tables(place, port), clock=clock)
    fetcher = Fetcher(lambda: memory)
    abandoned = record_alert(memory, notification(clock.now, "web"))
    fetcher.run_due()
    clock.now += PATIENCE + SURVEY_INTERVAL
    episode = record_alert(memory, notification(clock.now))
    fetcher.notice(episode.id, clock.now)
    fetcher.run_due()
    assert fetches(episode) == []

    with prometheus_in(tmp_path, "{}", port=port):
        clock.advance(seconds=3)
        fetcher.run_due()
    assert (fetches(episode), fetches(abandoned)) == (["-metrics-early"], [])


def test_a_frozen_prometheus_opens_the_breaker(new_place):
    place = new_place()
    with socket.create_server((HOST, 0)) as frozen:
        settings = tables(place, frozen.getsockname()[1], timeout_seconds=0.1)
        memory = place.open(prometheus=settings)
        episode = memory.start("Errors")
        for _ in range(4):
            with pytest.raises(StoreUnavailableError, match=r"did not answer|timed out"):
                memory.prometheus.fetch(episode)
        with pytest.raises(StoreUnavailableError, match="left alone"):
            memory.prometheus.fetch(episode)


def test_the_webhook_does_not_wait_for_a_frozen_prometheus(new_place):
    place = new_place()
    with socket.create_server((HOST, 0)) as frozen:
        settings = json.dumps(tables(place, frozen.getsockname()[1], timeout_seconds=600))
        token = token_for(place, "agent")
        with served(place, prometheus=settings) as server, client(server.url, token) as http:
            for group in ("cart", "web"):
                alert = notification(datetime.now(UTC), group)
                assert ok(http.post("/v1/alertmanager", json=alert))["diagnosis"]["scene"] == group
            frozen.settimeout(90)
            with frozen.accept()[0] as asked:
                assert asked.recv(1000).startswith(b"POST /api/v1/query_range")


def test_a_redirect_or_a_proxy_gets_no_request(new_place, port, tmp_path, monkeypatch):
    place, tokens = new_place(), []
    with Relay(port) as elsewhere:
        address = f"http://{HOST}:{elsewhere.port}"

        class Redirecting(BaseHTTPRequestHandler):
            def do_POST(self):
                tokens.append(self.headers["Authorization"])
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(307)
                self.send_header("Location", address + self.path)
                self.end_headers()

        monkeypatch.setenv("http_proxy", address)
        with ThreadingHTTPServer((HOST, 0), Redirecting) as gateway:
            threading.Thread(target=gateway.serve_forever, daemon=True).start()
            file = tmp_path / "token"
            memory = place.open(prometheus=tables(place, gateway.server_port, token_file=file))
            for token in ("first", "rotated"):
                file.write_text(f"{token}\n")
                with pytest.raises(StoreUnavailableError, match="redirect"):
                    memory.prometheus.fetch(memory.start("Errors"))
            gateway.shutdown()
        assert (tokens, elsewhere.connections) == (["Bearer first", "Bearer rotated"], 0)


def test_tls_needs_the_ca_and_the_password(new_place, tmp_path):
    place = new_place()
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=t"
    subprocess.run(
        [*making.split(), "-addext", f"subjectAltName=IP:{HOST}"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    web = {
        "tls_server_config": {"cert_file": "ca.pem", "key_file": "key.pem"},
        "basic_auth_users": {"casegraph": HUNTER2_IN_BCRYPT},
    }
    (tmp_path / "web.yml").write_text(json.dumps(web))
    with prometheus_in(tmp_path, "{}", "--web.config.file=web.yml") as port:

        def doctor(**keys):
            keys |= {"url": f"https://{HOST}:{port}", "user": "casegraph"}
            return place.open(prometheus=tables(place, port, **keys)).check()[-1]

        assert doctor(password="hunter2", ca_file=tmp_path / "ca.pem").ok
        assert "refuses the credentials" in doctor(password="x", ca_file=tmp_path / "ca.pem").detail
        assert "certificate verify failed" in doctor(password="hunter2").detail
