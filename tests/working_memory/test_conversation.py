"""Batches of turns, their metadata, and clearing, on each working store."""

import random

import pytest

from casegraph.errors import ConflictError, TaskStateError


def task_of(memory):
    return memory.task("t", episode=memory.start("V-3 leaks", id="e"))


def said(*texts):
    return [{"role": "user", "text": text} for text in texts]


def texts(task):
    return [turn.text for turn in task.turns(all=True)]


def test_a_conversation_is_what_was_added_since_it_was_last_cleared(working_place):
    task = task_of(working_place.open())
    draw = random.Random(0)
    expected = []
    for number in range(25):
        if draw.random() < 0.2:
            task.clear_turns()
            expected = []
        else:
            batch = [f"{number}.{place}" for place in range(draw.randrange(9))]
            task.add_turns(said(*batch))
            expected += batch
        assert texts(task) == expected


def test_clearing_deletes_turns_and_summary_and_nothing_else(working_place):
    memory = working_place.open(summariser=lambda summary, turns: "zyzzyva, in short")
    task = task_of(memory)
    task.set("suspect", "seat", confirmed=True)
    task.add_turns(said(*["zyzzyva"] * 9))
    assert task.snapshot().summary
    task.clear_turns()
    assert "zyzzyva" not in task.snapshot().model_dump_json()
    assert memory.parts.tasks.older("t", 0) == []
    assert task.get("suspect") == "seat"
    task.move("aborted")
    with pytest.raises(TaskStateError):
        task.clear_turns()


def test_a_summary_of_turns_cleared_meanwhile_is_dropped(new_place):
    def summarise(summary, turns):
        task.clear_turns()
        return "zyzzyva, in short"

    task = task_of(new_place().open(summariser=summarise))
    task.add_turns(said(*["zyzzyva"] * 9))
    assert task.snapshot().summary == ""


def test_a_batch_is_stored_whole_or_not_at_all(working_place):
    task = task_of(working_place.open())
    task.add_turn("user", "first", id="1")
    with pytest.raises(ConflictError):
        task.add_turns([*said(*"abcdefgh"), {"role": "user", "text": "other", "id": "1"}])
    assert texts(task) == ["first"]


def test_large_metadata_never_fills_a_task(new_place):
    task = task_of(new_place().open(scrub_secrets=False))
    task.add_turns([{"role": "user", "text": "see", "metadata": "x" * 900_000}] * 6)
    assert [len(turn.metadata) for turn in task.turns(all=True)] == [900_000] * 6
