"""A missing extra, address or privilege is named, and `doctor` finds it before any write."""

import json
import os
import subprocess
import sys
import uuid

import psycopg
import pytest
import redis
from servers import HOST, S3_PERMISSIONS, free_ports, s3_client
from sql_servers import private_mirror
from sqlalchemy import make_url
from support import investigate

from casegraph import Memory
from casegraph.errors import CasegraphError, NotFoundError, StoreError

SQL_PARTS = ("graph", "facts", "working")
REDIS_COMMANDS = (
    "evalsha script|load time hget hmget hset rpush lrange del sadd srem smembers pexpire pttl"
)


def failures(place):
    try:
        return {check.part: check.detail for check in place.open().check() if not check.ok}
    except CasegraphError as error:
        return {"settings": str(error)}


def everything_on(url):
    return {f"{part}_url": url for part in SQL_PARTS}


def changed(url, **parts):
    return make_url(url).set(**parts).render_as_string(hide_password=False)


def use_each_memory(memory):
    investigate(memory)
    memory.facts.add("pump", "limit", "8 bar")
    task = memory.task("t", episode=memory.start("leak", id="e"))
    for number in range(8):
        task.add_turn("user", f"turn {number}")


class Account:
    """A role on an empty PostgreSQL database, with the grants that the manual lists."""

    def __init__(self, server):
        self.name = f"r{uuid.uuid4().hex}"
        self._admin_url = server.new_database()
        self.database = make_url(self._admin_url).database
        self.url = changed(self._admin_url, username=self.name, password="own-secret")
        self.administer(f"CREATE ROLE {self.name} LOGIN PASSWORD 'own-secret'")
        self.administer(f"GRANT USAGE, CREATE ON SCHEMA public TO {self.name}")

    def administer(self, statement):
        with psycopg.connect(self._admin_url, autocommit=True) as connection:
            connection.execute(statement)

    def rows(self):
        with psycopg.connect(self._admin_url) as connection:
            names = connection.execute("SELECT tablename FROM pg_tables WHERE tablename ~ '^cg_'")
            return {
                name: connection.execute(f"TABLE {name}").fetchall() for (name,) in names.fetchall()
            }


@pytest.fixture
def account(postgres_server):
    return Account(postgres_server)


def test_the_documented_grants_are_enough_and_doctor_changes_no_row(new_place, account):
    place = new_place(**everything_on(account.url))
    assert failures(place) == {}
    use_each_memory(place.open())
    place.close()
    before = account.rows()
    assert (failures(place), account.rows()) == ({}, before)
    assert place.open().erase(all=True).checked


@pytest.mark.parametrize("privilege", ["CREATE", "USAGE"])
def test_a_role_that_cannot_create_tables_or_views_is_told(new_place, account, privilege):
    account.administer(f"REVOKE {privilege} ON SCHEMA public FROM {account.name}, PUBLIC")
    found = failures(new_place(**everything_on(account.url)))
    for part in SQL_PARTS:
        assert "refused CREATE TABLE" in found[part]
        assert f"CASEGRAPH_{part.upper()}_URL needs USAGE and CREATE" in found[part]


def test_each_missing_privilege_on_the_tables_is_named(new_place, account):
    place = new_place(**everything_on(account.url))
    assert failures(place) == {}
    for privilege in ("SELECT", "INSERT", "UPDATE", "DELETE"):
        account.administer(f"REVOKE {privilege} ON ALL TABLES IN SCHEMA public FROM {account.name}")
        found = failures(place)
        for part in SQL_PARTS:
            assert f"refused {privilege}: permission denied for table cg_" in found[part]
        account.administer(f"GRANT {privilege} ON ALL TABLES IN SCHEMA public TO {account.name}")


@pytest.mark.parametrize("has_tables", [False, True])
def test_a_read_only_database_is_named(new_place, account, has_tables):
    place = new_place(**everything_on(account.url))
    if has_tables:
        assert failures(place) == {}
    account.administer(f"ALTER ROLE {account.name} SET default_transaction_read_only = on")
    found = failures(place)
    for part in SQL_PARTS:
        assert "needs a database that is not read-only" in found[part]


def test_oracles_refusal_of_a_privilege_is_named(new_place, postgres_server, oracle_guard):
    """Mirror's one account may do anything, so a trigger makes it answer ORA-01031."""
    with private_mirror(postgres_server) as mirror:
        place = new_place(working_url=mirror.url)
        assert failures(place) == {}
        with psycopg.connect(mirror.postgres_url) as connection:
            (schema,) = connection.execute(
                "SELECT schemaname FROM pg_tables WHERE tablename = 'cg_tasks'"
            ).fetchone()
            connection.execute(
                "CREATE FUNCTION public.deny() RETURNS trigger LANGUAGE plpgsql "
                "AS 'BEGIN RAISE insufficient_privilege; END';"
                f"CREATE TRIGGER deny BEFORE DELETE ON {schema}.cg_tasks "
                "EXECUTE FUNCTION public.deny()"
            )
        assert "refused DELETE: ORA-01031" in failures(place)["working"]


@pytest.mark.parametrize(
    ("server", "mistake", "said"),
    [
        ("postgres_url", {"password": "wrong-secret"}, "refused the login"),
        ("postgres_url", {"database": "absent"}, '"absent" does not exist'),
        ("postgres_url", {"port": "closed"}, "cannot be reached"),
        ("postgres_url", {"drivername": "mysql"}, "postgresql://"),
        ("mirror_url", {"password": "wrong-secret"}, "refused the login"),
        ("mirror_url", {"port": "closed"}, "cannot be reached: [Errno"),
        ("redis_url", {"password": "wrong-secret"}, "refused the login"),
        ("redis_url", {"database": "99"}, "DB index is out of range"),
        ("redis_url", {"port": "closed"}, "is not answering"),
    ],
)
def test_a_wrong_address_names_its_setting_and_no_password(
    request, new_place, server, mistake, said
):
    if "port" in mistake:
        (port,) = free_ports(1)
        mistake = {"port": port}
    url = changed(request.getfixturevalue(server), **mistake)
    for part in ["working"] if server == "redis_url" else SQL_PARTS:
        found = failures(new_place(**{f"{part}_url": url}))
        detail = found.get(part) or found["settings"]
        assert said in detail
        assert f"CASEGRAPH_{part.upper()}_URL" in detail
        assert make_url(url).password not in str(found)


@pytest.mark.parametrize(
    ("setting", "scheme", "module", "extra"),
    [
        ("graph_url", "bolt", "neo4j", "neo4j"),
        ("graph_url", "oracle", "oracledb", "oracle"),
        ("facts_url", "postgresql", "psycopg", "postgresql"),
        ("working_url", "postgresql", "psycopg", "postgresql"),
        ("working_url", "oracle", "oracledb", "oracle"),
        ("working_url", "redis", "redis", "redis"),
    ],
)
def test_a_missing_extra_is_named(new_place, monkeypatch, setting, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (port,) = free_ports(1)
    found = failures(new_place(**{setting: f"{scheme}://{HOST}:{port}/0"}))
    assert f"pip install '.[{extra}]'" in "".join(found.values())


def test_a_reranker_without_its_extra_is_named(new_place, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    found = failures(new_place(reranker=str(tmp_path)))
    assert "'sentence-transformers' extra" in found["reranker"]


def test_a_memory_that_cannot_be_opened_is_a_failed_check(new_place):
    (answer,) = new_place(cold_url="ftp://cold").json("doctor", code=1)
    (check,) = answer["checks"]
    assert (check["ok"], "CASEGRAPH_COLD_URL" in check["detail"]) == (False, True)


def redis_user(url, *rules):
    name = uuid.uuid4().hex
    allowed = [f"+{command}" for command in REDIS_COMMANDS.split()]
    with redis.Redis.from_url(url) as admin:
        admin.execute_command("ACL SETUSER", name, "on", ">own", "~casegraph:*", *allowed, *rules)
    return changed(url, username=name, password="own")


def test_the_documented_redis_commands_are_enough(new_place, redis_url):
    place = new_place(working_url=redis_user(redis_url))
    assert failures(place) == {}
    use_each_memory(place.open())
    assert "working memory" in place.open().erase(all=True).checked


@pytest.mark.parametrize("command", REDIS_COMMANDS.split())
def test_each_denied_redis_command_is_named(new_place, redis_url, command):
    detail = failures(new_place(working_url=redis_user(redis_url, f"-{command}")))["working"]
    assert "denies a permission" in detail
    assert command in detail.lower()


def test_a_redis_user_confined_to_other_keys_is_told(new_place, redis_url):
    url = redis_user(redis_url, "resetkeys", "~other:*")
    assert "keys" in failures(new_place(working_url=url))["working"]


def test_a_write_that_redis_would_deny_halfway_leaves_nothing(new_place, redis_url):
    memory = new_place(working_url=redis_user(redis_url, "-sadd")).open()
    with pytest.raises(StoreError, match="may not run SADD"):
        memory.task("t", episode=memory.start("leak"))
    with pytest.raises(NotFoundError):
        memory.task("t")


def test_the_documented_s3_permissions_are_enough_and_no_file_is_left(new_place, s3_server):
    from pyarrow import fs

    prefix = f"cold/{uuid.uuid4().hex}"
    own = {"cold_url": f"s3://{prefix}", "cold_access_key": "without-nothing"}
    assert failures(new_place(**s3_server | own)) == {}
    left = s3_client(s3_server).get_file_info(fs.FileSelector(prefix, allow_not_found=True))
    assert [each.path for each in left if each.is_file] == []


@pytest.mark.parametrize("permission", S3_PERMISSIONS)
def test_each_missing_s3_permission_is_named(new_place, s3_server, permission):
    own = {"cold_url": f"s3://cold/{uuid.uuid4().hex}", "cold_access_key": f"without-{permission}"}
    assert f"s3:{permission}" in failures(new_place(**s3_server | own))["cold"]


@pytest.mark.parametrize("setting", ["cold_access_key", "cold_secret_key", "cold_endpoint"])
def test_a_wrong_s3_key_or_endpoint_is_named(new_place, s3_server, setting):
    (port,) = free_ports(1)
    wrong = f"http://{HOST}:{port}" if setting == "cold_endpoint" else "wrong"
    detail = failures(new_place(**s3_server | {setting: wrong}))["cold"]
    assert f"CASEGRAPH_{setting.upper()}" in detail


def test_doctor_leaves_nothing_in_neo4j(new_place):
    place = new_place("neo4j")
    assert failures(place) == {}
    unnamed = "MATCH (t:CasegraphTenant) WHERE t.tenant STARTS WITH 'doctor-' RETURN t"
    assert place.cypher(unnamed) == []


def failures_without_roots_powers(place):
    """Root may write anywhere, unless it gives that power up."""
    as_root = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    command = [*(as_root if os.geteuid() == 0 else []), sys.executable, "-m", "casegraph"]
    done = subprocess.run(
        [*command, "doctor", "--json"], env=place.environment(), capture_output=True, text=True
    )
    assert done.returncode == 1, done.stderr
    checks = json.loads(done.stdout)["checks"]
    return {check["part"]: check["detail"] for check in checks if not check["ok"]}


def test_an_unwritable_home_is_named(new_place):
    place = new_place()
    place.settings["home"].mkdir(mode=0o500)
    found = failures_without_roots_powers(place)
    assert "CASEGRAPH_HOME" in found["settings"]
    assert "Permission denied" in found["cold"]


def test_each_unwritable_file_in_the_home_is_named(new_place):
    place = new_place(embedder="none")
    with Memory(**place.settings) as memory:
        use_each_memory(memory)
    for file in place.settings["home"].glob("*.db"):
        file.chmod(0o400)
    found = failures_without_roots_powers(place)
    files = {"graph": "episodes.db", "facts": "facts.db", "working": "working.db"}
    for part, file in files.items():
        assert file in found[part]
        assert "readonly" in found[part]
