"""What is peculiar to episodes in PostgreSQL and Oracle. The shared suites hold the rest."""

import subprocess
import sys
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import oracle_guards
import pytest
import sqlalchemy as sa
from relay import Relay
from support import FakeClock, investigate

from casegraph import errors
from casegraph.api.browser import browser_link
from casegraph.api.plant_history import plant_history
from casegraph.settings import load_settings
from casegraph.sql import migrations
from casegraph.stores import sql_store
from casegraph.stores.sql_tables import SCHEMA
from casegraph.stores.store import Commit, Entry, Head, Wanted

on_both = pytest.mark.parametrize("kind", ["postgresql", "oracle"])


def changed(url, **changes):
    return sa.make_url(url).set(**changes).render_as_string(hide_password=False)


def test_the_tables_suit_oracle():
    assert list(oracle_guards.check_metadata(SCHEMA.metadata)) == []
    assert list(oracle_guards.check_metadata(SCHEMA.version_table.metadata)) == []


def test_the_migrations_make_exactly_the_tables_in_use(postgres_server):
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    url = changed(postgres_server.new_database(), drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        migrations.upgrade(connection, SCHEMA)
        options = {"version_table": SCHEMA.version_table_name}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, SCHEMA.metadata) == []
        assert context.get_current_revision() == SCHEMA.revisions[-1]


@on_both
def test_a_migration_that_was_cut_short_is_run_again(new_place, kind):
    place = new_place(kind)
    place.open().start("leak", id="kept")
    place.sql(SCHEMA.version_table.delete())
    assert place.open().get("kept").text == "leak"


@on_both
def test_answers_equal_those_from_sqlite(new_place, kind):
    def answers(place):
        writer = place.open(clock=FakeClock())
        writer.import_cases(plant_history(5))
        investigate(writer)
        reader = place.open(clock=FakeClock())
        diagnosis = reader.diagnose("Pump pressure low")
        recalled = [(each.id, each.score) for each in reader.recall("pressure low", k=20)]
        assert recalled and diagnosis.causes
        return diagnosis.causes, recalled, reader.scenes()

    assert answers(new_place(kind)) == answers(new_place("sqlite"))


@on_both
def test_keys_and_bodies_of_any_length_and_script_come_back(new_place, kind):
    memory = new_place(kind).open()
    store, tenant = memory.parts.store, memory.tenant
    long = "变" * 3000
    given = {
        "": "",
        "a": "\0",
        "A": "x",
        "a ": long,
        "a%": "y",
        "ab": "z",
        long: "1",
        long + "!": "2",
    }
    for key, body in [("a", "replaced"), *given.items()]:
        store.put_note(tenant, key, body)
    for prefix in ("", "a", "a%", "a_", long, long + "!"):
        starting = {key: body for key, body in given.items() if key.startswith(prefix)}
        assert store.notes(tenant, prefix) == starting
    store.drop_notes(tenant, [*given, "absent"])
    assert store.notes(tenant, "") == {}

    entries = [Entry(key, seq, 0, body) for seq, (key, body) in enumerate(given.items(), start=1)]
    for _ in range(2):
        store.transact(tenant, Wanted(), lambda _: Commit(Head(len(entries), 0), entries=entries))
    assert store.changes(tenant, 0, 1).entries == entries
    many = [*given, *map(str, range(1500))]
    assert store.read(tenant, Wanted(entries=many)).entries.keys() == given.keys()


def test_a_language_that_sorts_its_own_way_hides_no_note(new_place, postgres_server):
    danish = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'da-u-kn'"
    store = new_place(graph_url=postgres_server.new_database(danish)).open().parts.store
    for key in ("a/1", "a/10", "aa", "A/1", "b"):
        store.put_note("t", key, "body")
    assert list(store.notes("t", "a")) == ["a/1", "a/10", "aa"]


@on_both
def test_a_page_is_as_of_one_moment_while_others_write(new_place, kind):
    """The writers also race to make the tenant."""
    memory = new_place(kind).open(embedder="none")

    def write(name):
        episode = memory.start("leak", id=name)
        for number in range(8):
            episode.decide(f"step {number}")

    with ThreadPoolExecutor(3) as threads:
        writers = [threads.submit(write, name) for name in "abc"]
        is_last = False
        while not is_last:
            is_last = all(writer.done() for writer in writers)
            page = memory.parts.store.changes(memory.tenant, 0, 10)
            digest = 0
            for item in (*page.episodes, *page.entries):
                digest ^= item.stamp
            assert (digest, page.more) == (page.head.digest, False)
    assert [writer.exception() for writer in writers] == [None] * 3
    assert len(page.episodes) == 3


def test_a_transaction_that_writes_nothing_makes_no_tenant(new_place):
    memory = new_place("postgresql").open()
    memory.parts.store.transact(memory.tenant, Wanted(), lambda _: None)
    assert memory.tenant not in memory.parts.store.tenants()
    memory.start("leak")
    assert memory.tenant in memory.parts.store.tenants()


def test_a_write_that_is_begun_again_with_more_time_lands_once(new_place, monkeypatch):
    monkeypatch.setattr(sql_store, "_QUICK_BYTES", 0)
    memory = new_place("postgresql").open()
    memory.start("leak", id="a").decide("Tighten")
    assert [step.text for step in memory.get("a").decisions] == ["leak", "Tighten"]


def test_an_unanswered_commit_is_an_unknown_outcome_and_may_be_repeated(new_place, postgres_url):
    with Relay(sa.make_url(postgres_url).port) as relay:
        place = new_place(graph_url=changed(postgres_url, port=relay.port))
        place.open().start("leak", id="first")
        memory = place.open(write_timeout=2)
        memory.get("first")
        relay.stall = b"Q\0\0\0\x0bCOMMIT"
        with pytest.raises(errors.OutcomeUnknownError, match="episodes database"):
            memory.start("drip", id="second")
    memory = new_place(graph_url=postgres_url, tenant=memory.tenant).open()
    assert memory.start("drip", id="second").id == "second"
    assert memory.verify().problems == ()


def test_a_write_costs_few_round_trips_however_long_the_episode(new_place):
    episode = new_place("postgresql").open().start("leak")
    evidence = [{"source_type": "log", "source_id": str(number)} for number in range(50)]
    statements = []

    def count(connection, cursor, statement, *_):
        statements.append(statement)

    for _ in range(10):
        episode.decide("Tighten", evidence=evidence)
    sa.event.listen(sa.Engine, "before_cursor_execute", count)
    try:
        episode.decide("Tighten", evidence=evidence)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", count)
    assert len(statements) <= 8, statements


def test_a_server_that_is_down_opens_the_breaker_and_is_named(new_place, postgres_url):
    with Relay(sa.make_url(postgres_url).port) as relay:
        memory = new_place(graph_url=changed(postgres_url, port=relay.port)).open()
        memory.start("leak", id="a")
    for _ in range(10):
        with pytest.raises(errors.StoreUnavailableError) as raised:
            memory.parts.store.head(memory.tenant)
    assert "CASEGRAPH_GRAPH_URL" in str(raised.value)
    assert memory.parts.connections.breakers()["graph"] != "closed"


@on_both
def test_a_wrong_password_is_tried_once_for_all_memories_and_shown_nowhere(new_place, kind):
    right = new_place(kind).settings["graph_url"]
    with Relay(sa.make_url(right).port) as relay:
        url = changed(right, port=relay.port, password="hunter2")
        memory = new_place(graph_url=url, facts_url=url, working_url=url).open()
        checks = {check.part: check.detail for check in memory.check()}
        assert relay.connections == 1
    assert "Mend CASEGRAPH_GRAPH_URL" in checks["graph"]
    assert "Mend CASEGRAPH_FACTS_URL" in checks["facts"]
    with pytest.raises(errors.InvalidInputError, match="Browser cannot open") as raised:
        browser_link(memory, "a")
    shown = [checks, memory, memory.settings, memory.settings.model_dump_json()]
    assert "hunter2" not in repr([*shown, traceback.format_exception(raised.value)])


@pytest.mark.parametrize(
    "url", ["postgresql://u:{}@h/d", "oracle://u:{}/#?@h/s?wallet_password={}&protocol=tcps"]
)
def test_a_new_password_keeps_the_cache_that_erasure_must_reach(url):
    old, new = (load_settings(graph_url=url.replace("{}", word)) for word in ("hunter2", "other"))
    assert old.cache == new.cache != load_settings(graph_url=url.replace("@h", "@g")).cache
    assert "hunter2" not in old.graph_address


@pytest.mark.parametrize(
    "url", ["mysql://u:hunter2@h/d", "postgresql://u:a@hunter2@h/d", "oracle+odbc://u:hunter2@h/s"]
)
def test_a_bad_address_is_refused_without_being_shown(new_place, url):
    with pytest.raises(errors.InvalidInputError, match="CASEGRAPH_GRAPH_URL") as raised:
        new_place(graph_url=url).open()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_doctor_names_a_missing_privilege_before_the_first_write(new_place, postgres_server):
    import psycopg

    owner, role = postgres_server.new_database(), f"r{uuid.uuid4().hex}"
    place = new_place(graph_url=changed(owner, username=role, password="pw-1"))

    def graph():
        return next(check for check in place.open().check() if check.part == "graph")

    with closing(psycopg.connect(owner, autocommit=True)) as administrator:
        administrator.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pw-1'")
        assert "CASEGRAPH_GRAPH_URL needs USAGE and CREATE" in graph().detail
        new_place(graph_url=owner).open().start("leak")
        grant = "GRANT {} ON ALL TABLES IN SCHEMA public TO " + role
        administrator.execute(grant.format("SELECT, INSERT, UPDATE"))
        assert "permission denied for table cg_graph_items" in graph().detail
        administrator.execute(grant.format("DELETE"))
        assert graph().ok


def test_an_embedded_memory_starts_without_sqlalchemy():
    program = (
        "import sys, casegraph; casegraph.Memory(embedder='none').start('leak');"
        "sys.exit('sqlalchemy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
