"""The plain schemas and their dispatcher. What every host shares is in test_tools.py."""

import asyncio
import json
import random
import subprocess
import sys

import jsonschema
import pytest
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

from casegraph import AsyncMemory
from casegraph.api.function_tools import FunctionTools
from casegraph.api.tools.table import TOOLS
from casegraph.errors import NotFoundError
from casegraph.recording.actor import ACTOR


@pytest.fixture
def plant(new_place):
    return new_place(embedder="none").open()


def test_each_shape_is_what_its_sdk_takes(plant):
    tools = FunctionTools(plant)
    chat, responses = tools.for_openai_chat(), tools.for_openai_responses()
    assert TypeAdapter(list[ChatCompletionFunctionToolParam]).validate_python(chat) == chat
    assert TypeAdapter(list[FunctionToolParam]).validate_python(responses) == responses
    assert [each["name"] for each in tools.for_anthropic()] == list(TOOLS)
    for each in tools.for_anthropic():
        assert each.keys() == {"name", "description", "input_schema"}
        assert len(each["description"]) <= 1024
        jsonschema.Draft202012Validator.check_schema(each["input_schema"])


def test_an_sdk_that_rewrites_a_schema_changes_only_its_copy(plant):
    tools = FunctionTools(plant)
    before = json.dumps(tools.schemas())
    for each in tools.schemas():
        each["parameters"]["properties"].clear()
    assert json.dumps(tools.schemas()) == before


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("recal", "{}", "Did you mean 'recall'?"),
        ("kubectl", "{}", "The tools are list_scenes, "),
        ("recall", '{"text": "pump', "not valid JSON"),
        ("recall", "[" * 100_000, "not valid JSON"),
        ("recall", '["pump"]', "one JSON object"),
        ("get", None, "episode_id: Field required"),
        ("get", {"episode_id": "inc-9"}, "There is no episode"),
        ("start", {"text": "x", "id": "1"}, "no argument 'id'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_models_mistake_is_an_error_for_the_model(plant, name, arguments, advice):
    result = FunctionTools(plant).call(name, arguments)
    assert result.is_error
    assert advice in result.text


def test_no_arguments_make_a_call_raise(plant):
    episode = plant.start("pump low", scene="cooling", id="inc-1")
    plant.task("inc-1", episode=episode.id)
    values = ["inc-1", "inc-1", "pump", "", 0, -1, 1e308, 10**30, float("nan"), True, None, "\0"]
    values += ["\ud800", "x" * 300, [], ["a", 1], [["a"]], {"a": {"b": 1}}, {"worked": []}]
    tools = FunctionTools(plant)
    draw = random.Random(0)
    for schema in tools.schemas() * 40:
        parameters = schema["parameters"]
        names = list(parameters["properties"])
        arguments = dict.fromkeys(parameters["required"], "inc-1")
        if draw.random() < 0.5:
            arguments.update({name: "inc-1" for name in names if name == "episode_id"})
        for name in draw.sample(names, draw.randint(1, min(2, len(names)))):
            arguments[name] = draw.choice(values)
        assert tools.call(schema["name"], json.dumps(arguments)).text.encode(), arguments


def test_a_tool_that_is_not_offered_cannot_be_called(plant):
    tools = FunctionTools(plant, only=["recall", "list_scenes"])
    assert [each["name"] for each in tools.schemas()] == ["recall", "list_scenes"]
    assert tools.call("list_scenes", "") == ('{"scenes":[]}', False)
    assert "There is no tool 'start'" in tools.call("start", {"text": "x"}).text
    with pytest.raises(NotFoundError, match="Did you mean 'recall'"):
        FunctionTools(plant, only=["recal"])


def test_a_call_repeated_under_its_id_writes_once_and_is_signed_by_the_agent(plant):
    tools = FunctionTools(AsyncMemory.wrap(plant), scene="cooling", agent="triage")
    for _ in range(2):
        started = asyncio.run(tools.acall("start", {"text": "pump low"}, id="call-1"))
        id = json.loads(started.text)["episode_id"]
        tools.call("attempt", {"episode_id": id, "action": "Kick", "worked": False}, id="call-2")
    (episode,) = plant.episodes(scene="cooling").episodes
    _, step = episode.decisions
    assert (step.agent, step.recorded_by, ACTOR.get()) == ("triage", "triage", None)


def test_it_needs_no_extra(tmp_path):
    program = """if True:
        import sys
        for extra in "mcp langgraph langchain_core openai fastapi".split():
            sys.modules[extra] = None
        from casegraph import Memory
        from casegraph.api.function_tools import FunctionTools
        with Memory(sys.argv[1], embedder="none") as memory:
            print(FunctionTools(memory).call("list_scenes").text)
    """
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], encoding="utf-8")
    assert json.loads(printed) == {"scenes": []}
