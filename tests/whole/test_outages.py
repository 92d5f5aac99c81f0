"""Real servers, paused and killed."""

import os
import signal
import time
from contextlib import contextmanager

import pytest
from redis_servers import Redis
from sql_servers import Postgres, private_postgres, running
from support import investigate

from casegraph.errors import NotFoundError, OutcomeUnknownError, StoreUnavailableError
from casegraph.local_neo4j import LocalNeo4j, launcher

QUICK = {"read_timeout": 1, "write_timeout": 1.5}


def prepared(place):
    """Servers that have just started are slow, so the first memory is patient."""
    memory = place.open()
    investigate(memory)
    memory.facts.add("pump", "limit", "FACT", importance=1)
    memory.task("t", episode=memory.start("Pump pressure low", scene="cooling", id="e")).set(
        "a", "VALUE", ttl=3000
    )
    memory = place.open(**QUICK)
    task = memory.task("t")
    assert shown(memory.context(task)) == ["VALUE", "sensor drift", "FACT"]
    return memory, task


def shown(context):
    return [text for text in ("VALUE", "sensor drift", "FACT") if text in context.text]


def assert_degraded(memory, task, part, expected):
    """Each call is cut short until the breaker opens, and no cache answers for the store."""
    memory.parts.connections.guards[part].breaker.clock = lambda: 0.0
    for _ in range(12):
        began = time.monotonic()
        found = memory.context(task)
        assert time.monotonic() - began < 15
        assert (found.degraded, bool(found.reason), shown(found)) == (True, True, expected)
        assert memory.settings.fallback_advice in found.text
        if memory.breakers()[part] == "open":
            return
    pytest.fail("The breaker did not open.")


def assert_recovers(memory, task, part):
    assert memory.context(task).degraded
    breaker = memory.parts.connections.guards[part].breaker
    for _ in range(10):
        breaker.clock = lambda before=breaker.clock: before() + 60
        found = memory.context(task)
        if not found.degraded:
            break
    assert (shown(found), memory.breakers()[part]) == (["VALUE", "sensor drift", "FACT"], "closed")


@contextmanager
def killed(server):
    server.kill()
    yield
    server.start()


@pytest.mark.parametrize(
    "outage", [killed, lambda server: server.paused()], ids=["killed", "paused"]
)
@pytest.mark.parametrize("kind", [Redis, Postgres])
def test_the_working_store(new_place, kind, outage):
    with running(kind) as server:
        memory, task = prepared(new_place(working_url=server.url))
        with outage(server):
            with pytest.raises(StoreUnavailableError):
                task.set("a", "lost")
            assert_degraded(memory, task, "working", ["sensor drift", "FACT"])
        assert_recovers(memory, task, "working")


@pytest.mark.parametrize(
    "outage", [killed, lambda server: server.paused()], ids=["killed", "paused"]
)
def test_the_facts_database(new_place, outage):
    with private_postgres() as server:
        memory, task = prepared(new_place(facts_url=server.url))
        with outage(server):
            with pytest.raises(StoreUnavailableError):
                memory.facts.add("pump", "limit", "refused")
            assert_degraded(memory, task, "facts", ["VALUE", "sensor drift"])
        assert_recovers(memory, task, "facts")
        assert len(memory.facts.history("pump", "limit")) == 1


def test_without_redis_facts_are_the_safe_ones_and_an_erasure_still_holds(new_place):
    with running(Redis) as server:
        memory, task = prepared(new_place(working_url=server.url, breaker_failures=1))
        memory.facts.add("pump", "limit", "SAFE", scene="safety_compliance", importance=1)
        assert "SAFE" not in memory.context(task).text
        with killed(server):
            assert "SAFE" in memory.context(task).text
            with pytest.raises(StoreUnavailableError, match="partly done"):
                memory.erase(episode="e")
        with pytest.raises(NotFoundError):
            memory.task("t")


def test_neo4j(new_place, tmp_path, neo4j_server, monkeypatch):
    server = LocalNeo4j(tmp_path / "neo4j")
    try:
        up = server.up(bolt_port=0, http_port=0)
        memory, task = prepared(
            new_place(graph_url=up.url, graph_user=up.user, graph_password=up.password)
        )
        os.kill(up.pid, signal.SIGSTOP)
        try:
            with pytest.raises(StoreUnavailableError, match="Nothing was written"):
                memory.start(conditions={"load": 1}, id="refused")
            found = memory.diagnose("Pump pressure low", scene="cooling")
            assert (found.degraded, found.abstained, found.causes, bool(found.advice)) == (
                True,
                True,
                (),
                True,
            )
            assert_degraded(memory, task, "graph", ["VALUE", "FACT"])
        finally:
            os.kill(up.pid, signal.SIGCONT)
        assert_recovers(memory, task, "graph")
        with pytest.raises(NotFoundError):
            memory.get("refused")

        os.kill(up.pid, signal.SIGKILL)
        assert_degraded(memory, task, "graph", ["VALUE", "FACT"])
        with pytest.raises(OutcomeUnknownError, match="not yet"):
            task.move("aborted")
        assert task.snapshot().owed

        # It comes back read-only, which `doctor` must notice though every read works.
        usual = launcher.configuration
        read_only = "\nserver.databases.read_only=neo4j\n"
        monkeypatch.setattr(launcher, "configuration", lambda *given: usual(*given) + read_only)
        up = server.up(bolt_port=0, http_port=0)
        place = new_place(graph_url=up.url, graph_user=up.user, graph_password=up.password)
        (graph,) = [check for check in place.open().check() if check.part == "graph"]
        assert (graph.ok, "has its database read-only" in graph.detail) == (False, True)
    finally:
        server.down()
