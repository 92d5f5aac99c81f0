"""After a move that keeps the hot store, only one copy of each other store can be used."""

import shutil
import signal

import pytest
from faults import At, hooked
from residue import MARKER, traces
from shop_telemetry import ALERT, series
from whole_tenant import answers, fill

from casegraph.errors import ColdFileError, ConflictError, WrongStoreError
from casegraph.facade import transfer
from casegraph.upkeep.transfer import own_stores

OLD_CASE = {"id": "late", "time": "2020-02-01", "text": "valve sticks", "cause": "grit"}
KILLED_WHILE_SWITCHING = """
import os, signal, sys
from casegraph import Memory
from casegraph.upkeep.transfer.marks import MarkInFolder

MarkInFolder.write = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
Memory().move({"cold_url": sys.argv[1]})
"""


@pytest.fixture
def old(new_place):
    place = new_place()
    fill(place.open())
    return place


@pytest.fixture
def elsewhere(tmp_path):
    return {
        "cold_url": str(tmp_path / "new cold"),
        "facts_url": f"sqlite:///{tmp_path / 'new facts.db'}",
    }


@pytest.mark.parametrize("store", ["sqlite", "neo4j", "postgresql", "oracle"])
def test_a_cold_file_in_flight_during_a_move_is_refused_and_its_episode_stays(
    store, new_place, tmp_path
):
    place = new_place(store)
    running = place.open()
    running.import_cases([OLD_CASE])
    new = place.settings | {"cold_url": str(tmp_path / "new cold")}
    move_meanwhile = At(0, lambda _: place.open().move(new), "before put")
    with hooked(running, move_meanwhile), pytest.raises(WrongStoreError, match="new cold"):
        running.tiers.rebalance()
    moved = place.open(**new)
    assert moved.tiers.rebalance().archived == 1
    assert moved.verify().problems == ()


def test_old_settings_are_refused_and_told_what_to_set(old, s3_server, redis_url):
    running = old.open()
    before = answers(running)
    task = running.task("task")
    new = s3_server | {"working_url": redis_url}
    old.open().move(old.settings | new)
    with pytest.raises(WrongStoreError, match="set CASEGRAPH_COLD_URL=s3://cold/memory and set"):
        task.add_turn("user", "unseen")
    for memory in (running, old.open()):
        for use in (
            memory.tiers.rebalance,
            memory.tiers.sweep,
            lambda memory=memory: memory.erase(owner="ann"),
            lambda memory=memory: memory.erase(all=True),
            lambda memory=memory: memory.import_cases([OLD_CASE], cold=True),
            lambda memory=memory: memory.recall("pump leaks"),
            lambda memory=memory: memory.task("task"),
        ):
            with pytest.raises(WrongStoreError):
                use()
    with pytest.raises(WrongStoreError, match="set CASEGRAPH_WORKING_URL=redis://"):
        old.open(**s3_server).start("half of the settings")
    by_other_names = {
        "cold_url": s3_server["cold_url"] + "/",
        "working_url": redis_url + "?client_name=other",
    }
    assert answers(old.open(**new | by_other_names)) == before


def test_facts_are_refused_with_old_settings_also_after_all_was_erased(old, elsewhere):
    running = old.open()
    running.facts.resolve("pump", "limit")
    old.open().move(old.settings | {"facts_url": elsewhere["facts_url"]})
    old.open(facts_url=elsewhere["facts_url"]).erase(all=True)
    with pytest.raises(WrongStoreError, match=r"set CASEGRAPH_FACTS_URL=.*new facts"):
        running.facts.add("pump", "limit", 6)
    for memory in (running, old.open()):
        with pytest.raises(WrongStoreError):
            memory.facts.resolve("pump", "limit")


def test_a_process_that_only_reads_facts_notices_the_move(new_place, elsewhere, monkeypatch):
    monkeypatch.setattr(own_stores, "_RECHECK_SECONDS", 0)
    place = new_place()
    place.open().facts.add("pump", "limit", 6)
    reader = place.open()
    assert reader.facts.history("pump", "limit")
    place.open().move(place.settings | elsewhere)
    with pytest.raises(WrongStoreError):
        reader.facts.history("pump", "limit")


def test_a_write_just_before_the_switch_is_carried_over(old, elsewhere, monkeypatch):

    def write_and_ask(route, ask=transfer.has_switched):
        old.open().import_cases([OLD_CASE], cold=True)
        return ask(route)

    monkeypatch.setattr(transfer, "has_switched", write_and_ask)
    old.open().move(old.settings | elsewhere)
    assert old.open(**elsewhere).get("late").cause == "grit"


def test_copies_work_and_so_do_moving_on_and_moving_back(old, elsewhere, tmp_path):
    before = answers(old.open())
    old.open().move(old.settings | elsewhere)
    with pytest.raises(WrongStoreError):
        old.open().move(tmp_path / "from the stale copy")
    old.open().remove_moved(old.settings | elsewhere)
    old.close()
    copy = {
        "home": shutil.copytree(old.settings["home"], tmp_path / "home again"),
        "cold_url": str(shutil.copytree(elsewhere["cold_url"], tmp_path / "cold again")),
        "facts_url": f"sqlite:///{shutil.copy(tmp_path / 'new facts.db', tmp_path / 'again.db')}",
    }
    assert answers(old.open(**copy)) == before
    with pytest.raises(WrongStoreError):
        old.open(home=copy["home"]).start("a copy of the old stores")

    old.open(**copy).move(tmp_path / "whole")
    assert answers(old.open(home=tmp_path / "whole")) == before
    old.open(**elsewhere).move(old.settings)
    assert answers(old.open()) == before
    with pytest.raises(WrongStoreError, match="unset CASEGRAPH_COLD_URL"):
        old.open(**elsewhere).tiers.rebalance()


def test_a_move_can_be_ended_after_another_but_not_abandoned_after_cooling(
    old, elsewhere, redis_url
):
    first = old.settings | elsewhere
    old.open().move(first)
    old.open(**first).move(redis_url)
    moved = old.open(**first, working_url=redis_url)
    moved.import_cases([OLD_CASE], cold=True)
    with pytest.raises(ColdFileError, match="and then move back"):
        old.open().abandon_move(first, discard_changes=True)
    old.open().remove_moved(first)
    old.open(**first).remove_moved(redis_url)
    assert moved.verify().problems == ()


def test_a_lost_store_of_tasks_may_be_replaced(old, redis_url, postgres_url):
    old.open().move(redis_url)
    replaced = old.open(working_url=postgres_url)
    replaced.task("again", episode="measured").add_turn("user", "hello")
    assert len(replaced.task("again").turns()) == 1


def test_abandoning_repeats_erasures_and_retention_in_the_old_stores(
    new_place, elsewhere, redis_url
):
    old = new_place(sweep_hours=0)
    memory = old.open()
    memory.import_cases([OLD_CASE | {"text": MARKER}], cold=True)
    memory.start(id="expired", scene="shop", time=ALERT, series=series()).resolve("bad deploy")
    memory.task("task", episode="late").add_turn("user", MARKER)
    memory.facts.add("report", "language", MARKER, owner="ann")
    new = old.settings | elsewhere | {"working_url": redis_url}
    memory.move(new)
    moved = old.open(**new, retention_count=1, telemetry_days=1)
    assert moved.tiers.retain().episodes == 1
    moved.erase(owner="ann")
    with pytest.raises(ConflictError, match="discard-changes"):
        memory.abandon_move(new)
    assert moved.get("expired")

    memory.abandon_move(new, discard_changes=True)
    assert traces(old) == []
    assert not list(old.settings["home"].glob("cold/telemetry/**/*.zip"))
    verified = memory.verify()
    assert (verified.problems, verified.notes) == ((), ())
    with pytest.raises(WrongStoreError):
        moved.start("after it was abandoned")


def test_a_move_that_is_killed_while_switching_lets_nobody_write_until_it_is_run_again(
    old, elsewhere
):
    new = old.settings | {"cold_url": elsewhere["cold_url"]}
    with old.spawn(KILLED_WHILE_SWITCHING, new["cold_url"]) as process:
        assert process.wait() == -signal.SIGKILL
    for memory in (old.open(), old.open(**new)):
        with pytest.raises(WrongStoreError, match="run the same `casegraph move` again"):
            memory.start("too early")
    old.open().move(new)
    assert old.open(**new).verify().problems == ()


def test_a_release_brings_back_no_fact_or_task_that_was_erased(new_place, elsewhere, redis_url):
    old = new_place()
    memory = old.open()
    memory.facts.add("report", "format", "csv", owner="bob")
    memory.erase(owner="bob")
    memory.facts.add("report", "format", "pdf", owner="bob")
    memory.facts.add("report", "language", MARKER, owner="ann")
    memory.import_cases([OLD_CASE | {"owner": "ann"}], cold=True)
    memory.task("task", episode="late").add_turn("user", MARKER)
    new = old.settings | elsewhere | {"working_url": redis_url}
    memory.move(new)
    moved = old.open(**new)
    moved.erase(owner="ann")
    moved.import_cases([OLD_CASE | {"id": "only in the new folder"}], cold=True)
    old.close()
    shutil.rmtree(old.settings["home"] / "cache", ignore_errors=True)

    released = old.open()
    released.release_move()
    assert released.parts.facts.upkeep.owners() == {"bob"}
    assert traces(old) == []


def test_a_second_release_brings_back_no_fact_that_was_erased_since_the_first(new_place, elsewhere):
    old = new_place()
    memory = old.open()
    memory.facts.add("report", "format", "csv", owner="bob")
    memory.facts.add("report", "language", MARKER, owner="ann")
    new = old.settings | elsewhere
    memory.move(new)
    old.open().release_move()
    old.open().erase(owner="ann")
    old.open(**new).release_move()
    assert old.open(**new).parts.facts.upkeep.owners() == {"bob"}


def test_a_released_source_is_in_use_again_and_cannot_be_removed(old, elsewhere):
    memory = old.open()
    before = answers(memory)
    memory.move(old.settings | elsewhere)
    memory.release_move()
    with pytest.raises(ConflictError, match="still uses the source's stores"):
        memory.remove_moved(old.settings | elsewhere, discard_changes=True)
    assert answers(memory) == before
