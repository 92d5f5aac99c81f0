"""Queued writes are checked at once, recorded once, and reached by erasure."""

import shutil
import socket

import pytest
from support import FakeClock

from casegraph.errors import InvalidInputError, StoreError
from casegraph.jobs.runner import Runner

LIMIT = "pump", "limit"


@pytest.fixture
def dead_database():
    """A port that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"postgresql+psycopg://app@127.0.0.1:{held.getsockname()[1]}/facts"


def stored_bytes(memory):
    return b"".join(file.read_bytes() for file in memory.settings.home.glob("fact*"))


def test_a_write_that_a_crash_left_in_the_queue_is_recorded_once(facts_place, tmp_path):
    clock = FakeClock()
    memory = facts_place.open(clock=clock)
    memory.facts.add(*LIMIT, 1, unit="MPa")
    clock.advance(hours=1)
    assert memory.facts.enqueue(*LIMIT, 2) == 1
    assert memory.facts.resolve(*LIMIT).value == 1
    memory.facts.queue.close()
    queue = memory.settings.home / "fact_queue.db"
    shutil.copy(queue, tmp_path / "before")
    clock.advance(hours=1)
    assert memory.facts.flush().applied == 1
    memory.facts.add(*LIMIT, 3)
    history = list(memory.facts.history(*LIMIT))
    assert [(fact.value, fact.unit) for fact in history] == [(1, "MPa"), (2, "MPa"), (3, "MPa")]

    memory.facts.queue.close()
    shutil.copy(tmp_path / "before", queue)
    assert memory.facts.flush().applied == 1
    assert list(memory.facts.history(*LIMIT)) == history
    assert memory.facts.flush().applied == 0


def test_a_write_is_checked_and_scrubbed_before_it_is_queued(embedded):
    with pytest.raises(InvalidInputError, match="confidence"):
        embedded.facts.enqueue(*LIMIT, 1, confidence=2)
    embedded.facts.enqueue("db", "address", "postgres://app:zyzzyva77@db/orders")
    assert b"zyzzyva77" not in stored_bytes(embedded)
    assert embedded.tenants() == [embedded.tenant]
    assert Runner(embedded).once("facts").result == "1 queued facts recorded"


def test_the_queue_outlasts_a_database_that_is_down(new_place, dead_database):
    place = new_place()
    memory = place.open(facts_url=dead_database)
    memory.facts.enqueue(*LIMIT, 1)
    memory.facts.enqueue("ann", "likes", "zyzzyva", owner="ann")
    with pytest.raises(StoreError):
        memory.facts.flush()
    with pytest.raises(StoreError):
        memory.erase(owner="ann")
    assert b"zyzzyva" not in stored_bytes(memory)
    facts = place.open().facts
    assert facts.flush().applied == 1
    assert facts.resolve(*LIMIT).value == 1


def test_an_erasure_reaches_the_queue_of_another_machine(new_place, tmp_path):
    place, clock = new_place(), FakeClock()
    memory = place.open(clock=clock)
    memory.facts.add("ann", "likes", "tea", owner="ann")
    memory.facts.enqueue("ann", "dislikes", "coffee", owner="ann")
    memory.facts.queue.close()
    queue = memory.settings.home / "fact_queue.db"
    shutil.move(queue, tmp_path / "elsewhere")
    clock.advance(hours=1)
    memory.erase(owner="ann")
    shutil.move(tmp_path / "elsewhere", queue)
    assert memory.facts.flush().applied == 0
    assert list(memory.facts.export()) == []


def test_a_refused_write_stays_and_holds_up_no_other(embedded):
    facts = embedded.facts
    facts.add(*LIMIT, 1, role="engineer")
    facts.enqueue(*LIMIT, 2, as_roles=())
    facts.enqueue("fan", "limit", 3)
    assert facts.flush().applied == 1
    [reason] = facts.flush(discard_refused=True).refused
    assert "needs a role" in reason
    assert facts.flush().refused == ()


@pytest.mark.parametrize("imported", [False, True])
def test_a_direct_write_keeps_the_role_of_one_queued_before_it(embedded, imported):
    facts = embedded.facts
    facts.add("pump", "maximum speed", 1)
    facts.enqueue("The Pump", "max  speed", 2, role="admin")
    facts.enqueue("fan", "limit", 9)
    if imported:
        facts.import_facts([{"subject": "pump", "predicate": "maximum speed", "value": 3}])
    else:
        facts.add("pump", "maximum speed", 3)
    assert facts.flush().applied == 1
    assert facts.resolve("pump", "maximum speed").value is None
    assert facts.resolve("pump", "maximum speed", roles="admin").value == 3


def test_a_write_that_is_queued_again_with_its_id_is_a_repeat(new_place):
    clock = FakeClock()
    facts = new_place().open(clock=clock).facts
    for value in (2, 2, 3):
        facts.enqueue(*LIMIT, value, id="limit")
        clock.advance(seconds=1)
    (refusal,) = facts.flush().refused
    assert refusal.startswith("Write 3: Fact 'limit' already exists with different content")
    assert [each.value for each in facts.history(*LIMIT)] == [2]


@pytest.mark.parametrize("write", ["add", "enqueue"])
def test_an_update_from_another_machine_never_escapes_a_queued_role(new_place, tmp_path, write):
    place = new_place(facts_url=f"sqlite:///{tmp_path / 'shared.db'}")
    here, there = place.open().facts, place.open(home=tmp_path / "there").facts
    here.enqueue("fan", "speed", 1)
    assert here.enqueue(*LIMIT, 1, role="admin") == 1
    getattr(there, write)(*LIMIT, 2)
    for facts in (there, here):
        facts.flush()
        assert facts.resolve(*LIMIT).value is None
        assert facts.resolve(*LIMIT, roles="admin").value == 2


def test_a_role_does_not_wait_where_other_machines_cannot_see_it(new_place, dead_database):
    facts = new_place().open(facts_url=dead_database).facts
    with pytest.raises(StoreError):
        facts.enqueue(*LIMIT, 1, role="admin")
    assert facts.enqueue("fan", "speed", 1) == 1
