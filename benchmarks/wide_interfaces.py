"""Each operation of `wide.py`, as it is done through each interface that has it."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient
from workload import SCENE

from casegraph import Memory
from casegraph.api.tokens import Tokens

Calls = dict[str, Callable[[], object]]
"""By the name of the operation."""

IN_ANOTHER_TENANT = "A tenant's first recall"
FURTHER_CASES = 100
"""By judgement: a day's tickets."""
IMPORT_MORE = f"Import {FURTHER_CASES} more"
_FACT = {"subject": "pump 1", "predicate": "pressure limit"}
_FACT_QUESTION = "How much pressure may pump 1 take?"
_readings = count()
"""No two checks find the same, so that none is taken for a retry."""


@dataclass(frozen=True)
class Bench:
    """A memory, and what there is to ask of it."""

    memory: Memory
    web: TestClient
    token: str
    folder: Path
    open_id: str
    questions: Iterator[dict]
    """New incidents, as the arguments of `start`."""
    spare_ids: Iterator[str]
    """Episodes to confirm or erase."""
    batches: Iterator[list[dict]]
    """Cases that the history lacks."""

    def other_tenants(self) -> list[str]:
        return [name for name in self.memory.tenants() if name != self.memory.tenant]

    def question(self) -> dict:
        return next(self.questions)

    def question_in_words(self) -> dict:
        question = self.question()
        return {name: question[name] for name in ("text", "scene", "conditions")}


def python(bench: Bench) -> Calls:
    memory = bench.memory
    episode = memory.episode(bench.open_id)
    tenants = cycle(bench.other_tenants())

    def recall_elsewhere() -> None:
        with memory.for_tenant(next(tenants)) as other:
            other.recall(**bench.question_in_words())

    return {
        IN_ANOTHER_TENANT: recall_elsewhere,
        "Recall": lambda: memory.recall(**bench.question_in_words()),
        "Diagnose": lambda: memory.diagnose(**bench.question()),
        "Start": lambda: memory.start(**bench.question()),
        "Record a check": lambda: episode.check("errors", next(_readings)),
        "Show an episode": episode.get,
        "Diagnose an episode": episode.diagnose,
        "Context": lambda: memory.context(episode),
        "List open episodes": lambda: memory.episodes(status="open"),
        "What to confirm": memory.to_confirm,
        "List causes": memory.causes.list,
        "Quality": memory.quality,
        "Resolve a fact": lambda: memory.facts.resolve(**_FACT, scenes=[SCENE]),
        "Search facts": lambda: memory.facts.search(_FACT_QUESTION),
        "Backtest rules": memory.rules.backtest,
        "Export": lambda: list(memory.export()),
        "Verify": memory.verify,
        "Confirm": lambda: memory.episode(next(bench.spare_ids)).resolve("cause 0"),
        "Erase an episode": lambda: memory.erase(episode=next(bench.spare_ids)),
        IMPORT_MORE: lambda: memory.import_cases(next(bench.batches)),
    }


def command_line(bench: Bench) -> Calls:
    def run(*arguments: str | Path) -> None:
        program = [sys.executable, "-m", "casegraph", "--home", bench.memory.settings.home]
        subprocess.run([*program, *arguments], check=True, stdout=subprocess.DEVNULL)

    def saved(name: str, text: str) -> Path:
        path = bench.folder / name
        path.write_text(text, encoding="utf-8")
        return path

    def ask(command: str, question: dict) -> None:
        run(command, "--from", saved("question.jsonl", json.dumps(question)))

    def start() -> None:
        question = bench.question()
        options = ["--scene", question["scene"]]
        for name, value in question["conditions"].items():
            for each in value if isinstance(value, list) else [value]:
                options += ["--set", f"{name}={each}"]
        if "series" in question:
            options += ["--time", question["time"]]
            options += ["--series", saved("series.csv", question["series"])]
            options += ["--logs", saved("services.log", question["logs"])]
        run("start", question["text"], *options)

    def import_more() -> None:
        lines = map(json.dumps, next(bench.batches))
        run("import", saved("cases.jsonl", "\n".join(lines)))

    return {
        "Recall": lambda: ask("recall", bench.question_in_words()),
        "Diagnose": lambda: ask("diagnose", bench.question()),
        "Start": start,
        "Record a check": lambda: run("check", bench.open_id, "errors", str(next(_readings))),
        "Diagnose an episode": lambda: run("show", bench.open_id),
        "List open episodes": lambda: run("pending"),
        "What to confirm": lambda: run("to-confirm"),
        "List causes": lambda: run("causes", "list"),
        "Resolve a fact": lambda: run("facts", "resolve", *_FACT.values(), "--scene", SCENE),
        "Search facts": lambda: run("facts", "search", _FACT_QUESTION),
        "Backtest rules": lambda: run("rules", "backtest"),
        "Export": lambda: run("export"),
        "Verify": lambda: run("verify"),
        "Confirm": lambda: run("resolve", next(bench.spare_ids), "cause 0"),
        "Erase an episode": lambda: run("erase", "--episode", next(bench.spare_ids), "--yes"),
        IMPORT_MORE: import_more,
        "Help": lambda: run("--help"),
    }


def http(bench: Bench) -> Calls:
    headers = {"Authorization": f"Bearer {bench.token}"}
    episode = f"/v1/episodes/{bench.open_id}"

    def get(path: str) -> None:
        bench.web.get(path, headers=headers).raise_for_status()

    def send(path: str, body: dict | list) -> None:
        bench.web.post(path, json=body, headers=headers).raise_for_status()

    def post(path: str, **fields: Any) -> None:
        send(path, fields)

    tokens = Tokens(bench.memory.parts.store)
    readers = cycle([tokens.add(tenant, "reader") for tenant in bench.other_tenants()])

    def recall_elsewhere() -> None:
        theirs = {"Authorization": f"Bearer {next(readers)}"}
        question = bench.question_in_words()
        bench.web.post("/v1/recall", json=question, headers=theirs).raise_for_status()

    return {
        IN_ANOTHER_TENANT: recall_elsewhere,
        "Recall": lambda: post("/v1/recall", **bench.question_in_words()),
        "Diagnose": lambda: post("/v1/diagnose", **bench.question()),
        "Start": lambda: post("/v1/episodes", **bench.question()),
        "Record a check": lambda: post(
            f"{episode}/checks", condition="errors", value=next(_readings)
        ),
        "Show an episode": lambda: get(episode),
        "Diagnose an episode": lambda: post(f"{episode}/diagnose"),
        "Context": lambda: post("/v1/context", episode=bench.open_id),
        "List open episodes": lambda: get("/v1/episodes?status=open"),
        "What to confirm": lambda: get("/v1/to-confirm"),
        "List causes": lambda: get("/v1/causes"),
        "Quality": lambda: get("/v1/quality"),
        "Resolve a fact": lambda: post("/v1/facts/resolve", **_FACT, scenes=[SCENE]),
        "Search facts": lambda: post("/v1/facts/search", text=_FACT_QUESTION),
        "Backtest rules": lambda: post("/v1/rules/backtest"),
        "Export": lambda: get("/v1/export"),
        "Verify": lambda: post("/v1/verify"),
        "Upkeep": lambda: get("/v1/stats"),
        "Metrics": lambda: get("/metrics"),
        "Confirm": lambda: post(f"/v1/episodes/{next(bench.spare_ids)}/resolve", cause="cause 0"),
        "Erase an episode": lambda: post("/v1/erase", episode=next(bench.spare_ids)),
        IMPORT_MORE: lambda: send("/v1/cases", next(bench.batches)),
    }


def mcp(bench: Bench) -> Calls:
    headers = {
        "Authorization": f"Bearer {bench.token}",
        "Accept": "application/json, text/event-stream",
    }
    own = {"episode_id": bench.open_id}

    def call(tool: str, **arguments: Any) -> None:
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        reply = bench.web.post("/mcp", json=message, headers=headers).raise_for_status()
        if reply.json()["result"].get("isError"):
            raise RuntimeError(f"The tool {tool} failed: {reply.text}")

    return {
        "Recall": lambda: call("recall", **bench.question_in_words()),
        "Diagnose": lambda: call("diagnose", **bench.question()),
        "Start": lambda: call("start", **bench.question()),
        "Record a check": lambda: call(
            "record_step", **own, text="Counted errors", conditions={"errors": next(_readings)}
        ),
        "Show an episode": lambda: call("get", **own),
        "Diagnose an episode": lambda: call("diagnose", **own),
        "Context": lambda: call("context", **own),
        "List open episodes": lambda: call("list_open_episodes"),
        "Resolve a fact": lambda: call("resolve_fact", **_FACT, scene=SCENE),
        "Search facts": lambda: call("search_facts", text=_FACT_QUESTION),
    }


def console(bench: Bench) -> Calls:
    def visit(path: str, **query: str) -> str:
        return str(bench.web.get(path, params=query).raise_for_status().text)

    def ask(path: str) -> None:
        # A browser cannot put a whole log in an address.
        visit(path, text=bench.question()["text"][:2000], scene=SCENE)

    bench.web.post("/login", data={"token": bench.token}).raise_for_status()
    (csrf, *_) = re.findall(r'name="csrf" value="([^"]+)"', visit("/"))

    def submit_for_a_spare(path: str, id_field: str, **fields: str) -> None:
        id = next(bench.spare_ids)
        form = {"csrf": csrf, "nonce": id, id_field: id, **fields}
        bench.web.post(path, data=form).raise_for_status()

    return {
        "Recall": lambda: ask("/ask/search"),
        "Diagnose": lambda: ask("/ask"),
        "Diagnose an episode": lambda: visit(f"/incidents/{bench.open_id}"),
        "List open episodes": lambda: visit("/"),
        "What to confirm": lambda: visit("/label"),
        "List causes": lambda: visit("/causes"),
        "Quality": lambda: visit("/quality"),
        "Search facts": lambda: visit("/facts", text=_FACT_QUESTION),
        "Upkeep": lambda: visit("/upkeep"),
        "Confirm": lambda: submit_for_a_spare("/inbox/confirm", "id", cause="cause 0"),
        "Erase an episode": lambda: submit_for_a_spare("/upkeep/erasure", "episode"),
    }


INTERFACES = {"Python": python, "CLI": command_line, "HTTP": http, "MCP": mcp, "Console": console}
