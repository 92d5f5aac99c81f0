"""Histories longer than the kernel members are taught. All of them are synthetic."""

import random

import numpy as np
import pytest

from casegraph.learning import training_set
from casegraph.learning.fitting import history

SAMPLE = 64


@pytest.fixture(autouse=True)
def _a_short_history_counts_as_long(monkeypatch):
    monkeypatch.setattr(training_set, "MAX_EXAMPLES", SAMPLE)
    monkeypatch.setattr(history, "_BLOCK", 50)


def notes(draw, cause, words, count):
    filler = ["unit", "reported", "again", "today", "shift", "operator", "line", "north"]
    return [
        {"text": " ".join([draw.choice(words), *draw.sample(filler, 2)]), "cause": cause}
        for _ in range(count)
    ]


def test_words_that_only_old_episodes_hold_still_name_their_cause(embedded):
    draw = random.Random(0)
    old = notes(draw, "aerated oil", ["foaming"], 30) + notes(draw, "worn belt", ["squeal"], 30)
    later = notes(draw, "aerated oil", ["bubbles"], 150) + notes(draw, "worn belt", ["slip"], 150)
    draw.shuffle(later)
    embedded.import_cases(old)
    embedded.import_cases(later)
    for word, cause in [("foaming", "aerated oil"), ("squeal", "worn belt")]:
        leader = embedded.diagnose(f"{word} unit today").causes[0]
        assert leader.cause == cause
        assert leader.probability > 0.6


@pytest.mark.parametrize("seed", range(5))
def test_the_hashed_table_multiplies_as_its_dense_form_does(seed):
    draw = np.random.default_rng(seed)
    held = [draw.choice(30, draw.integers(0, 6), replace=False) for _ in range(120)]
    keys = history.HeldKeys()
    for start in range(0, len(held), history._BLOCK):
        keys.add(held[start : start + history._BLOCK])
    table = keys.table(most_columns=20)

    dense = np.array([np.isin(table.keys, each) for each in held]) * table.rarity
    dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-9)
    by_key, by_example = draw.random((20, 3), np.float32), draw.random((120, 3), np.float32)
    assert table.times(by_key) == pytest.approx(dense @ by_key, rel=1e-4)
    assert table.transposed_times(by_example) == pytest.approx(dense.T @ by_example, rel=1e-4)
