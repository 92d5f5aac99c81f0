"""The obligations of a working store, and what only the SQL one has: tables and time zones."""

import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import oracle_guards
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sql_servers import private_mirror

from casegraph.errors import FormatVersionError
from casegraph.working_memory.sql_store import SCHEMA
from casegraph.working_memory.store import Swap

AN_HOUR = 3600
TEXTS = ["it's; -- %s :a", "泵 🔧", " ", "长" * 5000]


def store_of(place):
    return place.open(embedder="none").parts.connections.tasks()


@pytest.fixture
def store(working_place):
    return store_of(working_place)


@pytest.fixture
def tenant():
    return uuid.uuid4().hex


def test_random_calls_answer_as_a_dictionary_would(store, tenant):
    chance = random.Random(7)
    bodies, turns = {}, {}
    for _ in range(60):
        key = chance.choice("ab")
        current = store.load(tenant, key).stamp
        stamp = chance.choice([current, current, "stale", ""])
        if chance.random() < 0.25:
            store.delete(tenant, key, stamp)
            if stamp == current:
                bodies.pop(key, None)
                turns.pop(key, None)
        else:
            older = chance.choices(TEXTS, k=chance.randrange(3))
            new = Swap(chance.choice(TEXTS), AN_HOUR, older, clear_older=chance.random() < 0.2)
            assert store.swap(tenant, key, stamp, new) == (stamp == current)
            if stamp == current:
                bodies[key] = new.body
                turns[key] = older if new.clear_older else turns.get(key, []) + older
        start = chance.randrange(3)
        assert store.load(tenant, key).body == bodies.get(key)
        assert store.older(tenant, key, start) == turns.get(key, [])[start:]
        assert sorted(store.keys(tenant)) == sorted(bodies)


def test_of_rivals_with_one_stamp_exactly_one_wins(store, tenant):
    def attempt(name):
        return store.swap(tenant, "k", stamp, Swap(name, AN_HOUR, [name]))

    winners = []
    for _ in ("opening", "changing"):
        stamp = store.load(tenant, "k").stamp
        with ThreadPoolExecutor(6) as threads:
            won = list(threads.map(attempt, "abcdef"))
        winners += [name for name, has_won in zip("abcdef", won, strict=True) if has_won]
    assert (len(winners), store.older(tenant, "k", 0)) == (2, winners)


def test_the_clock_is_in_utc_whatever_the_sessions_zone(new_place, postgres_url, tenant):
    place = new_place(working_url=f"{postgres_url}?options=-cTimeZone%3DAsia/Shanghai")
    assert store_of(place).load(tenant, "k").now / 1e6 == pytest.approx(time.time(), abs=60)


def test_the_tables_suit_oracle():
    for metadata in (SCHEMA.metadata, SCHEMA.version_table.metadata):
        assert list(oracle_guards.check_metadata(metadata)) == []


def test_the_migration_makes_exactly_the_tables_in_use(new_place, postgres_server):
    store = store_of(new_place(working_url=postgres_server.new_database()))
    with store._database.reading() as connection:
        options = {"version_table": SCHEMA.version_table_name}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, SCHEMA.metadata) == []


def test_half_a_migration_is_finished_and_a_newer_format_is_refused(
    new_place, postgres_server, oracle_guard, tenant
):
    with private_mirror(postgres_server, "23ai") as mirror:
        place = new_place(working_url=mirror.url)
        store = store_of(place)
        store.swap(tenant, "k", "", Swap("kept", AN_HOUR))
        with store._database.writing() as connection:
            connection.execute(SCHEMA.version_table.delete())
            SCHEMA.metadata.tables["cg_task_turns"].drop(connection)
        reopened = store_of(place)
        assert (reopened.load(tenant, "k").body, reopened.older(tenant, "k", 0)) == ("kept", [])

        with store._database.writing() as connection:
            connection.execute(SCHEMA.version_table.update().values(version_num="9999"))
        with pytest.raises(FormatVersionError, match="Upgrade casegraph"):
            store_of(place).load(tenant, "k")
