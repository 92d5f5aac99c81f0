"""Component nodes, their calls and an episode's signals, through writes, erasure and cooling."""

import random

import pytest

from casegraph.api.shop_incident import shop_incident
from casegraph.cypher.kit import saved_query

SHOP = shop_incident()


@pytest.fixture
def place(new_place):
    return new_place("neo4j", embedder="none")


def components(place):
    return sorted(
        name for (name,) in place.cypher("MATCH (c:Component {tenant: $t}) RETURN c.name")
    )


def calls(place):
    rows = place.cypher("MATCH (a:Component {tenant: $t})-[:CALLS]->(b) RETURN a.name, b.name")
    return sorted(map(tuple, rows))


def kit(place, name, **parameters):
    return place.cypher(saved_query(name, tenant=place.settings["tenant"]), **parameters)


def test_the_kit_shows_the_call_graph_its_faults_and_an_episodes_signals(place, memory):
    memory.start(**SHOP, id="said").resolve("memory leak", component="Cart")
    memory.start(**SHOP, id="named").resolve("cart/memory leak")
    memory.start(**SHOP, id="open").propose("search is down")
    memory.import_cases([{"text": "Slow", "scene": "other", "cause": "x", "component": "cart"}])
    graph = kit(place, "call_graph", scene="Shop")
    assert [tuple(row[:4]) for row in graph[:2]] == [
        ("cart", 2, ["named", "said"], ["database"]),
        ("checkout", 0, [], ["cart"]),
    ]
    assert calls(place) == sorted(SHOP["topology"])
    signals = kit(place, "signals", id="said")
    strongest = memory.get("said").telemetry.signals[0]
    assert signals[0][:3] == [strongest.text, strongest.component, strongest.source]
    assert {confirmed for *_, confirmed in signals} == {True}
    assert memory.verify().problems == ()


def test_networkx_has_the_components_that_neo4j_has(place, memory):
    memory.start(**SHOP, id="a").resolve("cart/memory leak")
    graph = memory.get("a").to_networkx()
    drawn = place.cypher(
        "MATCH (a {tenant: $t})-[link]->(c:Component) RETURN a.name, type(link), c.name"
    )
    assert sorted(map(tuple, drawn)) == sorted(
        (graph.nodes[a]["name"], kind, graph.nodes[b]["name"])
        for a, b, kind in graph.edges(data="type")
        if graph.nodes[b]["label"] == "Component"
    )
    assert "LOCATED_IN" in memory.get("a").to_graphml()
    nodes = [node for node, _ in kit(place, "trajectory", id="a")]
    assert [node["name"] for node in nodes if "Component" in node.labels] == ["cart"]


def test_components_and_calls_are_those_of_the_steps_that_stand(place, memory):
    chance = random.Random(0)
    standing = {}
    for number in range(25):
        id = chance.choice("abc")
        topology = [tuple(chance.choices("pqrst", k=2)) for _ in range(2)]
        if id not in standing:
            memory.start("Slow", id=f"{id}{number}")
            standing[id] = (memory.episode(f"{id}{number}"), {})
        episode, steps = standing[id]
        move = chance.choice(["attach", "attach", "resolve", "erase"])
        if move == "attach":
            steps[episode.attach(topology=topology).id] = topology
        elif move == "resolve":
            episode.resolve("overload", component=chance.choice("xy"))
        else:
            memory.erase(episode=episode.id)
            del standing[id]
        due = {call for _, steps in standing.values() for given in steps.values() for call in given}
        at_fault = {episode.get().component for episode, _ in standing.values()} - {None}
        assert calls(place) == sorted(due)
        assert components(place) == sorted({name for call in due for name in call} | at_fault)
    assert memory.verify().problems == ()


def test_components_go_with_a_retraction_and_with_cooling_and_come_back(place, memory):
    episode = memory.start("Slow", id="a", time="2020-01-01")
    episode.retract(episode.attach(topology=[("wrong", "graph")]).id)
    assert components(place) == []
    episode.attach(topology=[("web", "cart")])
    episode.resolve("cart is full")
    place.open(hot_days=1).tiers.rebalance()
    assert components(place) == []
    memory.tiers.restore("a")
    assert calls(place) == [("web", "cart")]


@pytest.mark.parametrize("link", ["CALLS", "OBSERVED", "LOCATED_IN"])
def test_verify_finds_a_lost_link_to_a_component(place, memory, link):
    memory.start("Slow", id="a", topology=[("web", "cart")]).resolve("cart is full")
    place.cypher(f"MATCH ()-[link:{link}]->(:Component {{tenant: $t, name: 'cart'}}) DELETE link")
    assert memory.verify().problems == (
        "The graph of episode 'a' has lost or gained nodes or links.",
    )


def test_conditions_that_were_read_are_drawn_once_and_name_no_property(place, memory):
    episode = memory.start(**SHOP, id="a", conditions={"load": 0.5})
    episode.check("region", "north")
    opening, step = (
        dict(node)
        for (node,) in place.cypher(
            "MATCH (d:DecisionPoint {tenant: $t}) RETURN d ORDER BY d.position"
        )
    )
    assert [name for name in opening if name.startswith("c_")] == ["c_load"]
    assert sorted(name for name in step if name[:2] == "c_" or "read" in name) == [
        "c_load",
        "c_region",
    ]
    name = opening["read_names"][0]
    value = episode.get().conditions[name]
    rows = kit(place, "episodes_by_condition", condition=name, low=value, high=value)
    ((id, _, _, found, *_),) = rows
    assert (id, found) == ("a", value)
