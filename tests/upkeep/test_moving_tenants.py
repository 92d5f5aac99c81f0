"""A whole tenant moves between stores: all of it, exactly, and never over anyone's writes."""

import shutil
import signal
from pathlib import Path

import pytest
from released import pinned, questions
from residue import traces
from support import FakeClock, Place, word_vectors
from whole_tenant import KILLED_AT_A_WRITE, answers, fill

from casegraph import Memory
from casegraph.api.tokens import Tokens
from casegraph.errors import (
    ColdFileError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
)
from casegraph.jobs.leases import Leases


def counts(report, what):
    return {each.part: getattr(each, what) for each in report.parts if getattr(each, what)}


def beside(place, home):
    return Place({"home": home, "tenant": place.settings["tenant"]})


@pytest.fixture
def source(new_place):
    place = new_place()
    with Memory(embedder=word_vectors, **place.settings) as memory:
        fill(memory)
    return place


@pytest.fixture
def folder(source, tmp_path):
    place = beside(source, tmp_path / "new home")
    yield place
    place.close()


@pytest.mark.parametrize("store", ["neo4j", "postgresql", "oracle"])
def test_answers_are_equal_there_and_back_and_a_rerun_carries_an_erasure(
    store, source, folder, new_place, request
):
    there = new_place(store, tenant=source.settings["tenant"])
    if store == "neo4j":
        there.settings |= {"working_url": request.getfixturevalue("redis_url")}
        there.settings |= request.getfixturevalue("s3_server")
    else:
        url = there.settings["graph_url"]
        there.settings |= {"facts_url": url, "working_url": url}
    memory = source.open()
    token = Tokens(memory.parts.store).add(memory.tenant, "agent")
    foreign = Tokens(memory.parts.store).add("another", "agent")
    assert memory.move(there.settings).verified
    assert answers(there.open()) == answers(memory)

    memory.erase(owner="ann")
    memory.facts.add("pump", "limit", 6)
    memory.episode("inc-1").decide("Look again")
    there.close()
    assert counts(memory.move(there.settings), "copied")["hot episodes"] == 1
    moved = there.open()
    assert traces(there) == []
    assert answers(moved) == answers(memory)
    assert Tokens(moved.parts.store).grant_of(foreign) is None

    moved.move(folder.settings["home"])
    back = folder.open()
    assert answers(back) == answers(memory)
    assert Tokens(back.parts.store).grant_of(token).role == "agent"
    for each in (moved, back):
        each.episode("inc-1").decide("It takes writes")
        each.facts.add("pump", "limit", 7)
        with pytest.raises(ConflictError, match="erased"):
            each.start("back again", id="anns")
        assert each.verify().problems == ()


def test_a_released_memory_moves_whole(tmp_path, postgres_server):
    released = pinned.load_embedded(tmp_path / "pinned")
    then = pinned.read_json(pinned.EMBEDDED / "answers.json")
    url = postgres_server.new_database()
    released.open().move(url)
    released.open().remove_moved(url)
    memory = released.open(
        clock=lambda: questions.NOW, graph_url=url, facts_url=url, working_url=url
    )
    pinned.assert_kept(then["upkeep"], questions.about_upkeep(memory))
    pinned.assert_kept(then["episodes"], questions.about_episodes(memory))
    pinned.assert_kept(then["searches"], questions.about_searches(memory))
    pinned.assert_kept(then["facts"], questions.about_facts(memory))
    pinned.assert_kept(then["task"], questions.about_task(memory))
    assert Tokens(memory.parts.store).grant_of(then["token"]).name == "ada"
    assert memory.verify().problems == ()
    other = released.open(tenant=questions.OTHER_TENANT)
    pinned.assert_kept(then["other tenant"], questions.about_episodes(other))
    released.close()


def test_a_killed_move_resumes_and_takes_back_what_was_erased_meanwhile(source, folder):
    home = folder.settings["home"]
    with source.spawn(KILLED_AT_A_WRITE, home) as process:
        assert process.wait() == -signal.SIGKILL
    assert traces(folder)
    memory = source.open()
    with pytest.raises(ConflictError, match="No move to this destination has finished"):
        memory.remove_moved(home)
    memory.erase(owner="ann")
    assert counts(memory.move(home), "copied")["hot episodes"] == 1
    assert traces(folder) == []
    assert answers(folder.open()) == answers(memory)


def test_a_source_that_changes_is_followed_and_one_that_never_rests_is_no_success(source, folder):
    memory, writer = source.open(), source.open()
    home = folder.settings["home"]

    def write_always(stage, done, total):
        if stage.startswith("Reading tasks"):
            writer.start("one more", scene="cooling")

    with pytest.raises(ConflictError, match=r"source kept changing \(.*hot episodes"):
        memory.move(home, progress=write_always)

    def erase_once(stage, done, total):
        if stage == "Copying hot episodes" and "anns" in {each["id"] for each in writer.export()}:
            writer.erase(owner="ann")

    assert memory.move(home, progress=erase_once).verified
    assert traces(folder) == []
    assert answers(folder.open()) == answers(memory)


@pytest.mark.parametrize(
    "write",
    [
        lambda memory: memory.start("new", id="new"),
        lambda memory: memory.erase(episode="old-3"),
        lambda memory: memory.facts.add("fan", "speed", 3),
        lambda memory: memory.task("task").add_turn("user", "more"),
    ],
    ids=["episode", "erasure", "fact", "task"],
)
def test_a_write_at_the_destination_is_never_undone(write, source, folder):
    memory = source.open()
    memory.move(folder.settings["home"])
    write(folder.open())
    with pytest.raises(ConflictError, match="has been written to"):
        memory.move(folder.settings["home"])


def test_other_data_of_the_tenant_and_the_source_itself_are_refused(source, folder, tmp_path):
    memory = source.open()
    folder.open().facts.add("fan", "speed", 3)
    with pytest.raises(ConflictError, match=r"other data of this tenant \(fact versions: 1"):
        memory.move(folder.settings["home"])
    (tmp_path / "link").symlink_to(source.settings["home"])
    with pytest.raises(InvalidInputError, match="the source itself"):
        memory.move(tmp_path / "link")
    with pytest.raises(NotFoundError, match="has nothing here"):
        source.open(tenant="mistyped").move(tmp_path / "elsewhere")


def test_a_store_under_two_addresses_is_seen_to_be_shared_and_is_not_removed(
    new_place, postgres_url, tmp_path
):
    place = new_place(facts_url=postgres_url, cold_url=str(tmp_path / "cold"))
    memory = place.open()
    fill(memory)
    before = answers(memory)
    to = {
        "home": tmp_path / "new",
        "facts_url": postgres_url.replace("postgresql://", "postgresql+psycopg://"),
        "cold_url": (tmp_path / "cold").as_uri(),
    }
    assert memory.move(to).shared == ("facts database", "cold folder")
    memory.remove_moved(to)
    assert traces(place) == []
    assert answers(place.open(**to)) == before


def test_removing_or_erasing_the_old_copy_loses_nothing(source, folder):
    memory, home = source.open(), folder.settings["home"]
    memory.move(home)
    memory.start("late", id="late")
    with pytest.raises(ConflictError, match="source has been written to"):
        memory.remove_moved(home)
    memory.erase(all=True)
    with pytest.raises(ConflictError, match="whole source was erased"):
        memory.move(home)
    memory.remove_moved(home, discard_changes=True)
    assert memory.parts.eraser.receipts() == []
    assert folder.open().get("inc-1").cause == "sensor drift"


@pytest.mark.parametrize(
    ("lost", "name"),
    [("facts.db", "facts database"), ("working.db", "store of tasks")],
)
def test_the_source_stays_if_a_store_of_the_destination_was_lost(source, folder, lost, name):
    memory, home = source.open(), folder.settings["home"]
    memory.move(home)
    for file in home.glob(f"{lost}*"):
        file.unlink()
    before = answers(memory)
    with pytest.raises(ConflictError, match=f"destination's {name} has nothing"):
        memory.remove_moved(home)
    assert answers(memory) == before


def test_the_source_stays_if_the_destination_was_erased(source, folder):
    memory, home = source.open(), folder.settings["home"]
    memory.move(home)
    folder.open().erase(all=True)
    with pytest.raises(ConflictError, match="only copy"):
        memory.remove_moved(home)
    assert memory.get("inc-1").cause == "sensor drift"
    memory.remove_moved(home, discard_changes=True)
    assert traces(source) == []


def test_a_tenant_that_came_back_is_not_removed_for_the_first_move(source, folder):
    memory, home = source.open(), folder.settings["home"]
    memory.move(home)
    memory.remove_moved(home)
    away = folder.open()
    away.move(source.settings["home"])
    away.remove_moved(source.settings["home"])
    with pytest.raises(ConflictError, match="only copy"):
        source.open().remove_moved(home, discard_changes=True)
    assert source.open().get("inc-1").cause == "sensor drift"


def test_an_erasure_at_the_source_is_never_discarded(source, folder):
    memory, home = source.open(), folder.settings["home"]
    memory.move(home)
    memory.erase(owner="ann")
    with pytest.raises(ConflictError, match="still at the destination"):
        memory.remove_moved(home, discard_changes=True)
    folder.open().erase(owner="ann")
    memory.remove_moved(home, discard_changes=True)
    assert traces(folder) == []


@pytest.mark.parametrize("id", ["anns", "new"])
def test_a_write_during_the_removal_is_kept_and_stops_it(source, folder, id):
    memory, writer, home = source.open(), source.open(), folder.settings["home"]
    memory.move(home)

    def write(stage, done, total):
        if stage == "Removing tasks":
            episode = writer.start("late", id=id) if id == "new" else writer.episode(id)
            episode.decide("A late step")

    with pytest.raises(ConflictError, match="while it was being removed"):
        memory.remove_moved(home, progress=write)
    assert source.open().get(id).decisions[-1].text == "A late step"


def test_only_the_tenants_new_stores_sweep_a_shared_folder(source, postgres_server):
    url = postgres_server.new_database()
    memory = source.open()
    memory.move(url)
    memory.remove_moved(url)
    memory.start("by mistake", id="stray", owner="bob")
    # An owner's erasure sweeps at once, without the job's grace.
    memory.erase(owner="bob")
    with pytest.raises(ConflictError, match="has moved to other stores"):
        memory.erase(all=True)
    moved = source.open(graph_url=url, facts_url=url, working_url=url)
    assert moved.verify().problems == ()


def test_a_tenant_that_came_back_sweeps_its_folder_again(source, postgres_server):
    url, home = postgres_server.new_database(), source.settings["home"]
    source.open().move(url)
    source.open().remove_moved(url)
    away = source.open(graph_url=url, facts_url=url, working_url=url)
    away.move(home)
    away.remove_moved(home)
    assert list(home.glob("cold/telemetry/**/*.*"))
    source.open().delete(episode="measured")
    assert not list(home.glob("cold/telemetry/**/*.*"))


def test_an_interrupted_removal_resumes_and_leaves_no_trace(source, folder):
    memory, home = source.open(), folder.settings["home"]
    before = answers(memory)
    memory.move(home)

    def interrupt(stage, done, total):
        if stage == "Removing hot episodes":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        memory.remove_moved(home, progress=interrupt)
    with pytest.raises(ConflictError, match="This move is over"):
        memory.move(home)
    memory.remove_moved(home)
    assert traces(source) == []
    assert answers(folder.open()) == before


def test_the_queue_moves_in_order_and_leases_stay_behind(source, folder):
    memory = source.open()
    for speed in (1, 2, 3):
        memory.facts.enqueue("fan", "speed", speed)
    clock = FakeClock()
    assert Leases(memory.parts.writer, clock).acquire("sweep", clock(), lambda _: True)
    assert counts(memory.move(folder.settings["home"]), "copied")["queued facts"] == 3
    moved = folder.open()
    assert Leases(moved.parts.writer, clock).acquire("sweep", clock(), lambda _: True)
    assert moved.facts.flush().applied == 3
    assert moved.facts.resolve("fan", "speed").value == 3


def test_a_source_that_lacks_a_cold_file_is_not_called_moved(source, folder):
    shutil.rmtree(source.settings["home"] / "cold")
    with pytest.raises(ColdFileError, match="is missing"):
        source.open().move(folder.settings["home"])


def test_the_command_counts_first_and_then_says_what_to_set(source, neo4j_server, monkeypatch):
    Path("new.toml").write_text('home = "new"\n', encoding="utf-8")
    (planned,) = source.json("move", "--to", "new.toml", "--dry-run")
    assert not planned["verified"]
    assert {"part": "hot episodes", "items": 3, "copied": 3, "removed": 0} in planned["parts"]
    assert not Path("new").exists()

    monkeypatch.setenv("CASEGRAPH_TO_GRAPH_PASSWORD", neo4j_server.password)
    printed = source.run("move", "--to", neo4j_server.url).stdout
    assert f"CASEGRAPH_GRAPH_URL={neo4j_server.url}" in printed
    assert "--remove-source" in printed
    assert neo4j_server.password not in printed


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("mysql://ada:secret@127.0.0.1/db", "must begin with"),
        ("postgresql:/ada:secret@127.0.0.1/db", "begins with its kind"),
        ("absent.toml", "no settings file"),
        (" ", "an address, a folder"),
        ({"tenant": "another"}, "keeps the name"),
        ({"graph_ulr": "secret"}, "graph_url"),
    ],
)
def test_a_bad_destination_is_named_without_its_password(to, message, embedded):
    with pytest.raises((InvalidInputError, NotFoundError), match=message) as refusal:
        embedded.move(to)
    assert "secret" not in str(refusal.value)
