"""Puts a pinned memory back on each kind of store, just as its release left it."""

import base64
import json
import shutil
import tempfile
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import sqlalchemy
from filelock import FileLock
from released.questions import OTHER_TENANT, TENANT
from support import Place

RELEASE = Path(__file__).with_name("c0af717")
EMBEDDED, SERVERS = RELEASE / "embedded", RELEASE / "servers"


def read_json(path):
    def untagged(value):
        if "$bytes" in value:
            return base64.b64decode(value["$bytes"])
        return datetime.fromisoformat(value["$time"]) if "$time" in value else value

    return json.loads(path.read_bytes(), object_hook=untagged)


def place_at(home, **settings):
    return Place({"home": home, "tenant": TENANT, "embedder": "all-MiniLM-L6-v2", **settings})


def load_embedded(home):
    shutil.copytree(EMBEDDED, home, ignore=shutil.ignore_patterns("*.json", "*.jsonl"))
    return place_at(home)


@contextmanager
def graph_loaded(server):
    """The tenants' names are fixed, so test runs that share a server take turns."""
    import neo4j

    graph = read_json(SERVERS / "graph.json")
    turn = FileLock(Path(tempfile.gettempdir()) / "casegraph-pinned-graph.lock")
    login = server.user, server.password
    with (
        turn,
        neo4j.GraphDatabase.driver(server.url, auth=login, telemetry_disabled=True) as driver,
    ):
        _remove_graph(driver, graph)
        try:
            _create_graph(driver, graph)
            yield
        finally:
            _remove_graph(driver, graph)


def _create_graph(driver, graph):
    for statement in graph["schema"]:
        driver.execute_query(statement)
    driver.execute_query("CALL db.awaitIndexes(100)")
    patterns, properties = [], {}
    for number, node in enumerate(graph["nodes"]):
        patterns.append(f"(n{number}:{':'.join(node['labels'])} $n{number})")
        properties[f"n{number}"] = node["properties"]
    for number, link in enumerate(graph["relationships"]):
        patterns.append(f"(n{link['from']})-[:{link['type']} $r{number}]->(n{link['to']})")
        properties[f"r{number}"] = link["properties"]
    driver.execute_query("CREATE " + ", ".join(patterns), properties)
    # One stamp serves the whole server. Lowering it is safe, as the next opening raises it again.
    stamp = "MERGE (f:CasegraphFormat {name: 'casegraph'}) SET f.version = $version"
    driver.execute_query(stamp, version=graph["format"])


def _remove_graph(driver, graph):
    tenants = [TENANT, OTHER_TENANT]
    nodes = [node["properties"] for node in graph["nodes"]]
    tokens = [node["key"] for node in nodes if node["tenant"] not in tenants]
    driver.execute_query(
        "MATCH (n) WHERE n.tenant IN $tenants OR n.key IN $tokens DETACH DELETE n",
        tenants=tenants,
        tokens=tokens,
    )


def load_redis(url):
    import redis

    dump = read_json(SERVERS / "redis.json")
    with redis.Redis.from_url(url) as client:
        client.delete(*dump["hashes"], *dump["lists"], *dump["sets"])
        for key, fields in dump["hashes"].items():
            client.hset(key, mapping=fields)
        for key, items in dump["lists"].items():
            client.rpush(key, *items)
        for key, members in dump["sets"].items():
            client.sadd(key, *members)


def load_facts(file, url):
    """Copies the tables of a `facts.db`, with their indexes and rows, to an empty database."""
    source = sqlalchemy.create_engine(f"sqlite:///{file}")
    target = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    schema = sqlalchemy.MetaData()
    schema.reflect(source)
    with source.connect() as reading, target.begin() as writing:
        for table in schema.tables.values():
            for column in table.columns:
                column.type = column.type.as_generic()
            table.create(writing)
            for row in reading.execute(table.select()).mappings():
                writing.execute(table.insert(), dict(row))
    source.dispose()
    target.dispose()


def assert_kept(then, now, path="answer"):
    """An answer may have gained fields, but has lost and changed none."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            assert name in now, f"{path} has lost {name!r}"
            assert_kept(value, now[name], f"{path}.{name}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for number, (old, new) in enumerate(zip(then, now, strict=True)):
            assert_kept(old, new, f"{path}[{number}]")
    else:
        assert now == then, f"{path} was {then!r}, and is {now!r}"
    # Conditions are the user's own, so there a new name is a change too.
    if path.endswith(".conditions"):
        assert now == then, f"{path} was {then!r}, and is {now!r}"
