"""Every panel's query gives the right values, in a real Prometheus that scrapes two replicas."""

import asyncio
import json
import re
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from servers import HOST, find_program, free_ports, run_until_ready
from serving import called, client, mcp_client, ok, served, token_for

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "dashboard.json").read_text(encoding="utf-8"))
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
ALERTS = DEPLOY / "alerts.yaml"
VARIABLES = {variable["name"]: variable["query"] for variable in DASHBOARD["templating"]["list"]}
JOB_METRIC, JOB_LABEL = re.fullmatch(r"label_values\((\w+), (\w+)\)", VARIABLES["job"]).groups()
WINDOW_SECONDS = 3600
"""Stands for Grafana's `$__rate_interval`. It covers the whole test."""
PATIENCE_SECONDS = 90
"""Only a failing test waits this long."""
PUMP = {"text": "pump pressure low", "scene": "cooling"}
LIMIT = {"subject": "pump", "predicate": "limit"}


@dataclass(eq=False)
class Between:
    low: float
    high: float

    def __eq__(self, value):
        return self.low <= value <= self.high

    __hash__ = None


POSITIVE = Between(1e-9, float("inf"))
DURING_THE_TEST = Between(0, WINDOW_SECONDS)


def times(count):
    """The rate of so many events. Prometheus extrapolates it, but never to twice as many."""
    return Between(0.99 * count / WINDOW_SECONDS, 1.9 * count / WINDOW_SECONDS)


def latencies(*operations):
    return {f"{name} {part}": Between(1e-9, 30) for name in operations for part in ("p50", "p95")}


NO_STORE = {"graph": 0, "cold": 0, "facts": 0, "working": 0}
EXPECTED = {
    "Episodic traffic": {
        "recall": times(2),
        "diagnose": times(5),
        "context": times(1),
        "read": POSITIVE,
        "write": times(11),
        "import": times(1),
    },
    "Semantic traffic": {
        "resolve": times(4),
        "search": times(1),
        "context": times(1),
        "read": 0,
        "write": times(2),
        "import": 0,
    },
    "Working traffic": {"context": times(1), "read": POSITIVE, "write": times(1)},
    "Episodic latency": latencies("recall", "diagnose", "context", "read", "write"),
    "Semantic latency": latencies("resolve", "search", "context", "write"),
    "Working latency": latencies("context", "read", "write"),
    "Hit rates": pytest.approx(
        {"recall": 1 / 2, "diagnose": 4 / 5, "resolve": 3 / 4, "search": 1, "task": 1 / 2}, abs=0.08
    ),
    "Operations that a store failed": {"episodic": 0, "semantic": 0, "working": 0},
    "Episodes": {"hot": 14, "cold": 1},
    "Versions of facts": {"accepted": 1, "held": 1, "rejected": 0},
    "Tasks": {"tasks": 1},
    "Diagnosis accuracy": {"first diagnosis": 3 / 4, "last diagnosis": 3 / 4},
    "First diagnoses": {"right": 3, "wrong": 1, "abstained": 0},
    "Rule firings": {"weak_evidence": times(1)},
    "Age of the oldest model": {"stale": DURING_THE_TEST},
    "Models": {"current": 0, "stale": 1, "missing": 1},
    "Failed jobs": {"compact": 0},
    "Time since each job ran": {"compact": DURING_THE_TEST},
    "Job delay": {"delay": DURING_THE_TEST},
    "Notifications waiting": {"ops": 1},
    "Longest wait of a notification": {"ops": Between(1e-9, WINDOW_SECONDS)},
    "Replicas": {"up": 2},
    "Replicas that cannot reach a store": NO_STORE,
    "Open breakers": NO_STORE,
    "Requests": {"200": POSITIVE, "404": POSITIVE},
    "Lost entries of the access log": {"lost": 0},
}


class Prometheus:
    def __init__(self, web):
        self._web = web

    def query(self, expression, moment):
        asked = {"query": expression, "time": moment}
        return ok(self._web.get("/api/v1/query", params=asked))["data"]["result"]

    def moment_after_scraping(self):
        """A time at which each replica's latest scrape began after this call, and succeeded.

        On a busy machine a scrape may time out, so the panels are asked about this moment.
        """
        began = time.time()
        while True:
            moment = self._wait_for_scrapes_after(time.time())
            # A scrape that was under way at that moment has ended once a later one has.
            self._wait_for_scrapes_after(moment)
            if self.query("sum(up) == 2", moment):
                return moment
            assert time.time() < began + PATIENCE_SECONDS, self.query("up", moment)

    def _wait_for_scrapes_after(self, since):
        while True:
            now = time.time()
            if self.query(f"count(timestamp(up) > {since}) == 2", now):
                return now
            assert now < since + PATIENCE_SECONDS
            time.sleep(0.1)

    def lines_of(self, panel, moment):
        """The value of each line, by its legend, with the variables filled in."""
        lines = {}
        for target in panel["targets"]:
            expression = target["expr"].replace("$job", "casegraph")
            expression = expression.replace("$__rate_interval", f"{WINDOW_SECONDS}s")
            for line in self.query(expression, moment):
                legend = re.sub(r"{{(\w+)}}", r"{\1}", target["legendFormat"])
                legend = legend.format(**line["metric"])
                assert legend not in lines, f"{panel['title']} draws {legend} twice"
                _time, value = line["value"]
                lines[legend] = float(value)
        return lines


@pytest.fixture
def site(new_place):
    """A scene with its model, and nine episodes of which one is cold."""
    site = new_place()
    memory = site.open(embedder="none")
    old = PUMP | {"cause": "drift", "time": "2020-01-01T00:00:00Z"}
    memory.import_cases([old], cold=True)
    memory.import_cases([PUMP | {"id": f"case-{n}", "cause": "drift"} for n in range(8)])
    memory.refit("cooling")
    return site


def use_the_memories(one, two, token):
    """Some of it goes to each replica, and some through MCP."""
    causes = {"a": "drift", "b": "drift", "c": "drift", "d": "cavitation"}
    for id in causes:
        ok(one.post("/v1/episodes", json=PUMP | {"id": id}))
        assert not ok(two.post(f"/v1/episodes/{id}/diagnose"))["abstained"]
    for id, cause in causes.items():
        ok(one.post(f"/v1/episodes/{id}/resolve", json={"cause": cause}))
    assert ok(one.post("/v1/diagnose", json={"text": "fan", "scene": "empty"}))["abstained"]
    ok(one.post("/v1/recall", json={"text": "fan", "scene": "empty"}))

    async def recall():
        async with mcp_client(str(two.base_url), token) as connected:
            await called(connected, "recall", **PUMP)

    asyncio.run(recall())
    ok(one.post("/v1/cases", json=[{"text": "disk full", "scene": "disks", "cause": "logs"}]))

    ok(one.post("/v1/facts", json=LIMIT | {"value": 5}))
    ok(two.post("/v1/facts", json=LIMIT | {"predicate": "maker", "value": "x", "review": True}))
    for web in (one, two, one):
        ok(web.post("/v1/facts/resolve", json=LIMIT))
    ok(two.post("/v1/facts/resolve", json=LIMIT | {"subject": "fan"}))
    ok(two.post("/v1/facts/search", json={"text": "pump limit"}))

    ok(one.post("/v1/episodes", json={"text": "noise", "scene": "fans", "id": "open"}))
    ok(one.post("/v1/tasks", json={"id": "task", "episode": "open"}))
    ok(two.post("/v1/tasks/task/turns", json={"role": "user", "text": "Why the noise?"}))
    assert two.get("/v1/tasks/gone").status_code == 404
    ok(two.post("/v1/context", json={"task": "task"}))

    decision = ok(one.post("/v1/episodes/open/decisions", json={"text": "Oil it"}))["id"]
    outcome = {"metric": "noise", "value": 1, "success": False}
    ok(one.post(f"/v1/decisions/{decision}/outcomes", json=outcome))
    ok(two.post("/v1/jobs/compact"))


def test_every_panel_shows_what_two_replicas_did(site, tmp_path, webhook):
    webhook.answer = lambda body: 500
    route = {"name": "ops", "url": webhook.url, "tenant": site.settings["tenant"]}
    settings = {
        "notify": json.dumps([route | {"scenes": ["fans"]}]),
        "console_url": f"http://{HOST}",
    }
    token = token_for(site, "curator")
    ports = free_ports(2)
    targets = [f"{HOST}:{port}" for port in ports]
    job = {
        "job_name": "casegraph",
        "scrape_interval": "500ms",
        "authorization": {"credentials": token_for(site, "reader")},
        "static_configs": [{"targets": targets}],
    }
    config = {"scrape_configs": [job], "rule_files": [str(ALERTS)]}
    program = find_program("Prometheus", "prometheus", "CASEGRAPH_TEST_PROMETHEUS")
    command = [program, "--storage.tsdb.path=data"]

    with ExitStack() as stack:
        # First, as it takes some seconds to begin scraping.
        address = run_until_ready(stack, command, tmp_path, {"config.yml": config})
        web = stack.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False))
        prometheus = Prometheus(web)
        replicas = [stack.enter_context(served(site, port, **settings)) for port in ports]
        one, two = (stack.enter_context(client(replica.url, token)) for replica in replicas)
        for replica in (one, two):
            # So that the series of requests exist before they rise.
            ok(replica.get("/v1/rules"))
            assert replica.get("/v1/nothing").status_code == 404
        prometheus.moment_after_scraping()
        ok(one.get("/v1/rules"))
        assert one.get("/v1/nothing").status_code == 404
        use_the_memories(one, two, token)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not webhook.tries:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        moment = prometheus.moment_after_scraping()
        shown = {panel["title"]: prometheus.lines_of(panel, moment) for panel in PANELS}
        choices = prometheus.query(f"count by ({JOB_LABEL}) ({JOB_METRIC})", moment)
        held = prometheus.query('count by (__name__) ({__name__=~"casegraph_.+"})', moment)

    assert shown == EXPECTED | {"Resident memory": dict.fromkeys(targets, POSITIVE)}
    assert [each["metric"] for each in choices] == [{"job": "casegraph"}]
    alerted_on = set(re.findall(r"casegraph_\w+", ALERTS.read_text(encoding="utf-8")))
    assert alerted_on <= {each["metric"]["__name__"] for each in held}
