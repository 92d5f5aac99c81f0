import asyncio
import importlib
import json
import os
import sys

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from casegraph import AsyncMemory
from casegraph.api import compact
from casegraph.api.langgraph import IncidentState, memory_tools, recall_node, record_node
from casegraph.api.plant_history import plant_history
from casegraph.errors import InvalidInputError, MissingExtraError

THREAD = {"configurable": {"thread_id": "one"}}
INCIDENT = {"text": "Pump P-7 pressure low", "scene": "cooling", "conditions": {"load": 0.65}}


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda graph, *given: graph.invoke(*given)
    return lambda graph, *given: asyncio.run(graph.ainvoke(*given))


@pytest.fixture
def call(embedded, invoke):
    """Calls a tool as a model would. Every call has the same id, as with some providers."""
    tools = ToolNode(memory_tools(AsyncMemory.wrap(embedded), scene="cooling", agent="bot"))
    graph = StateGraph(MessagesState).add_node("tools", tools).add_edge(START, "tools").compile(InMemorySaver())

    def call(name, status="success", **arguments):
        asking = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call-0"}])
        reply = invoke(graph, {"messages": [asking]}, THREAD)["messages"][-1]
        assert reply.status == status, reply.content
        return json.loads(reply.content) if status == "success" else reply.content

    return call


def test_an_agent_investigates_with_tools_and_repeats_add_nothing(embedded, call):
    embedded.import_cases(plant_history(30))
    embedded.facts.add("pump", "limit", 3.5, unit="MPa", scene="cooling")
    for _ in range(2):
        id = call("start_episode", text="Pump P-7 pressure low")["episode_id"]
        failed = {"metric": "pressure", "value": 1, "success": False}
        call("record_step", episode_id=id, text="Read", conditions={"sensor_health": 0.6, "load": 0.65}, outcome=failed)
        assert call("diagnose", episode_id=id)["causes"][0]["cause"] == "sensor drift"
        call("propose_cause", episode_id=id, cause="sensor drift")
    episode = embedded.get(id)
    assert (len(episode.decisions), len(episode.decisions[1].outcomes), len(episode.proposals)) == (2, 1, 1)
    assert (episode.cause, episode.proposals[0].by, embedded.scenes()[0].episodes) == (None, "bot", 31)
    assert call("diagnose", text="Pump P-2 pressure low")["next_checks"]
    assert len(call("recall", text="pressure low", where={"load": {"gte": 0.8}}, k=2)["precedents"]) == 2
    assert call("resolve_fact", subject="pump", predicate="limit")["value"] == 3.5
    assert "sensor drift" in call("get_context", episode_id=id)["text"]


def test_mistakes_go_back_to_the_model_and_write_nothing(embedded, call):
    id = call("start_episode", text="low", conditions={"load": 0.6})["episode_id"]
    assert "no episode" in call("diagnose", "error", episode_id="nope")
    assert "Did you mean 'load'" in call("recall", "error", text="low", where={"lod": 1})
    assert "k" in call("recall", "error", text="low", k=500)
    assert "outcome.metric" in call("record_step", "error", episode_id=id, text="x", outcome={"value": 1})
    assert "episode_id" in call("get_context", "error")
    assert embedded.get(id).version == 1


def test_the_model_is_offered_no_way_to_confirm_or_to_choose_its_roles(embedded, call):
    embedded.facts.add("pump", "code", 7, role="admin")
    assert call("resolve_fact", subject="pump", predicate="code", roles=["admin"])["value"] is None
    assert embedded.get(call("start_episode", text="low", cause="drift")["episode_id"]).cause is None
    for tool in memory_tools(embedded):
        assert not {"config", "call_id", "roles"} & tool.tool_call_schema.model_json_schema()["properties"].keys()


def graph_of(memory, checkpointer=None):
    def think(state):
        step = {"text": "Read", "conditions": {"sensor_health": 0.6}, "outcome": {"metric": "m", "value": 1}}
        return {"steps": [step], "proposed_cause": state["diagnosis"]["causes"][0]["cause"]}

    nodes = [("open", record_node(memory)), ("recall", recall_node(memory)), think, ("record", record_node(memory))]
    return StateGraph(IncidentState).add_sequence(nodes).add_edge(START, "open").compile(checkpointer)


def test_a_replay_from_any_checkpoint_records_nothing_twice(embedded, invoke):
    embedded.import_cases(plant_history(30))
    graph = graph_of(embedded, InMemorySaver())
    state = invoke(graph, {"incident": INCIDENT}, THREAD)
    episode, before = embedded.get(state["episode_id"]), list(embedded.export())
    assert (len(episode.decisions), episode.cause, episode.proposals[0].cause) == (2, None, "sensor drift")
    assert [each["id"][:3] for each in state["precedents"]] == ["inc"] * 3
    for checkpoint in list(graph.get_state_history(THREAD)):
        assert invoke(graph, None, checkpoint.config)["episode_id"] == episode.id
    assert list(embedded.export()) == before
    assert invoke(graph, {"incident": INCIDENT}, {"configurable": {"thread_id": "two"}})["episode_id"] != episode.id


def test_with_no_thread_each_run_is_one_episode(embedded, invoke):
    embedded.import_cases(plant_history(10))
    graph = graph_of(embedded)
    for _ in range(2):
        invoke(graph, {"incident": INCIDENT})
    existing = embedded.start(**INCIDENT)
    invoke(graph, {"incident": {"id": existing.id}})
    assert (embedded.scenes()[0].episodes, len(existing.get().decisions)) == (13, 2)
    with pytest.raises(InvalidInputError, match=r"incident\.cause"):
        invoke(graph, {"incident": INCIDENT | {"cause": "drift"}})


def test_replies_stay_small_whatever_is_stored(embedded):
    long, wide = "word " * 1900, {f"c{n}": ["tag " * 50] * 5 for n in range(100)}
    for number in range(12):
        episode = embedded.start(long, conditions=wide)
        for _ in range(7 if number == 11 else 1):
            episode.decide(long, expected=100).observe("m", 1, success=False)
        episode.resolve(f"{number} {long[:900]}", action=long, detail=long)
    embedded.facts.add("pump", "map", {"rows": [long] * 20})
    question = {"text": "word", "conditions": dict.fromkeys(wide, long[:500])}
    replies = [
        compact.episode(episode.get()),
        compact.diagnosis(embedded.diagnose(**question)),
        compact.precedents(embedded.recall(**question, k=12)),
        compact.resolution(embedded.facts.resolve("pump", "map")),
    ]
    assert max(len(json.dumps(each, ensure_ascii=False)) for each in replies) < 30_000
    assert (replies[0]["steps_omitted"], replies[2]["precedents_omitted"]) == (2, 2)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "casegraph.api.langgraph")
    monkeypatch.setitem(sys.modules, "langchain_core.runnables", None)
    with pytest.raises(MissingExtraError, match="'langgraph' extra"):
        importlib.import_module("casegraph.api.langgraph")
