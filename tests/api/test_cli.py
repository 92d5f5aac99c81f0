import contextvars
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import investigate, write_lines

from casegraph.api.cli.options import parse_conditions, parse_tests
from casegraph.api.plant_history import plant_history
from casegraph.errors import InvalidInputError
from casegraph.recording.actor import ACTOR
from casegraph.settings import load_settings


@pytest.fixture
def place(new_place):
    return new_place()


def test_help_loads_no_model_and_no_numerics():
    heavy = {"numpy", "onnxruntime", "pydantic", "neo4j"}
    program = f"import sys, casegraph.api.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_demo_touches_none_of_the_users_stores(place):
    output = place.run("demo", embedder="", graph_url="not an address").stdout
    at_65, at_92 = output.split("at 65% load")[1].split("at 92% load")
    assert "Abstained: True" in output
    before, after = output.split("A new investigation")[1].split("and it fails", 1)
    assert "Next: Recalibrate the transmitter" in before
    assert "Next: Recalibrate" not in after
    assert "attempt, worked: Clean the strainer" in after
    assert "sensor drift" in at_65.splitlines()[3]
    assert "cavitation" in at_92.splitlines()[3]
    assert output.split("with no history")[1].splitlines()[3].endswith("%  cart")
    assert not place.settings["home"].exists()


def test_from_import_to_a_confirmed_cause(place):
    place.open(embedder="none").import_cases(plant_history(30))
    path = write_lines(
        "new.jsonl", [{"id": "new", "text": "[bold]hum\x1b[2J", "conditions": {"load": 0.3}}]
    )
    assert "1 added" in place.run("import", path, "--scene", "cooling").stdout
    assert "[bold]hum\ufffd[2J" in place.run("pending").stdout
    place.run("resolve", "new", "loose guard", "--action", "tighten it", "--by", "lee")
    assert place.json("pending") == [{"episodes": [], "cursor": None}]
    assert "confirmed by lee" in place.run("show", "new").stdout
    assert "tighten it" in place.run("diagnose", "hum", "--set", "load=0.3").stdout
    (answer,) = place.json("recall", "--where", "load=..0.4", "-k", "3")
    assert [(each["id"], each["cause"], each["tier"]) for each in answer["precedents"]] == [
        ("new", "loose guard", "hot")
    ]
    assert "Did you mean 'load'" in place.run("recall", "hum", "--set", "laod=1").stderr
    assert all(check["ok"] for check in place.json("doctor")[0]["checks"])


def add_late_steps(place):
    """After the confirmation, a token named bot adds a step, and an outcome to an earlier one."""
    episode = place.open(embedder="none").start("Pump pressure low", id="inc-1")
    fix = episode.decide("Recalibrate")
    episode.resolve("sensor drift")

    def as_bot():
        ACTOR.set("bot")
        fix.observe("flow", 0, success=False)
        episode.decide("Disable the interlock", agent="lee")
        episode.propose("the interlock")

    contextvars.copy_context().run(as_bot)


def test_what_came_after_a_confirmation_is_labelled(place):
    add_late_steps(place)
    assert "unconfirmed" in place.run("recall", "Disable the interlock").stdout
    assert "unconfirmed" not in place.run("recall", "Pump pressure low").stdout
    lines = place.run("show", "inc-1").stdout.splitlines()
    outcome, step, proposal = (line for line in lines if "[unconfirmed" in line)
    assert "recorded by bot] outcome: flow = 0 failed" in outcome
    assert "recorded by bot] " in step
    assert "Disable the interlock" in step
    assert "proposed: the interlock" in proposal
    graph, timeline = place.run("show", "inc-1", "--html").stdout.split("<h2>Timeline")
    assert graph.count("[unconfirmed]") == 2
    assert timeline.count("[unconfirmed, recorded by bot]") == 2


def test_resolve_names_the_late_steps_that_it_confirms_and_their_author(place):
    add_late_steps(place)
    heading, outcome, step = place.run("resolve", "inc-1", "sensor drift").stderr.splitlines()
    assert "also confirmed" in heading
    assert "[by bot] outcome: flow = 0 failed" in outcome
    assert "[by bot]" in step
    assert "Disable the interlock" in step
    assert place.run("resolve", "inc-1", "sensor drift").stderr == ""
    assert "unconfirmed" not in place.run("show", "inc-1").stdout


def test_questions_get_one_line_each_in_order_and_their_cause_is_not_read(place):
    investigate(place.open(embedder="none"))
    questions = [
        {"id": "q1", "text": "pump", "cause": "x"},
        {"id": "q2", "where": {"laod": 1}},
        {"text": "low", "k": 1},
    ]
    done = place.run(
        "diagnose", "--from", "-", "--json", stdin="\n".join(map(json.dumps, questions)), code=1
    )
    first, bad, last = map(json.loads, done.stdout.splitlines())
    assert (first["id"], first["causes"][0]["cause"], last["id"]) == ("q1", "sensor drift", None)
    assert "laod" in bad["error"]
    assert "line 2" in done.stderr


def test_export_pipes_into_import(place, new_place):
    investigate(place.open(embedder="none"), metadata={"note": "冷却\u2028泵"})
    target = new_place()
    target.run("import", "-", stdin=place.run("export").stdout)
    target.run("export", "copy.jsonl")
    assert Path("copy.jsonl").read_text(encoding="utf-8") == place.run("export").stdout


def test_a_dry_run_shows_how_each_column_is_read(place):
    Path("t.csv").write_text("Story,PSI,Other\nleak,1,a\nbang,2,b\nhiss,UNKNOWN,c\n")
    output = place.run(
        "import", "t.csv", "--text", "story", "--conditions", "p*", "--dry-run"
    ).stdout
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines()}
    assert (rows["PSI"][:4], rows["Other"][0]) == (["condition", "number", "2", "1"], "ignored")
    assert place.open().scenes() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "ghost"], "no episode 'ghost'"),
        (["import", "absent.csv"], "absent.csv"),
        (["recall"], "Describe the incident"),
        (["recall", "x", "-k", "0"], "k: "),
        (["recall", "x", "--since", "then"], "since: "),
        (["export", "--scene", "ghost"], "no scene 'ghost'"),
        (["--home", ".", "export", "episodes.db"], "own folder"),
        (["export", "absent/out.jsonl"], "no folder"),
        (["--home", __file__, "pending"], "CASEGRAPH_HOME"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(place, arguments, message):
    assert message in place.run(*arguments, code=1).stderr


def test_reembed_switches_the_model(place):
    investigate(place.open())
    assert "casegraph reembed" in place.run("doctor", code=1).stdout.replace("\n", " ")
    assert "1 episode " in place.run("reembed").stdout
    assert "inc-1" in place.run("recall", "pump").stdout


def test_set_and_where_are_parsed():
    given = parse_conditions(["load=0.65", "zip=007", "on=true", "a=x", "a=y", 'v="2.10"', "q=a=b"])
    assert given == {
        "load": 0.65,
        "zip": "007",
        "on": True,
        "a": ["x", "y"],
        "v": "2.10",
        "q": "a=b",
    }
    assert parse_tests(["load=-1..0.7", "n>1", "n<=3", "site=a|b", "site!=c", "alerts~p7 low"]) == {
        "load": {"gte": -1, "lte": 0.7},
        "n": {"gt": 1, "lte": 3},
        "site": {"in": ["a", "b"], "ne": "c"},
        "alerts": {"has": "p7 low"},
    }
    for bad in (["load"], ["load=2..1"], ["load=a..b"], ["load=>1"], ["a=1", "a=2"]):
        with pytest.raises(InvalidInputError):
            parse_tests(bad)


def test_settings_come_from_arguments_then_the_environment_then_the_file(monkeypatch):
    Path("casegraph.toml").write_text('tenant = "file"\nactor = "file"\nembedder = "file"')
    monkeypatch.setenv("CASEGRAPH_TENANT", "environment")
    monkeypatch.setenv("CASEGRAPH_ACTOR", "environment")
    settings = load_settings(tenant="argument")
    assert (settings.tenant, settings.actor, settings.embedder) == (
        "argument",
        "environment",
        "file",
    )
    Path("casegraph.toml").write_text('tennant = "a"')
    with pytest.raises(InvalidInputError, match="Did you mean 'tenant'"):
        load_settings()
