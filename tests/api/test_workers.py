"""`serve --workers` is one server to its clients, to Prometheus and to whoever stops it."""

import random
import socket
from contextlib import ExitStack

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import client, ok, served, token_for

from casegraph.api.http.metrics import Metrics
from casegraph.api.http.rate_limit import RateLimit, RateTable
from casegraph.api.http.totals import Totals

PATIENCE_SECONDS = 60
"""Only a failing test waits this long."""
BURST = 800
"""More than two workers' channels hold, and fewer than the usual limit of open files."""
QUESTION = {"text": "pump low"}


@pytest.fixture(autouse=True)
def _a_line_for_each_log_message(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")


def workers_of(server):
    return psutil.Process(server.pid).children()


def scraped(web, name, **labels):
    response = web.get("/metrics")
    assert response.status_code == 200, response.text
    (value,) = [
        sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return value


def recalls(web):
    return scraped(web, "casegraph_memory_seconds_count", operation="recall")


def test_workers_are_one_server_that_outlives_any_of_them_and_none_outlives_it(new_place):
    place = new_place(embedder="none")
    with served(place, workers=2, requests_per_second=10) as server, ExitStack() as stack:
        token = (place.open().settings.home / "first-token").read_text().strip()
        first, second = (stack.enter_context(client(server.url, token)) for _ in range(2))
        for web in (first, second, second):
            ok(web.post("/v1/recall", json=QUESTION))
        workers = workers_of(server)
        assert [len(worker.net_connections("tcp")) for worker in workers] == [1, 1]
        assert recalls(first) == recalls(second) == 3
        assert scraped(second, "casegraph_store_up", store="graph") == 1

        with client(server.url, token_for(place, "reader", "other")) as other:
            assert recalls(other) == 0

        signed_in = first.post("/login", data={"token": token}, headers={"Origin": server.url})
        second.cookies = signed_in.cookies
        assert second.get("/").status_code == 200

        workers[0].kill()
        assert "has stopped" in server.stderr.readline()
        with client(server.url, token) as third:
            ok(third.post("/v1/recall", json=QUESTION))
            assert recalls(third) == 4
        workers[1].kill()
        assert "has stopped" in server.stderr.readline()
        with client(server.url, token) as fourth:
            ok(fourth.post("/v1/recall", json=QUESTION))
        server.kill()
        # The workers hold the pipe open until they have ended.
        _, said = server.communicate(timeout=PATIENCE_SECONDS)
        assert "Traceback" not in said


def test_workers_share_a_rate_limit_and_finish_their_requests_at_sigterm(new_place):
    place = new_place(embedder="none")
    token, limited = token_for(place, "reader"), token_for(place, "reader")
    with served(place, workers=2, requests_per_second=0.01) as server:
        with client(server.url, limited) as first, client(server.url, limited) as second:
            assert [web.get("/v1/stats").status_code for web in (first, second)] == [200, 429]

        host, port = server.url.removeprefix("http://").split(":")
        with socket.create_connection((host, int(port)), PATIENCE_SECONDS) as slow:
            head = f"POST /v1/recall HTTP/1.1\r\nAuthorization: Bearer {token}\r\n"
            slow.sendall(f"{head}Expect: 100-continue\r\nContent-Length: 2\r\n\r\n".encode())
            assert b"100 Continue" in slow.recv(1000)
            server.terminate()
            slow.sendall(b"{}")
            assert b"200 OK" in slow.recv(1000)
        assert server.communicate(timeout=PATIENCE_SECONDS) == ("", "")
        assert server.returncode == 0


def test_a_worker_that_cannot_start_is_tried_less_and_less_often(new_place, tmp_path):
    with served(new_place(embedder="none"), workers=2) as server:
        # `python -m` imports from the working folder first.
        (tmp_path / "uvicorn.py").write_text("raise SystemExit(1)")
        workers_of(server)[0].kill()
        _stopped, first, second = (server.stderr.readline() for _ in range(3))
        assert "next try is in 1 s" in first
        assert "next try is in 2 s" in second
        with client(server.url, "none") as web:
            ok(web.get("/healthz"))


def test_a_burst_of_connections_waits_for_busy_workers(new_place):
    with served(new_place(embedder="none"), workers=2) as server, ExitStack() as stack:
        host, port = server.url.removeprefix("http://").split(":")
        with ExitStack() as pause:
            for worker in workers_of(server):
                worker.suspend()
                pause.callback(worker.resume)
            burst = [
                stack.enter_context(socket.create_connection((host, int(port)), PATIENCE_SECONDS))
                for _ in range(BURST)
            ]
        for connection in burst:
            connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert {connection.recv(15) for connection in burst} == {b"HTTP/1.1 200 OK"}


@pytest.mark.parametrize("seed", range(3))
def test_totals_never_fall_whichever_workers_die_or_answer_late(seed):
    draw, totals = random.Random(seed), Totals()
    workers, late = [], []

    def total():
        samples = (sample for metric in totals.of("a") for sample in metric.samples)
        return sum(each.value for each in samples if each.name.endswith("request_seconds_count"))

    for done in range(1, 25):
        while len(workers) < 3:
            workers.append(Metrics())
            totals.enrol(workers[-1])
        worker = draw.choice(workers)
        late.append((worker, "b", worker.counts("b", {})))
        worker.latency.labels("recall", 200).observe(0.1)
        totals.note(worker, "a", worker.counts("a", {}))
        totals.note(*draw.choice(late))
        if draw.random() < 0.2:
            workers.remove(worker)
            totals.retire(worker)
        assert total() == done


def test_each_sender_has_a_burst_and_then_its_rate_however_many_there_are():
    limit, senders = RateLimit(RateTable(), per_second=2), [str(n) for n in range(3000)]
    for expected in (0, 0, 0, 0, 0.5):
        assert {limit.take(sender, now=100) for sender in senders} == {expected}
    for expected in (0, 0.5):
        assert {limit.take(sender, now=100.5) for sender in senders} == {expected}
