"""Several real processes on one memory."""

import sqlite3
from contextlib import closing

import pytest
from support import ids, write_lines

from casegraph.errors import FormatVersionError

WRITER = """
import sys
from casegraph import Memory
me, memory = sys.argv[1], Memory()
shared = memory.start("shared", id="shared")
for n in range(25):
    memory.start(f"leak {me} {n}", id=f"{me}-{n}", conditions={"key": f"{me}-{n}"})
    shared.decide(f"step {me} {n}", id=f"d-{me}-{n}").observe("n", n)
    print(f"{me}-{n}", flush=True)
    theirs = input()
    assert [each.id for each in memory.recall(where={"key": theirs})] == [theirs]
"""

IMPORTER = """
import os, signal, sys
from casegraph import Memory
from casegraph.sql import database
from casegraph.stores import neo4j_client, sqlite_store

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def progress(stage, done, total):
    if stage == "Writing" and sys.argv[2] == "between batches":
        die()
    if stage == "Writing":
        save = sqlite_store._save
        sqlite_store._save = lambda *arguments: (save(*arguments), die())
        neo4j_client.about_to_commit = database.about_to_commit = die

Memory().import_cases(sys.argv[1], progress=progress)
"""


def test_four_processes_lose_nothing_and_see_each_other_at_once(place):
    writers = [place.spawn(WRITER, name) for name in "abcd"]
    for _ in range(25):
        acknowledged = [writer.stdout.readline() for writer in writers]
        for writer, neighbour in zip(writers, acknowledged[1:] + acknowledged[:1], strict=True):
            writer.stdin.write(neighbour)
            writer.stdin.flush()
    assert [writer.wait() for writer in writers] == [0] * 4

    memory = place.open(embedder="none")
    keys = sorted(f"{name}-{n}" for name in "abcd" for n in range(25))
    assert [line["id"] for line in memory.export()] == [*keys, "shared"]
    steps = memory.get("shared").decisions[1:]
    assert sorted(ids(steps)) == [f"d-{key}" for key in keys]
    assert {len(step.outcomes) for step in steps} == {1}


@pytest.mark.parametrize("moment", ["between batches", "before a commit"])
def test_a_rerun_completes_a_killed_import(place, moment):
    path = write_lines(
        "cases.jsonl", [{"text": f"ticket {n % 1100}", "cause": "jam"} for n in range(2200)]
    )
    assert place.spawn(IMPORTER, path, moment).wait() == -9
    memory = place.open(embedder="none")
    assert memory.scenes()[0].episodes == 1000
    report = memory.import_cases(path)
    assert (report.added, report.unchanged, memory.scenes()[0].episodes) == (1200, 1000, 2200)


def test_a_store_restored_from_backup_is_noticed_even_after_it_has_grown(new_place):
    place = new_place()
    reader, writer = place.open(), place.open()
    writer.start("leak", id="kept")
    with (
        closing(sqlite3.connect(place.settings["home"] / "episodes.db")) as live,
        closing(sqlite3.connect("")) as backup,
    ):
        live.backup(backup)
        writer.start("leak", id="lost")
        assert ids(reader.recall("leak")) == ["kept", "lost"]
        backup.backup(live)
    for id in ("new-1", "new-2"):
        writer.start("leak", id=id)
    assert ids(reader.recall("leak")) == ["kept", "new-1", "new-2"]


def test_a_newer_sqlite_format_is_refused(new_place):
    place = new_place()
    place.open().start("leak")
    with closing(sqlite3.connect(place.settings["home"] / "episodes.db")) as db:
        db.execute("PRAGMA user_version=99")
    with pytest.raises(FormatVersionError, match="format 99"):
        place.open().recall("leak")
