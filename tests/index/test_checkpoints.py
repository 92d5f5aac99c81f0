"""The hot index is saved and mapped. No state of its files changes an answer."""

import random
import shutil
import threading

import pytest
import random_cases
from support import FakeClock, ids

from casegraph.index import checkpointing, hot_scene, tenant
from casegraph.stores import paging


@pytest.fixture
def small_segments(monkeypatch):
    """So that a few dozen episodes make many segments, files and checkpoints."""
    monkeypatch.setattr(tenant, "CHECKPOINT_AFTER", 8)
    monkeypatch.setattr(tenant, "_TOO_FAR_BEHIND", 20)
    monkeypatch.setattr(checkpointing, "_FULL_SEGMENT", 16)
    monkeypatch.setattr(checkpointing, "_SHARED_FILE", 10)


@pytest.fixture
def indexed(monkeypatch):
    """The id of each episode that is put into a segment from now on."""
    seen = []

    def build(episodes, build_segment=hot_scene.build_segment):
        seen.extend(stored.id for stored in episodes)
        return build_segment(episodes)

    monkeypatch.setattr(hot_scene, "build_segment", build)
    monkeypatch.setattr(checkpointing, "build_segment", build)
    return seen


def tickets(count, scene="pumps"):
    return [
        {"id": f"{scene}-{n}", "scene": scene, "text": f"pump {n} leaks", "cause": f"seal {n % 3}"}
        for n in range(count)
    ]


def segment_files(memory):
    folder = memory.settings.cache / "index"
    return [path for path in sorted(folder.glob("*")) if len(path.name) == 32]


def test_a_new_process_indexes_only_what_was_written_since_the_checkpoint(place, indexed):
    writer = place.open()
    writer.import_cases(tickets(600))
    writer.start("valve sticks", scene="pumps", id="new")
    writer.episode("pumps-3").decide("Tighten it")
    indexed.clear()
    assert ids(place.open().recall("valve sticks", k=1)) == ["new"]
    assert sorted(indexed) == ["new", "pumps-3"]


def test_the_first_failure_in_a_process_that_only_records_builds_no_index(new_place, indexed):
    place = new_place()
    place.open().import_cases(tickets(600))
    indexed.clear()
    episode = place.open().start("pump leaks", scene="pumps", id="new")
    episode.decide("Tighten it").observe("leak", 1, success=False)
    assert indexed == ["new"]


def test_an_erasure_costs_only_the_segment_that_held_the_episode(
    new_place, small_segments, indexed
):
    place = new_place()
    place.open().import_cases(tickets(160))
    indexed.clear()
    place.open().erase(episode="pumps-70")
    assert "pumps-70" not in ids(place.open().recall("pump 70 leaks", k=200))
    assert 0 < len(set(indexed)) < 16


def test_a_scene_that_is_being_indexed_holds_up_no_other(new_place, monkeypatch):
    memory = new_place().open()
    memory.import_cases(tickets(5, "slow") + tickets(5, "quick"))
    began, may_finish = threading.Event(), threading.Event()

    def build(episodes, build_segment=hot_scene.build_segment):
        if episodes[0].scene == "slow":
            began.set()
            assert may_finish.wait(60)
        return build_segment(episodes)

    monkeypatch.setattr(hot_scene, "build_segment", build)
    slow = threading.Thread(target=memory.recall, args=["pump"], kwargs={"scene": "slow"})
    slow.start()
    assert began.wait(60)
    memory.start("pump leaks", scene="slow")
    assert len(memory.recall("pump", scene="quick")) == 5
    may_finish.set()
    slow.join()
    assert len(memory.recall("pump", scene="slow", k=10)) == 6


def test_a_cache_that_cannot_be_written_costs_no_answer(new_place, small_segments):
    memory = new_place().open()
    memory.settings.cache.parent.mkdir(parents=True)
    memory.settings.cache.write_text("in the way")
    memory.import_cases(tickets(600))
    assert memory.diagnose("pump 7 leaks").causes[0].precedents


def change_something(draw, memory, known):
    kind = draw.choice(["import", "import", "step", "step", "move", "erase", "cool", "warm"])
    if kind == "import" or not known:
        batch = [random_cases.case(draw, f"c{draw.random()}") for _ in range(draw.choice([1, 25]))]
        memory.import_cases(batch)
        known += [case["id"] for case in batch]
    elif kind == "step":
        for id in draw.sample(known, min(len(known), 6)):
            random_cases.step(draw, memory, id)
    elif kind == "move":
        moved = {"id": draw.choice(known), "scene": draw.choice("xyz"), "text": "moved"}
        memory.import_cases([moved], update=True)
    elif kind == "erase":
        memory.erase(episode=known.pop(draw.randrange(len(known))))
    elif kind == "cool":
        memory.tiers.rebalance()
    else:
        memory.tiers.restore(draw.sample(known, min(len(known), 5)))


def harm_the_files(draw, memory):
    harm, files = draw.choice(["none", "none", "delete", "damage", "all"]), segment_files(memory)
    if harm == "all":
        shutil.rmtree(memory.settings.cache, ignore_errors=True)
    elif harm == "delete" and files:
        draw.choice(files).unlink()
    elif harm == "damage" and files:
        with draw.choice(files).open("r+b") as file:
            file.write(b"\xff" * 200)


@pytest.mark.parametrize(("store", "seed"), [*(("sqlite", n) for n in range(4)), ("neo4j", 4)])
def test_every_process_sees_what_the_store_holds(new_place, small_segments, store, seed):
    place, draw, known = new_place(store, hot_days=0), random.Random(seed), []
    writer, reader = place.open(clock=FakeClock()), place.open()
    for _ in range(20):
        change_something(draw, writer, known)
        harm_the_files(draw, writer)
        stored = [writer.parts.recorder.get(id) for id in sorted(known)]
        for memory in draw.sample([writer, reader, place.open()], 2):
            listed = memory.episodes(limit=10_000).episodes
            assert sorted(listed, key=lambda episode: episode.id) == stored
    assert writer.verify().hot + writer.verify().cold == len(known)


def test_files_that_no_checkpoint_needs_are_deleted(new_place, small_segments):
    memory = new_place().open()
    for number in range(200):
        memory.start(f"pump {number} leaks").resolve("seal")
        memory.scenes()
    assert len(segment_files(memory)) <= 200 // 8


def test_other_scenes_answer_while_a_long_backlog_is_being_saved(new_place, monkeypatch):
    place = new_place()
    monkeypatch.setattr(tenant, "_TOO_FAR_BEHIND", 20)
    monkeypatch.setattr(paging, "PAGE_EPISODES", 10)
    place.open().import_cases([*tickets(60), *tickets(1, scene="fans")])
    memory = place.open()
    answered = []

    def ask_meanwhile():
        answered.extend(ids(memory.recall("pump leaks", scene="fans")))

    def save(_):
        asker = threading.Thread(target=ask_meanwhile, daemon=True)
        asker.start()
        asker.join(timeout=30)
        assert answered == ["fans-0"]

    monkeypatch.setattr(tenant.Index, "save", save)
    assert memory.parts.index.scene_names() == ["fans", "pumps"]
    assert answered
