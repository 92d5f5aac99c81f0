"""Two servers and a job runner that share no folder, on Neo4j, Redis, an Oracle emulator and S3."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
from serving import client, ok, served, token_for

OLD = {"text": "pump low", "time": "2020-01-05", "cause": "drift", "scene": "cooling"}


def test_an_investigation_moves_between_replicas_and_a_kill_loses_no_acknowledged_write(
    new_place, redis_url, mirror_url, s3_server, tmp_path
):
    place = new_place(
        "neo4j", working_url=redis_url, facts_url=mirror_url, embedder="none", **s3_server
    )
    place.settings["graph_url"] = place.settings["graph_url"].replace("bolt://", "neo4j://")
    token, memory = token_for(place, "curator"), place.open()
    memory.import_cases([OLD | {"id": f"old-{n}"} for n in range(20)])
    command = [sys.executable, "-m", "casegraph", "jobs", "run"]
    with (
        served(place, home=tmp_path / "a") as first,
        served(place, home=tmp_path / "b") as second,
        client(first.url, token) as a,
        client(second.url, token) as b,
        subprocess.Popen(
            command, env=place.environment(home=tmp_path / "c", rebalance_cron="* * * * *")
        ) as runner,
    ):
        try:
            ok(a.post("/v1/episodes", json={"id": "e", "text": "pump low", "scene": "cooling"}))
            ok(b.post("/v1/tasks", json={"id": "t", "episode": "e"}))
            ok(
                a.post(
                    "/v1/facts",
                    json={"subject": "pump", "predicate": "limit", "value": 3.5, "importance": 1},
                )
            )
            ok(b.post("/v1/tasks/t/move", json={"state": "executing"}))
            ok(
                a.post(
                    "/v1/tasks/t/actions",
                    json={"id": "fix", "text": "reset", "expect": "ok", "timeout": 600},
                )
            )
            text = ok(b.post("/v1/context", json={"task": "t"}))["text"]
            assert all(each in text for each in ("reset: pending", "drift", "limit: 3.5"))

            acknowledged, unanswered, killed = [], [], threading.Event()
            writes = [
                lambda id: ("/v1/cases", [OLD | {"id": id}]),
                lambda id: ("/v1/episodes/e/decisions", {"id": id, "text": id}),
                lambda id: ("/v1/tasks/t/steps", {"id": id, "text": id}),
                lambda id: (
                    "/v1/facts",
                    {"id": id, "subject": "load", "predicate": "last", "value": id},
                ),
            ]

            def load(kind):
                for id in (f"w{kind}-{n}" for n in count()):
                    path, body = writes[kind](id)
                    try:
                        ok(a.post(path, json=body))
                    except httpx.TransportError:
                        assert killed.is_set()
                        unanswered.append((id, path, body))
                        return
                    acknowledged.append(id)

            with ThreadPoolExecutor(4) as pool:
                loads, deadline = (
                    [pool.submit(load, kind) for kind in range(4)],
                    time.monotonic() + 100,
                )
                while time.monotonic() < deadline and not all(
                    f"w{kind}-7" in acknowledged for kind in range(4)
                ):
                    time.sleep(0.05)
                killed.set()
                first.kill()
                assert [each.result() for each in loads] == [None] * 4

            def stored():
                facts = [fact.value for fact in memory.facts.history("load", "last")]
                ids = [line["id"] for line in memory.export()] + [
                    each.id for each in memory.get("e").decisions
                ]
                ids += [step.id for step in memory.task("t").snapshot().steps] + facts
                return sorted(id for id in ids if id.startswith("w"))

            assert len(acknowledged) >= 32
            assert set(acknowledged) <= set(stored())
            for _, path, body in unanswered:
                ok(b.post(path, json=body))
            assert stored() == sorted(acknowledged + [id for id, _, _ in unanswered])

            assert (
                ok(b.post("/v1/tasks/t/confirm", json={"id": "fix", "observed": "ok"}))["status"]
                == "confirmed"
            )
            for state in ("verifying", "completed"):
                ok(b.post("/v1/tasks/t/move", json={"state": state}))
            ok(b.post("/v1/episodes/e/resolve", json={"cause": "drift"}))
            deadline = time.monotonic() + 120
            while not ok(b.get("/v1/stats"))["cold"] and time.monotonic() < deadline:
                time.sleep(0.5)
            assert "cold" in [
                each["tier"] for each in ok(b.post("/v1/recall", json={"k": 999}))["precedents"]
            ]
            assert ok(b.post("/v1/verify"))["problems"] == []
        finally:
            runner.terminate()
    assert runner.returncode == 0
