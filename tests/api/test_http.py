import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from serving import bearer, client, ok, served, token_for
from support import investigate

from casegraph import Memory
from casegraph.api.http.app import create_app
from casegraph.api.tokens import Tokens

ALERT = {
    "labels": {"alertname": "PumpLow"},
    "startsAt": "2026-05-21T08:22:00Z",
    "fingerprint": "ab12",
}
RULE = {
    "id": "mine",
    "when": "success == false",
    "suggestion": "x",
    "examples": {"fires": [{"success": False}], "silent": [{"success": True}]},
}
# For each route that names something by id: a request that works for its owner.
BY_ID = {
    "get_episode": ("inc-1", None),
    "related": ("inc-1", None),
    "fetch": ("inc-1", {}),
    "diagnose_episode": ("inc-1", {}),
    "decide": ("inc-1", {"text": "x"}),
    "check": ("inc-1", {"condition": "load", "value": 1}),
    "attach": ("inc-1", {"topology": [["pump", "valve"]]}),
    "attempt": ("inc-1", {"action": "x", "worked": False}),
    "rule_out": ("inc-1", {"cause": "x"}),
    "retract": ("inc-1", {"decision_id": "inc-1-switch"}),
    "observe": ("inc-1-fix", {"metric": "m", "value": 1}),
    "propose": ("inc-1", {"cause": "x"}),
    "confirm": ("inc-1", {"cause": "x"}),
    "edit": ("inc-1", {"conditions": {"load": 0.7}}),
    "reopen": ("inc-1", {}),
    "merge_episode": ("inc-1", {"duplicate": "inc-2"}),
    "get_fact": ("fact-1", None),
    "use_fact": ("fact-1", None),
    "reject_fact": ("fact-1", None),
    "approve_fact": ("fact-1", None),
    "accept_suggestion": ("suggestion-1", None),
    "reject_suggestion": ("suggestion-2", None),
    "retire_fact": ("fact-1", None),
    "explain": (None, None),
    "open_task": ("", {"id": "new", "episode": "inc-1"}),
    "get_task": ("task-1", None),
    "get_turns": ("task-1", None),
    "move_task": ("task-1", {"state": "executing"}),
    "set_value": ("task-1", {"name": "a", "value": 1}),
    "take_step": ("task-1", {"text": "x"}),
    "add_turn": ("task-1", {"role": "user", "text": "x"}),
    "begin_action": ("task-1", {"id": "a", "text": "x", "expect": 1}),
    "confirm_action": ("task-1", {"id": "a", "observed": 1}),
    "context": ("", {"task": "task-1"}),
    "restore": ("", {"ids": ["inc-1"]}),
    "unpin": ("", {"ids": ["inc-1"]}),
    "erase": ("", {"episode": "inc-1"}),
}


@pytest.fixture
def site(new_place):
    return new_place()


@pytest.fixture
def web(site):
    """A curator's client. `web.of(role)` gives the headers of another token."""
    memory = site.open()
    with TestClient(
        create_app(memory), headers=bearer(token_for(site, "curator", name="lee"))
    ) as web:
        web.memory, web.of = (
            memory,
            lambda *arguments, **named: bearer(token_for(site, *arguments, **named)),
        )
        paths = ok(web.get("/openapi.json"))["paths"]
        web.routes = {
            about["operationId"]: (method, path, about["x-role"])
            for path in paths
            for method, about in paths[path].items()
            if path.startswith("/v1")
        }
        yield web


def test_an_investigation_and_its_metrics(web):
    cases = [
        {"id": f"a/b {n}", "text": "pump low", "conditions": {"load": 0.6}, "cause": "drift"}
        for n in range(3)
    ]
    assert ok(web.post("/v1/cases", json=cases))["added"] == 3
    assert web.post("/v1/cases", json=[cases[0] | {"text": "other"}]).status_code == 409
    question = cases[0] | {
        "cause": "never read",
        "where": {"load": {"lte": 1}},
        "k": 2,
        "scene": None,
    }
    recalled = ok(web.post("/v1/recall", content=json.dumps(question)))
    assert (recalled["id"], [each["id"] for each in recalled["precedents"]]) == (
        "a/b 0",
        ["a/b 0", "a/b 1"],
    )
    assert ok(web.get(f"/v1/queries/{recalled['query_id']}"))["asked"][0]["by"] == "lee"
    assert ok(web.post("/v1/diagnose", json=question))["causes"][0]["cause"] == "drift"
    assert ok(web.get("/v1/episodes/a%2Fb%200"))["cause"] == "drift"

    agent = web.of("agent")
    alerts = [
        ok(web.post("/v1/alertmanager", json={"alerts": [ALERT]}, headers=agent)) for _ in range(2)
    ]
    id = alerts[0]["episode_id"]
    assert (alerts[1]["episode_id"], alerts[1]["diagnosis"]["causes"][0]["cause"]) == (id, "drift")
    decision = ok(
        web.post(
            f"/v1/episodes/{id}/decisions", json={"text": "reset", "expected": 10}, headers=agent
        )
    )
    lessons = ok(
        web.post(
            f"/v1/decisions/{decision['id']}/outcomes",
            json={"metric": "bar", "value": 1},
            headers=agent,
        )
    )
    assert "data_gap" in [each["tag_type"] for each in lessons]
    ok(web.post(f"/v1/episodes/{id}/resolve", json={"cause": "drift"}))
    assert web.memory.get(id).confirmations[0].by == "lee"
    assert ok(web.post("/v1/rules", json={"rules": [RULE]}))["version"] == 1
    ok(web.post("/v1/jobs/sweep"))

    text, tenant = web.get("/metrics").text, f'tenant="{web.memory.tenant}"'
    for line in (
        'casegraph_request_seconds_count{operation="recall",status="200"} 1',
        "casegraph_requests_in_flight 0",
        "casegraph_diagnoses_total 3",
        'casegraph_breaker_open{store="graph"} 0',
        f'casegraph_episodes{{{tenant},tier="hot"}} 4',
        f'casegraph_confirmed_diagnoses{{result="right",{tenant}}} 1',
        f'casegraph_rule_firings_total{{rule="data_gap",{tenant}}} 1',
        f'casegraph_job_ok{{name="sweep",{tenant}}} 1',
    ):
        assert line in text
    assert tenant not in web.get("/metrics", headers=web.of("reader", "other")).text


def test_every_route_needs_a_token_and_its_role(web):
    tokens = {role: web.of(role) for role in ("reader", "agent")}
    for name, (method, path, role) in web.routes.items():
        path = path.format(id="x", name="x")
        assert web.request(method, path, headers=bearer("cg_wrong")).status_code == 401
        for held, headers in tokens.items():
            refused = role != "reader" and held != role
            assert (
                web.request(method, path, json={}, headers=headers).status_code == 403
            ) == refused, name
    curated = {name for name, (_, _, role) in web.routes.items() if role == "curator"}
    assert curated >= {
        "confirm",
        "apply_rules",
        "rollback_rules",
        "approve_fact",
        "erase",
        "merge_causes",
    }
    fact = {"subject": "s", "predicate": "p", "value": 1}
    for path, body in (
        ("/v1/cases", [{"text": "x", "cause": "y"}]),
        ("/v1/cases?update=true", [{"text": "x"}]),
        ("/v1/facts", fact | {"trust": "trusted"}),
        ("/v1/facts/import", [fact | {"trust": "normal"}]),
    ):
        assert web.post(path, json=body, headers=tokens["agent"]).status_code == 403
    ok(
        web.post(
            "/v1/facts",
            json=fact | {"role": "engineer"},
            headers=web.of("curator", fact_roles=("engineer",)),
        )
    )
    for headers, value in (({}, 2), (tokens["agent"], 1), (tokens["agent"], 2)):
        assert (
            web.post("/v1/facts", json=fact | {"value": value}, headers=headers).status_code == 403
        )
    ok(web.post("/v1/facts", json=fact | {"subject": "open"}))
    guess = fact | {"subject": "open", "value": 2}
    assert ok(web.post("/v1/facts", json=guess, headers=tokens["agent"]))["state"] == "held"
    engineer, lookup = (
        web.of("reader", fact_roles=("engineer",)),
        {"subject": "s", "predicate": "p"},
    )
    assert [
        ok(web.post("/v1/facts/resolve", json=lookup, headers=h))["value"] for h in ({}, engineer)
    ] == [None, 1]

    known = Tokens(web.memory.parts.store)
    known.revoke(known.all()[0].id)
    assert [
        web.get(path).status_code for path in ("/v1/scenes", "/metrics", "/healthz", "/readyz")
    ] == [
        401,
        401,
        200,
        200,
    ]
    assert web.post("/mcp", json={}).status_code == 401


def test_no_route_shows_or_touches_another_tenant(web):
    memory, stranger = web.memory, web.of("curator", web.memory.tenant.upper())
    investigate(memory)
    memory.start("Pump low again", id="inc-2", scene="cooling")
    memory.facts.add("pump", "limit", "sensor drift", id="fact-1", review=True)
    memory.facts.add("pump", "maker", "sensor drift")
    for id in ("suggestion-1", "suggestion-2"):
        memory.facts.add("pump", id, "sensor drift", id=id, source="casegraph llm", review=True)
    memory.task("task-1", episode="inc-1")
    query, before = memory.recall("pump").query_id, list(memory.export())
    assert {name for name, (_, path, _) in web.routes.items() if "{id}" in path} <= BY_ID.keys()
    names = {"subject": "pump", "predicate": "maker"}
    bodies = {name: {"text": "pump"} for name in ("recall", "diagnose", "search_facts")} | {
        "resolve_fact": names
    }
    for name, (method, path, _) in web.routes.items():
        id, body = BY_ID.get(name, ("", bodies.get(name, {})))
        options = dict(json=body, params=names if name == "fact_history" else {}, headers=stranger)
        response = web.request(
            method, path.format(id=query if id is None else id, name="sweep"), **options
        )
        assert response.status_code == 404 or name not in BY_ID, name
        assert response.status_code < 500, name
        assert not any(word in response.text for word in ("sensor drift", "cooling")), name
    assert (
        web.post(
            "/v1/recall", json={"text": "pump", "tenant": memory.tenant}, headers=stranger
        ).status_code
        == 422
    )
    ok(web.post("/v1/erase", json={"all": True}, headers=stranger))
    assert list(memory.export()) == before
    for name, (id, body) in BY_ID.items():
        method, path, _ = web.routes[name]
        response = web.request(method, path.format(id=query if id is None else id), json=body)
        if name == "fetch":
            assert "No Prometheus is set for scene 'cooling'" in response.text
        else:
            ok(response)


def test_limits_and_bad_input_get_clear_answers(site, web, tmp_path):
    (tmp_path / "cases.jsonl").write_text('{"text": "on the server"}')
    for path, body, status, words in (
        ("/v1/recall", '{"text": ', 400, "not JSON"),
        ("/v1/recall", '{"k": 1001}', 422, "1000"),
        ("/v1/recall", '{"id": "\\ud800", "text": "x"}', 422, "id"),
        ("/v1/recall", '{"where": {"load": {"greater": 1}}}', 422, "'gt'"),
        ("/v1/erase?dry_run=true", '{"all": true}', 422, "dry_run"),
        ("/v1/recall?tenant=other", "{}", 422, "tenant"),
        ("/v1/recall", '{"agent": "ada"}', 422, "by_agent"),
        ("/v1/cases", "[" * 100_000, 422, "nested"),
        ("/v1/cases", json.dumps([{"text": '["' * 100}]), 200, "added"),
        ("/v1/cases", '["cases.jsonl"]', 422, "dictionary"),
        ("/v1/rules", '{"rules": ["cases.jsonl"]}', 422, "dictionary"),
        ("/v1/facts/import", '["cases.jsonl"]', 422, "dictionary"),
    ):
        response = web.post(path, content=body)
        assert (response.status_code, words in response.text) == (status, True), response.text
    with TestClient(
        create_app(site.open(max_body_bytes=100, requests_per_second=0.01)), headers=web.headers
    ) as small:
        assert small.post("/v1/recall", content=iter([b" " * 60] * 2)).status_code == 413
        assert (
            small.get("/v1/scenes").status_code,
            small.get("/v1/scenes").headers["Retry-After"],
        ) == (429, "100")
        assert (
            small.post("/v1/recall", content=b" " * 101, headers=web.of("reader")).status_code
            == 413
        )


def test_a_request_is_a_span_in_the_callers_trace(web, monkeypatch):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    web.post(
        "/v1/recall", json={"text": "pump"}, headers={"traceparent": f"00-{7:032x}-{1:016x}-01"}
    )
    assert ("casegraph.recall", 7) in [
        (span.name, span.context.trace_id) for span in spans.get_finished_spans()
    ]


def test_sigterm_lets_requests_finish(site):
    with served(site) as server, ThreadPoolExecutor() as pool:
        token = (site.settings["home"] / "first-token").read_text().strip()
        (site.settings["home"] / "first-token").unlink()
        assert server.url.startswith("http://127.0.0.1:")
        with client(server.url, token) as web:
            slow = pool.submit(
                web.post, "/v1/cases", json=[{"text": f"leak {n}"} for n in range(5000)]
            )
            while "in_flight 1" not in web.get("/metrics").text and not slow.done():
                time.sleep(0.01)
            server.send_signal(signal.SIGTERM)
            assert (ok(slow.result())["added"], server.wait()) == (5000, 0)
    made = site.run("tokens", "add", "--tenant", "other", "--role", "reader").stdout
    with served(site) as server, client(server.url, made.removesuffix("\n")) as web:
        assert ok(web.get("/v1/scenes")) == []
        server.terminate()
        assert server.stdout.read() == ""
    assert not [
        f
        for f in site.settings["home"].rglob("*")
        if f.is_file() and token.encode() in f.read_bytes()
    ]


def test_schemathesis_finds_no_server_error(site):
    investigate(site.open(embedder="none"))
    token = token_for(site, "curator")
    with served(site) as server:
        options = [
            "--checks",
            "not_a_server_error,response_schema_conformance",
            "--phases",
            "examples,fuzzing",
        ]
        options += [
            "--max-examples",
            "12",
            "--seed",
            "1",
            "--suppress-health-check",
            "all",
            "--no-shrink",
        ]
        command = [
            sys.executable,
            "-c",
            "from schemathesis.cli import schemathesis; schemathesis()",
            "run",
        ]
        target = [f"{server.url}/openapi.json", "-H", f"Authorization: Bearer {token}"]
        done = subprocess.run([*command, *target, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr


def test_a_replica_keeps_no_acknowledged_fact_in_its_home_alone(tmp_path):
    database = f"sqlite:///{tmp_path / 'shared.db'}"
    with Memory(tmp_path / "replica", embedder="none", facts_url=database) as memory:
        headers = bearer(Tokens(memory.parts.store).add(memory.tenant, "curator", "lee"))
        with TestClient(create_app(memory), headers=headers) as web:
            fact = {"subject": "pump", "predicate": "limit", "value": 3}
            assert ok(web.post("/v1/facts/queue", json=fact)) == {"waiting": 0}
    with Memory(tmp_path / "another", embedder="none", facts_url=database) as memory:
        assert memory.facts.resolve("pump", "limit").fact.value == 3


def test_an_agent_queues_a_fact_and_a_curator_flushes_and_evaluates(web):
    fact = {"subject": "pump", "predicate": "limit", "value": 3}
    assert ok(web.post("/v1/facts/queue", json=fact, headers=web.of("agent"))) == {"waiting": 1}
    assert ok(web.post("/v1/facts/flush", json={}))["applied"] == 1
    stored = web.memory.facts.resolve("pump", "limit").fact
    assert stored.trust == "untrusted"
    gate = {"questions": [{"question": "pump limit", "expected": stored.id}]}
    assert ok(web.post("/v1/facts/evaluate", json=gate))["mrr"] == 1
    ok(web.post(f"/v1/facts/versions/{stored.id}/use"))
    ok(web.post(f"/v1/facts/versions/{stored.id}/retire"))
    assert not ok(web.post("/v1/facts/evaluate", json=gate))["passed"]
    assert web.post("/v1/facts/evaluate", json={"questions": "q.csv"}).status_code == 422
