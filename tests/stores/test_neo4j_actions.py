"""Action nodes and the links to them, through writes, merges, erasure and an upgrade."""

import pytest

from casegraph.cypher.kit import saved_query
from casegraph.errors import StoreUnavailableError
from casegraph.stores import neo4j_links
from casegraph.stores.neo4j_store import Neo4jStore


@pytest.fixture
def place(new_place):
    return new_place("neo4j", embedder="none")


def links(place):
    rows = place.cypher(
        """MATCH (e:Episode {tenant: $t})-[:HAS_DECISION*0..1]->()
                 -[link:TRIED|FIXED_BY|RULED_OUT]->(target)
           RETURN e.id, type(link), target.name, link.worked, link.confirmed"""
    )
    return sorted(map(tuple, rows), key=str)


def names(place, label):
    return sorted(
        name for (name,) in place.cypher(f"MATCH (n:{label} {{tenant: $t}}) RETURN n.name")
    )


def repair(memory, id, fix="Roll back", **fields):
    episode = memory.start("Checkout is slow", id=id, **fields)
    episode.check("db_pool", 0.4)
    episode.attempt("Restart the pods", worked=False)
    episode.rule_out("memory leak")
    episode.attempt(fix, worked=True)
    episode.resolve("bad deploy")
    return episode


def test_wordings_of_one_action_share_a_node_within_their_scene(place, memory):
    repair(memory, "a")
    memory.import_cases(
        [{"id": f"b{n}", "text": "Slow", "cause": "x", "action": "roll back."} for n in range(10)]
    )
    memory.import_cases(
        [{"id": "c", "text": "Slow", "scene": "other", "cause": "x", "action": "ROLL BACK"}]
    )
    assert names(place, "Action") == ["ROLL BACK", "Restart the pods", "Roll back"]
    assert links(place)[:5] == [
        ("a", "FIXED_BY", "Roll back", None, True),
        ("a", "RULED_OUT", "memory leak", None, True),
        ("a", "TRIED", "Restart the pods", False, True),
        ("a", "TRIED", "Roll back", True, True),
        ("b0", "FIXED_BY", "Roll back", None, True),
    ]


def test_a_late_step_changes_no_confirmed_link(place, memory):
    episode = repair(memory, "a")
    confirmed = links(place)
    *_, failure, ruling, fix = episode.get().decisions
    memory.decision(failure.id).observe("worked", True, success=True)
    episode.retract(ruling.id, agent="bot")
    episode.retract(fix.id, agent="bot")
    assert links(place) == confirmed
    episode.resolve("bad deploy")
    assert (names(place, "Action"), names(place, "Cause")) == (["Restart the pods"], ["bad deploy"])
    assert memory.verify().problems == ()


def test_an_action_goes_with_its_last_episode_and_keeps_no_erased_words(place, memory):
    repair(memory, "a", fix="ROLL BACK", owner="alice")
    repair(memory, "b", time="2020-01-01")
    memory.erase(owner="alice")
    assert names(place, "Action") == ["Restart the pods", "Roll back"]
    drawn = links(place)
    memory.tiers.rebalance()
    assert names(place, "Action") == names(place, "Cause") == []
    memory.tiers.restore("b")
    assert links(place) == drawn


def test_links_follow_merges_and_splits(place, memory):
    repair(memory, "a")
    repair(memory, "b", fix="Go back to the old build")
    memory.import_cases([{"text": "Slow", "cause": cause} for cause in ("memory leak", "leak")])
    memory.causes.merge(None, ["memory leak"], "leak")
    assert names(place, "Cause") == ["bad deploy", "leak"]
    memory.actions.merge("default", ["Go back to the old build"], "Roll back")
    assert names(place, "Action") == ["Restart the pods", "Roll back"]
    memory.actions.merge("default", ["Restart the pods"], "Bounce the service")
    assert names(place, "Action") == ["Bounce the service", "Roll back"]
    memory.actions.split("default", ["Go back to the old build"])
    assert ("b", "FIXED_BY", "Go back to the old build", None, True) in links(place)
    assert memory.verify().problems == ()


def test_a_link_deleted_by_hand_is_reported(place, memory):
    repair(memory, "a")
    place.cypher("MATCH (:Episode {tenant: $t})-[link:FIXED_BY]->() DELETE link")
    assert "'a' has lost or gained" in memory.verify().problems[0]


def test_an_older_graph_gains_its_links_page_by_page_despite_a_fault(place, memory, monkeypatch):
    for id in "abcde":
        repair(memory, id)
    drawn = links(place)
    place.cypher("MATCH ({tenant: $t})-[link:TRIED|FIXED_BY|RULED_OUT]->(n) DETACH DELETE n")
    place.cypher("MATCH (n {tenant: $t}) REMOVE n.links, n.linked, n.linked_to")
    monkeypatch.setattr(neo4j_links, "_PAGE_EPISODES", 2)

    def unavailable(*_):
        raise StoreUnavailableError("gone")

    with monkeypatch.context() as broken:
        broken.setattr(Neo4jStore, "_relink", unavailable)
        memory.episode("e").check("load", 1)
    assert {id for id, *_ in links(place)} == {"e"}
    memory.start("Any write")
    assert {id for id, *_ in links(place)} == {"a", "b", "e"}
    assert place.open().verify().problems == ()
    assert links(place) == drawn


def test_the_kit_tells_what_fixes_a_cause_and_the_usual_path(place, memory):
    repair(memory, "a", time="2026-01-01")
    repair(memory, "b", fix="roll back.", time="2026-01-02").attempt("Late", worked=True)
    episode = memory.start("Slow checkout page", id="c")
    episode.retract(episode.check("typo", 1).id)
    episode.attempt("Roll back", worked=False)
    episode.resolve("bad deploy", action="Restart the pods")
    memory.start("Checkout is slow").attempt("Roll back", worked=False)

    def rows(name, **values):
        return place.cypher(saved_query(name, tenant=memory.tenant, **values))

    assert rows("fixes_for_cause", cause="Bad deploy") == [
        ["default", "Roll back", 2, 1, 0.67, ["b", "a"]],
        ["default", "Restart the pods", 1, 2, 0.33, ["c"]],
    ]
    usual = [
        "check db_pool",
        "Restart the pods (failed)",
        "rule out memory leak",
        "Roll back (worked)",
    ]
    assert rows("path_to_fix", symptom="checkout slow") == [
        ["default", usual, "bad deploy", ["Roll back"], 2, ["b", "a"]],
        ["default", ["Roll back (failed)"], "bad deploy", ["Restart the pods"], 1, ["c"]],
    ]


def test_only_a_cure_is_linked_as_the_fix_and_an_order_names_it(place, memory):
    memory.import_cases([{"text": "Slow", "cause": "false alarm", "action": "N/A"}])
    for wording in ("pod restart", "Restart the pods"):
        episode = memory.start("Checkout is slow")
        episode.attempt(wording, worked=True)
        episode.attempt("Update the status page", worked=True)
        episode.resolve("memory leak")
    fixes = [name for _, type, name, *_ in links(place) if type == "FIXED_BY"]
    assert fixes == ["Restart the pods"] * 2
    assert memory.verify().problems == ()
