"""What many tests share: a quick embedder, a clock, and a memory that processes can share."""

import json
import os
import re
import subprocess
import sys
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from casegraph import Memory
from casegraph.settings import load_settings


def word_vectors(texts, width=24, salt=0):
    """Each word has a fixed random vector, and a text is their sum."""
    vectors = np.zeros((len(texts), width))
    for row, text in zip(vectors, texts, strict=True):
        for word in text.lower().split():
            row += np.random.default_rng([zlib.crc32(word.encode()), salt]).normal(size=width)
    return vectors


class FakeClock:
    def __init__(self, now=datetime(2026, 6, 1, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **amount):
        self.now += timedelta(**amount)


class Place:
    """One tenant on one store."""

    def __init__(self, settings, store="sqlite"):
        self.settings = settings
        self.store = store
        self._opened = []

    def open(self, **overrides):
        self._opened.append(Memory(**{"embedder": word_vectors, **self.settings, **overrides}))
        return self._opened[-1]

    def close(self):
        for memory in self._opened:
            memory.close()

    def environment(self, **overrides):
        settings = {"embedder": "none", **self.settings, **overrides}
        named = {f"CASEGRAPH_{name.upper()}": str(value) for name, value in settings.items()}
        return os.environ | named | {"PYTHONPATH": str(Path(__file__).parent)}

    def run(self, *arguments, code=0, stdin=None, **overrides):
        """Runs the real command line."""
        command = [sys.executable, "-m", "casegraph", *map(str, arguments)]
        done = subprocess.run(
            command,
            env=self.environment(**overrides),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return [
            json.loads(line)
            for line in self.run(*arguments, "--json", **options).stdout.splitlines()
        ]

    def spawn(self, program, *arguments, **overrides):
        """Starts a Python program whose `Memory()` is this one."""
        command = [sys.executable, "-c", program, *map(str, arguments)]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, env=self.environment(**overrides), stdin=pipe, stdout=pipe, text=True
        )

    def sql(self, statement):
        """Runs a SQLAlchemy statement in the episodes' database, and returns any rows."""
        from casegraph.sql.database import Database
        from casegraph.stores.sql_tables import SCHEMA

        database = Database(SCHEMA, load_settings(graph_url=self.settings["graph_url"]))
        with closing(database), database.writing() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else None

    def cypher(self, query, **parameters):
        import neo4j

        login = self.settings["graph_user"], self.settings["graph_password"]
        with neo4j.GraphDatabase.driver(
            self.settings["graph_url"], auth=login, telemetry_disabled=True
        ) as driver:
            return [
                row.values()
                for row in driver.execute_query(
                    query, parameters, t=self.settings["tenant"]
                ).records
            ]


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def ids(found):
    return [each.id for each in found]


def investigate(memory, id="inc-1", cause="sensor drift", **start):
    """A trajectory that has one of everything."""
    opening = {
        "scene": "cooling",
        "conditions": {"load": 0.65, "alerts": ["p7 low"]},
        "agent": "ada",
        **start,
    }
    episode = memory.start("Pump P-7 pressure low", id=id, **opening)
    evidence = [
        {"source_type": "log", "source_id": "scada-0822", "relevance": 0.9, "summary": "flat line"}
    ]
    switch = episode.decide(
        "Switch to the backup line",
        decision_type="failover_choice",
        expected=99.5,
        conditions={"sensor_health": 0.82},
        evidence=evidence,
        id=f"{id}-switch",
    )
    switch.observe("voltage_stability", 80.0, unit="%", success=False, impact=0.7)
    episode.decide("Recalibrate PT-7", evidence=evidence, id=f"{id}-fix").observe(
        "pressure", 3.4, success=True
    )
    episode.propose("cavitation")
    if cause:
        episode.resolve(cause, action="recalibrate PT-7", by="lee")
    return episode


def run_page(page, place, monkeypatch):
    """Runs a page's `python` and `sh` blocks in order, and saves its titled blocks.

    Returns what the shell printed.
    """
    for name, value in place.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, printed = {}, []
    blocks = re.findall(
        r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', page.read_text(encoding="utf-8"), re.S | re.M
    )
    for language, title, body in blocks:
        if title:
            Path(title).parent.mkdir(exist_ok=True)
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), names)
        elif language == "sh":
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", body], capture_output=True, encoding="utf-8"
            )
            assert done.returncode == 0, body + done.stdout + done.stderr
            printed.append(done.stdout)
    return "".join(printed)
