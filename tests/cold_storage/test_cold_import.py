"""A server that is short of memory never turns a cold import into a hot one."""

import pytest
from neo4j.exceptions import Neo4jError

from casegraph.errors import StoreError
from casegraph.stores import sqlite_store, store
from casegraph.stores.neo4j_errors import explained

CASES = [
    {"id": f"e{number:02}", "time": "2020-01-05", "text": f"leak {number}", "cause": "seal"}
    for number in range(20)
]


class _NoMemory(Neo4jError):
    code = "Neo.TransientError.General.MemoryPoolOutOfMemoryError"
    message = "The allocation would use more than the limit."


def limit_commits(memory, monkeypatch, fits):
    """The tests' server is shared, so its limit cannot be lowered. Its error is raised instead."""
    hot = memory.parts.connections.episodes

    def transact(tenant, wanted, change, whole=hot.transact):
        is_of_a_file = any(key.startswith("cold/") for key in wanted.entries)
        if is_of_a_file and not fits(wanted.episodes):
            raise explained(_NoMemory(), "bolt://server")
        whole(tenant, wanted, change)

    monkeypatch.setattr(hot, "transact", transact)


def tiers_of(memory):
    verified = memory.verify()
    assert (verified.problems, verified.notes) == ((), ())
    return {"hot": verified.hot, "cold": verified.cold}


def test_a_batch_that_the_server_has_no_memory_for_goes_cold_in_parts(memory, monkeypatch):
    limit_commits(memory, monkeypatch, fits=lambda ids: len(ids) <= 6)
    assert memory.import_cases(CASES, cold=True).added == 20
    assert tiers_of(memory) == {"hot": 0, "cold": 20}


def test_a_server_with_no_memory_left_stops_the_import_and_a_rerun_ends_it(embedded, monkeypatch):
    with monkeypatch.context() as patch:
        limit_commits(embedded, patch, fits=lambda ids: "e10" not in ids)
        with pytest.raises(StoreError, match="ran out of memory"):
            embedded.import_cases(CASES, cold=True)
    assert tiers_of(embedded) == {"hot": 0, "cold": 10}
    report = embedded.import_cases(CASES, cold=True)
    assert (report.added, report.unchanged) == (10, 10)
    assert tiers_of(embedded) == {"hot": 0, "cold": 20}


def test_ids_that_large_episodes_took_meanwhile_are_not_written_twice(new_place, monkeypatch):
    for module in (store, sqlite_store):
        monkeypatch.setattr(module, "BATCH_BYTES", 2000)
    place = new_place()
    memory = place.open()

    def import_meanwhile(stage, done, total):
        if stage == "Checking":
            place.open().import_cases(CASES)

    assert memory.import_cases(CASES, cold=True, progress=import_meanwhile).unchanged == 20
    assert tiers_of(memory) == {"hot": 20, "cold": 0}
