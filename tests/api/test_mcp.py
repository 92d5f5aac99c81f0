"""With the official SDK's client."""

import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters
from serving import called, client, mcp_client, ok, served, token_for
from support import investigate

from casegraph.api.http.callers import MAX_OPEN_TENANTS, Callers
from casegraph.api.http.metrics import Metrics
from casegraph.api.tokens import Tokens
from casegraph.working_memory.tokens import estimate_tokens

TOOLS = (
    "list_scenes list_open_episodes start diagnose recall record_step attach attempt rule_out "
    "retract propose_cause get search_facts resolve_fact remember_fact update_task context"
)


@pytest.fixture
def site(new_place):
    place = new_place(embedder="none")
    memory = place.open()
    for cause, load in (("drift", 0.2), ("cavitation", 0.9)):
        case = {"text": "pump low", "scene": "cooling", "cause": cause}
        memory.import_cases([case | {"conditions": {"load": load + n / 100}} for n in range(4)])
    memory.facts.add("pump", "limit", 3.5)
    return place


def test_an_investigation_with_a_new_process_for_each_call(site):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "casegraph", "mcp"], env=site.environment()
    )

    async def once(tool, **arguments):
        async with Client(command) as connected:
            return await called(connected, tool, **arguments)

    def models():
        return {
            path: path.stat().st_mtime_ns
            for path in site.settings["home"].rglob("models/**/*")
            if path.is_file()
        }

    started = asyncio.run(once("start", text="pump low", scene="cooling"))
    id, fitted = started["episode_id"], models()
    assert started["diagnosis"]["next_checks"][0]["condition"] == "load"
    step = asyncio.run(
        once("record_step", episode_id=id, text="read the load", conditions={"load": 0.9})
    )
    assert step["diagnosis"]["causes"][0]["cause"] == "cavitation"
    asyncio.run(once("propose_cause", episode_id=id, cause="cavitation"))
    episode = site.open().get(id)
    assert (episode.cause, episode.proposals[0].cause, models()) == (None, "cavitation", fitted)
    assert fitted


def test_over_http_tools_keep_to_the_tokens_tenant_and_role(site):
    memory = site.open()
    investigate(memory, scene="other")
    memory.task("task-1", episode="inc-1")
    long = {f"{n}" + "冷" * 190: "泵" * 5000 for n in range(8)}
    memory.import_cases(
        [{"text": "冷" * 9000, "scene": "long", "conditions": long, "cause": "泵" * 900}] * 10
    )
    calls = {
        "list_scenes": {},
        "recall": {"text": "pump"},
        "resolve_fact": {"subject": "pump", "predicate": "limit"},
        "diagnose": {"episode_id": "inc-1"},
        "get": {"episode_id": "inc-1"},
        "context": {"task_id": "task-1"},
        "rule_out": {"episode_id": "inc-1", "cause": "x"},
        "retract": {"episode_id": "inc-1", "step_id": "inc-1-switch"},
        "record_step": {"episode_id": "inc-1", "text": "x"},
        "propose_cause": {"episode_id": "inc-1", "cause": "x"},
        "attempt": {"episode_id": "inc-1", "action": "x", "worked": False},
        "start": {"text": "x", "id": "inc-1"},
    }

    async def each_tool(url, token, **options):
        async with mcp_client(url, token, **options) as connected:
            assert [tool.name for tool in (await connected.list_tools()).tools] == TOOLS.split()
            assert "wehre" in await called(connected, "recall", text="pump", wehre={"load": 1})
            big = await called(
                connected, "recall", scene="long", conditions=dict.fromkeys(long, "却" * 500), k=10
            )
            assert estimate_tokens(json.dumps(big, ensure_ascii=False)) < 25_000
            return {
                tool: await called(connected, tool, **arguments)
                for tool, arguments in calls.items()
            }

    tokens = (
        token_for(site, "agent", "stranger"),
        token_for(site, "reader"),
        token_for(site, "agent", name="holmes"),
    )
    with served(site) as server:
        stranger, reader = (asyncio.run(each_tool(server.url, token)) for token in tokens[:2])
        agent = asyncio.run(each_tool(server.url, tokens[2], mode="legacy"))
    assert (stranger["list_scenes"], stranger["recall"]) == ({"scenes": []}, {"precedents": []})
    assert [each["resolve_fact"]["value"] for each in (stranger, reader)] == [None, 3.5]
    assert [tool for tool in calls if "There is no" in stranger[tool]] == list(calls)[3:-1]
    assert [tool for tool in calls if "needs the role agent" in reader[tool]] == list(calls)[6:]
    assert [tool for tool in calls if isinstance(agent[tool], str)] == ["start"]
    assert (memory.get("inc-1").cause, memory.get("inc-1").proposals[-1].by) == (
        "sensor drift",
        "holmes",
    )
    late = memory.get("inc-1").decisions[-1]
    assert (late.text, late.recorded_by) == ("x", "holmes")


def test_a_foreign_origin_is_refused_and_a_step_names_its_token(site):
    site.open().start("pump low", id="open")
    expected = {
        "http://localhost:6274": 200,
        "https://console.example": 200,
        "https://other.example": 403,
        "http://localhost.other.example": 403,
        "null": 403,
    }
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    token = token_for(site, "agent", name="holmes")
    with (
        served(site, mcp_origins="https://Console.example/") as server,
        client(server.url, token) as http,
    ):
        for origin, status in expected.items():
            headers = {"Origin": origin, "Accept": "application/json, text/event-stream"}
            assert http.post("/mcp", json=listing, headers=headers).status_code == status, origin
        ok(http.post("/v1/episodes/open/decisions", json={"text": "x", "agent": "chief"}))
    step = site.open().get("open").decisions[-1]
    assert (step.agent, step.recorded_by) == ("chief", "holmes")


def test_a_server_lets_go_of_the_idlest_tenant_and_loses_nothing(site):
    memory = site.open()
    tokens = [Tokens(memory.parts.store).add(f"t{n}", "agent") for n in range(MAX_OPEN_TENANTS + 1)]
    callers = Callers(memory, Metrics())
    busy, idle = (callers.of(token).memory for token in tokens[:2])
    for token in tokens[2:]:
        assert callers.of(tokens[0]).memory.parts is busy.parts
        callers.of(token)
    idle.start("from a request that was still running", id="late")
    reopened = callers.of(tokens[1]).memory
    assert (reopened.parts is idle.parts, reopened.get("late").status) == (False, "open")
    callers.close()
