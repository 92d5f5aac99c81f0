"""One memory is paused at a step while another acts."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import (
    CALLS,
    LATER,
    OPERATIONS,
    At,
    case,
    contents,
    files_on_disk,
    holding_marker,
    hooked,
    opened,
    prepare,
    secret,
)
from support import FakeClock, ids

AROUND_THE_FILE = ["before put", "after put"]


def paused(memory, step, meanwhile, operation, number=0):
    with hooked(memory, hook := At(number, lambda _: meanwhile(), step), CALLS):
        result = operation(memory)
    assert hook.reached == step
    return result


def counts(memory):
    found = memory.verify()
    assert found.problems == ()
    return found.hot, found.cold


@pytest.fixture
def mover(place):
    return opened(place)


@pytest.fixture
def other(place):
    return opened(place, clock=FakeClock(LATER))


@pytest.mark.parametrize(("operation", "expected"), [("archive", (1, 1)), ("compact", (1, 2))])
def test_a_write_between_export_and_commit_survives(mover, other, operation, expected):
    prepare(mover, operation)
    paused(
        mover,
        "after put",
        lambda: other.episode("a").decide("Replace it", id="late"),
        OPERATIONS[operation],
    )
    assert (mover.get("a").decisions[-1].id, counts(mover)) == ("late", expected)


def test_a_pin_between_export_and_commit_holds(mover, other):
    prepare(mover, "archive")
    moved = paused(
        mover, "after put", lambda: other.tiers.restore("a", pin=True), OPERATIONS["archive"]
    )
    assert (moved.archived, counts(mover)) == (1, (1, 1))


def test_readers_and_paging_see_no_gap_or_duplicate(place, mover, other):
    mover.import_cases([case(id) for id in "abc"])
    before, steps, first = contents(other), [], other.episodes(limit=1)

    def read(step):
        steps.append(step)
        assert contents(other) == before
        assert sorted(ids(other.recall("leak"))) == ["a", "b", "c"]
        assert ids([*first.episodes, *other.episodes(cursor=first.cursor).episodes]) == [
            "a",
            "b",
            "c",
        ]
        assert other.get("b").id == "b"

    sweeper = opened(place, clock=FakeClock(LATER))
    with hooked(mover, read), hooked(sweeper, read):
        assert mover.tiers.rebalance().archived == 3
        begun = other.export()
        assert (mover.tiers.restore("b"), mover.tiers.compact(), sweeper.tiers.sweep().deleted) == (
            1,
            1,
            1,
        )
    assert [(line["id"], line) for line in begun if "id" in line] == before
    assert {"after put", "after transact", "after delete"} <= set(steps)


@pytest.mark.parametrize("step", AROUND_THE_FILE)
@pytest.mark.parametrize("operation", ["archive", "compact"])
def test_of_two_movers_one_wins(mover, other, operation, step):
    prepare(mover, operation)
    before = contents(mover)
    paused(mover, step, lambda: OPERATIONS[operation](other), OPERATIONS[operation])
    assert (contents(mover), counts(mover), len(mover.tiers.files())) == (
        before,
        (0, len(before)),
        1,
    )


@pytest.mark.parametrize(
    ("step", "number"), [("before put", 0), ("after put", 0), ("before transact", 1)]
)
@pytest.mark.parametrize(("operation", "unmoved"), [("archive", 0), ("compact", 2)])
def test_the_sweep_fences_a_paused_mover(mover, other, operation, unmoved, step, number):
    prepare(mover, operation)
    before = contents(mover)
    paused(mover, step, other.tiers.sweep, OPERATIONS[operation], number)
    assert (contents(mover), mover.verify().problems, len(files_on_disk(mover))) == (
        before,
        (),
        unmoved,
    )
    OPERATIONS[operation](mover)
    assert (counts(mover), len(mover.tiers.files())) == ((0, len(before)), 1)


@pytest.mark.parametrize(
    ("operation", "step", "number"),
    [
        *((operation, step, 0) for operation in ("archive", "compact") for step in AROUND_THE_FILE),
        *((operation, "before transact", 1) for operation in ("archive", "compact", "restore")),
        *((operation, "after transact", 1) for operation in ("archive", "compact", "restore")),
    ],
)
def test_an_erasure_during_a_move_leaves_nothing(mover, other, operation, step, number):
    prepare(mover, operation)
    rest = contents(mover)[1:]
    assert operation == "archive" or holding_marker(mover)
    paused(mover, step, lambda: other.erase(episode="a"), OPERATIONS[operation], number)
    assert (holding_marker(mover), contents(mover), mover.verify().problems) == ([], rest, ())


@pytest.mark.parametrize("number", range(4))
def test_moves_during_an_erasure_leave_nothing(mover, other, number):
    prepare(mover, "erase")
    rest = contents(mover)[1:2]

    def move():
        mover.tiers.restore(since="2000-01-01")
        mover.tiers.rebalance()
        mover.tiers.compact()

    receipt = paused(other, "before transact", move, OPERATIONS["erase"], number)
    assert (receipt.episodes, holding_marker(mover), contents(mover), counts(mover)) == (
        2,
        [],
        rest,
        (0, 1),
    )


def test_retention_spares_an_episode_that_is_pinned_meanwhile(place, other):
    retainer = opened(place, retention_days=30)
    retainer.import_cases([secret("a"), case("b")])
    receipt = paused(
        retainer,
        "after transact",
        lambda: other.tiers.restore("b", pin=True),
        lambda m: m.tiers.retain(),
    )
    assert (receipt.episodes, ids(other.episodes().episodes)) == (1, ["b"])


def test_a_reader_that_is_indexing_during_an_erasure_caches_nothing_of_it(place, other):
    prepare(other, "restore")
    shutil.rmtree(other.settings.cache / "bundles")
    reader = opened(place)
    paused(
        reader, "after open", lambda: other.erase(episode="a"), lambda memory: memory.recall("leak")
    )
    assert (holding_marker(reader), ids(reader.recall("leak"))) == ([], ["b"])


def test_an_owners_erasure_reaches_the_cold_copy_of_an_episode_that_has_changed_hands(mover):
    prepare(mover, "restore")
    mover.import_cases([case("a", owner="bob")], update=True)
    assert (mover.get("a").owner, bool(holding_marker(mover))) == ("bob", True)
    mover.erase(owner="ann")
    assert (holding_marker(mover), counts(mover)) == ([], (1, 1))


def test_a_merge_of_causes_outlasts_a_compaction(mover, other):
    prepare(mover, "compact")
    merged = paused(
        mover,
        "after put",
        other.tiers.compact,
        lambda memory: memory.causes.merge(None, "seal", "worn"),
    )
    assert (merged, [each.cause for each in other.episodes().episodes]) == (3, ["worn"] * 3)


def test_a_file_left_by_a_mover_that_outslept_an_erasure_is_reported_and_swept(
    mover, other, monkeypatch
):
    def refuse(path):
        raise OSError("Input/output error")

    prepare(mover, "archive")
    monkeypatch.setattr(mover.parts.cold.files.folder, "delete", refuse)
    with hooked(mover, At(0, lambda _: other.erase(episode="a")), ["put"]):
        mover.tiers.rebalance()
    (left,) = holding_marker(other)
    assert left.name in other.verify().problems[0]
    assert (other.tiers.sweep().deleted, holding_marker(other), counts(other)) == (1, [], (1, 0))


def test_indexing_one_cold_scene_holds_up_no_other(new_place):
    place = new_place()
    writer = opened(place)
    writer.import_cases([case("a", scene="cooling"), case("b", scene="power")], cold=True)
    shutil.rmtree(writer.settings.cache)
    reader = opened(place)
    answers = []

    with ThreadPoolExecutor(1) as other_thread:

        def ask_about_power():
            asked = other_thread.submit(reader.recall, "leak", scene="power")
            answers.extend(asked.result(timeout=60))  # Only a failing test waits this long.

        paused(
            reader, "before open", ask_about_power, lambda it: it.recall("leak", scene="cooling")
        )
    assert ids(answers) == ["b"]
