"""A pytest plugin: throwaway PostgreSQL servers, and on one of them Mirror, an Oracle emulator."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import oracle_guards
import psutil
import pytest
from servers import HOST, free_ports, unavailable

PRESENTS = {"oracle-19c": "12.1", "oracle-23ai": "23ai"}
KINDS = ["sqlite", "postgresql", *PRESENTS]
_OWN_URL = os.environ.get("CASEGRAPH_TEST_FACTS_URL")


class Server:
    """A child process that a test may pause, kill, and start again on the same port and data."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder):
        self.folder = folder
        (self.port,) = free_ports(1)
        self.password = secrets.token_hex(8)
        self._process = None

    @property
    def pid(self):
        return self._process.pid

    @property
    def pids(self):
        """PostgreSQL has a process for each connection."""
        return [
            self.pid,
            *(child.pid for child in psutil.Process(self.pid).children(recursive=True)),
        ]

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = self._launch(
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        deadline = time.monotonic() + 90
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(
                    f"The server did not start:\n{log.read_text(errors='replace')[-3000:]}",
                    pytrace=False,
                )
            time.sleep(0.05)

    def kill(self):
        """Ends the server as a crash would."""
        if self._process and self._process.poll() is None:
            self._process.send_signal(self.stop_signal)
            self._process.wait()

    @contextmanager
    def paused(self):
        os.kill(self.pid, signal.SIGSTOP)
        pids = self.pids
        try:
            _signal(pids, signal.SIGSTOP)
            yield
        finally:
            _signal(pids, signal.SIGCONT)


class Postgres(Server):
    stop_signal = (
        signal.SIGQUIT
    )  # Unlike SIGKILL, it also ends the children and frees shared memory.
    flushes = "off"

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"postgresql://postgres:{self.password}@{HOST}:{self.port}/postgres"
        self._programs = _postgres_programs()
        # PostgreSQL refuses to run as root.
        self._account = (
            dict(user="postgres", group="postgres", extra_groups=[]) if os.geteuid() == 0 else {}
        )
        (folder / "password").write_text(self.password)
        for path in (folder, folder / "password") if self._account else ():
            shutil.chown(path, "postgres", "postgres")
        options = [
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
        ]
        command = [self._programs / "initdb", *options, "--no-locale", "--no-sync"]
        made = subprocess.run(command, cwd=folder, capture_output=True, text=True, **self._account)
        if made.returncode:
            pytest.fail(f"initdb failed:\n{made.stderr}", pytrace=False)

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = f"d{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    def _launch(self, **streams):
        settings = dict(
            listen_addresses=HOST, port=self.port, unix_socket_directories="", max_connections=300
        )
        settings |= dict(fsync=self.flushes, full_page_writes=self.flushes, jit="off")
        command = [
            self._programs / "postgres",
            "-D",
            "data",
            *(f"--{name}={value}" for name, value in settings.items()),
        ]
        return subprocess.Popen(command, **streams, **self._account)

    def _is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), self.connect():
            return True
        return False


class Mirror(Server):
    def __init__(self, folder, postgres, presents):
        super().__init__(folder)
        self.url = (
            f"oracle+oracledb://app:{self.password}@{HOST}:{self.port}/?service_name=FREEPDB1"
        )
        with postgres.connect() as connection:
            if not connection.execute(
                "SELECT 1 FROM pg_available_extensions WHERE name = 'orafce'"
            ).fetchone():
                unavailable("Mirror", "PostgreSQL lacks the extension orafce.")
        self.postgres_url = postgres.new_database()
        self._arguments = ["postgres", self.postgres_url, "--presents", presents]

    def _launch(self, **streams):
        script = Path(__file__).with_name("oracle_mirror.py")
        command = [
            sys.executable,
            script,
            "--host",
            HOST,
            "--port",
            str(self.port),
            "--log-level",
            "WARNING",
        ]
        environment = os.environ | {"MIRROR_USERS": f"app:{self.password}"}
        return subprocess.Popen([*command, *self._arguments], env=environment, **streams)

    def _is_ready(self):
        import oracledb

        try:
            socket.create_connection((HOST, self.port), timeout=1).close()
        except OSError:
            return False
        # The first login installs Mirror's dictionary, which would outlast a test's short timeout.
        oracledb.connect(
            user="app", password=self.password, dsn=f"{HOST}:{self.port}/FREEPDB1"
        ).close()
        return True


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _postgres_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = (
        shutil.which("initdb")
        or (debian and debian[-1])
        or unavailable("PostgreSQL", "Put `initdb` on PATH.")
    )
    return Path(found).resolve().parent


@contextmanager
def running(kind, *arguments):
    # pytest's own folders are closed to the user that PostgreSQL runs as.
    with tempfile.TemporaryDirectory(prefix="casegraph-sql-") as folder:
        server = kind(Path(folder), *arguments)
        try:
            server.start()
            yield server
        finally:
            server.kill()


def private_postgres():
    """A context manager that gives a running `Postgres`."""
    if not find_spec("psycopg"):
        unavailable("PostgreSQL", "Install the 'dev' extra.")
    return running(Postgres)


def private_mirror(postgres, presents="12.1"):
    """A context manager for a `Mirror` on a new database of `postgres`. 12.1 acts as 19c."""
    if not (find_spec("seerdb") and find_spec("oracledb")):
        unavailable("Mirror", "Install the 'dev' extra.")
    return running(Mirror, postgres, presents)


@pytest.fixture(scope="session")
def postgres_server():
    with private_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(postgres_server):
    """Like each Mirror's, this database serves the whole run, so give each test its own tenant."""
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def mirror_url(postgres_server):
    with private_mirror(postgres_server, PRESENTS["oracle-19c"]) as server:
        yield server.url


@pytest.fixture(scope="session")
def mirror_23ai_url(postgres_server):
    with private_mirror(postgres_server, PRESENTS["oracle-23ai"]) as server:
        yield server.url


@pytest.fixture
def oracle_guard():
    """Fails the test if any thread here sends Oracle a statement that 19c would refuse."""
    with oracle_guards.watching() as violations:
        yield violations
    if violations:
        pytest.fail(
            "Oracle 19c would not accept:\n" + "\n".join(dict.fromkeys(violations)), pytrace=False
        )


@pytest.fixture(params=["own"] if _OWN_URL else KINDS)
def facts_url(request, oracle_guard):
    """Each facts database in turn, or the one in CASEGRAPH_TEST_FACTS_URL. None is SQLite."""
    shared = {
        "postgresql": "postgres_url",
        "oracle-19c": "mirror_url",
        "oracle-23ai": "mirror_23ai_url",
    }
    return request.getfixturevalue(shared[request.param]) if request.param in shared else _OWN_URL


@pytest.fixture
def facts_place(facts_url, new_place):
    place = new_place(facts_url=facts_url) if facts_url else new_place()
    yield place
    # Closing flushes background writes, which the guard must still be there to see.
    place.close()
