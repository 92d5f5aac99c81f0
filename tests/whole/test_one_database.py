"""Episodes, tasks and facts at one address."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from residue import MARKER
from sql_servers import private_mirror

AGENTS = 8


@pytest.fixture(params=["postgresql", "oracle"])
def database(request, postgres_server, oracle_guard):
    """An empty database's address, and that of the PostgreSQL which holds its rows."""
    if request.param == "postgresql":
        url = postgres_server.new_database()
        yield url, url
    else:
        with private_mirror(postgres_server) as mirror:
            yield mirror.url, mirror.postgres_url


def tables_holding(text, postgres_url):
    with psycopg.connect(postgres_url) as connection:
        tables = connection.execute(
            "SELECT schemaname, tablename FROM pg_tables WHERE tablename ~ '^cg_'"
        ).fetchall()
        return {
            table
            for schema, table in tables
            if text in repr(connection.execute(f"TABLE {schema}.{table}").fetchall())
        }


def investigate(memory, number, owner, remark):
    episode = memory.start(f"pump {number} leaks {remark}", id=f"e{number}", owner=owner)
    memory.facts.add(f"pump {number}", "limit", f"8 bar {remark}", owner=owner, importance=1)
    task = memory.task(f"t{number}", episode=episode)
    for turn in range(7):
        task.add_turn("user", f"turn {turn} {remark}")
    task.move("executing")
    action = task.begin_action("close the valve", expect="closed")
    assert task.confirm_action(action.id, observed="closed").confirmed
    context = memory.context(task)
    assert (context.degraded, "8 bar" in context.text) == (False, True)
    episode.resolve("worn seal")


def test_many_agents_and_an_erasure_share_one_database_and_the_smallest_pools(database, new_place):
    url, postgres_url = database
    place = new_place(graph_url=url, facts_url=url, working_url=url, facts_pool_size=1)
    memory = place.open()
    with ThreadPoolExecutor(AGENTS + 1) as threads:
        # These also race to create the tables of all three memories.
        first = threads.submit(investigate, memory, AGENTS, "ann", MARKER)
        others = [threads.submit(investigate, memory, n, "kim", "") for n in range(AGENTS // 2)]
        first.result()
        assert {"cg_tasks", "cg_task_turns", "cg_facts"} < tables_holding(MARKER, postgres_url)
        others += [
            threads.submit(investigate, memory, n, "kim", "") for n in range(AGENTS // 2, AGENTS)
        ]
        memory.erase(owner="ann")
        for each in others:
            each.result()
    place.close()

    assert tables_holding(MARKER, postgres_url) == set()
    assert list(place.settings["home"].glob("*.db")) == []
    elsewhere = place.open(home=place.settings["home"] / "another machine")
    for number in range(AGENTS):
        assert elsewhere.get(f"e{number}").cause == "worn seal"
        assert len(elsewhere.task(f"t{number}").turns(all=True)) == 7
        assert len(elsewhere.facts.history(f"pump {number}", "limit")) == 1
    assert [check for check in elsewhere.check() if not check.ok] == []
    elsewhere.close()
