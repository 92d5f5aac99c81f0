"""What a release stored opens whole, and the examples of its manual still run.

The pinned memories are synthetic. scripts/pin_release.py made them, and they never change.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from released import pinned, questions
from released.pinned import EMBEDDED, RELEASE, SERVERS, assert_kept, read_json
from released.questions import NOTIFICATION, NOW, OTHER_TENANT, TENANT
from sql_servers import private_mirror
from support import run_page

from casegraph import record_alert
from casegraph.api.tokens import Tokens
from casegraph.errors import NotFoundError
from casegraph.jobs.runner import Runner

ANSWERS = read_json(EMBEDDED / "answers.json")


def opened(place, **overrides):
    return place.open(clock=lambda: NOW, **overrides)


@pytest.fixture(params=["sqlite", "neo4j-redis"])
def release(request, tmp_path):
    """The place of a pinned memory, and what its release answered about it."""
    home = tmp_path / "pinned"
    if request.param == "sqlite":
        place = pinned.load_embedded(home)
        yield place, ANSWERS
        place.close()
        return
    server, redis_url = (
        request.getfixturevalue("neo4j_server"),
        request.getfixturevalue("redis_url"),
    )
    shutil.copytree(SERVERS / "cold", home / "cold")
    pinned.load_redis(redis_url)
    place = pinned.place_at(
        home,
        graph_url=server.url,
        graph_user=server.user,
        graph_password=server.password,
        working_url=redis_url,
    )
    with pinned.graph_loaded(server):
        yield place, read_json(SERVERS / "answers.json")
        place.close()


@pytest.fixture(params=["sqlite", "postgresql", "oracle"])
def facts_release(request, tmp_path):
    home = tmp_path / "pinned"
    place = pinned.load_embedded(home)

    def move_facts(url):
        pinned.load_facts(home / "facts.db", url)
        (home / "facts.db").unlink()
        place.settings["facts_url"] = url

    if request.param == "oracle":
        with private_mirror(request.getfixturevalue("postgres_server")) as mirror:
            move_facts(mirror.url)
            yield place
            place.close()
        return
    if request.param == "postgresql":
        move_facts(request.getfixturevalue("postgres_server").new_database())
    yield place
    place.close()


def test_a_released_memory_opens_whole(release):
    place, answers = release
    memory = opened(place)
    assert_kept(answers["upkeep"], questions.about_upkeep(memory))
    assert_kept(answers["episodes"], questions.about_episodes(memory))
    assert_kept(answers["searches"], questions.about_searches(memory))
    assert_kept(answers["task"], questions.about_task(memory))
    other = opened(place, tenant=OTHER_TENANT)
    assert_kept(answers["other tenant"], questions.about_episodes(other))
    assert_kept(answers["jobs"], {job.name: job.result for job in Runner(memory).statuses()})
    grant = Tokens(memory.parts.store).grant_of(answers["token"])
    assert (grant.tenant, grant.name) == (TENANT, "ada")
    assert grant.roles == ("reader", "agent", "engineer")
    assert memory.resume_erasures() == []
    assert memory.verify().problems == ()


def test_a_released_memory_takes_writes_upkeep_and_erasures(release):
    place, answers = release
    memory = opened(place)
    before = {episode["id"]: episode for episode in answers["episodes"]["episodes"]}

    # Repeats of the release's own writes are still recognised, and what it erased stays away.
    assert record_alert(memory, NOTIFICATION).id in before
    memory.start("Valve V-3 leaks", scene="cooling", conditions={"load": 0.5}, id="open")
    memory.decision("steps-switch").observe(
        "voltage_stability", 80.0, unit="%", success=False, impact=0.7, id="first"
    )
    memory.import_cases([{"id": "erased", "text": "Forget me", "cause": "worn seal"}])
    assert_kept(answers["episodes"], questions.about_episodes(memory))

    step = memory.episode("cold-steps").decide("Oil the fan", conditions={"load": 0.9})
    assert "high_load" in [tag.rule_id for tag in step.observe("noise", 70, success=False)]
    *earlier, latest = memory.get("cold-steps").model_dump(mode="json")["decisions"]
    assert_kept(before["cold-steps"]["decisions"], earlier)
    assert latest["conditions"] == {"rpm": 900, "colour": "red", "load": 0.9}
    memory.episode("proposed").resolve("seal worn")
    assert memory.get("proposed").cause == "worn seal"

    task = memory.task("task-1")
    assert task.confirm_action("drain", observed={"level": 0}).confirmed
    task.move("verifying")
    task.move("completed")
    assert memory.get("open").decisions[-1].decision_type == "task"

    assert memory.erase(owner="alice").episodes == 2
    memory.tiers.rebalance()
    memory.tiers.compact()
    memory.tiers.sweep()
    for id in ("steps", "seal-5"):
        with pytest.raises(NotFoundError):
            memory.get(id)
    for id in before.keys() - {"steps", "seal-5", "cold-steps", "proposed", "open"}:
        assert_kept(before[id], memory.get(id).model_dump(mode="json"), id)
    other = opened(place, tenant=OTHER_TENANT)
    assert_kept(answers["other tenant"], questions.about_episodes(other))
    assert memory.verify().problems == ()


@pytest.mark.parametrize("release", ["neo4j-redis"], indirect=True)
def test_a_released_graph_gains_its_actions(release):
    place, _ = release
    memory = opened(place)
    assert memory.verify().problems == ()
    drawn = place.cypher(
        """MATCH (:Episode {tenant: $t, id: 'steps'})-[:HAS_DECISION*0..1]->()-[link]->(:Action)
           RETURN type(link), link.wording"""
    )
    edges = [data for *_, data in memory.get("steps").to_networkx().edges(data=True)]
    assert sorted(drawn) == sorted([e["type"], e["wording"]] for e in edges if "wording" in e)
    assert {type for type, _ in drawn} == {"TRIED", "FIXED_BY"}


def test_released_facts_open_whole_and_take_writes_and_erasures(facts_release):
    memory = opened(facts_release)
    explained = memory.explain(ANSWERS["explained"]["query_id"])
    assert_kept(ANSWERS["explained"], explained.model_dump(mode="json"))
    assert_kept(ANSWERS["facts"], questions.about_facts(memory))
    other = opened(facts_release, tenant=OTHER_TENANT)
    assert other.facts.resolve("pump", "vendor").value == "Another tenant's"

    assert memory.facts.add("pump", "pressure limit", 2.5, trust="trusted").version == 3
    assert memory.facts.resolve("pump", "pressure limit").value == 2.5
    memory.erase(owner="alice")
    assert memory.facts.resolve("report", "language", owner="alice").value is None
    assert memory.verify().problems == ()


def test_a_released_export_imports_whole(place):
    memory = opened(place)
    memory.import_cases(EMBEDDED / "episodes.jsonl")
    assert_kept(ANSWERS["episodes"], questions.about_episodes(memory))


def test_a_released_export_of_facts_imports_whole(facts_place):
    memory = opened(facts_place, embedder="none")
    memory.facts.import_facts(EMBEDDED / "facts.jsonl")
    found, expected = questions.about_facts(memory), ANSWERS["facts"]
    # An export of facts leaves out the rejected ones, and when each was recorded and by whom.
    for name in ("values", "in 2025", "without the role", "found"):
        assert found[name] == expected[name]
    assert _claims(found["versions"]) == _claims(expected["versions"])
    assert _claims([found["pending"]]) == _claims([expected["pending"]])


def _claims(topics):
    fields = "subject", "value", "unit", "state", "version", "valid_from", "owner", "role", "trust"
    exported = [fact for facts in topics for fact in facts if fact["state"] != "rejected"]
    return sorted(str([fact[field] for field in fields]) for fact in exported)


def test_a_released_export_adds_nothing_to_the_memory_that_it_came_from(tmp_path):
    with opened(pinned.load_embedded(tmp_path / "pinned")) as memory:
        memory.import_cases(EMBEDDED / "episodes.jsonl")
        memory.facts.import_facts(EMBEDDED / "facts.jsonl")
        assert_kept(ANSWERS["episodes"], questions.about_episodes(memory))
        assert_kept(ANSWERS["facts"], questions.about_facts(memory))


def test_a_kill_at_any_step_of_the_first_opening_loses_nothing(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "released.killed_opening", tmp_path / "killed"]
    subprocess.run(command, env=environment, check=True)
    homes = list((tmp_path / "killed").glob("[0-9]*"))
    assert len(homes) > 3, "each of the three files takes at least one step"
    for home in homes:
        with opened(pinned.place_at(home), embedder="none") as memory:
            assert_kept(ANSWERS["episodes"], questions.about_episodes(memory), home.name)
            assert_kept(ANSWERS["facts"], questions.about_facts(memory), home.name)
            assert_kept(ANSWERS["task"], questions.about_task(memory), home.name)
            assert memory.verify().problems == ()


@pytest.mark.parametrize("page", sorted(RELEASE.glob("manual/*.md")), ids=lambda page: page.name)
def test_the_examples_of_the_released_manual_run(page, new_place, monkeypatch):
    """`run_page` fails on any example that does."""
    run_page(page, new_place(), monkeypatch)
