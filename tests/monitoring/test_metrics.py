"""What a scrape shows, to whom, and that no store can stop it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from browsing import console_client, new_token
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from redis_servers import Redis
from relay import Relay
from servers import HOST
from serving import bearer, ok, token_for
from sql_servers import running
from support import investigate, word_vectors

from casegraph.api.http.app import create_app
from casegraph.api.http.callers import THREADS_PER_TENANT
from casegraph.api.http.sampling import Sample, Sampler

PATIENCE_SECONDS = 60
"""Only a failing test waits this long."""


class Scrape:
    def __init__(self, web, **options):
        answer = web.get("/metrics", **options)
        assert answer.status_code == 200, answer.text
        self.text = answer.text
        families = text_string_to_metric_families(self.text)
        self._samples = [sample for family in families for sample in family.samples]

    def value(self, metric, **labels):
        """None if there is no such series."""
        found = [
            sample.value
            for sample in self._samples
            if sample.name == f"casegraph_{metric}" and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None


@contextmanager
def web_of(memory):
    with TestClient(create_app(memory), headers=bearer(new_token(memory))) as web:
        yield web


def test_the_console_counts_like_the_api(embedded):
    investigate(embedded)
    with console_client(embedded) as web:
        question = {"text": "pump pressure low", "scene": "cooling"}
        assert web.get("/ask", params=question).status_code == 200
        scrape = Scrape(web, headers=bearer(new_token(embedded)))
    assert scrape.value("memory_seconds_count", operation="diagnose") == 1
    assert scrape.value("lookups_total", lookup="diagnose") == 1


def test_no_scrape_shows_another_tenants_use_or_any_stored_text(new_place):
    site = new_place()
    memory = site.open()
    investigate(memory)
    with web_of(memory) as web:
        ok(web.post("/v1/diagnose", json={"text": "pump", "scene": "cooling"}))
        own = Scrape(web)
        other = Scrape(web, headers=bearer(token_for(site, "reader", "other")))
    assert (own.value("memory_seconds_count"), own.value("episodes")) == (1, 1)
    assert (other.value("memory_seconds_count"), other.value("episodes")) == (0, 0)
    assert (other.value("lookups_total"), other.value("models")) == (0, 0)
    assert memory.tenant not in other.text
    assert not [word for word in ("cooling", "drift", "inc-1") if word in own.text]


def test_a_model_is_missing_then_current_then_stale(memory):
    def state():
        scrape = Scrape(web)
        states = ("missing", "current", "stale")
        (found,) = (each for each in states if scrape.value("models", state=each))
        return found, scrape.value("oldest_model_timestamp_seconds")

    with web_of(memory) as web:
        investigate(memory)
        assert state() == ("missing", None)
        memory.refit("cooling")
        current, fitted = state()
        assert (current, bool(fitted)) == ("current", True)
        investigate(memory, "inc-2", "cavitation")
        assert state() == ("stale", fitted)


def test_an_outage_of_the_hot_store_takes_only_its_own_gauges(new_place, neo4j_server):
    _, _, port = neo4j_server.url.rpartition(":")
    site = new_place("neo4j")
    with Relay(int(port)) as relay:
        memory = site.open(graph_url=f"bolt://{HOST}:{relay.port}", read_timeout=3)
        memory.facts.add("pump", "limit", 5)
        with web_of(memory) as web:
            ok(web.get("/v1/scenes"))
            relay.__exit__()
            assert ok(web.post("/v1/diagnose", json={"text": "pump"}))["degraded"]
            scrape = Scrape(web)
            unchecked = Scrape(web, headers=bearer("cg_never_seen"))
            assert web.get("/v1/scenes", headers=bearer("cg_never_seen")).status_code == 503
    samples = [line for line in unchecked.text.splitlines() if not line.startswith("#")]
    assert samples == ['casegraph_store_up{store="graph"} 0.0']
    assert (scrape.value("store_up", store="graph"), scrape.value("store_up")) == (0, 3)
    assert (scrape.value("episodes"), scrape.value("fact_versions")) == (None, 1)
    assert scrape.value("memory_failures_total", memory="episodic") == 1


def test_a_dead_working_store_is_reported_without_any_traffic(new_place):
    with running(Redis) as redis, web_of(new_place().open(working_url=redis.url)) as web:
        assert Scrape(web).value("store_up") == 4
        redis.kill()
        scrape = Scrape(web)
    assert (scrape.value("store_up", store="working"), scrape.value("store_up")) == (0, 3)
    assert (scrape.value("tasks"), scrape.value("episodes")) == (None, 0)


def test_a_scrape_does_not_wait_behind_its_tenants_stuck_requests(new_place):
    arrived = threading.Semaphore(0)
    released = threading.Event()

    def embed(texts):
        if "stuck" in texts:
            arrived.release()
            released.wait()
        return word_vectors(texts)

    with (
        web_of(new_place().open(embedder=embed)) as web,
        ThreadPoolExecutor(THREADS_PER_TENANT + 1) as clients,
    ):
        try:
            for _ in range(THREADS_PER_TENANT):
                clients.submit(web.post, "/v1/episodes", json={"text": "stuck"})
                assert arrived.acquire(timeout=PATIENCE_SECONDS)
            scrape = clients.submit(Scrape, web).result(PATIENCE_SECONDS)
        finally:
            released.set()
    assert scrape.value("requests_in_flight") == THREADS_PER_TENANT


def test_a_source_that_hangs_is_read_by_one_thread_and_holds_up_no_scrape(embedded):
    released = threading.Event()
    reads = []

    def hang(memory):
        reads.append(memory)
        released.wait(PATIENCE_SECONDS)
        return Sample(keep_seconds=PATIENCE_SECONDS)

    sampler = Sampler({"slow": hang})
    assert [sampler.samples(embedded, 0) for _ in range(3)] == [{"slow": None}] * 3
    released.set()
    assert sampler.samples(embedded, PATIENCE_SECONDS)["slow"] is not None
    assert len(reads) == 1


@pytest.mark.parametrize(("keep_seconds", "expected_reads"), [(0, 3), (300, 1)])
def test_a_dear_sample_is_kept_and_a_cheap_one_is_not(embedded, keep_seconds, expected_reads):
    reads = []

    def read(memory):
        reads.append(memory)
        return Sample(keep_seconds=keep_seconds)

    sampler = Sampler({"source": read})
    for _ in range(3):
        sampler.samples(embedded, PATIENCE_SECONDS)
    assert len(reads) == expected_reads
