import py2neo
from support import investigate


def test_py2neo_reads_a_trajectory(new_place, neo4j_server):
    memory = new_place("neo4j").open()
    investigate(memory)
    graph = py2neo.Graph(neo4j_server.url, auth=(neo4j_server.user, neo4j_server.password))
    try:
        episode = graph.nodes.match("Episode", tenant=memory.tenant, id="inc-1").first()
        points = [link.end_node for link in graph.match((episode,), "HAS_DECISION")]
        points.sort(key=lambda point: point["position"])
        assert [point["text"] for point in points] == [
            each.text for each in memory.get("inc-1").decisions
        ]
        assert episode["status"] == "resolved"
        (led,) = graph.match((points[1],), "LEADS_TO")
        assert (led["weight"], led.end_node["value"], led.end_node["success"]) == (0.7, 80.0, False)
    finally:
        graph.service.connector.close()
