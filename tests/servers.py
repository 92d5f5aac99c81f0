"""A pytest plugin: the real servers that tests run against, and a list of tests that had none."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NoReturn

import pytest

from casegraph.local_neo4j import LocalNeo4j, Running, missing_tools

HOST = "127.0.0.1"
S3_PERMISSIONS = ("GetObject", "PutObject", "DeleteObject", "ListBucket")
_ADVICE = {
    "Neo4j": "Then run the tests again. Or set CASEGRAPH_TEST_NEO4J_URL, "
    "CASEGRAPH_TEST_NEO4J_USER and CASEGRAPH_TEST_NEO4J_PASSWORD to a scratch server, "
    "which serves all but the launcher's own tests.",
    "SeaweedFS": "conda-forge has it in the package seaweedfs.",
    "Redis": "Debian has it in the package redis-server.",
    "PostgreSQL": "Debian has it in the package postgresql. "
    "Or set CASEGRAPH_TEST_FACTS_URL to a scratch database.",
    "Mirror": "This emulator of Oracle needs PostgreSQL with orafce, "
    "which Debian 12 has in postgresql-15-orafce.",
    "Prometheus": "Debian has it in the package prometheus.",
    "Alertmanager": "Debian has it in the package prometheus-alertmanager.",
    "llama.cpp": "conda-forge has it in the package llama.cpp.",
    "Chromium": "Debian has it in the package chromium.",
}


def _lack(server: str) -> str:
    return f"No {server} to test against. "


def unavailable(server: str, problem: str) -> NoReturn:
    """Skips the test for lack of a server in `_ADVICE`. In CI, where nothing may skip, fails it."""
    if os.environ.get("CI"):
        pytest.fail(_lack(server) + problem, pytrace=False)
    pytest.skip(_lack(server) + problem)


def find_program(server: str, name: str, variable: str) -> str:
    found = shutil.which(os.environ.get(variable) or name)
    return found or unavailable(
        server, f"Put `{name}` on PATH, or set {variable} to its full path."
    )


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server((HOST, 0))).getsockname()[1]
            for _ in range(count)
        ]


@contextmanager
def serving(
    command: Sequence[str], folder: Path, probe: Callable[[], object], seconds: float = 90
) -> Iterator[None]:
    """Runs a throwaway server in `folder`. It is ready once `probe` stops raising OSError."""
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + seconds
        while True:
            with suppress(OSError):
                probe()
                break
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(
                    f"{command[0]} did not start:\n{log.read_text(errors='replace')[-3000:]}",
                    pytrace=False,
                )
            time.sleep(0.2)
        yield
    finally:
        process.kill()
        process.wait()


def require_neo4j_tools() -> None:
    problem = missing_tools()
    if problem:
        unavailable("Neo4j", problem)


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Running]:
    """One server for the whole run, so give each test its own tenant.

    A server from the environment has pid 0.
    """
    url = os.environ.get("CASEGRAPH_TEST_NEO4J_URL")
    if url:
        user = os.environ.get("CASEGRAPH_TEST_NEO4J_USER", "neo4j")
        yield Running(
            url, user, os.environ.get("CASEGRAPH_TEST_NEO4J_PASSWORD", ""), browser_url="", pid=0
        )
        return
    require_neo4j_tools()
    server = LocalNeo4j(tmp_path_factory.mktemp("neo4j"))
    try:
        yield server.up(bolt_port=0, http_port=0)
    finally:
        server.down()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    """The cold settings of a SeaweedFS bucket. All tests share it, so give each its own tenant."""
    folder = tmp_path_factory.mktemp("s3")
    command, probe, settings = prepare_s3(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with serving(command, folder, probe):
            yield settings


def prepare_s3(folder: Path) -> tuple[list[str], Callable[[], None], dict[str, str]]:
    """The command that runs a SeaweedFS in `folder`, its probe, and its bucket's settings."""
    weed = find_program("SeaweedFS", "weed", "CASEGRAPH_TEST_WEED")
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    user = {
        "name": "tests",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin"],
    }
    limited, policies = _limited_s3_users(secret)
    (folder / "s3.json").write_text(json.dumps({"identities": [user, *limited]}))
    (folder / "iam.json").write_text(json.dumps({"policies": policies}))
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    options: dict[str, object] = dict(zip(names, free_ports(len(names)), strict=True))
    options |= {
        "ip": HOST,
        "ip.bind": HOST,
        "s3.ip.bind": HOST,
        "master.telemetry": "false",
        "s3.port.iceberg": 0,
    }
    options |= {
        "dir": folder,
        "s3.config": "s3.json",
        "s3.iam.config": "iam.json",
        "filer.localSocket": "filer.sock",
        "s3.localSocket": "s3.sock",
    }
    options |= {"master.volumeSizeLimitMB": 64, "volume.max": 32, "volume.minFreeSpace": 0}
    options |= {"master.raftHashicorp": "true"}
    command = [
        weed,
        "server",
        "-filer",
        "-s3",
        *(f"-{name}={value}" for name, value in options.items()),
    ]
    endpoint = f"http://{HOST}:{options['s3.port']}"
    settings = dict(
        cold_endpoint=endpoint, cold_region="us-east-1", cold_access_key=key, cold_secret_key=secret
    )

    def probe() -> None:
        socket.create_connection((HOST, options["s3.port"]), timeout=1).close()
        client = s3_client(settings)
        client.create_dir("cold")
        with client.open_output_stream("cold/ready") as stream:
            stream.write(b"ready")

    return command, probe, {"cold_url": "s3://cold/memory", **settings}


def _limited_s3_users(secret: str) -> tuple[list[Any], list[Any]]:
    """The key `without-PutObject` has all of `S3_PERMISSIONS` but that."""
    users, policies = [], []
    for lacking in (*S3_PERMISSIONS, "nothing"):
        name = f"without-{lacking}"
        actions = [f"s3:{each}" for each in S3_PERMISSIONS if each != lacking]
        if "s3:PutObject" in actions:
            # On AWS it covers an upload in parts too. SeaweedFS has a name for each step.
            actions += ["s3:CreateMultipartUpload", "s3:UploadPart", "s3:CompleteMultipartUpload"]
        statement = {
            "Effect": "Allow",
            "Action": actions,
            "Resource": ["arn:aws:s3:::cold", "arn:aws:s3:::cold/*"],
        }
        policy = {"Version": "2012-10-17", "Statement": [statement]}
        policies.append({"name": name, "document": policy})
        keys = {"accessKey": name, "secretKey": secret}
        users.append({"name": name, "credentials": [keys], "policyNames": [name]})
    return users, policies


def s3_client(settings: dict[str, str]) -> Any:
    from pyarrow import fs

    return fs.S3FileSystem(
        endpoint_override=settings["cold_endpoint"],
        region=settings["cold_region"],
        access_key=settings["cold_access_key"],
        secret_key=settings["cold_secret_key"],
        allow_bucket_creation=True,
    )


def run_until_ready(
    servers: ExitStack, command: Sequence[str], folder: Path, files: dict[str, Any]
) -> str:
    """Starts a program of the Prometheus family with these files, and returns its address."""
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))  # JSON is YAML
    (port,) = free_ports(1)

    def probe() -> None:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/-/ready")
            if connection.getresponse().status != HTTPStatus.OK:
                raise ConnectionError("not ready")

    address = f"{HOST}:{port}"
    options = ["--config.file=config.yml", f"--web.listen-address={address}"]
    servers.enter_context(serving([*command, *options], folder, probe))
    return address


@pytest.fixture
def start_alertmanager(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., str]]:
    """Starts an Alertmanager, outside any cluster, with the given configuration."""
    program = find_program("Alertmanager", "prometheus-alertmanager", "CASEGRAPH_TEST_ALERTMANAGER")
    command = [program, "--storage.path=data", "--cluster.listen-address="]

    def start(config: dict[str, Any]) -> str:
        folder = tmp_path_factory.mktemp("alertmanager")
        return run_until_ready(servers, command, folder, {"config.yml": config})

    with ExitStack() as servers:
        yield start


@pytest.fixture
def start_prometheus(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., str]]:
    """Starts a Prometheus that scrapes one target and sends these rules' alerts, all quickly."""
    program = find_program("Prometheus", "prometheus", "CASEGRAPH_TEST_PROMETHEUS")
    command = [program, "--storage.tsdb.path=data", "--rules.alert.resend-delay=3s"]

    def start(target: str, rules: list[dict[str, Any]], alertmanager: str) -> str:
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "scrape_configs": [{"job_name": "tests", "static_configs": [{"targets": [target]}]}],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
            "rule_files": ["rules.yml"],
        }
        files = {"config.yml": config, "rules.yml": {"groups": [{"name": "tests", "rules": rules}]}}
        return run_until_ready(servers, command, tmp_path_factory.mktemp("prometheus"), files)

    with ExitStack() as servers:
        yield start


@pytest.fixture
def chromium() -> str:
    """The path of a Chromium for Playwright to drive."""
    return find_program("Chromium", "chromium", "CASEGRAPH_TEST_CHROMIUM")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for server, advice in _ADVICE.items():
        skipped = [
            each
            for each in terminalreporter.stats.get("skipped", [])
            if _lack(server) in each.longrepr[2]
        ]
        if not skipped:
            continue
        terminalreporter.section(f"{server} tests were skipped", yellow=True)
        for file, count in sorted(
            Counter(report.nodeid.partition("::")[0] for report in skipped).items()
        ):
            terminalreporter.line(f"{file}: {count} skipped")
        terminalreporter.line(skipped[0].longrepr[2].partition(_lack(server))[2])
        terminalreporter.line(advice)
