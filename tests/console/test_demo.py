"""`casegraph demo --console`."""

import json
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest


def test_the_demo_fills_every_screen_and_leaves_no_trace(tmp_path, monkeypatch):
    home, scratch = tmp_path / "mine", tmp_path / "scratch"
    scratch.mkdir()
    users_server = socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{users_server.getsockname()[1]}"
    for name, value in {
        "CASEGRAPH_HOME": str(home),
        "CASEGRAPH_EMBEDDER": "none",
        "CASEGRAPH_GRAPH_URL": f"bolt://{address}",
        "CASEGRAPH_NOTIFY": json.dumps([{"name": "on-call", "url": f"json://{address}"}]),
        "TMPDIR": str(scratch),
    }.items():
        monkeypatch.setenv(name, value)
    shown = {
        "/": "Pump P-7 discharge pressure low",
        "/incidents/checkout-errors": "Roll back the release",
        "/causes?scene=shop": "connection pool exhaustion",
        "/label?scene=warehouse": "unlabelled-",
        "/rules": "blind_restart",
        "/facts/conflicts": "cache size",
        "/quality": "memory leak",
    }
    command = [sys.executable, "-m", "casegraph", "demo", "--console", "--no-browser"]
    with users_server, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = httpx.URL(
                next(each for each in process.stdout if re.match("http", each)).strip()
            )
            with httpx.Client(base_url=link.join("/"), trust_env=False, timeout=60) as web:
                web.get(link)
                for path, words in shown.items():
                    assert words in web.get(path).raise_for_status().text, path
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        users_server.setblocking(False)
        with pytest.raises(BlockingIOError):
            users_server.accept()
    assert not home.exists()
    assert not list(scratch.iterdir())
