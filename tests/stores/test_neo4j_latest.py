"""On the newest Neo4j, as Cypher 25. The server is this file's own, so tests may change it."""

import os
import signal
from contextlib import contextmanager
from importlib.resources import files

import neo4j
import pytest
from servers import unavailable
from support import FakeClock, ids, investigate

from casegraph.cypher import query, statements
from casegraph.cypher.kit import QUERIES, saved_query
from casegraph.errors import FormatVersionError, StoreError
from casegraph.local_neo4j import LocalNeo4j, launcher, missing_tools
from casegraph.local_neo4j.network import configuration
from casegraph.stores import neo4j_database
from casegraph.stores.neo4j_client import Neo4jClient
from casegraph.stores.store import STORE_FORMAT

VERSION = "2026.08.1"
HOME = "a1b2c3d4"
"""Aura names its one database by the instance's id."""
CHANGES = f"initial.dbms.default_database={HOME}\ndb.memory.transaction.max=8m\n"
FILES = {
    file.name.removesuffix(".cypher")
    for file in files("casegraph.cypher").iterdir()
    if file.name.endswith(".cypher")
}
JOINED = [
    ("tenant", "read"),
    ("lock", "read"),
    ("lock", "drawn_links"),
    ("lock", "linked_to"),
    ("unlink", "prune"),
]
ALONE = [(name,) for name in FILES - {"schema", *(name for pair in JOINED for name in pair)}]
STATEMENTS = {", ".join(names): query(*names) for names in [*JOINED, *ALONE, ("unlink",)]}
KIT_VALUES = {
    "id": "inc-1",
    "position": 1,
    "cause": "seal",
    "scene": "cooling",
    "symptom": "pressure",
    "condition": "load",
    "low": 0,
    "high": 1,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    local = LocalNeo4j(tmp_path_factory.mktemp("neo4j-latest"), version=VERSION)
    with pytest.MonkeyPatch.context() as patch:
        java_home = os.environ.get("CASEGRAPH_TEST_JAVA_HOME")
        if java_home:
            patch.setenv("JAVA_HOME", java_home)
        problem = missing_tools(VERSION)
        if problem:
            unavailable("Neo4j", f"{problem} CASEGRAPH_TEST_JAVA_HOME may name a Java for it.")
        patch.setattr(launcher, "configuration", lambda *given: configuration(*given) + CHANGES)
        running = local.up(bolt_port=0, http_port=0)
    yield running
    # A clean stop takes ten seconds, and nothing here is worth keeping.
    os.kill(running.pid, signal.SIGKILL)
    local.down()


@pytest.fixture(scope="module")
def driver(server):
    login = server.user, server.password
    with neo4j.GraphDatabase.driver(server.url, auth=login, telemetry_disabled=True) as opened:
        yield opened


@pytest.fixture
def place(new_place, server):
    # The routing scheme is the one for clusters.
    url = server.url.replace("bolt", "neo4j")
    return new_place(graph_url=url, graph_user=server.user, graph_password=server.password)


def deprecations(summary):
    notices = summary.gql_status_objects
    return [each.status_description for each in notices if each.raw_classification == "DEPRECATION"]


def operators(plan):
    yield plan["operatorType"].partition("@")[0]
    for child in plan.get("children", ()):
        yield from operators(child)


def test_a_deprecated_form_would_be_noticed(driver):
    old = "EXPLAIN CYPHER 5 UNWIND [1] AS n CALL { WITH n RETURN n AS m } RETURN m"
    assert deprecations(driver.execute_query(old).summary)


def test_no_plan_made_on_an_empty_graph_scans_it(place, driver):
    """Plans are kept however the graph grows."""
    place.open().recall("leak")
    for name in STATEMENTS.keys() - {"tenants", "format"}:
        plan = driver.execute_query(f"EXPLAIN {STATEMENTS[name]}", given={}).summary.plan
        assert not [each for each in operators(plan) if "Scan" in each], name


@pytest.mark.parametrize("language", [5, 25])
def test_no_statement_or_saved_query_is_deprecated(place, driver, language):
    investigate(place.open())
    for text in [*STATEMENTS.values(), *statements("schema")]:
        explained = driver.execute_query(f"EXPLAIN CYPHER {language} {text}", given={})
        assert not deprecations(explained.summary), text
    for name in QUERIES:
        text = saved_query(name, tenant=place.settings["tenant"])
        assert not deprecations(
            driver.execute_query(f"CYPHER {language} {text}", KIT_VALUES).summary
        )


def test_every_statement_runs_as_cypher_25(place, driver):
    (database,) = driver.execute_query("SHOW HOME DATABASE YIELD defaultLanguage").records
    assert database["defaultLanguage"] == "CYPHER 25"
    memory = place.open(clock=FakeClock())
    investigate(memory, "inc-1", time="2020-01-05")
    memory.import_cases([{"text": f"noise {n}", "cause": "fan"} for n in range(20)])
    assert memory.tiers.rebalance().archived == 1
    memory.tiers.restore("inc-1")
    assert ids(place.open().recall("Pump pressure low", scene="cooling")) == ["inc-1"]
    assert memory.verify().problems == ()

    store, tenant = memory.parts.store, memory.tenant
    store.put_note(tenant, "test/a", "body")
    assert store.notes(tenant, "test/") == {"test/a": "body"}
    store.drop_notes(tenant, ["test/a"])
    assert store.notes(tenant, "test/") == {}
    assert tenant in store.tenants()
    assert VERSION in store.describe()
    assert memory.erase(all=True).episodes == 21


def test_the_home_database_is_the_default(place):
    place.open().start("leak", id="a")
    assert ids(place.open(graph_database=HOME).recall("leak")) == ["a"]


def test_a_graph_begun_in_the_former_default_stays_in_use(place, monkeypatch):
    # Community has one database. It plays the former default, and the home is said to be another.
    place.open().start("leak", id="a")
    monkeypatch.setattr(neo4j_database, "FORMER_DATABASE", HOME)
    monkeypatch.setattr(Neo4jClient, "home_database", lambda *_: "elsewhere")
    with pytest.raises(StoreError, match="elsewhere"):
        place.open().recall("leak")
    place.cypher("MATCH (f:CasegraphFormat) REMOVE f.first_version")
    assert ids(place.open().recall("leak")) == ["a"]


def test_running_out_of_memory_is_named_and_is_no_outage(place):
    memory = place.open()
    evidence = [
        {"source_type": "api", "source_id": f"s{n}", "summary": "x" * 1000} for n in range(9000)
    ]
    with pytest.raises(StoreError, match="ran out of memory"):
        memory.start("leak", evidence=evidence)
    memory.start("leak", id="a")
    assert ids(memory.recall("leak")) == ["a"]


@contextmanager
def stamped(place, version):
    place.cypher("MATCH (f:CasegraphFormat) SET f.version = $version", version=version)
    try:
        yield
    finally:
        place.cypher("MATCH (f:CasegraphFormat) SET f.version = $version", version=STORE_FORMAT)


def test_an_older_format_is_stamped_again_at_first_use(place):
    place.open().start("leak", id="a")
    with stamped(place, 1):
        assert ids(place.open().recall("leak")) == ["a"]
        assert place.cypher("MATCH (f:CasegraphFormat) RETURN f.version") == [[STORE_FORMAT]]


def test_a_newer_format_is_refused(place):
    place.open().start("leak")
    with stamped(place, STORE_FORMAT + 1), pytest.raises(FormatVersionError, match="Upgrade"):
        place.open().recall("leak")
