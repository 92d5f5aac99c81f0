import networkx
import pytest
from support import FakeClock, ids, investigate

from casegraph.errors import InvalidInputError


def test_pages_have_no_gap_or_repeat_while_episodes_arrive(place):
    memory = place.open(clock=FakeClock())
    cases = [
        {"id": f"{n:02}", "scene": "ab"[n % 2], "text": "x", "time": f"2026-01-0{n % 3 + 1}"}
        for n in range(25)
    ]
    memory.import_cases(cases)
    seen, cursor = [], None
    while (page := memory.episodes(limit=4, cursor=cursor)).cursor:
        seen, cursor = seen + ids(page.episodes), page.cursor
        memory.start("newer")
        memory.episode(seen[0]).resolve(f"cause {len(seen)}")
    newest_first = sorted(cases, key=lambda case: case["time"], reverse=True)
    assert seen + ids(page.episodes) == [case["id"] for case in newest_first]
    assert ids(memory.episodes(status="resolved").episodes) == ["02"]
    assert len(memory.episodes(scene="a", status="open").episodes) == 12
    with pytest.raises(InvalidInputError, match="cursor"):
        memory.episodes(cursor="nonsense")


def test_related_follows_causes_and_evidence_to_the_given_depth(memory):
    def case(id, cause, source, scene="s"):
        evidence = [{"source_type": "log", "source_id": source}]
        return {"id": id, "scene": scene, "text": "x", "cause": cause, "evidence": evidence}

    chain = [
        case("a", "wear", "1"),
        case("b", "wear", "2"),
        case("c", "clog", "2"),
        case("d", "clog", "3"),
    ]
    memory.import_cases(
        [*chain, case("e", None, "3"), case("another scene", "wear", "9", scene="t")]
    )
    found = [
        (each.id, each.depth, each.through, each.via, each.shared)
        for each in memory.related("a", 3)
    ]
    assert found == [
        ("b", 1, "a", "cause", "wear"),
        ("c", 2, "b", "evidence", "log:2"),
        ("d", 3, "c", "cause", "clog"),
    ]
    assert ids(memory.related("c")) == ["b", "d"]
    assert ids(memory.related("c", 3, limit=3)) == ["b", "d", "a"]
    with pytest.raises(InvalidInputError, match="depth"):
        memory.related("a", 4)


def test_a_trajectory_converts_to_networkx_and_graphml(embedded):
    episode = investigate(embedded, conditions={"<odd>&": ["a\x1b"], "load": 0.65}).get()
    graph = episode.to_networkx()
    edges = [(data["type"], data.get("weight")) for *_, data in graph.edges(data=True)]
    assert {("BASED_ON", 0.9), ("LEADS_TO", 0.7), ("NEXT", None), ("CAUSED_BY", None)} <= set(edges)
    assert networkx.is_directed_acyclic_graph(graph)
    parsed = networkx.parse_graphml(episode.to_graphml())
    assert set(parsed.edges) == set(graph.edges)
    assert parsed.nodes["DecisionPoint:1"]["c_load"] == 0.65
