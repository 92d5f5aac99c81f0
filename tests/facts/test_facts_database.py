import os
import socket
import subprocess
import sys
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime, timedelta, timezone

import oracle_guards as guards
import pytest
import sqlalchemy as sa
from relay import Relay
from servers import HOST
from sql_servers import KINDS, PRESENTS, private_mirror, private_postgres
from sqlalchemy.dialects import oracle

from casegraph import errors
from casegraph.facts.sql.database import facts_database
from casegraph.facts.sql.tables import SCHEMA, facts, metadata, tenants
from casegraph.settings import load_settings
from casegraph.sql import migrations
from casegraph.sql.database import DuplicateKeyError

OPEN = """
import sys
from casegraph.facts.sql.database import facts_database
from casegraph.settings import Settings
database = facts_database(Settings())
print(flush=True)
sys.stdin.read()
with database.reading():
    print("alembic" in sys.modules)
"""


@pytest.fixture
def connect(oracle_guard):
    with ExitStack() as opened:
        yield lambda url, **more: opened.enter_context(
            closing(facts_database(load_settings(facts_url=url, **more)))
        )


@pytest.fixture(params=KINDS)
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'own.db'}"
    elif request.param == "postgresql":
        yield request.getfixturevalue("postgres_server").new_database()
    else:
        with private_mirror(
            request.getfixturevalue("postgres_server"), PRESENTS[request.param]
        ) as mirror:
            yield mirror.url


@pytest.fixture(scope="module", params=["postgresql", "oracle"])
def server(request):
    """A server that tests may disturb, if they leave it running."""
    shared = request.param == "oracle" and request.getfixturevalue("postgres_server")
    with private_mirror(shared) if shared else private_postgres() as running:
        with closing(facts_database(load_settings(facts_url=running.url))) as database:
            database.describe()
        yield running


def add_tenant(database, key=None):
    key = key or uuid.uuid4().hex
    with database.writing() as connection:
        connection.execute(
            tenants.insert().values(tenant_key=key, tenant_name="t", seq=0, digest=0)
        )
    return key


def bump(connection, key):
    connection.execute(
        tenants.update().where(tenants.c.tenant_key == key).values(seq=tenants.c.seq + 1)
    )


def seq(database, key):
    with database.reading() as connection:
        return connection.scalar(sa.select(tenants.c.seq).where(tenants.c.tenant_key == key))


def add_fact(database, **values):
    key = uuid.uuid4().hex
    needed = {
        each.name: key[:16] if isinstance(each.type, sa.String) else 1
        for each in facts.c
        if not each.nullable
    }
    with database.writing() as connection:
        connection.execute(facts.insert(), needed | {"fact_key": key} | values)
    return key


def shown(raised):
    return "".join(traceback.format_exception(raised.value))


def open_at_once(url, count):
    """Whether each process imported Alembic."""
    options = dict(
        env=os.environ | {"CASEGRAPH_FACTS_URL": url}, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    with ExitStack() as stack:
        started = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", OPEN], **options))
            for _ in range(count)
        ]
        for process in started:
            process.stdout.readline()
        for process in started:
            process.stdin.close()
        assert [process.wait() for process in started] == [0] * count
        return [process.stdout.read().strip() == b"True" for process in started]


def test_large_text_bytes_and_integers_come_back_exactly(connect, facts_url):
    database = connect(facts_url)
    values = dict(
        body="变压器油温🔥" * 60_000,
        vectors=os.urandom(2**20),
        subject="变" * 200,
        stamp=-(2**63) + 1,
    )
    key = add_fact(database, **values)
    with database.reading() as connection:
        row = connection.execute(sa.select(facts).where(facts.c.fact_key == key)).one()
    assert [name for name, value in values.items() if getattr(row, name) != value] == []


def test_an_error_rolls_back_and_a_duplicate_is_named_without_its_value(connect, facts_url):
    database = connect(facts_url)
    key = add_tenant(database)
    with pytest.raises(ZeroDivisionError), database.writing() as connection:
        bump(connection, key)
        raise ZeroDivisionError
    with pytest.raises(DuplicateKeyError) as raised:
        add_tenant(database, key)
    assert key not in shown(raised)
    assert seq(database, key) == 0


def test_writers_wait_for_each_other(connect, facts_url):
    database = connect(facts_url, facts_pool_size=4)
    key = add_tenant(database)

    def write(_):
        with database.writing() as connection:
            bump(connection, key)
            return connection.scalar(sa.select(tenants.c.seq).where(tenants.c.tenant_key == key))

    with ThreadPoolExecutor(20) as threads:
        assert sorted(threads.map(write, range(20))) == list(range(1, 21))


def test_a_lock_that_is_held_too_long_is_a_timeout(connect, facts_url):
    holder, waiter = connect(facts_url), connect(facts_url, bulk_timeout=1)
    key = add_tenant(holder)
    with holder.writing() as held:
        bump(held, key)
        with pytest.raises(errors.StoreUnavailableError), waiter.writing() as connection:
            bump(connection, key)
    assert seq(waiter, key) == 1


def test_it_is_usable_after_a_fork_and_after_closing(connect, facts_url):
    database = connect(facts_url)
    key = add_tenant(database)
    if (child := os.fork()) == 0:
        try:
            with database.writing() as connection:
                bump(connection, key)
            database.close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert seq(database, key) == 1
    database.close()
    assert seq(database, key) == 1


def test_a_sqlite_file_is_made_late_kept_private_and_scrubbed(connect, tmp_path):
    database, home = connect(None), tmp_path / "home"
    database.scrub()
    assert database.describe().startswith("SQLite 3.")
    assert not (database.exists() or database.is_remote or home.exists())
    add_fact(database, body="to be forgotten")
    assert (home.stat().st_mode & 0o777, (home / "facts.db").stat().st_mode & 0o777) == (
        0o700,
        0o600,
    )
    with database.writing() as connection:
        connection.execute(facts.delete())
    database.scrub()
    assert not any(b"to be forgotten" in file.read_bytes() for file in home.iterdir())


def test_the_migrations_make_exactly_the_tables_that_a_new_file_gets(connect):
    from alembic.script import ScriptDirectory

    def schema(connection):
        return sorted(connection.execute(sa.text("SELECT name, sql FROM sqlite_master")).all())

    with sa.create_engine("sqlite://").begin() as migrated, connect(None).reading() as created:
        migrations.upgrade(migrated, SCHEMA)
        assert schema(migrated) == schema(created)
    folder = str(SCHEMA.versions)
    scripts = ScriptDirectory(folder, version_locations=[folder]).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == SCHEMA.revisions


def test_a_database_survives_racing_first_opens_and_half_a_migration_but_not_a_newer_format(
    connect, empty_url
):
    imported = open_at_once(empty_url, 3)
    assert any(imported) != empty_url.startswith("sqlite")
    assert open_at_once(empty_url, 1) == [False]

    database = connect(empty_url)
    key = add_tenant(database)
    with database.writing() as connection:
        connection.execute(SCHEMA.version_table.delete())
        metadata.tables["cg_access"].drop(connection)
        next(index for index in facts.indexes if index.unique).drop(connection)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(seq, [connect(empty_url) for _ in range(3)], [key] * 3)) == [0] * 3
    add_fact(database, active_key="head")
    with pytest.raises(DuplicateKeyError):
        add_fact(database, active_key="head")

    with database.writing() as connection:
        assert connection.execute(sa.select(metadata.tables["cg_access"])).all() == []
        connection.execute(SCHEMA.version_table.update().values(version_num="9999"))
    with pytest.raises(errors.FormatVersionError, match=r"9999.*Upgrade casegraph"):
        seq(connect(empty_url), key)


def test_the_emulator_reports_a_table_that_a_rival_has_just_made_as_oracle_does(postgres_server):
    """The loser may meet the winner's row type. Here a domain of the same name stands for it."""
    import oracledb
    import psycopg

    with (
        private_mirror(postgres_server) as mirror,
        oracledb.connect(f"app/{mirror.password}@{HOST}:{mirror.port}/FREEPDB1") as connection,
        psycopg.connect(mirror.postgres_url, autocommit=True) as beneath,
    ):
        connection.cursor().execute("CREATE TABLE marker (a NUMBER)")
        (schema,) = beneath.execute(
            "SELECT schemaname FROM pg_tables WHERE tablename = 'marker'"
        ).fetchone()
        beneath.execute(f"CREATE DOMAIN {schema}.taken AS integer")
        with pytest.raises(oracledb.DatabaseError, match="ORA-00955"):
            connection.cursor().execute("CREATE TABLE taken (a NUMBER)")


def test_an_account_that_may_change_every_table_passes_the_check(connect, facts_url):
    database = connect(facts_url)
    key = add_tenant(database)
    database.check_privileges()
    assert seq(database, key) == 0


def test_a_server_is_described_without_credentials(connect, server):
    text = connect(server.url).describe()
    assert text.startswith(("PostgreSQL 1", "Oracle 12.1")) and f"127.0.0.1:{server.port}" in text
    assert server.password not in text


def test_a_crash_is_reported_and_a_restart_goes_unnoticed(connect, server):
    writer, idle = connect(server.url), connect(server.url)
    key = add_tenant(idle)
    try:
        with pytest.raises(errors.OutcomeUnknownError), writer.writing() as connection:
            bump(connection, key)
            server.kill()
        for database in (writer, connect(server.url)):
            with pytest.raises(
                errors.StoreUnavailableError, match=f"{server.port}.*cannot be reached"
            ) as raised:
                seq(database, key)
            assert server.password not in shown(raised)
    finally:
        server.start()
    assert seq(idle, key) == seq(writer, key) == 0


def test_a_frozen_server_is_a_timeout(connect, server):
    database = connect(server.url, bulk_timeout=1)
    key = add_tenant(database)
    started = time.monotonic()
    with server.paused(), pytest.raises(errors.StoreUnavailableError):
        seq(database, key)
    assert time.monotonic() - started < 15
    assert seq(database, key) == 0


def test_a_full_pool_is_a_timeout(connect, server):
    database = connect(server.url, facts_pool_size=1, bulk_timeout=1)
    with (
        database.reading(),
        pytest.raises(errors.StoreUnavailableError, match="CASEGRAPH_FACTS_POOL_SIZE"),
    ):
        seq(database, "any")


def through(relay, server, **changes):
    """The server's URL, with the relay's port."""
    url = sa.make_url(server.url).set(port=relay.port, **changes)
    return url.render_as_string(hide_password=False)


def test_a_refused_login_is_not_tried_again_by_any_thread(connect, server):
    with Relay(server.port) as relay:
        database = connect(through(relay, server, password="hunter2"))

        def attempt(_):
            with pytest.raises(errors.StoreError, match="refused the login") as raised:
                database.describe()
            assert not isinstance(raised.value, errors.StoreUnavailableError)
            assert "hunter2" not in shown(raised)

        with ThreadPoolExecutor(12) as threads:
            list(threads.map(attempt, range(24)))
        assert relay.connections == 1


def test_a_write_behind_a_stuck_client_gives_up_and_frees_its_connection(connect, server):
    stuck = connect(server.url)
    waiter = connect(server.url, write_timeout=1, facts_pool_size=1)
    key = add_tenant(stuck)
    assert seq(waiter, key) == 0

    def write():
        with waiter.writing() as connection:
            bump(connection, key)

    with stuck.writing() as held:
        bump(held, key)
        with pytest.raises(errors.StoreUnavailableError):
            waiter.timed(write, "write")
        assert waiter.timed(lambda: seq(waiter, key), "read") == 0
    assert seq(waiter, key) == 1


@pytest.mark.parametrize(
    ("ending", "sent"),
    [
        ("/FREEPDB1", b"(SERVICE_NAME=FREEPDB1)"),
        ("/?service_name=FREEPDB1", b"(SERVICE_NAME=FREEPDB1)"),
        ("/?sid=FREE", b"(SID=FREE)"),
    ],
)
def test_the_path_of_an_oracle_url_is_a_service_name(connect, mirror_url, ending, sent):
    url = sa.make_url(mirror_url)
    with Relay(url.port) as relay:
        place = f"oracle://app:{url.password}@{HOST}:{relay.port}"
        connect(place + ending).describe()
    assert sent in b"".join(relay.requests)


@pytest.mark.parametrize("ending", ["/?service_name=s&protocol=tcps", "/s?protocol=TCPS"])
def test_oracle_speaks_tls_when_asked_to(connect, ending):
    tls_handshake = b"\x16\x03"
    with socket.create_server((HOST, 0)) as listener, ThreadPoolExecutor(1) as thread:
        database = connect(f"oracle://u:p@{HOST}:{listener.getsockname()[1]}{ending}")
        attempt = thread.submit(database.describe)
        listener.settimeout(30)
        with listener.accept()[0] as client:
            assert client.recv(2) == tls_handshake
        assert isinstance(attempt.exception(), errors.StoreUnavailableError)


@pytest.mark.parametrize("option", ["sslmode=require", "sslrootcert=ca.pem"])
def test_postgresql_never_falls_back_from_tls(connect, postgres_url, option):
    with pytest.raises(errors.StoreError, match="server does not support SSL"):
        connect(f"{postgres_url}?{option}").describe()


@pytest.mark.parametrize(
    ("kind", "ending", "complaint"),
    [
        ("oracle", "/s?wallet_location=w", "lacks protocol=tcps"),
        ("oracle", "/?protocol=tcps", "no service name"),
        ("oracle", "/s?protocol=tcps&ssl_server_dn_match=strict", "true or false"),
        ("oracle", "/s?sid=x", "both a service and a SID"),
        ("oracle", "/s?protocol=tls", "does not accept"),
        ("oracle", "/s?ssl=true", "does not accept"),
        ("postgresql", "/d?ssl=true", "does not accept"),
    ],
)
def test_an_option_without_effect_is_refused(connect, postgres_server, kind, ending, complaint):
    with pytest.raises(errors.InvalidInputError, match=complaint):
        connect(f"{kind}://u:p@{HOST}:{postgres_server.port}{ending}").describe()


def test_postgresql_without_unicode_is_refused_before_anything_is_stored(connect, postgres_server):
    url = postgres_server.new_database("ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(errors.StoreError, match=r"LATIN1.*UTF8"):
        add_fact(connect(url), body="plain")


def test_oracle_without_unicode_is_refused_before_anything_is_stored(connect, postgres_server):
    import psycopg

    with private_mirror(postgres_server) as mirror:
        with psycopg.connect(mirror.postgres_url, autocommit=True) as beneath:
            view = "sys.nls_database_parameters"
            (query,) = beneath.execute("SELECT pg_get_viewdef(%s)", [view]).fetchone()
            western = query.replace("AL32UTF8", "WE8MSWIN1252")
            beneath.execute(f"CREATE OR REPLACE VIEW {view} AS {western}")
        with pytest.raises(errors.StoreError, match=r"WE8MSWIN1252.*AL32UTF8"):
            add_fact(connect(mirror.url), body="变压器")


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "mysql://u:hunter2@h/d",
        "oracle://u:a@hunter2@h/d",
        "postgresql://u:hunter2/d",
        "sqlite:///:memory:",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(errors.InvalidInputError, match="CASEGRAPH_FACTS_URL") as raised:
        facts_database(load_settings(facts_url=url))
    assert "hunter2" not in shown(raised)


@pytest.mark.parametrize(("extra", "driver"), [("oracle", "oracledb"), ("postgresql", "psycopg")])
def test_a_missing_driver_names_its_extra(connect, monkeypatch, extra, driver):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(errors.MissingExtraError, match=f"'{extra}' extra"):
        connect(f"{extra}://u:p@127.0.0.1/d").describe()


def test_the_tables_suit_oracle():
    assert [
        *guards.check_metadata(metadata),
        *guards.check_metadata(SCHEMA.version_table.metadata),
    ] == []


@pytest.mark.parametrize(
    ("complaint", "parts"),
    [
        ("needs a length", [sa.Column("a", sa.String)]),
        ("needs a length", [sa.Column("a", sa.String(1001))]),
        ("'' is NULL", [sa.Column("a", sa.String(9), default="")]),
        (
            "6,398",
            [
                sa.Column("a", sa.String(900)),
                sa.Column("b", sa.String(900)),
                sa.Index("i", "a", "b"),
            ],
        ),
        ("LOB is indexed", [sa.Column("a", sa.Text, index=True)]),
        ("must come last", [sa.Column("a", sa.LargeBinary), sa.Column("b", sa.Integer)]),
        (
            "partial",
            [sa.Column("a", sa.Integer), sa.Index("i", "a", sqlite_where=sa.text("a > 1"))],
        ),
        ("NULLs collide", [sa.Column("a", sa.Integer), sa.UniqueConstraint("id", "a")]),
        ("twice", [sa.Index("i", "id")]),
        ("reserved", [sa.Column("session", sa.Integer)]),
        ("30 characters", [sa.Column("a" * 31, sa.Integer)]),
        ("fractions", [sa.Column("a", sa.DateTime)]),
        ("offsets", [sa.Column("a", sa.TIMESTAMP(timezone=True))]),
        ("BINARY_DOUBLE", [sa.Column("a", sa.Float)]),
        ("BOOLEAN", [sa.Column("a", sa.Boolean)]),
        ("JSON", [sa.Column("a", sa.JSON)]),
        ("VECTOR", [sa.Column("a", oracle.VECTOR(3))]),
    ],
)
def test_the_guards_catch_a_bad_table(complaint, parts):
    table = sa.Table("t", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True), *parts)
    assert complaint in "\n".join(guards.check_metadata(table.metadata))


KEYS, NOWHERE = sa.select(facts.c.fact_key), facts.update().where(facts.c.fact_key == "none")


@pytest.mark.parametrize(
    ("complaint", "statement"),
    [
        ("'' is NULL", KEYS.where(facts.c.scene == "")),
        ("'' is NULL", NOWHERE.values(vectors=b"")),
        ("'' is NULL", KEYS.where(facts.c.scene == sa.literal_column("''"))),
        ("too long", KEYS.where(facts.c.scene == "变" * 1400)),
        ("is a bool", KEYS.where(facts.c.seq == sa.bindparam("flag", True, sa.Integer))),
        (
            "offset",
            sa.select(sa.literal(datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=8))))),
        ),
        ("must come last", NOWHERE.ordered_values((facts.c.body, "text"), (facts.c.seq, 1))),
        ("LOB is compared", KEYS.where(facts.c.body == "text")),
        ("LOB is sorted", KEYS.order_by(facts.c.body.desc())),
        ("LOB is sorted", sa.select(sa.func.count()).group_by(facts.c.body)),
        ("LOB is sorted", sa.select(facts).distinct()),
        ("LOB is sorted", sa.union(sa.select(facts), sa.select(facts))),
        ("LOB is aggregated", sa.select(sa.func.max(facts.c.body))),
        ("1,000 items", KEYS.where(facts.c.seq.in_(range(1001)))),
        ("FOR UPDATE", KEYS.limit(1).with_for_update()),
        ("SELECT EXISTS", sa.select(KEYS.exists())),
        ("condition is selected", sa.select(facts.c.seq > 1)),
        ("reserved", sa.select(facts.c.seq.label("rows"))),
        ("30 characters", sa.select(facts.c.seq.label("a" * 31))),
        ("raw SQL", sa.text("SELECT 1 FROM dual")),
        ("without FROM", sa.text("SELECT 1")),
        ("BOOLEAN", sa.text("SELECT 1 FROM dual WHERE TRUE")),
        ("multi-row", sa.text("INSERT INTO absent (a) VALUES (1), (2)")),
    ],
)
def test_the_guards_catch_a_bad_statement_on_any_thread(
    connect, mirror_url, oracle_guard, complaint, statement
):
    def run():
        with connect(mirror_url).reading() as connection:
            connection.execute(statement)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(run)
    assert complaint in "\n".join(oracle_guard)
    oracle_guard.clear()


def test_the_guards_pass_what_oracle_accepts(connect, mirror_url):
    with connect(mirror_url).writing() as connection:
        connection.execute(
            KEYS.where(
                facts.c.seq.in_(range(1000)), facts.c.body.is_not(None), KEYS.exists()
            ).limit(1)
        )
        connection.execute(NOWHERE.values(seq=1, body="it's" * 2000, vectors=None))
