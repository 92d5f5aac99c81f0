import asyncio
import importlib
import json
import operator
import os
import sys
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from casegraph import AsyncMemory
from casegraph.api import compact
from casegraph.api.langgraph import IncidentState, add_steps, memory_tools, recall_node, record_node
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
    graph = (
        StateGraph(MessagesState)
        .add_node("tools", tools)
        .add_edge(START, "tools")
        .compile(InMemorySaver())
    )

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
        call(
            "record_step",
            episode_id=id,
            text="Read",
            conditions={"sensor_health": 0.6, "load": 0.65},
            outcome=failed,
        )
        assert call("diagnose", episode_id=id)["causes"][0]["cause"] == "sensor drift"
        call("propose_cause", episode_id=id, cause="sensor drift")
    episode = embedded.get(id)
    assert (len(episode.decisions), len(episode.decisions[1].outcomes), len(episode.proposals)) == (
        2,
        1,
        1,
    )
    assert (episode.cause, episode.proposals[0].by, embedded.scenes()[0].episodes) == (
        None,
        "bot",
        31,
    )
    assert call("diagnose", text="Pump P-2 pressure low")["next_checks"]
    assert (
        len(call("recall", text="pressure low", where={"load": {"gte": 0.8}}, k=2)["precedents"])
        == 2
    )
    assert call("resolve_fact", subject="pump", predicate="limit")["value"] == 3.5
    assert "sensor drift" in call("get_context", episode_id=id)["text"]


def test_mistakes_go_back_to_the_model_and_write_nothing(embedded, call):
    id = call("start_episode", text="low", conditions={"load": 0.6})["episode_id"]
    assert "no episode" in call("diagnose", "error", episode_id="nope")
    assert "Did you mean 'load'" in call("recall", "error", text="low", where={"lod": 1})
    assert "k" in call("recall", "error", text="low", k=500)
    assert "outcome.metric" in call(
        "record_step", "error", episode_id=id, text="x", outcome={"value": 1}
    )
    assert "episode_id" in call("get_context", "error")
    assert embedded.get(id).version == 1


def test_the_model_is_offered_no_way_to_confirm_or_to_choose_its_roles(embedded, call):
    embedded.facts.add("pump", "code", 7, role="admin")
    assert call("resolve_fact", subject="pump", predicate="code")["value"] is None
    asked = {"subject": "pump", "predicate": "code", "roles": ["admin"]}
    assert "no argument 'roles'" in call("resolve_fact", "error", **asked)
    assert "no argument 'cause'" in call("start_episode", "error", text="low", cause="drift")
    assert "no argument 'budget'" in call("get_context", "error", episode_id="x", budget=9000)
    for tool in memory_tools(embedded):
        assert (
            not {"config", "call_id", "roles"}
            & tool.tool_call_schema.model_json_schema()["properties"].keys()
        )


def graph_of(memory, checkpointer=None):
    def think(state):
        step = {
            "text": "Read",
            "conditions": {"sensor_health": 0.6},
            "outcome": {"metric": "m", "value": 1},
        }
        return {"steps": [step], "proposed_cause": state["diagnosis"]["causes"][0]["cause"]}

    nodes = [
        ("open", record_node(memory)),
        ("recall", recall_node(memory)),
        think,
        ("record", record_node(memory)),
    ]
    return (
        StateGraph(IncidentState).add_sequence(nodes).add_edge(START, "open").compile(checkpointer)
    )


def test_a_replay_from_any_checkpoint_records_nothing_twice(embedded, invoke):
    embedded.import_cases(plant_history(30))
    graph = graph_of(embedded, InMemorySaver())
    state = invoke(graph, {"incident": INCIDENT}, THREAD)
    episode, before = embedded.get(state["episode_id"]), list(embedded.export())
    assert (len(episode.decisions), episode.cause, episode.proposals[0].cause) == (
        2,
        None,
        "sensor drift",
    )
    assert [each["id"][:3] for each in state["precedents"]] == ["inc"] * 3
    for checkpoint in list(graph.get_state_history(THREAD)):
        assert invoke(graph, None, checkpoint.config)["episode_id"] == episode.id
    assert list(embedded.export()) == before
    assert (
        invoke(graph, {"incident": INCIDENT}, {"configurable": {"thread_id": "two"}})["episode_id"]
        != episode.id
    )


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


class OwnState(TypedDict, total=False):
    incident: dict
    steps: Annotated[list, operator.add]
    episode_id: str


def doing(text):
    return lambda state: {"steps": [{"text": text}]}


def chain(state, *nodes, checkpointer=None):
    named = [(f"node{number}", node) for number, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(named).add_edge(START, "node0").compile(checkpointer)


def steps_in(memory, state):
    return [decision.text for decision in memory.get(state["episode_id"]).decisions[1:]]


@pytest.mark.parametrize("outer", [IncidentState, OwnState])
@pytest.mark.parametrize("inner", [IncidentState, OwnState])
@pytest.mark.parametrize("config", [THREAD, {}], ids=["thread", "no thread"])
def test_subgraphs_record_each_step_once(embedded, outer, inner, config):
    record = record_node(embedded)
    innermost = chain(inner, doing("c"), record)
    subgraph = chain(inner, doing("b"), record, innermost)
    nodes = [doing("a"), subgraph, chain(inner, record), doing("b"), record]
    graph = chain(outer, *nodes, checkpointer=InMemorySaver() if config else None)
    state = graph.invoke({"incident": INCIDENT}, config)
    assert steps_in(embedded, state) == ["a", "b", "c", "b"]
    assert embedded.scenes()[0].episodes == 1


def test_subgraphs_side_by_side_record_each_step_once(embedded):
    class StepsOnly(TypedDict):
        steps: Annotated[list, add_steps]

    graph = StateGraph(IncidentState).add_node("first", doing("a")).add_edge(START, "first")
    for name in ("b", "c"):
        branch = StateGraph(IncidentState, output_schema=StepsOnly)
        branch.add_sequence([("do", doing(name)), ("record", record_node(embedded))])
        graph.add_node(name, branch.add_edge(START, "do").compile()).add_edge("first", name)
    graph.add_node("record", record_node(embedded)).add_edge(["b", "c"], "record")
    state = graph.compile(InMemorySaver()).invoke({"incident": INCIDENT}, THREAD)
    assert sorted(steps_in(embedded, state)) == ["a", "b", "c"]


def test_an_action_that_was_really_repeated_is_recorded_again(embedded):
    def approved(state):
        interrupt("Restart again?")
        return {"steps": [{"text": "Restart"}]}

    record = record_node(embedded)
    subgraph = chain(IncidentState, record, approved, record)
    graph = chain(IncidentState, doing("Restart"), subgraph, record, checkpointer=InMemorySaver())
    graph.invoke({"incident": INCIDENT}, THREAD)
    state = graph.invoke(Command(resume=True), THREAD)
    assert steps_in(embedded, state) == ["Restart", "Restart"]


def test_a_retried_node_records_nothing_twice_even_with_no_thread(embedded):
    record, failures = record_node(embedded), [ConnectionError()]

    def flaky(state, config):
        update = record.invoke(state, config)
        if failures:
            raise failures.pop()
        return update

    at_once = RetryPolicy(initial_interval=0, jitter=False)
    graph = StateGraph(IncidentState).add_node(flaky, retry_policy=at_once).add_edge(START, "flaky")
    state = graph.compile().invoke({"incident": INCIDENT, "steps": [{"text": "a"}]})
    assert (steps_in(embedded, state), embedded.scenes()[0].episodes) == (["a"], 1)


def test_a_replay_reads_its_numbers_as_it_first_did(embedded):
    embedded.start("low", scene="cooling", conditions={"load": 0.5, "flow": 2})
    state = {
        "incident": INCIDENT | {"conditions": {"load": "0.90"}},
        "steps": [{"text": "Read", "conditions": [{"name": "flow", "value": "2.50"}]}],
    }
    first = record_node(embedded).invoke(state, THREAD)
    embedded.start("low", scene="cooling", conditions={"load": "high", "flow": "none"})
    assert record_node(embedded).invoke(state, THREAD) == first
    _, step = embedded.get(first["episode_id"]).decisions
    assert step.conditions == {"load": 0.9, "flow": 2.5}


def test_the_recall_node_puts_confirmed_precedents_first_and_leaves_out_its_own(embedded):
    embedded.start("Pump weak", scene="cooling", id="confirmed").resolve("drift")
    for _ in range(5):
        embedded.start(**INCIDENT)
    graph = chain(IncidentState, record_node(embedded), recall_node(embedded, k=10))
    state = graph.invoke({"incident": INCIDENT})
    assert [each["confirmed"] for each in state["precedents"]] == [True] + [False] * 5
    assert state["episode_id"] not in json.dumps([state["precedents"], state["diagnosis"]])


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
