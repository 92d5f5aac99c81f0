"""The saved queries against real data, and the link against the real Neo4j Browser."""

import json
import runpy
import uuid
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from servers import require_neo4j_tools
from support import investigate

from casegraph.api.browser import browser_link
from casegraph.cypher.kit import QUERIES, literal, saved_query
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.local_neo4j import LocalNeo4j

SCREENSHOTS = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "screenshots.py"))
AWKWARD = r"""a'}) RETURN 1; // "\u0027 \' $id $tenant `x` &cmd=play#%27+ 泵 😀""" + "\\"
WITHOUT_A_LABEL = ("trajectory", "episodes_by_cause", "fixes_for_cause", "path_to_fix")
OF_TELEMETRY = {"call_graph", "signals"}
"""test_neo4j_components.py runs these."""
SWITCH = "Switch to the backup line"


def record_history(memory):
    investigate(memory, "inc-1", time="2026-01-01")
    investigate(memory, "inc-2", "seal", conditions={"load": 0.9}, time="2026-01-02")
    episode = memory.start(
        "Odd noise", id="inc-3", scene="cooling", conditions={"load": "high"}, time="2026-01-03"
    )
    evidence = [{"source_type": "api", "source_id": "cmms", "status": "failed"}]
    retried = episode.decide(SWITCH, conditions={"load": 0.7}, evidence=evidence)
    retried.observe("flow", 0, success=False)
    retried.observe("flow", 9, success=True)
    episode.propose("sensor drift")


def test_each_query_finds_its_rows_and_no_other_tenants(new_place):
    place = new_place("neo4j", tenant=uuid.uuid4().hex + AWKWARD)
    record_history(place.open())
    # The neighbour has the same ids, so any of its rows would change a count.
    record_history(new_place("neo4j").open())
    assert len(place.run("neo4j", "kit").stdout.splitlines()) == 1 + len(QUERIES)
    unrun = set(QUERIES) - OF_TELEMETRY

    def rows(name, **parameters):
        unrun.discard(name)
        return place.cypher(
            Path("neo4j-kit", f"{name}.cypher").read_text(encoding="utf-8"), **parameters
        )

    drawn = [link for _, links in rows("trajectory", id="inc-1") for link in links]
    graph = place.open().get("inc-1").to_networkx()
    assert sorted(
        (each.start_node["name"], each.type, each.end_node["name"]) for each in drawn
    ) == sorted(
        (graph.nodes[a]["name"], kind, graph.nodes[b]["name"])
        for a, b, kind in graph.edges(data="type")
    )
    ((decision, conditions, _, evidence, before, outcomes, *_),) = rows(
        "why_decision", id="inc-1", position=2
    )
    assert (decision, json.loads(conditions)["sensor_health"], before) == (
        "Recalibrate PT-7",
        0.82,
        SWITCH,
    )
    assert [(each["source_id"], each["relevance"]) for each in evidence] == [("scada-0822", 0.9)]
    assert outcomes == [{"name": "voltage_stability = 80.0%", "success": False, "confirmed": True}]
    assert [row[3:6] for row in rows("why_decision", id="inc-1", position=0)] == [[[], None, []]]
    assert [(row[0], row[4]) for row in rows("episodes_by_cause", cause="Sensor drift")] == [
        ("inc-1", "recalibrate PT-7")
    ]
    in_range = rows("episodes_by_condition", condition="load", low=0.6, high=0.7)
    assert [(row[0], *row[3:]) for row in in_range] == [
        ("inc-3", 0.7, None, False),
        ("inc-1", 0.65, "sensor drift", True),
    ]
    assert [(*row[:4], sorted(row[4])) for row in rows("failed_actions")] == [
        ("cooling", SWITCH, 2, 2, ["inc-1", "inc-2"])
    ]
    lessons = {row[1]: (row[2], row[5]) for row in rows("recurring_lessons")}
    assert lessons["data_gap"] == lessons["misdiagnosis"] == (2, ["inc-2", "inc-1"])
    assert "fault_tolerance" not in lessons
    assert rows("unreliable_sources") == [
        ["log", "scada-0822", 4, 0, 2, 0.5, True],
        ["api", "cmms", 1, 1, 0, 1.0, False],
    ]
    assert [row[1:4] for row in rows("fixes_for_cause", cause="seal")] == [
        ["Recalibrate PT-7", 1, 0],
        [SWITCH, 0, 1],
    ]
    assert [row[4] for row in rows("path_to_fix", symptom="pressure")] == [1, 1]
    assert not unrun


def test_no_query_passes_off_a_late_step_as_confirmed(new_place):
    place = new_place("neo4j")
    memory = place.open(embedder="none")
    for id in ("inc-1", "inc-2"):
        episode = memory.start("Pump pressure low", id=id)
        fix = episode.decide("Recalibrate", evidence=[{"source_type": "log", "source_id": "good"}])
        fix.observe("flow", 9, success=True)
        episode.resolve("sensor drift")
        fix.observe("flow", 0, success=False)
        evidence = [{"source_type": "log", "source_id": "late"}]
        late = episode.decide(SWITCH, conditions={"load": 0.7}, expected=9, evidence=evidence)
        late.observe("flow", 0, success=False)

    def labels(*left_out):
        parameters = {"id": "inc-1", "position": 2, "condition": "load", "low": 0, "high": 1}
        found = set()
        for name in set(QUERIES) - {*WITHOUT_A_LABEL, *OF_TELEMETRY, *left_out}:
            rows = place.cypher(saved_query(name, tenant=memory.tenant), **parameters)
            assert rows, name
            found.update(row[-1] for row in rows)
        return found

    assert labels() == {False}
    for id in ("inc-1", "inc-2"):
        memory.episode(id).resolve("sensor drift")
    assert labels() == {True}
    # As format 1 left its nodes.
    steps = "MATCH (:Episode {tenant: $owner})-[:HAS_DECISION|LEADS_TO*]->(n)"
    place.cypher(f"{steps} REMOVE n.confirmed", owner=memory.tenant)
    assert labels("failed_actions") == {None}


def test_any_text_stays_text_in_cypher(new_place):
    texts = [
        AWKWARD,
        *(a + b + c for a in "\\'u" for b in "\\'u" for c in ("u0027", "u005C'", "\n\u2028", "")),
    ]
    assert new_place("neo4j").cypher(f"RETURN [{', '.join(map(literal, texts))}]") == [[texts]]


def test_the_link_restores_a_cold_episode_and_holds_no_password(new_place):
    place = new_place("neo4j")
    memory = place.open(embedder="none")
    memory.import_cases([{"id": AWKWARD, "text": "leak", "cause": "seal", "time": "2020-01-05"}])
    memory.tiers.rebalance()
    assert memory.tiers.stats().cold == 1
    (link,) = place.run(
        "show", AWKWARD, "--browser", "--browser-url", "http://127.0.0.1:81"
    ).stdout.split()
    fields = parse_qs(urlsplit(link).query)
    assert (urlsplit(link).port, urlsplit(browser_link(memory, AWKWARD)).port) == (81, 7474)
    assert (sorted(fields), fields["cmd"]) == (["arg", "cmd", "db", "dbms"], ["edit"])
    assert urlsplit(fields["dbms"][0]).password is None
    assert {node["name"] for node, _ in place.cypher(fields["arg"][0])} == {AWKWARD, "leak", "seal"}

    assert browser_link(memory, AWKWARD, "http://[::1]:81").startswith("http://[::1]:81/browser/?")
    assert browser_link(memory, AWKWARD, "https://127.0.0.1/graph/?x=1").startswith(
        "https://127.0.0.1/graph/?dbms="
    )
    for address in (
        "127.0.0.1:7474",
        "http://neo4j:secret@127.0.0.1",
        "http://127.0.0.1:x",
        "http://[",
    ):
        with pytest.raises(InvalidInputError, match="--browser-url"):
            browser_link(memory, AWKWARD, address)
    with pytest.raises(NotFoundError):
        browser_link(new_place("neo4j").open(), AWKWARD)


def test_without_neo4j_the_error_points_to_the_page(new_place):
    assert "--html" in new_place().run("show", "inc-1", "--browser", code=1).stderr


@pytest.fixture
def with_browser(neo4j_server, tmp_path):
    """A server, and its Browser's address, or None where the launcher's record has that."""
    if neo4j_server.browser_url:
        yield neo4j_server, neo4j_server.browser_url
        return
    require_neo4j_tools()
    server = LocalNeo4j(tmp_path / "neo4j")
    try:
        yield server.up(bolt_port=0, http_port=0), None
    finally:
        server.down()


def test_the_link_draws_the_trajectory_in_browser_and_the_style_takes(
    chromium, with_browser, new_place, tmp_path
):
    server, address = with_browser
    login = dict(graph_url=server.url, graph_user=server.user, graph_password=server.password)
    memory = new_place(home=tmp_path, tenant=uuid.uuid4().hex + AWKWARD, **login).open()
    graph = investigate(memory, AWKWARD).get().to_networkx()
    with SCREENSHOTS["offline_page"](chromium) as page:
        SCREENSHOTS["open_in_browser"](
            page, browser_link(memory, AWKWARD, address), server.password
        )
        assert page.locator("g.node").count() == len(graph)
        assert page.locator("g.relationship").count() == len(graph.edges)
        # Browser shortens a caption to fit its arrow.
        captions = {text[:11] for text in page.locator("g.relationship").all_text_contents()}
        assert {"confirmed=t", "confirmed=f"} <= captions
