"""A whole investigation reaches the same answers through every interface."""

import json
import re
import shlex

import pytest
from fastapi.testclient import TestClient
from serving import bearer, ok, token_for
from support import write_lines
from tool_callers import in_a_graph, over_mcp
from typer.testing import CliRunner

from casegraph.api import compact
from casegraph.api.cli import app
from casegraph.api.http.app import create_app
from casegraph.api.langgraph import recall_node, record_node
from casegraph.api.plant_history import plant_history
from casegraph.diagnosis.results import Diagnosis, Lesson
from casegraph.errors import InvalidInputError

TEXT = "Pump P-7 discharge pressure low"
INCIDENT = {"text": TEXT, "scene": "cooling", "conditions": {"load": 0.65, "sensor_health": 0.6}}
RECALIBRATE = "Recalibrate the transmitter"
THREAD = {"configurable": {"thread_id": "one"}}


@pytest.fixture
def site(new_place):
    return new_place(embedder="none")


@pytest.fixture
def memory(site):
    memory = site.open()
    memory.import_cases(plant_history(50))
    return memory


@pytest.fixture
def shell(site, memory):
    """Runs a command in this process, and gives what it printed."""

    def run(*arguments):
        done = CliRunner().invoke(app, arguments, env=site.environment(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


@pytest.fixture
def web(site, memory):
    with TestClient(
        create_app(memory), headers=bearer(token_for(site, "agent", name="bot"))
    ) as web:
        yield web


def probabilities(diagnosis):
    return {each["cause"]: each["probability"] for each in diagnosis["causes"]}


def test_the_commands_that_a_diagnosis_prints_lead_to_the_fix(shell, memory):
    readings = {"load": 0.8, "vibration_mm_s": 2.5, "sensor_health": 0.95, "filter_drop_kpa": 46}
    answer = shell("start", TEXT, "--scene", "cooling", "--id", "today")
    for _ in range(len(readings) + 3):
        _, command, *words = shlex.split(re.search("Record: (.*)", answer)[1])
        if command == "resolve":
            break
        assert answer.splitlines()[1].startswith(("Next: ", "Reflection"))
        if command == "check":
            answer = shell(command, *words[:2], str(readings[words[1]]))
        else:
            verdict = "--worked" if words[-1] == "Clean the strainer" else "--failed"
            answer = shell(command, verdict, *words[1:])
    assert "A fix has worked" in answer
    assert "attempt, worked: Clean the strainer" in shell("show", "today")


def test_an_episode_started_in_a_shell_joins_the_only_scene_and_never_guesses_one(shell, memory):
    shell("start", TEXT, "--id", "today")
    assert memory.get("today").scene == "cooling"
    memory.start("Disk full", scene="storage")
    with pytest.raises(InvalidInputError, match="Name a scene: cooling, storage"):
        shell("start", TEXT)


def test_a_shell_records_every_kind_of_step_and_takes_one_back(shell, memory):
    memory.start(**INCIDENT, id="today")
    failed = json.loads(shell("attempt", "today", RECALIBRATE, "--failed", "--json"))
    assert failed["diagnosis"]["next_step"]["name"] != RECALIBRATE
    assert f"Avoid:\n  - {RECALIBRATE}" in shell("diagnose", "--episode", "today")
    shell("retract", "today", failed["step_id"], "--reason", "wrong pump")
    assert shell("diagnose", "--episode", "today").startswith(f"Next: {RECALIBRATE}")

    shell("check", "today", "load", "66%", "--how", "the panel")
    shell("check", "today", "vibration_mm_s", "nothing found")
    shell("note", "today", "The strainer is clogged")
    shell("rule-out", "today", "sensor drift", "--reason", "new transmitter")
    episode = memory.get("today")
    assert episode.decisions[-1].conditions["load"] == 0.66
    assert episode.empty_checks == ("vibration_mm_s",)
    diagnosis = json.loads(shell("diagnose", "--episode", "today", "--json"))
    assert diagnosis["causes"][0]["cause"] == "clogged strainer"
    shown = shell("show", "today")
    assert f"[retracted] attempt, failed: {RECALIBRATE}  ({failed['step_id']})" in shown
    assert f"retracts: {failed['step_id']}" in shown
    assert "wrong pump" in shown
    assert "Rule out sensor drift (new transmitter)" in shown


def test_options_files_and_http_take_what_python_takes(shell, memory, web):
    tried = {
        "failed": [RECALIBRATE],
        "ruled_out": ["cavitation"],
        "findings": ["The strainer is clogged"],
        "empty": ["vibration_mm_s"],
        "costs": {"Clean the strainer": 3},
    }
    question = {"text": TEXT, "scene": "cooling", **tried}
    expected = memory.diagnose(**question).model_dump(mode="json", exclude={"query_id"})
    options = ["--failed", RECALIBRATE, "--ruled-out", "cavitation", "--empty", "vibration_mm_s"]
    options += ["--finding", "The strainer is clogged", "--cost", "Clean the strainer=3"]
    whole = write_lines("whole.jsonl", [question])
    bare = write_lines("bare.jsonl", [{"text": TEXT, "scene": "cooling", "failed": []}])
    answers = [
        json.loads(shell("diagnose", TEXT, "--scene", "cooling", *options, "--json")),
        json.loads(shell("diagnose", "--from", whole, "--json")),
        json.loads(shell("diagnose", "--from", bare, *options, "--json")),
        ok(web.post("/v1/diagnose", json=question)),
    ]
    for answer in answers:
        assert {name: answer[name] for name in expected} == expected
    assert "A fix has worked" in shell("diagnose", TEXT, "--worked", RECALIBRATE)
    assert "inc-" in shell("recall", "--from", whole)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["attempt", "today", "Restart"], "--worked or --failed"),
        (["attempt", "today", "Restart", "--worked", "--failed"], "--worked or --failed"),
        (["diagnose", "--episode", "today", "--failed", "Restart"], "goes only with"),
        (["diagnose", "low", "--episode", "today"], "goes only with"),
        (["diagnose", "low", "--cost", "load=dear"], "NAME=COST"),
    ],
)
def test_an_unclear_command_is_refused_and_writes_nothing(shell, memory, arguments, advice):
    memory.start(**INCIDENT, id="today")
    with pytest.raises(InvalidInputError, match=advice):
        shell(*arguments)
    assert memory.get("today").version == 1


def test_an_agent_records_every_kind_of_step_over_http(web, memory):
    path = f"/v1/episodes/{ok(web.post('/v1/episodes', json=INCIDENT | {'id': 'a/b'}))['id']}"

    def post(step, **body):
        return ok(web.post(f"{path}/{step}", json=body))

    before = post("diagnose")
    failed = post("attempts", action=RECALIBRATE, worked=False)
    assert [each["name"] for each in post("diagnose")["avoid"]] == [RECALIBRATE]
    post("retract", decision_id=failed["id"])
    assert probabilities(post("diagnose")) == probabilities(before)
    post("checks", condition="vibration_mm_s", value=None)
    post("checks", condition="filter_drop_kpa", value=45, how="the gauge")
    post("rule-out", cause="sensor drift")
    assert post("diagnose")["next_step"]["name"] == "Clean the strainer"
    episode = memory.get("a/b")
    assert episode.empty_checks == ("vibration_mm_s",)
    assert {each.recorded_by for each in episode.decisions} == {"bot"}


def test_an_alert_is_answered_with_a_next_step_that_follows_its_episode(web, memory):
    alert = {
        "labels": {"alertname": "PressureLow", "service": "cooling"},
        "annotations": {"summary": TEXT},
        "startsAt": "2026-05-21T08:22:00Z",
        "fingerprint": "ab12",
    }
    first = ok(web.post("/v1/alertmanager", json={"alerts": [alert]}))
    assert first["diagnosis"]["next_step"]["kind"] == "check"
    memory.episode(first["episode_id"]).attempt(RECALIBRATE, worked=False)
    repeat = ok(web.post("/v1/alertmanager", json={"alerts": [alert]}))
    assert [each["name"] for each in repeat["diagnosis"]["avoid"]] == [RECALIBRATE]


@pytest.mark.parametrize("connect", [over_mcp, in_a_graph])
def test_a_model_records_every_kind_of_step_and_reads_the_next_one_first(connect, memory):
    call = connect(memory)
    started = call("start", **INCIDENT)
    own = {"episode_id": started["episode_id"]}
    assert next(iter(started["diagnosis"])) == "next_step"
    assert started["diagnosis"]["next_step"]["name"] == RECALIBRATE
    assert min(probabilities(started["diagnosis"]).values()) >= 0.01

    failed = call("attempt", **own, action=RECALIBRATE, worked=False)
    assert [each["name"] for each in failed["diagnosis"]["avoid"]] == [RECALIBRATE]
    assert call("retract", **own, step_id=failed["step_id"])["diagnosis"] == started["diagnosis"]
    ruled_out = call("rule_out", **own, cause="sensor drift")
    assert "sensor drift" not in probabilities(ruled_out["diagnosis"])
    call("record_step", **own, text="Read the gauge", conditions={"filter_drop_kpa": 45})
    assert memory.get(started["episode_id"]).decisions[-1].decision_type == "check"
    fixed = call("attempt", **own, action="Clean the strainer", worked=True)["diagnosis"]
    assert (fixed["fixed"], "next_step" in fixed) == (True, False)


def test_a_fix_whose_name_was_cut_short_is_not_advised_again(site):
    memory = site.open()
    procedure = "Flush the line, " + ", ".join(f"open valve {number}" for number in range(40))
    for _ in range(3):
        memory.start("Pump low").resolve("air lock", action=procedure)
    call = over_mcp(memory)
    started = call("start", text="Pump low")
    name = started["diagnosis"]["next_step"]["name"]
    assert name.endswith(compact.ELLIPSIS)
    retry = {"episode_id": started["episode_id"], "action": name, "worked": False, "id": "1"}
    for _ in range(2):
        assert call("attempt", **retry)["diagnosis"]["next_step"]["kind"] == "escalate"


def test_a_graphs_steps_count_alike_before_and_after_they_are_recorded(memory):
    steps = [
        {"action": RECALIBRATE, "worked": False},
        {
            "text": "Raise the suction head",
            "outcome": {"metric": "m", "value": 1, "success": False},
        },
        {"rule_out": "clogged strainer", "id": "hasty"},
        {"retract": "hasty", "reason": "wrong pump"},
        {"rule_out": "worn bearing"},
        {"text": "The strainer is clogged"},
    ]
    state = {"incident": INCIDENT, "steps": steps}
    before = recall_node(memory).invoke(state, THREAD)["diagnosis"]
    for _ in range(2):
        id = record_node(memory).invoke(state, THREAD)["episode_id"]
    assert len(memory.get(id).decisions) == 1 + len(steps)
    assert before == recall_node(memory).invoke(state, THREAD)["diagnosis"]
    assert before == compact.diagnosis(memory.episode(id).diagnose())
    assert len(before["avoid"]) == 2


def test_a_critical_lesson_is_never_cut_for_a_routine_one():
    fields = {"tag_type": "t", "rule_id": "r", "episodes": ("e",), "score": 1, "confirmed": True}
    routine = [Lesson(suggestion="routine", severity=0.5, **fields)] * 4
    critical = [Lesson(suggestion=f"critical {n}", severity=1, **fields) for n in range(4)]
    shown = compact.diagnosis(Diagnosis(scene=None, lessons=[*routine, *critical]))["lessons"]
    assert shown == [each.suggestion for each in critical]


def test_a_curator_merges_and_splits_actions_and_sets_costs_in_a_shell(shell, memory):
    memory.start(**INCIDENT).resolve("sensor drift", action="Zero the sensor")

    def worked(*command):
        actions = json.loads(shell("actions", *command, "--json"))["actions"]
        return {each["name"]: each["worked"] for each in actions}

    assert worked("merge", "Zero the sensor", RECALIBRATE) == {RECALIBRATE: 11}
    assert "Zero the sensor" in shell("actions", "list")
    assert worked("split", "Zero the sensor") == {"Zero the sensor": 1}
    assert worked("list")[RECALIBRATE] == 10
    assert "suggested" in shell("actions", "suggest")
    shell("costs", "load=2", f"{RECALIBRATE}=inf")
    assert json.loads(shell("costs", "--remove", "load", "--json"))["costs"] == {RECALIBRATE: "inf"}
    assert memory.diagnose(**INCIDENT).next_step.name != RECALIBRATE


def test_only_a_curator_merges_actions_and_sets_costs_over_http(web, site, memory):
    memory.start(**INCIDENT).resolve("sensor drift", action="Zero the sensor")
    curator = bearer(token_for(site, "curator"))
    requests = {
        "actions/split": {"wordings": ["Zero the sensor"]},
        "actions/merge": {"wordings": ["Zero the sensor"], "into": RECALIBRATE},
        "costs": {"costs": {"load": 2, "sensor_health": None, RECALIBRATE: "inf"}},
    }
    for path, body in requests.items():
        assert web.post(f"/v1/{path}", json=body).status_code == 403
        ok(web.post(f"/v1/{path}", json=body, headers=curator))
    assert ok(web.get("/v1/actions"))[0]["worked"] == 11
    assert ok(web.get("/v1/actions/suggestions")) == []
    assert ok(web.get("/v1/costs"))["costs"] == {"load": 2, RECALIBRATE: "inf"}
