import os
import time

import history
import pytest

NEEDED = {"create", "append", "export", "recall", "get", "page", "archive", "erase"}


@pytest.mark.skipif(os.name != "posix", reason="The processes wait on a pipe with select.")
def test_a_random_history_agrees_with_the_model(place, tmp_path):
    def until_busy():
        time.sleep(4)
        deadline = time.monotonic() + 40
        while (
            NEEDED - history.effective(history.logged(tmp_path)).keys()
            and time.monotonic() < deadline
        ):
            time.sleep(0.3)

    events = history.play(place, 1, tmp_path, until_busy)
    assert history.disagreements(events) == []
    assert history.effective(events).keys() >= NEEDED
    memory = place.open(sweep_hours=0)
    memory.tiers.sweep()
    assert memory.verify().problems == ()


@pytest.mark.parametrize(
    ("at", "rows", "fault"),
    [
        (2, [], "missed a"),
        (2, [("a", []), ("a", [])], "twice"),
        (2, [("a", ["guess 0"])], "0 to 0 were due"),
        (5, [("a", [])], "1 to 1 were due"),
        (8, [("a", ["guess 0"])], "did not exist"),
    ],
)
def test_the_model_rejects_a_wrong_read(at, rows, fault):
    def call(kind, began, result=1, **facts):
        return dict(kind=kind, began=began, ended=began + 0.5, result=result, **facts)

    writes = [
        call("create", 0, id="a", owner="o"),
        call("append", 3, id="a"),
        call("erase", 6, owner="o"),
    ]
    (found,) = history.disagreements([*writes, call("export", at, rows)])
    assert fault in found
