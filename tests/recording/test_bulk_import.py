"""Imports of many rows: vectors that a file gives, and work that other processes share."""

import gc
import os
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import FakeClock, ids, word_vectors, write_lines

from casegraph import Memory
from casegraph.case_files import ReadOptions
from casegraph.cold_storage import parquet, scene_bundles
from casegraph.core import workers
from casegraph.embedding.embedders import DEFAULT_MODEL, FLOAT_MODEL, load_embedder
from casegraph.errors import BadRowsError, EmbedderMismatchError, InvalidInputError
from casegraph.graph_model.inputs import Case
from casegraph.graph_model.steps import open_episode
from casegraph.recording import import_ahead
from casegraph.stores.store import StoredEpisode

GIVEN = ReadOptions(vectors="vector")


def write_cases(path, texts, vectors):
    cases = [
        {"id": f"{n:03}", "text": text, "time": "2020-01-05", "cause": "seal", "vector": vector}
        for n, (text, vector) in enumerate(zip(texts, vectors, strict=True))
    ]
    pq.write_table(pa.Table.from_pylist(cases), path)
    return path


def leaks(count):
    texts = [f"leak at pump{n}" for n in range(count)]
    return texts, word_vectors(texts).tolist()


def noting(embedded):
    def embed(texts):
        embedded.extend(texts)
        return word_vectors(texts)

    return embed


@pytest.mark.parametrize("cold", [False, True])
def test_given_vectors_answer_as_the_embedders_do(new_place, tmp_path, cold):
    file = write_cases(tmp_path / "cases.parquet", *leaks(200))
    embedded = []
    given, plain = new_place().open(embedder=noting(embedded)), new_place().open()
    report = given.import_cases(file, cold=cold, options=GIVEN)
    assert "Vectors taken from the file: 200" in report.notes[0]
    assert len(embedded) < 60
    plain.import_cases(file, cold=cold)
    assert ids(given.recall("pump77 leak")) == ids(plain.recall("pump77 leak"))
    assert given.verify().ok


@pytest.mark.parametrize("foreign", [slice(0, 1), slice(100, 140), slice(199, 200)])
def test_another_embedders_vectors_stop_the_whole_import(new_place, tmp_path, foreign):
    texts, vectors = leaks(200)
    vectors[foreign] = word_vectors(texts[foreign], salt=1).tolist()
    file = write_cases(tmp_path / "cases.parquet", texts, vectors)
    memory = new_place().open()
    with pytest.raises(EmbedderMismatchError, match=r"that of row \d+ has a cosine"):
        memory.import_cases(file, cold=True, skip_bad=True, options=GIVEN)
    assert not memory.scenes()


@pytest.mark.parametrize("cold", [False, True])
def test_a_reembedding_during_an_import_mislabels_no_given_vector(tmp_path, monkeypatch, cold):
    texts = ["The pump has low pressure"]
    vectors = load_embedder(FLOAT_MODEL).embed(texts).tolist()
    file = write_cases(tmp_path / "cases.parquet", texts, vectors)
    with (
        Memory(tmp_path / "home", embedder=FLOAT_MODEL, background=False) as importing,
        Memory(tmp_path / "home", embedder=DEFAULT_MODEL, background=False) as switching,
    ):
        importing.start("The fan rattles")
        embed = importing.parts.writer.embed

        def reembed_first(*arguments):
            switching.reembed()
            return embed(*arguments)

        monkeypatch.setattr(importing.parts.writer, "embed", reembed_first)
        importing.import_cases(file, cold=cold, options=GIVEN)
        (found,) = switching.recall(texts[0], k=1)
        assert found.parts.embedding == pytest.approx(1, abs=1e-3)


def test_vectors_join_no_memory_that_another_embedder_made(new_place, tmp_path):
    place = new_place()
    place.open(embedder=lambda texts: word_vectors(texts, salt=1)).import_cases([{"text": "hot"}])
    file = write_cases(tmp_path / "cases.parquet", *leaks(3))
    memory = place.open()
    with pytest.raises(EmbedderMismatchError):
        memory.import_cases(file, cold=True, options=GIVEN)
    assert memory.tiers.stats().cold == 0


def test_a_scrubbed_or_long_text_or_one_without_a_vector_is_embedded(new_place, tmp_path):
    texts = ["login with password=hunter2secret failed", "pump " * 300, "valve stuck"]
    vectors = [*word_vectors(texts[:2]).tolist(), None]
    embedded = []
    memory = new_place().open(embedder=noting(embedded))
    file = write_cases(tmp_path / "cases.parquet", texts, vectors)
    report = memory.import_cases(file, options=GIVEN)
    assert "Texts left to the embedder: 3" in report.notes[0]
    assert memory.get("000").text in embedded
    assert not any("hunter2" in text for text in embedded)
    assert memory.verify().ok


@pytest.mark.parametrize(
    ("vector", "column", "error", "words"),
    [
        ([np.nan] * 24, "vector", BadRowsError, "row 2.*finite"),
        ([0.0] * 24, "vector", BadRowsError, "row 2.*zero"),
        ([1.0] * 5, "vector", InvalidInputError, "of 5 and of 24 numbers"),
        (None, "vectr", InvalidInputError, "'vector'"),
        (None, "text", InvalidInputError, "lists of floats"),
    ],
)
def test_bad_vectors_are_named(new_place, tmp_path, vector, column, error, words):
    texts, vectors = leaks(3)
    vectors[1] = vector
    file = write_cases(tmp_path / "cases.parquet", texts, vectors)
    with pytest.raises(error, match=words):
        new_place().open().import_cases(file, options=ReadOptions(vectors=column))


@pytest.fixture
def eager_workers(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0)
    monkeypatch.setattr(workers, "_cores", lambda: 2)


def test_workers_keep_the_order_and_leave_errors_to_the_caller(eager_workers):
    with workers.using_workers(allowed=True):
        assert list(workers.mapped(abs, range(0, -30, -1))) == list(range(30))
        assert os.getpid() not in workers.mapped(eval, ["__import__('os').getpid()"] * 2)
        with pytest.raises(ValueError, match="invalid literal"):
            list(workers.mapped(int, ["1", "x", "3"]))
        assert list(workers.mapped(int, ["1", "2", "3"])) == [1, 2, 3]


def test_a_file_is_the_same_whoever_lays_it_out(eager_workers, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUPS_IN_A_TASK", 1)
    case = Case(text="leak", cause="seal")
    rows = []
    for n, vector in enumerate(np.random.default_rng(0).normal(size=(600, 24)).astype("<f4")):
        record = open_episode(case, str(n), "hash", FakeClock()()).to_record()
        rows.append(StoredEpisode(str(n), "default", 0, 0, "a/b/24/c", record, vector.tobytes()))
    coded = parquet.with_codes(rows)
    assert {len(row.vectors) for row in coded} == {24}
    with workers.using_workers(allowed=True):
        by_workers = parquet.encode(coded)
    assert by_workers == parquet.encode(coded)
    assert parquet.with_codes(parquet.decode(by_workers)) == coded


def messy_case(draw):
    case = {
        "text": draw.choice(["leak", "noise", "password=hunter2secret refused"]),
        "scene": draw.choice(["Pumps", "pumps", "fans"]),
        "time": draw.choice(["2020-01-05T10:00:00Z", "2020-02-05T00:00:00Z"]),
        "cause": draw.choice(["Seal", "seal", "bearing"]),
        "conditions": {draw.choice(["Load", "load"]): 1},
    }
    if draw.random() < 0.5:
        case["id"] = f"case-{draw.randrange(10**9)}"
    if draw.random() < 0.05:
        case["owner"] = "x" * 300
    return case


def test_rows_read_by_workers_are_imported_as_if_read_in_turn(
    new_place, tmp_path, monkeypatch, eager_workers, caplog
):
    draw = random.Random(0)
    cases = [messy_case(draw) for _ in range(300)]
    monkeypatch.setattr(import_ahead, "_BATCH_ROWS", 20)
    monkeypatch.setattr(scene_bundles, "BUNDLE_ROWS", 10)
    caplog.set_level("INFO", workers.log.name)
    shared = new_place().open(clock=FakeClock(), background=True)
    in_turn = new_place().open(clock=FakeClock(), background=False)
    write_lines(tmp_path / "cases.jsonl", cases)
    by_workers = shared.import_cases(tmp_path / "cases.jsonl", cold=True, skip_bad=True)
    alone = in_turn.import_cases(cases, cold=True, skip_bad=True)
    assert (by_workers.added, by_workers.skipped) == (alone.added, alone.skipped)
    assert by_workers.skipped
    assert list(shared.export()) == list(in_turn.export())
    assert shared.verify().cold == alone.added
    assert shared.recall("leak", scene="fans") == in_turn.recall("leak", scene="fans")
    assert not [each for each in caplog.records if each.name == workers.log.name]


@pytest.mark.parametrize("threshold", [0, 700, 100_000])
def test_an_import_leaves_the_garbage_collector_as_it_was(new_place, threshold):
    before = gc.get_threshold()
    gc.set_threshold(threshold)
    try:
        with pytest.raises(BadRowsError):
            new_place().open().import_cases([{"text": "leak"}, {}])
        assert gc.get_threshold() == (threshold, *before[1:])
    finally:
        gc.set_threshold(*before)
