"""Pins what a release stores: small synthetic memories that hold one of everything.

Run it with that release's Python, and give it the release's checkout and a new folder in
tests/released. It needs a scratch Neo4j and a scratch Redis, named by CASEGRAPH_TEST_NEO4J_URL,
CASEGRAPH_TEST_NEO4J_USER, CASEGRAPH_TEST_NEO4J_PASSWORD and CASEGRAPH_TEST_REDIS_URL.

It calls the code of release c0af717, and not that beside it. Adapt it to the next release first.
"""

import argparse
import base64
import hashlib
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import neo4j
import redis
from casegraph.graph_model.store import STORE_FORMAT

from casegraph import Memory, record_alert
from casegraph.api.tokens import Tokens
from casegraph.jobs.runner import Runner

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from released import questions
from released.questions import NOTIFICATION, NOW, OTHER_TENANT, TENANT

TOKEN_HOLDER = "\x1ftokens"
LOG = {"source_type": "log", "source_id": "scada-17", "relevance": 0.9, "summary": "flat line"}
RULE = """
id: high_load
version: {version}
when: success == false and conditions.load > {load}
suggestion: '"{{decision}}" failed at high load.'
"""


def record_cold_history(memory):
    """Leaves live files, a dead row, a pin, a tombstone, an alias and dead manifest entries."""

    def case(id, text, cause, **more):
        return {
            "id": id,
            "scene": "cooling",
            "time": "2024-03-05",
            "text": text,
            "cause": cause,
            **more,
        }

    for batch in ((1, 2, 3), (4, 5, 6)):
        seals = [
            case(
                f"seal-{number}",
                f"Oil drips from the shaft seal of pump {number}",
                "seal worn" if number == 2 else "worn seal",
                action="Replace the seal",
                owner="alice" if number == 5 else "bob",
                conditions={"load": number / 10, "ticket": f"T-{number}"},
            )
            for number in batch
        ]
        memory.import_cases(seals, cold=True)
    memory.import_cases([case("erased", "Forget me", "worn seal", owner="carol")], cold=True)
    memory.erase(owner="carol")
    memory.causes.merge("cooling", ["seal worn"], "worn seal")
    memory.ignore_conditions("cooling", ["ticket"])

    old = memory.start("Fan rattles", scene="cooling", time="2024-03-06", id="cold-steps")
    old.decide("Tighten the fan", conditions={"rpm": 1450}, evidence=[LOG]).observe(
        "noise", 40, success=True
    )
    old.resolve("loose bolt", action="Tighten the fan")
    old.decide("Paint the fan", conditions={"rpm": 900, "colour": "red"})
    memory.tiers.rebalance()
    memory.tiers.compact()
    memory.tiers.restore("seal-3", pin=True)


def record_investigations(memory):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "high_load.yaml"
        for version, load in ((1, 0.5), (2, 0.8)):
            file.write_text(RULE.format(version=version, load=load), encoding="utf-8")
            memory.rules.apply(file)

    episode = memory.start(
        "Pump P-7 pressure low, 泵压力低",
        id="steps",
        scene="cooling",
        conditions={"load": 0.65, "alerts": ["p7 low", "flow"], "firmware": "2.10", "manned": True},
        evidence=[LOG],
        owner="alice",
        agent="ada",
        url="https://tickets.example/7",
        metadata={"site": {"name": "north", "lines": [1, 2]}},
    )
    switch = episode.decide(
        "Switch to the backup line",
        id="steps-switch",
        decision_type="failover_choice",
        expected=99.5,
        conditions={"sensor_health": 0.82, "load": 0.95},
        evidence=[LOG],
    )
    switch.observe("voltage_stability", 80.0, unit="%", success=False, impact=0.7, id="first")
    episode.decide("Wait for the shift change")
    fix = episode.decide("Recalibrate PT-7", id="steps-fix", conditions={"sensor_health": 0.4})
    fix.observe("pressure", 3.4, success=True)
    episode.propose("cavitation", detail="It sounds like gravel", by="ada")
    episode.resolve("sensor drift", action="Recalibrate PT-7", detail="Off by 0.4 MPa", by="lee")
    fix.observe("pressure", "low again", success=False)
    late = episode.decide("Disable the interlock", conditions={"interlock": "off", "load": 0.2})
    late.observe("alarm", False, success=True)

    corrected = memory.start(
        "Flow is low", scene="cooling", conditions={"load": 0.92}, id="corrected"
    )
    corrected.resolve("blocked filtr", action="Clean the filter")
    corrected.resolve("blocked filter", action="Clean the filter", by="lee")
    memory.start("Pump hums", scene="cooling", id="proposed").propose("cavitation")
    memory.start("Valve V-3 leaks", scene="cooling", conditions={"load": 0.5}, id="open")

    memory.start("Pressure low", scene="cooling", conditions={"Load": 0.97}, id="other-Load")
    memory.start("Pressure low", scene="Cooling", id="other-scene").resolve("air in the line")

    record_alert(memory, NOTIFICATION | {"alerts": NOTIFICATION["alerts"][:1]})
    record_alert(memory, NOTIFICATION)


def record_facts(facts):
    facts.add("pump", "pressure limit", 3.5, unit="MPa", valid_from="2025-01-01", trust="trusted")
    facts.add("pump", "pressure limit", 3.0, valid_from="2026-01-01", trust="trusted")
    facts.add("pump", "pressure limit", 9.0, unit="MPa", source="forum", trust="untrusted")
    facts.add(
        "pump", "vendor", {"name": "Müller", "lines": [1, 2]}, scene="cooling", metadata={"page": 4}
    )
    facts.reject(facts.add("pump", "vendor", "Acme", source="rumour", review=True).id)
    facts.approve(facts.add("vault", "location", "room 12", role="engineer", review=True).id)
    facts.add("report", "language", "German", kind="preference", owner="alice", importance=0.9)
    facts.add("report", "language", "French", kind="preference", owner="carol")
    facts.add_document("pumps.md", "# Pumps\n## Bearings\nGrease the bearings weekly.")
    facts.add_document("pumps.md", "# Pumps\n## Bearings\nGrease the bearings monthly.")


def record_task(memory):
    task = memory.task("task-1", episode="open", intent="Stop the leak")
    task.set("suspect", "V-3 seat")
    task.set("flow", {"litres": 4.5}, confirmed=True)
    task.step("Read the flow log", evidence=[LOG])
    for number in range(8):
        task.add_turn("user" if number % 2 else "assistant", f"Turn {number}")
    task.move("executing")
    task.begin_action("Close V-3", expect={"valve": "closed"}, id="close")
    task.confirm_action("close", observed={"valve": "closed"})
    task.begin_action("Drain the line", expect={"level": {"lte": 1}}, id="drain")


def fill(**settings):
    """Fills both tenants, and returns what the release answers about them."""
    now = NOW - timedelta(days=1)
    with Memory(tenant=TENANT, actor="pat", clock=lambda: now, **settings) as memory:
        record_facts(memory.facts)
        record_cold_history(memory)
        # The files that were replaced a day ago are swept, and their manifest entries stay.
        now = NOW
        runner = Runner(memory)
        runner.once("sweep")
        runner.once("skills")
        record_investigations(memory)
        record_task(memory)
        query_id = memory.recall("pressure low", scene="cooling").query_id
        with memory.for_tenant(OTHER_TENANT) as other:
            other.start("Cart is slow", id="steps", owner="alice").resolve("cold cache")
            other.facts.add("pump", "vendor", "Another tenant's")
            of_other = questions.about_episodes(other)
        answers = {
            "episodes": questions.about_episodes(memory),
            "other tenant": of_other,
            "searches": questions.about_searches(memory),
            "upkeep": questions.about_upkeep(memory),
            "facts": questions.about_facts(memory),
            "task": questions.about_task(memory),
            "explained": memory.explain(query_id).model_dump(mode="json"),
            "jobs": {job.name: job.result for job in runner.statuses() if job.finished},
            "token": Tokens(memory._store).add(TENANT, "agent", "ada", ("engineer",)),
        }
        assert memory.verify().ok
        return answers, list(memory.export()), list(memory.facts.export())


def pin_embedded(home, target):
    answers, episodes, facts = fill(home=home)
    shutil.copytree(home / "cold", target / "cold")
    for name in ("episodes.db", "facts.db", "working.db"):
        with closing(sqlite3.connect(home / name)) as database:
            database.execute("VACUUM")
        shutil.copy(home / name, target)
    write_json(target / "answers.json", answers)
    for name, lines in (("episodes.jsonl", episodes), ("facts.jsonl", facts)):
        (target / name).write_text(
            "".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8"
        )


def pin_servers(home, target, checkout):
    url, user, password = (
        os.environ[f"CASEGRAPH_TEST_NEO4J_{n}"] for n in ("URL", "USER", "PASSWORD")
    )
    redis_url = os.environ["CASEGRAPH_TEST_REDIS_URL"]
    with neo4j.GraphDatabase.driver(url, auth=(user, password), telemetry_disabled=True) as driver:
        tenants = [TENANT, OTHER_TENANT]
        driver.execute_query(
            "MATCH (n) WHERE n.tenant IN $tenants DETACH DELETE n", tenants=tenants
        )
        answers, _, _ = fill(
            home=home,
            graph_url=url,
            graph_user=user,
            graph_password=password,
            working_url=redis_url,
        )
        graph = take_graph(driver, hashlib.sha256(answers["token"].encode()).hexdigest())
    schema = (checkout / "src/casegraph/cypher/schema.cypher").read_text(encoding="utf-8")
    graph["schema"] = re.findall(r"^(CREATE .*);", schema, re.MULTILINE)
    shutil.copytree(home / "cold", target / "cold")
    write_json(target / "graph.json", graph)
    write_json(target / "redis.json", dump_redis(redis_url))
    # The facts are the same in both memories, so only the embedded one keeps them.
    del answers["facts"], answers["explained"]
    write_json(target / "answers.json", answers)


def take_graph(driver, token_key):
    """Reads the pinned nodes and relationships, and removes them from the server."""

    def run(rest):
        ours = "MATCH (n) WHERE n.tenant IN $tenants OR (n.tenant = $holder AND n.key = $key) "
        given = {"tenants": [TENANT, OTHER_TENANT], "holder": TOKEN_HOLDER, "key": token_key}
        return driver.execute_query(ours + rest, given).records

    nodes = [row["n"] for row in run("RETURN n")]
    links = [row["r"] for row in run("MATCH (n)-[r]->() RETURN r")]
    run("DETACH DELETE n")
    numbers = {node.element_id: number for number, node in enumerate(nodes)}
    return {
        "format": STORE_FORMAT,
        "nodes": [{"labels": sorted(node.labels), "properties": dict(node)} for node in nodes],
        "relationships": [
            {
                "from": numbers[link.start_node.element_id],
                "type": link.type,
                "to": numbers[link.end_node.element_id],
                "properties": dict(link),
            }
            for link in links
        ],
    }


def dump_redis(url):
    with redis.Redis.from_url(url, decode_responses=True) as client:
        return {
            "hashes": {key: client.hgetall(key) for key in client.scan_iter(_type="hash")},
            "lists": {key: client.lrange(key, 0, -1) for key in client.scan_iter(_type="list")},
            "sets": {key: sorted(client.smembers(key)) for key in client.scan_iter(_type="set")},
        }


def pin_manual(checkout, target):
    """Keeps the blocks of each page that a reader runs or saves."""
    target.mkdir()
    for page in [checkout / "README.md", *checkout.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        blocks = re.findall(r'^```(?:python|sh|\w+ title=".+?")\n.*?^```\n', text, re.S | re.M)
        if blocks:
            (target / page.name).write_text("\n".join(blocks), encoding="utf-8")


def write_json(path, data):
    def tagged(value):
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        return {"$time": value.to_native().isoformat()}

    path.write_text(json.dumps(data, indent=1, default=tagged) + "\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("target", type=Path)
    given = parser.parse_args()
    given.target.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        pin_embedded(Path(folder) / "embedded", given.target / "embedded")
        pin_servers(Path(folder) / "servers", given.target / "servers", given.checkout)
    pin_manual(given.checkout, given.target / "manual")


if __name__ == "__main__":
    main()
