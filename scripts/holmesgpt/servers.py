"""`casegraph serve` and a real Alertmanager on loopback, with their files in the current folder."""

import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
from confined import LOOPBACK

_SECONDS_TO_WAIT = 120
"""By judgement: enough on a busy machine."""
_PAUSE_SECONDS = 0.2


@contextmanager
def casegraph() -> Iterator[int]:
    """Gives the server's port."""
    port = _free_port()
    with _running([sys.executable, "-m", "casegraph", "serve", "--port", str(port)], port):
        yield port


@contextmanager
def alertmanager(casegraph_port: int, token: str, matcher: str) -> Iterator[int]:
    """Gives its port. Only alerts that fit the matcher go on to casegraph's webhook."""
    webhook = {
        "url": f"http://{LOOPBACK}:{casegraph_port}/v1/alertmanager?scene=cooling",
        "http_config": {"authorization": {"credentials": token}},
    }
    route = {"receiver": "casegraph", "matchers": [matcher], "group_wait": "0s"}
    config = {
        "route": {"receiver": "nobody", "routes": [route]},
        "receivers": [{"name": "nobody"}, {"name": "casegraph", "webhook_configs": [webhook]}],
    }
    Path("alertmanager.yml").write_text(json.dumps(config))
    port = _free_port()
    options = [
        "--config.file=alertmanager.yml",
        "--storage.path=alertmanager",
        f"--web.listen-address={LOOPBACK}:{port}",
        "--cluster.listen-address=",
    ]
    with _running([alertmanager_program(), *options], port):
        yield port


def alertmanager_program() -> str:
    program = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
    if program is None:
        sys.exit(
            "This needs Alertmanager on the PATH. On Debian: apt install prometheus-alertmanager"
        )
    return program


def fire(port: int, alerts: list[dict]) -> None:
    url = f"http://{LOOPBACK}:{port}/api/v2/alerts"
    httpx.post(url, json=alerts, trust_env=False, timeout=_SECONDS_TO_WAIT).raise_for_status()


def wait_until(is_so: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while not is_so():
        if time.monotonic() > deadline:
            sys.exit(f"Waited in vain for {what}.")
        time.sleep(_PAUSE_SECONDS)


@contextmanager
def _running(command: Sequence[str], port: int) -> Iterator[None]:
    log = Path(f"{port}.log")
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:

        def is_listening() -> bool:
            if server.poll() is not None:
                sys.exit(f"{log.read_text()}\n{' '.join(command)} did not start.")
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, port)) == 0

        try:
            wait_until(is_listening, " ".join(command))
            yield
        finally:
            server.terminate()


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        _, port = listener.getsockname()
        return port
