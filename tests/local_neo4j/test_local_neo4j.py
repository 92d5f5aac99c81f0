import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from neo4j import GraphDatabase
from servers import require_neo4j_tools

from casegraph.errors import InvalidInputError, LauncherError
from casegraph.local_neo4j import DEFAULT_VERSION, LocalNeo4j, Running, missing_tools
from casegraph.local_neo4j.distribution import Distribution
from casegraph.local_neo4j.network import Ports, choose_ports
from casegraph.local_neo4j.process import Detached, wait_until

NEVER_FETCHED = "5.26.999"


@pytest.fixture
def server(tmp_path: Path) -> Iterator[LocalNeo4j]:
    require_neo4j_tools()
    server = LocalNeo4j(tmp_path / "my neo4j")
    yield server
    server.down()


def query(running: Running, cypher: str) -> list[object]:
    with GraphDatabase.driver(
        running.url, auth=(running.user, running.password), telemetry_disabled=True
    ) as driver:
        return [record[0] for record in driver.execute_query(cypher).records]


def test_a_server_outlives_its_starter_stays_private_and_keeps_its_data(server: LocalNeo4j) -> None:
    start = (
        "import sys; from casegraph.local_neo4j import LocalNeo4j; "
        "print(LocalNeo4j(sys.argv[1]).up(0, 0).pid)"
    )
    starters = [
        subprocess.Popen([sys.executable, "-c", start, server.folder], stdout=subprocess.PIPE)
        for _ in "ab"
    ]
    pids = {int(starter.communicate()[0]) for starter in starters}
    first = server.up()
    assert pids == {first.pid}
    assert server.status() == first

    process = psutil.Process(first.pid)
    bound = [
        each.laddr
        for each in process.net_connections()
        if each.status in {psutil.CONN_LISTEN, psutil.CONN_NONE}
    ]
    assert {address.port for address in bound} == {
        urlsplit(first.url).port,
        urlsplit(first.browser_url).port,
    }
    assert all(ip_address(address.ip.removeprefix("::ffff:")).is_loopback for address in bound)
    assert first.password not in repr(first) + str(process.cmdline()) + str(process.environ())
    assert os.name == "nt" or (server.folder / "password").stat().st_mode & 0o777 == 0o600
    reporting = (
        "SHOW SETTINGS YIELD name, value WHERE name =~ '.*(telemetry|usage_report).*' RETURN value"
    )
    assert set(query(first, reporting)) == {"false"}
    with build_opener(ProxyHandler({})).open(first.browser_url, timeout=30) as page:
        assert b"Neo4j Browser" in page.read()

    query(first, "CREATE (:Note {text: 'kept'})")
    assert server.down()
    assert server.status() is None
    assert not server.down()

    second = server.up()
    assert (second.url, second.browser_url, second.password) == (
        first.url,
        first.browser_url,
        first.password,
    )
    assert query(second, "MATCH (note:Note) RETURN note.text") == ["kept"]


def test_a_failed_start_gives_the_cause_from_the_log(
    server: LocalNeo4j, monkeypatch: pytest.MonkeyPatch
) -> None:
    (server.folder / "data" / "databases" / "system").mkdir(
        parents=True
    )  # as after an earlier start
    Distribution(DEFAULT_VERSION).java_command()
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xms2g")  # above the server's limit
    with pytest.raises(LauncherError, match=r"(?s)stopped while starting.*heap size.*console\.log"):
        server.up(0, 0)
    assert server.status() is None


def test_down_leaves_alone_another_process_that_took_the_id(tmp_path: Path) -> None:
    with subprocess.Popen(
        [sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE
    ) as other:
        earlier = psutil.Process(other.pid).create_time() - 60
        (tmp_path / "server.json").write_text(
            json.dumps({"pid": other.pid, "started": earlier, "bolt": 1, "http": 2})
        )
        assert LocalNeo4j(tmp_path).status() is None
        assert not LocalNeo4j(tmp_path).down()
        assert other.poll() is None


def test_asking_about_a_server_that_never_ran_creates_nothing(tmp_path: Path) -> None:
    server = LocalNeo4j(tmp_path / "absent")
    assert server.status() is None
    assert not server.down()
    assert not server.folder.exists()


def test_a_taken_port_is_refused_if_asked_for_and_replaced_if_only_remembered() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        taken = listener.getsockname()[1]
        with pytest.raises(LauncherError, match=f"Port {taken} is in use"):
            choose_ports(taken, 0, None)
        assert len({taken, *choose_ports(None, 0, Ports(taken, taken))}) == 3


@pytest.mark.parametrize(("bolt", "http"), [(-1, 0), (0, 70000), (9000, 9000)])
def test_impossible_ports_are_refused(bolt: int, http: int) -> None:
    with pytest.raises(InvalidInputError, match="port"):
        choose_ports(bolt, http, None)


@pytest.mark.parametrize("version", ["4.4.0", "latest", "../5.26.30"])
def test_an_unsupported_version_is_refused(tmp_path: Path, version: str) -> None:
    with pytest.raises(InvalidInputError, match="not a supported Neo4j version"):
        LocalNeo4j(tmp_path, version=version)


def test_missing_tools_are_named_with_how_to_get_them(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(
        LauncherError, match=r"Java 17 or later.*apt install openjdk.*Maven.*apt install maven"
    ):
        LocalNeo4j(tmp_path, version=NEVER_FETCHED).up(0, 0)
    assert "Java 21" in missing_tools("2026.08.1")


def test_java_home_decides_and_cached_jars_need_no_maven(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    require_neo4j_tools()
    java = Path(Distribution(DEFAULT_VERSION).java_command()[0]).resolve()
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert f"JAVA_HOME ({tmp_path}) has none" in missing_tools()
    monkeypatch.setenv("JAVA_HOME", str(java.parents[1]))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert missing_tools() is None


DYING = """
import ctypes, socket, sys, threading, time
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
threading.Thread(target=lambda: (time.sleep(1), ctypes.CDLL(None)._exit(0))).start()
ctypes.CDLL(None).pthread_exit(0)
"""


@pytest.mark.skipif(
    sys.platform != "linux", reason="Only Linux shows a zombie that still has threads."
)
def test_a_server_that_has_just_died_gets_its_port_back(tmp_path):
    before = choose_ports(0, 0, None)
    process = Detached.spawn(
        [sys.executable, "-c", DYING, str(before.bolt)], tmp_path, os.environ, tmp_path / "log"
    )
    assert wait_until(lambda: not process.alive(), 30)
    assert choose_ports(None, None, before) == before
