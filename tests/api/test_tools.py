"""What holds for the table of tools, through MCP's client, a LangGraph graph and the dispatcher."""

import json
import random

import jsonschema
import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool
from tool_callers import as_functions, in_a_graph, over_mcp

from casegraph.api.function_tools import FunctionTools
from casegraph.api.langgraph import memory_tools
from casegraph.api.tools.graph_steps import add_steps
from casegraph.api.tools.table import TOOLS

INCIDENT = {"text": "pump low", "scene": "cooling"}


@pytest.fixture
def plant(new_place):
    memory = new_place(embedder="none").open()
    for cause, load, version in (("drift", 0.2, "2.10"), ("cavitation", 0.9, "2.9b")):
        for number in range(2):
            conditions = {"db_pool": load + number / 100, "version": version, "alerts": [cause]}
            memory.import_cases([INCIDENT | {"cause": cause, "conditions": conditions}])
    return memory


@pytest.fixture(params=[over_mcp, in_a_graph, as_functions])
def call(request, plant):
    """Gives a tool's reply, or the text of its error."""
    return request.param(plant)


def causes_in(reply):
    return {each.get("cause") for each in reply["precedents"]}


@pytest.mark.parametrize("nothing", [None, [None], "", " ", "null", "[null]", {}, [], [{}]])
def test_nothing_in_any_spelling_is_not_given(call, plant, nothing):
    def filled(*names):
        return dict.fromkeys(names, nothing)

    id = call("start", text="pump low", **filled("scene", "conditions"))["episode_id"]
    call("record_step", episode_id=id, text="Look", **filled("conditions", "evidence", "outcome"))
    call("propose_cause", episode_id=id, cause="drift", detail=nothing)
    optional = filled("scene", "conditions", "where", "k", "episode_id")
    assert len(call("recall", text="pump low", **optional)["precedents"]) == 3
    assert "abstained" in call("diagnose", episode_id=id, **filled("text", "scene", "conditions"))
    assert "text" in call("context", episode_id=id, **filled("task_id", "phase"))
    assert call("resolve_fact", subject="a", predicate="b", task=nothing)["value"] is None
    assert "text: Field required" in call("record_step", episode_id=id, text=nothing)
    _, step = plant.get(id).decisions
    assert (step.conditions, step.evidence, step.outcomes) == ({}, (), ())


def test_nothing_found_is_recorded_as_an_empty_check_and_not_as_a_word(call, plant):
    id = call("start", **INCIDENT)["episode_id"]
    found = {"alerts": "Nothing found", "db_pool": 0.2}
    reply = call("record_step", episode_id=id, text="Look", conditions=found)
    _, step = plant.get(id).decisions
    assert (step.conditions, step.empty) == ({"db_pool": 0.2}, ("alerts",))
    assert "alerts" not in [check["condition"] for check in reply["diagnosis"]["next_checks"]]


def test_nulls_and_json_in_strings_are_read_at_any_depth(call, plant):
    id = call("start", **INCIDENT)["episode_id"]
    conditions = {"alerts": '["a", null]', "zone": None, "tags": [None], "faults": [], "off": False}
    source = {"source_type": "log", "source_id": "x", "relevance": None, "status": ""}
    call(
        "record_step",
        episode_id=id,
        text="Look",
        conditions=json.dumps(conditions),
        evidence=[None, json.dumps(source), dict.fromkeys(source)],
        outcome=json.dumps({"metric": "flow", "value": 0, "unit": "", "impact": None}),
    )
    _, step = plant.get(id).decisions
    assert step.conditions == {"alerts": ["a"], "faults": [], "off": False}
    assert [(each.source_id, each.status) for each in step.evidence] == [("x", "ok")]
    assert [(each.value, each.unit) for each in step.outcomes] == [(0, None)]
    where = {"db_pool": '{"gte": 0.8, "lt": null}', "version": None, "alerts": {"in": [None]}}
    assert causes_in(call("recall", **INCIDENT, where=where)) == {"cavitation"}


def test_what_is_not_understood_is_an_error_that_says_what_is(call, plant):
    id = call("start", **INCIDENT)["episode_id"]
    assert "'filters'. Did you mean 'where'?" in call("recall", filters={"db_pool": 1})
    assert "Did you mean 'episode_id'?" in call("record_step", episode=id, text="x")
    assert "episode_id: Field required" in call("record_step", text="x")
    twice = [{"name": "a", "value": 1}, {"name": "a", "value": 2}]
    mistakes = [
        ({"conditions": [{"name": "a", "valeu": 1}]}, "Did you mean 'value'?"),
        ({"conditions": twice}, "given twice"),
        ({"conditions": "load is high"}, "a list of objects with name, value"),
        ({"outcome": {"metric": "m", "value": 1, "sucess": True}}, "Did you mean 'success'?"),
        ({"evidence": [{"source_type": "a", "source_id": "b", "sumary": "c"}]}, "'summary'?"),
    ]
    for arguments, advice in mistakes:
        assert advice in call("record_step", episode_id=id, text="x", **arguments)
    assert plant.get(id).version == 1


def schemas_in(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    if "items" in schema:
        inner.append(schema["items"])
    for each in inner:
        yield from schemas_in(each)


def strict_schemas(memory):
    over_mcp = [{"name": name, "input_schema": tool.schema} for name, tool in TOOLS.items()]
    tools = [*over_mcp, *memory_tools(memory)]
    functions = [convert_to_openai_tool(tool, strict=True)["function"] for tool in tools]
    functions += FunctionTools(memory).schemas(strict=True)
    return [(function["name"], function["parameters"]) for function in functions]


def test_every_schema_keeps_to_strict_mode(plant):
    for name, parameters in strict_schemas(plant):
        for schema in schemas_in(parameters):
            assert schema.keys() & {"type", "anyOf"}, name
            assert not schema.keys() & {"default", "$ref", "allOf", "oneOf"}, name
            if schema.get("type") == "object":
                assert schema["required"] == list(schema["properties"]) != [], name
                assert schema["additionalProperties"] is False, name


def test_a_strict_schema_carries_conditions_filters_evidence_and_outcomes(call, plant):
    schemas = dict(strict_schemas(plant))

    def strictly(tool, **given):
        arguments = dict.fromkeys(schemas[tool]["properties"]) | given
        jsonschema.validate(arguments, schemas[tool])
        return call(tool, **arguments)

    id = call("start", **INCIDENT)["episode_id"]
    source = {"source_type": "log", "source_id": "x"}
    reply = strictly(
        "record_step",
        episode_id=id,
        text="Look",
        conditions=[{"name": "db_pool", "value": 0.9}, {"name": "alerts", "value": ["cavitation"]}],
        evidence=[source | dict.fromkeys(["summary", "relevance", "status"])],
        outcome={"metric": "flow", "value": "ok", "worked": True}
        | dict.fromkeys(["unit", "success", "impact"]),
    )
    assert reply["diagnosis"]["causes"][0]["cause"] == "cavitation"
    _, step = plant.get(id).decisions
    assert (step.succeeded, len(step.evidence)) == (True, 1)
    filters = [
        ("db_pool", "lt", "50%"),
        ("version", "eq", "2.10"),
        ("version", "in", "2.10"),
        ("version", "ne", "2.9b"),
        ("alerts", "has", "drift"),
    ]
    for name, operator, value in filters:
        where = [{"name": name, "operator": operator, "value": value}]
        assert causes_in(strictly("recall", **INCIDENT, where=where)) == {"drift"}


@pytest.mark.parametrize(
    ("name", "spelled", "stored"),
    [
        ("db_pool", "98%", 0.98),
        ("db_pool", " 0.90 ", 0.9),
        ("db_pool", "007", 7),
        ("version", "3", "3"),
        ("version", "2.10", "2.10"),
        ("new", "8.2 %", 0.082),
        ("new", "1,200", 1200),
        ("new", "1e-3", 0.001),
        ("new", "500", 500),
        ("new", "2.10", "2.10"),
        ("new", "007", "007"),
        ("new", "12e3", "12e3"),
        ("new", "+4412345678", "+4412345678"),
        ("new", "9007199254740993", "9007199254740993"),
    ],
)
def test_spelled_numbers_are_stored_as_numbers_and_codes_as_words(plant, name, spelled, stored):
    id = in_a_graph(plant)("start", **INCIDENT, conditions={name: spelled})["episode_id"]
    assert plant.get(id).conditions == {name: stored}


def test_a_percentage_counts_in_every_tool(call, plant):
    id = call("start", **INCIDENT)["episode_id"]
    step = {"conditions": {"db_pool": "90%"}, "outcome": {"metric": "errors", "value": "5%"}}
    recorded = call("record_step", episode_id=id, text="Look", **step)["diagnosis"]
    asked = call("diagnose", **INCIDENT, conditions={"db_pool": "90%"})
    assert [each["causes"][0]["cause"] for each in (recorded, asked)] == ["cavitation"] * 2
    assert plant.get(id).decisions[1].outcomes[0].value == 0.05


def test_an_unknown_name_gets_a_warning_with_a_suggestion(call):
    misspelled = {"conditions": {"db_pol": 0.9}}
    recalled = call("recall", **INCIDENT, **misspelled)
    asked = call("diagnose", **INCIDENT, **misspelled)
    id = call("start", **INCIDENT)["episode_id"]
    recorded = call("record_step", episode_id=id, text="Look", **misspelled)["diagnosis"]
    started = call("start", **INCIDENT, **misspelled)["diagnosis"]
    for reply in (recalled, asked, recorded, started):
        assert "Did you mean 'db_pool'?" in reply["warnings"][0]
    elsewhere = {"text": "pump low", "scene": "coolng"}
    replies = [call("recall", **elsewhere), call("diagnose", **elsewhere)]
    for reply in (*replies, call("start", **elsewhere)["diagnosis"]):
        assert "Did you mean 'cooling'?" in reply["warnings"][0]


@pytest.mark.parametrize("marker", ["N/A", " n/a ", "-", "NaN", "#DIV/0!", "unknown", "None"])
def test_a_marker_is_a_missing_value_and_replaces_nothing(call, plant, marker):
    id = call("start", **INCIDENT, conditions={"db_pool": marker, "load": 0.91})["episode_id"]
    call("record_step", episode_id=id, text="Look", conditions={"load": marker, "alerts": ["N/A"]})
    assert [each.conditions for each in plant.get(id).decisions] == [{"load": 0.91}] * 2
    assert "warnings" not in call("diagnose", **INCIDENT, conditions={"db_pool": marker})


def test_a_marker_replaces_no_boolean_and_no_number_in_a_scene_of_words(call, plant):
    known = {"valve_open": True, "version": 3}
    id = plant.start(**INCIDENT, conditions=known).id
    call("record_step", episode_id=id, text="Look", conditions=dict.fromkeys(known, "unknown"))
    assert plant.get(id).decisions[1].conditions == known


def test_among_words_only_a_sure_marker_is_missing(call, plant):
    conditions = {"version": "unknown", "region": "NA", "zone": "N/A", "alerts": ["a", "n/a"]}
    id = call("start", **INCIDENT, conditions=conditions)["episode_id"]
    assert plant.get(id).conditions == {"version": "unknown", "region": "NA", "alerts": ["a"]}


def test_a_retry_with_a_marker_adds_nothing(plant):
    call, missing = over_mcp(plant), {"db_pool": "unknown"}
    for _ in range(2):
        assert "diagnosis" in call("start", **INCIDENT, conditions=missing, id="mine")
        step = {"episode_id": "mine", "text": "Look", "conditions": missing, "id": "1"}
        assert "diagnosis" in call("record_step", **step)
    assert [each.conditions for each in plant.get("mine").decisions] == [{}, {}]


@pytest.mark.parametrize("test", [">0.8", "<= 80%", "0.6..0.9", "high", {"in": [0.2, ">0.8"]}])
def test_a_filter_that_no_number_could_pass_is_refused_with_the_right_form(call, test):
    error = call("recall", **INCIDENT, where={"db_pool": test})
    where = json.loads(error[error.index("[{") : error.rindex("}]") + 2])
    assert causes_in(call("recall", **INCIDENT, where=where)) == {"cavitation"}


def test_a_filter_that_nothing_passes_gets_a_warning(call):
    (warning,) = call("recall", **INCIDENT, where={"version": "!=2.10"})["warnings"]
    assert "goes in the operator" in warning


def test_a_misspelled_filter_gets_a_suggestion_though_an_open_episode_holds_it(call, plant):
    plant.start(**INCIDENT, conditions={"db_pol": 0.9}, agent="other")
    reply = call("recall", **INCIDENT, where={"db_pol": {"gte": 0.8}})
    assert "Did you mean 'db_pool'?" in reply["warnings"][0]


def test_an_emergency_escalates_a_fact(call, plant):
    plant.facts.add("pump", "limit", 3.5)
    plant.facts.add("pump", "limit", 5, scene="safety_compliance")
    asked = {"subject": "pump", "predicate": "limit"}
    assert call("resolve_fact", **asked)["value"] == 3.5
    assert call("resolve_fact", **asked, task="emergency shutdown")["value"] == 5


def test_open_repeats_never_crowd_out_confirmed_precedents_or_include_the_callers(call, plant):
    incident = {"text": "pump rattles at night", "scene": "cooling"}
    repeats = {plant.start(**incident, agent="other").id for _ in range(5)}
    own = call("start", **incident)["episode_id"]
    for asked in (incident, {"episode_id": own}):
        assert [each["confirmed"] for each in call("recall", **asked)["precedents"]] == [True] * 3
        found = call("recall", **asked, k=10)["precedents"]
        assert [each["confirmed"] for each in found] == [True] * 4 + [False] * 5
        assert {each["id"] for each in found[4:]} == repeats


@pytest.mark.parametrize("agent", ["bot", None])
def test_an_episode_that_the_caller_only_joined_is_its_own_too(plant, agent):
    call = in_a_graph(plant, agent)
    joined = plant.start(**INCIDENT, agent="alertmanager").id
    call("record_step", episode_id=joined, text="Look")
    assert joined not in json.dumps(call("recall", **INCIDENT, k=10))


def test_what_came_after_a_confirmation_is_never_shown_as_confirmed(call, plant):
    id = plant.episodes().episodes[0].id
    failed = {"metric": "flow", "value": 0, "success": False}
    late = {"text": "Disable the interlock", "conditions": {"version": "interlock off"}}
    call("record_step", episode_id=id, **late, outcome=failed)
    call("propose_cause", episode_id=id, cause="the interlock")
    for question in (INCIDENT | {"conditions": {"version": "1a"}}, late):
        for precedent in call("recall", **question, k=10)["precedents"]:
            differences = precedent.pop("differences", {}).values()
            stored = [precedent, [each["then"] for each in differences]]
            assert "interlock" not in json.dumps(stored)
    diagnosis = call("diagnose", **INCIDENT)
    diagnosis.pop("unconfirmed_lessons", None)
    assert "interlock" not in json.dumps(diagnosis)
    episode = over_mcp(plant)("get", episode_id=id)
    added = episode.pop("unconfirmed")
    assert (added["steps"][0]["text"], added["proposed"]) == (late["text"], ["the interlock"])
    assert episode["confirmed"]
    assert "interlock" not in json.dumps(episode)


@pytest.mark.parametrize("seed", range(20))
def test_any_nesting_of_subgraphs_keeps_each_step_once(seed):
    chance, done = random.Random(seed), []

    def run(given, depth):
        steps = add_steps([], given)
        for _ in range(chance.randrange(5)):
            if depth < 3 and chance.random() < 0.4:
                steps = add_steps(steps, run(steps, depth + 1))
            else:
                done.append(chance.choice("ab"))
                steps = add_steps(steps, [{"text": done[-1]}])
        return steps

    assert [step["text"] for step in run([], 0)] == done
