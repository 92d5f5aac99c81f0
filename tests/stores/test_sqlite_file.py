"""What holds for every SQLite file: episodes, tasks and facts."""

import multiprocessing
import sqlite3
from contextlib import closing

import pytest

from casegraph.errors import FormatVersionError
from casegraph.stores import sqlite_file
from casegraph.stores.sqlite_file import SqliteFile

SCHEMA = "CREATE TABLE rows (writer INTEGER, body BLOB)"
FILES = {"episodes.db", "working.db", "facts.db"}


def is_write_locked(connect, path):
    with closing(connect(path, timeout=0)) as rival:
        try:
            rival.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def test_every_file_is_checkpointed_only_under_its_write_lock(new_place, monkeypatch):
    connect, checkpoints = sqlite3.connect, set()

    def watched(path, **options):
        def trace(statement):
            if "wal_checkpoint" in statement:
                checkpoints.add((path.name, is_write_locked(connect, path)))

        connection = connect(path, **options)
        connection.set_trace_callback(trace)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    monkeypatch.setattr(sqlite_file, "LOG_LIMIT_BYTES", 0)
    memory = new_place().open()
    memory.task("t", episode=memory.start("Pump pressure low")).set("step", 1)
    memory.facts.add("pump", "limit", "4 bar")
    assert checkpoints == {(name, True) for name in FILES}

    for name in FILES:
        with closing(sqlite_file.connect(memory.settings.home / name, 30)) as connection:
            assert connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
            assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)


def write_rows(path, writer, count, size):
    with closing(SqliteFile(path, SCHEMA, 1, 60)) as file:
        for _ in range(count):
            with file.transaction(write=True) as db:
                db.execute("INSERT INTO rows VALUES (?, zeroblob(?))", (writer, size))


@pytest.mark.parametrize("linked", [False, True])
def test_racing_processes_lose_no_commit_and_keep_the_log_short(tmp_path, linked):
    path = real = tmp_path / "real.db"
    if linked:
        path = tmp_path / "link.db"
        path.symlink_to(real)
    writers, count, size = 3, 20, sqlite_file.LOG_LIMIT_BYTES // 8
    context = multiprocessing.get_context("fork")
    jobs = [(path, writer, count, size) for writer in range(writers)]
    processes = [context.Process(target=write_rows, args=job) for job in jobs]
    for process in processes:
        process.start()
    # An open connection keeps the log from being deleted when the writers close theirs.
    with closing(SqliteFile(path, SCHEMA, 1, 60)) as file, file.connection() as db:
        for process in processes:
            process.join()
        counts = db.execute("SELECT writer, count(*) FROM rows GROUP BY writer").fetchall()
        assert counts == [(writer, count) for writer in range(writers)]
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        write_rows(path, writers, count, size)
        assert (tmp_path / "real.db-wal").stat().st_size < 2 * sqlite_file.LOG_LIMIT_BYTES


def test_an_older_file_keeps_its_rows_and_is_then_refused_by_the_older_version(tmp_path):
    path = tmp_path / "old.db"
    write_rows(path, writer=7, count=1, size=1)
    with closing(SqliteFile(path, SCHEMA, 2, 60)) as newer, newer.connection() as db:
        assert db.execute("SELECT writer FROM rows").fetchall() == [(7,)]
    with pytest.raises(FormatVersionError, match="format 2"):
        write_rows(path, writer=7, count=1, size=1)
