"""Starts, finds and stops the Neo4j that lives in one folder."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from filelock import FileLock

from casegraph.errors import LauncherError
from casegraph.local_neo4j.distribution import DEFAULT_VERSION, Distribution, run_tool
from casegraph.local_neo4j.network import HOST, Ports, bolt_answers, choose_ports, configuration
from casegraph.local_neo4j.process import Detached, wait_until

_USER = "neo4j"
_PASSWORD_BYTES = 16
_START_SECONDS = 180
"""By judgement: a start takes seconds, but many times longer on a busy machine."""
_HEAP_LIMIT = "-Xmx1g"
"""By judgement: enough for a hot tier on a laptop."""
_LAST_LINES = 3
"""Of a log that names no error."""


@dataclass(frozen=True)
class Running:
    """How to reach a running server."""

    url: str
    user: str
    password: str = field(repr=False)
    browser_url: str
    pid: int


class _Launch(NamedTuple):
    """The latest start in a folder, as its server.json has it."""

    process: Detached
    ports: Ports


class LocalNeo4j:
    """A Neo4j Community server whose data, logs and password are kept in `folder`."""

    def __init__(self, folder: Path, *, version: str = DEFAULT_VERSION) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self._distribution = Distribution(version)
        self._record = self.folder / "server.json"
        self._password = self.folder / "password"
        self._log = self.folder / "logs" / "console.log"

    def up(self, bolt_port: int | None = None, http_port: int | None = None) -> Running:
        """Starts the server, which outlives this process, and waits for it.

        A running one is returned as it is. A port of 0 is any free one. The default is the port
        used before, else the standard one, else any free one.
        """
        with self._locked():
            last = self._last_launch()
            if last and last.process.alive():
                self._wait(last.process, last.ports)
                return self._running(last.process, last.ports)
            java = self._distribution.java_command()
            ports = choose_ports(bolt_port, http_port, last.ports if last else None)
            process = self._spawn(java, ports)
            try:
                _write_private(self._record, json.dumps({**vars(process), **ports._asdict()}))
                self._wait(process, ports)
            except BaseException:
                process.stop()
                raise
            return self._running(process, ports)

    def down(self) -> bool:
        """Stops the server and keeps its data. False if it was not running."""
        if not self.folder.is_dir():
            return False
        with self._locked():
            last = self._last_launch()
            return last is not None and last.process.stop()

    def status(self) -> Running | None:
        """The server, if its process is alive."""
        last = self._last_launch()
        if last and last.process.alive():
            return self._running(last.process, last.ports)
        return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / "launcher.lock"):
                yield
        except OSError as error:
            raise LauncherError(f"The Neo4j in {self.folder} cannot be managed: {error}") from error

    def _spawn(self, java: list[str], ports: Ports) -> Detached:
        for name in ("conf", "logs", "web"):  # Browser is served only if web/ exists
            (self.folder / name).mkdir(exist_ok=True)
        conf = self.folder / "conf"
        (conf / "neo4j.conf").write_text(configuration(ports, self._distribution.year))
        env = {**os.environ, "NEO4J_HOME": str(self.folder), "NEO4J_CONF": str(conf)}
        if not (self.folder / "data" / "databases" / "system").exists():
            self._set_password(java, env)
        server = [
            _HEAP_LIMIT,
            self._distribution.main_class,
            f"--home-dir={self.folder}",
            f"--config-dir={conf}",
            "--console-mode",
        ]
        return Detached.spawn([*java, *server], self.folder, env, self._log)

    def _set_password(self, java: list[str], env: dict[str, str]) -> None:
        password = secrets.token_hex(_PASSWORD_BYTES)
        _write_private(self._password, password)
        # Java reads arguments from an @file, which keeps the password out of the process list.
        arguments = self.folder / "admin.args"
        _write_private(arguments, f"org.neo4j.cli.AdminTool dbms set-initial-password {password}")
        try:
            command = [*java, f"@{arguments.name}"]
            run_tool(
                command,
                "Neo4j's password could not be set",
                self.folder,
                seconds=_START_SECONDS,
                env=env,
            )
        finally:
            arguments.unlink()

    def _wait(self, process: Detached, ports: Ports) -> None:
        def ready() -> bool:
            # Bolt opens before HTTP does, and the start can still fail between the two.
            return " Started." in self._log.read_text(errors="replace") and bolt_answers(ports.bolt)

        in_time = wait_until(lambda: not process.alive() or ready(), _START_SECONDS)
        if not in_time:
            problem = f"did not answer in {_START_SECONDS} seconds"
        elif not process.alive():
            problem = "stopped while starting"
        else:
            return
        raise LauncherError(
            f"Neo4j {problem}: {_cause(self._log)}\nThe whole log is in {self._log}."
        )

    def _last_launch(self) -> _Launch | None:
        try:
            record = json.loads(self._record.read_bytes())
            process = Detached(record["pid"], record["started"])
            return _Launch(process, Ports(record["bolt"], record["http"]))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise LauncherError(
                f"{self._record} cannot be read ({error}). Stop its Neo4j, then delete it."
            ) from error

    def _running(self, process: Detached, ports: Ports) -> Running:
        try:
            password = self._password.read_text().strip()
        except OSError as error:
            raise LauncherError(
                f"Neo4j's password cannot be read ({error}). Put it back in that file."
            ) from error
        browser = f"http://{HOST}:{ports.http}/browser/?dbms=bolt://{_USER}@{HOST}:{ports.bolt}"
        return Running(f"bolt://{HOST}:{ports.bolt}", _USER, password, browser, process.pid)


def _write_private(path: Path, text: str) -> None:
    """Replaces a file atomically. Temporary files are made with mode 0600."""
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)


def _cause(log: Path) -> str:
    """The deepest cause in a Java stack trace, else the first error, else the last lines."""
    lines = [
        line
        for line in log.read_text(errors="replace").splitlines()
        if line and not line[0].isspace()
    ]
    causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
    errors = [line for line in lines if "ERROR" in line]
    if causes:
        return causes[-1]
    if errors:
        return errors[0]
    return " ".join(lines[-_LAST_LINES:]) or "it logged nothing"
