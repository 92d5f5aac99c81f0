"""What an engineer sees in Neo4j Browser."""

import random
from collections import Counter

import pytest
import random_cases
from support import ids, investigate

from casegraph.errors import StoreError

SHARED = ("Cause", "Action")


@pytest.fixture
def place(new_place):
    return new_place("neo4j")


def test_a_trajectory_is_real_nodes_with_readable_properties(place, memory):
    investigate(memory)
    assert place.cypher(
        """MATCH (e:Episode {tenant: $t})-[:HAS_DECISION]->(:DecisionPoint {position: 0})
                 -[:NEXT]->(d),
                 (s:EvidenceSource)<-[based:BASED_ON]-(d)-[leads:LEADS_TO]->(o:OutcomeMetric)
           WHERE d.c_load > 0.6 AND 'p7 low' IN d.c_alerts
           RETURN e.status, d.decision_type, d.expected_value, based.weight, s.source_id,
                  leads.weight, o.success"""
    ) == [["resolved", "failover_choice", 99.5, 0.9, "scada-0822", 0.7, False]]
    causes = place.cypher(
        "MATCH (:Episode {tenant: $t})-[r:CAUSED_BY]->(c) "
        "RETURN c.name, r.confirmed ORDER BY c.name"
    )
    assert causes == [["cavitation", False], ["sensor drift", True]]


def _reasoning_step(draw, memory, id):
    episode = memory.episode(id)
    standing = episode.get().standing_steps
    roll = draw.random()
    if roll < 0.4 and standing:
        episode.retract(draw.choice(standing).id)
    elif roll < 0.6:
        episode.rule_out(draw.choice(["drift", "wear", "rust"]))
    else:
        episode.attempt(draw.choice(["Restart", "restart.", "Drain"]), worked=draw.random() < 0.5)


def test_the_graph_matches_the_records_after_any_history(place, memory):
    draw = random.Random(1)
    memory.import_cases([random_cases.case(draw, str(n)) for n in range(8)])
    for _ in range(120):
        draw.choice([random_cases.step, _reasoning_step])(draw, memory, str(draw.randrange(8)))
    edges, nodes, shared = Counter(), Counter(), set()
    for episode in memory.episodes().episodes:
        graph = episode.to_networkx()
        name = {node: data.get("key", data["name"]) for node, data in graph.nodes(data=True)}
        edges.update((name[a], data["type"], name[b]) for a, b, data in graph.edges(data=True))
        nodes.update(label for _, label in graph.nodes(data="label") if label not in SHARED)
        shared |= {
            (label, episode.scene, name[node])
            for node, label in graph.nodes(data="label")
            if label in SHARED
        }
    stored = place.cypher(
        "MATCH (a {tenant: $t})-[r]->(b) RETURN a.name, type(r), coalesce(b.key, b.name)"
    )
    assert Counter(map(tuple, stored)) == edges
    labels = place.cypher(
        "MATCH (n {tenant: $t}) WHERE NOT labels(n)[0] STARTS WITH 'Casegraph' RETURN labels(n)[0]"
    )
    assert Counter(label for (label,) in labels) == nodes + Counter(label for label, *_ in shared)
    assert memory.verify().problems == ()


def test_a_batch_makes_the_same_graph_as_its_cases_one_by_one(new_place):
    draw = random.Random(2)
    cases = [
        random_cases.case(draw, str(n)) | {"time": f"{1 + 300 * n:04}-05-21T08:22:00.00025Z"}
        for n in range(30)
    ]
    cases[0] |= {"evidence": [{"source_type": "api", "source_id": "scada"}]}
    cases[1] |= {"cause": None}
    graphs = []
    for size in (1, len(cases)):
        place = new_place("neo4j")
        memory = place.open()
        for start in range(0, len(cases), size):
            memory.import_cases(cases[start : start + size])
        graphs.append(
            place.cypher(
                """MATCH (a:Episode|DecisionPoint {tenant: $t})-[r]->(b {tenant: $t})
                   RETURN labels(a), a {.*, tenant: 0, seq: 0, stamp: 0, embedder: 0},
                          type(r), properties(r),
                          labels(b), b {.*, tenant: 0}, toString(a.time), toString(b.timestamp)
                   ORDER BY a.id, type(r), b.name"""
            )
        )
    assert len(graphs[0]) > len(cases)
    assert graphs[0] == graphs[1]


def test_an_episode_deleted_by_hand_is_noticed(place, memory):
    memory.import_cases([{"id": id, "text": "leak"} for id in "ab"])
    place.cypher("MATCH (e:Episode {tenant: $t, id: 'a'})-->(d) DETACH DELETE e, d")
    with pytest.raises(StoreError, match="outside casegraph"):
        place.open().recall("leak")
    place.open().accept_changes()
    assert ids(memory.recall("leak")) == ["b"]
