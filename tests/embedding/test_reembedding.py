from functools import partial

import pytest
from support import ids, investigate, word_vectors

from casegraph.errors import EmbedderError, EmbedderMismatchError

SAME_WIDTH = partial(word_vectors, salt=1)


@pytest.mark.parametrize(
    "other", [SAME_WIDTH, partial(word_vectors, width=8), "none"], ids=["same", "narrow", "none"]
)
def test_another_embedder_is_refused_until_the_memory_is_reembedded(place, new_place, other):
    old, new, reference = place.open(), place.open(embedder=other), new_place().open(embedder=other)
    for memory in (old, reference):
        investigate(memory)
        memory.start(conditions={"load": 1}, id="no text", scene="cooling")
    old.recall("pump")
    for use in (new.recall, new.diagnose, new.start):
        with pytest.raises(EmbedderMismatchError, match="casegraph reembed"):
            use("pump")
    before = list(new.export())

    assert new.reembed() == 2
    assert list(new.export()) == before
    assert [each.score for each in new.recall("backup")] == [
        each.score for each in reference.recall("backup")
    ]
    for use in (old.recall, old.start):
        with pytest.raises(EmbedderMismatchError):
            use("pump")


def test_an_interrupted_reembedding_serves_no_mixed_vectors_and_a_rerun_finishes_it(place):
    place.open().import_cases([{"id": f"{n:03}", "text": f"leak {n}"} for n in range(300)])
    calls = []

    def fails_late(texts):
        calls.append(texts)
        return SAME_WIDTH(texts) if len(calls) < 3 else 1 / 0

    with pytest.raises(EmbedderError):
        place.open(embedder=fails_late).reembed()
    for embedder in (word_vectors, SAME_WIDTH):
        with pytest.raises(EmbedderMismatchError, match="being re-embedded"):
            place.open(embedder=embedder).recall("leak")
    memory = place.open(embedder=SAME_WIDTH)
    memory.episode("000").resolve("still writable")
    memory.reembed()
    assert [ids(memory.recall(f"leak {n}", k=1)) for n in (0, 299)] == [["000"], ["299"]]


def test_an_embedder_that_cannot_run_changes_nothing(place, memory):
    memory.start("leak", id="a")
    with pytest.raises(EmbedderError):
        place.open(embedder=lambda texts: 1 / 0).reembed()
    assert ids(memory.recall("leak")) == ["a"]


def test_text_is_embedded_once(new_place):
    seen = []
    memory = new_place().open(embedder=lambda texts: seen.extend(texts) or word_vectors(texts))
    investigate(memory)
    memory.import_cases([{"text": "leak"}])
    memory.import_cases([{"text": "leak"}])
    assert seen == [
        "Pump P-7 pressure low",
        "Switch to the backup line",
        "Recalibrate PT-7",
        "leak",
    ]
