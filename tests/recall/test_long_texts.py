import random

import numpy as np
import pytest
from support import ids, word_vectors

from casegraph import Memory
from casegraph.core import passages
from casegraph.core.passages import MAX_PASSAGES, passages_of, passages_to_embed
from casegraph.embedding import text_vectors
from casegraph.index import kernel_loading, search

ENDING = "the turbine overheated"


def filler(seed, words=600):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("abcdefg", k=6)) for _ in range(words))


def short_sighted(texts):
    """Like a model, it reads only a text's start, and knows a synonym."""
    read = [" ".join(text.split()[:120]).replace("boiled", "overheated") for text in texts]
    topic = [[100.0 * ("overheated" in text)] for text in read]
    return np.hstack([word_vectors(read), topic])


@pytest.mark.parametrize("seed", range(10))
def test_passages_cover_a_long_text_and_are_bounded(seed):
    words = [f"w{word}" for word in filler(seed, 201 + 400 * seed**2).split()]
    passages = passages_of(" ".join(words))
    assert 2 <= len(passages) <= MAX_PASSAGES
    assert {word for passage in passages for word in passage.split()} == set(words)
    assert passages_of(" ".join(words[:200])) == []


def test_a_long_text_is_found_by_the_meaning_of_its_end_in_every_tier(place):
    memory = place.open(embedder=short_sighted)
    memory.import_cases([{"id": f"other-{n}", "text": filler(n)} for n in range(3)])
    episode = memory.start(filler(7), id="long")
    step = episode.decide(f"{filler(8)} {ENDING}", conditions={"load": 1})
    last = episode.decide("Open the vent")
    episode.resolve("heat")

    def check():
        (found,) = memory.recall("boiled", k=1)
        assert (found.id, found.decision) == ("long", step.id)
        assert found.parts.embedding > 0.8
        assert memory.recall("Open the vent", k=1)[0].decision == last.id
        assert ids(memory.recall("boiled", where={"load": 1})) == ["long"]

    check()
    memory.import_cases(
        [{"id": "cold", "text": f"{filler(9)} overheated", "cause": "heat"}], cold=True
    )
    found = memory.recall("boiled", k=2)
    assert {(each.id, each.tier) for each in found} == {("long", "hot"), ("cold", "cold")}
    assert min(each.parts.embedding for each in found) > 0.8


def test_both_searches_give_the_true_best_passages(embedded, monkeypatch):
    texts = {f"e{n}": filler(n, 50 + 40 * n) for n in range(20)}
    embedded.import_cases([{"id": id, "text": text} for id, text in texts.items()])
    question = " ".join(texts["e15"].split()[-40:])
    everything = embedded.recall(question, k=20)
    assert everything[0].id == "e15"
    assert embedded.recall(question, k=3) == everything[:3]
    kernel_loading.load()
    monkeypatch.setattr(search, "LARGE_SCENE", 0)
    compiled = embedded.recall(question, k=3)
    assert ids(compiled) == ids(everything[:3])
    assert compiled[0].score == pytest.approx(everything[0].score, rel=1e-3)


def test_an_episode_stored_without_passages_is_still_found_and_written_to(place, monkeypatch):
    text = f"{filler(1)} {ENDING}"
    with monkeypatch.context() as earlier:
        earlier.setattr(text_vectors, "passages_of", lambda text: [])
        place.open().import_cases([{"id": "old", "text": text}, {"text": filler(2)}])
    memory = place.open()
    assert ids(memory.recall(ENDING, k=1)) == ["old"]
    step = memory.episode("old").decide(filler(3))
    assert memory.recall(text, k=1)[0].score == pytest.approx(1)
    assert memory.recall(passages_of(filler(3))[-1], k=1)[0].decision == step.id


def routine_log(seed, lines=1500):
    draw = random.Random(seed)
    kinds = ["GET /orders/{} took {} ms", "connection {} to 10.0.{}.7 closed", "trace=a{}f ttl={}"]
    return [draw.choice(kinds).format(*draw.choices(range(999), k=2)) for _ in range(lines)]


@pytest.mark.parametrize("seed", range(5))
def test_each_kind_of_line_in_a_log_is_embedded_whole_and_its_repeats_are_not(seed):
    lines = routine_log(seed)
    lines.insert(random.Random(seed).randrange(len(lines)), ENDING)
    text = "\n".join(lines)
    passages, embedded = passages_of(text), passages_to_embed(text)
    assert sum(map(len, set(embedded))) < len(text) / 50
    assert any(ENDING in each for each in embedded)
    for passage, stand_in in zip(passages, embedded, strict=True):
        assert stand_in and (ENDING not in passage or ENDING in stand_in)


def test_prose_is_embedded_as_it_is_cut():
    text = "\n\n---\n".join(filler(seed, 40) for seed in range(30))
    assert passages_to_embed(text) == passages_of(text)


def test_a_rare_line_is_found_by_its_meaning_wherever_it_lies_in_a_long_passage(tmp_path):
    lines = routine_log(0, 12_000)
    logs = {f"e{at}": "\n".join([*lines[:at], ENDING, *lines[at:]]) for at in (6000, 6045)}
    with Memory(tmp_path, embedder=short_sighted) as memory:
        memory.import_cases([{"id": id, "text": text} for id, text in logs.items()])
        assert [each.parts.embedding > 0.8 for each in memory.recall("boiled")] == [True, True]


def test_an_episode_is_diagnosed_again_without_embedding_its_opening_again(tmp_path):
    embedded = []
    with Memory(
        tmp_path, embedder=lambda texts: embedded.extend(texts) or word_vectors(texts)
    ) as memory:
        memory.import_cases([{"text": ENDING, "cause": "heat"}])
        episode = memory.start("the turbine is hot")
        first = episode.diagnose()
        embedded.clear()
        assert episode.diagnose().causes == first.causes
    assert embedded == []


def test_the_quick_bound_on_pieces_is_never_too_low():
    draw = random.Random(0)
    for _ in range(500):
        parts = draw.choices(
            ["a", "abcdefghijk", " ", "\n", "7", "-", "é", "冷"], k=draw.randrange(30)
        )
        text = "".join(parts)
        assert passages._most_pieces(text) >= len(passages._PIECE.findall(text))
