"""What a large segment packs, it gives back."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from casegraph.core import byte_vectors, passages
from casegraph.core.cache_files import array_files
from casegraph.core.postings import Postings
from casegraph.index import vector_columns
from casegraph.index.packed_grams import PackedGrams
from casegraph.index.records import CompressedRecords
from casegraph.index.sketch import packed
from casegraph.index.table import TableBuilder
from casegraph.index.vector_columns import VectorColumns


@pytest.mark.parametrize("size", [1, 255, 1000, 70_000])
def test_packed_grams_add_up_as_their_lists_do(size):
    draw = np.random.default_rng(size)
    counts = [1, 2, 5, 40, 300, 3000, size // 16, size // 3, size] * 4
    lists = [np.unique(draw.integers(0, size, max(count, 1))) for count in counts]
    edges = [0, 191, 192, 193, 384, 12_287, 12_288, 12_479, 12_480, 24_576, size - 1]
    lists += [np.array([row]) for row in edges if row < size]
    keys = np.sort(draw.choice(2**32, len(lists), replace=False))
    starts = np.cumsum([0, *map(len, lists)])
    plain = Postings(keys, starts, np.concatenate(lists).astype(np.int32))
    grams = PackedGrams.of(plain, size)
    for asked in (keys, keys[::3], keys[:0], np.array([0, keys[4], 2**32 - 1])):
        weights = draw.integers(1, 2**20, len(asked)) / 2**31
        assert np.array_equal(grams.total(asked, weights, size), plain.total(asked, weights, size))
    for share in (0, 0.01, 1):
        rows = draw.random(size) < share
        held = [key for key, own in zip(keys, lists, strict=True) if rows[own].any()]
        assert grams.held_by(rows).tolist() == held


def test_a_table_without_text_packs():
    grams = PackedGrams.of(Postings.from_pairs([], []), 300)
    assert not grams.total(np.array([7]), np.ones(1), 300).any()
    assert not len(grams.held_by(np.arange(300) < 5))


@pytest.mark.parametrize("width", [1, 7, 384, 3073])
def test_nibbles_hold_the_rounded_vectors_and_give_their_exact_cosines(width, monkeypatch):
    vectors = np.random.default_rng(width).normal(size=(600, width)).astype(np.float32)
    vectors[1] = 0
    vectors[2] = 1
    columns, codes = VectorColumns.of(vectors), byte_vectors.codes_of(vectors)
    assert np.array_equal(columns.vectors(slice(None)), byte_vectors.rounded(vectors))
    expected = (codes.astype(int) @ codes[2].astype(int)) * columns.scales.astype(float)
    for most in (0, 600):
        monkeypatch.setattr(vector_columns, "_MOST_KEPT_IN_FLOATS", most)
        for rows in (np.arange(600), np.array([1, 2, 599])):
            assert np.array_equal(columns.cosines(rows, codes[2], 1.0), expected[rows])


@pytest.mark.parametrize("kind", ["equal", "tiny", "noise", "uneven"])
def test_every_compressed_record_is_read_back(kind):
    draw = np.random.default_rng(0)
    record = {
        "equal": lambda n: b'{"id":"a","scene":"b","time":"2020-01-01T00:00:00Z"}',
        "tiny": lambda n: b'{"id":"%d"}' % n,
        "noise": lambda n: draw.bytes(300),
        "uneven": lambda n: json.dumps([n, "冷却" * (50_000 if n % 500 == 0 else n % 9)]).encode(),
    }[kind]
    records = [record(n) for n in range(1024)]
    compressed = CompressedRecords.of(records)
    assert [compressed.at(n) for n in range(1024)] == records


def test_columns_that_share_their_cells_keep_their_values():
    builder = TableBuilder()
    for n in range(50):
        rare = {"rare": n, "mixed": n if n % 2 else "low"} if n % 5 == 0 else {}
        builder.add("", {"a": n, "twin": n, "b": -n, "site": f"s{n}", "tags": ["x", "y"], **rare})
    plain = builder.build([])
    table = packed(plain)
    assert len(table.cells.rows) == 60
    np.testing.assert_equal(vars(table.end_to_end()[0]), vars(plain.cells))
    for name, column in plain.columns.items():
        np.testing.assert_equal(vars(table.columns[name]), vars(column))


@dataclass(frozen=True)
class Arrays:
    each: list


def test_a_cache_file_holds_equal_arrays_once_and_no_zeros(tmp_path):
    numbers = np.arange(10_000)
    nearly = np.concatenate([[-1], numbers[1:]])
    arrays = [numbers, nearly, numbers.reshape(100, 100), nearly.copy(), numbers[:0]]
    arrays += [np.zeros((100, 100)), np.full(3, -0.0)]
    format = array_files.Format(1, Arrays)
    array_files.save(tmp_path / "file", Arrays(arrays), format, array_files.Origin())
    opened = array_files.load(tmp_path / "file", format)
    np.testing.assert_equal(list(opened.value.each), arrays)
    assert opened.size < 2.1 * numbers.nbytes


@pytest.mark.parametrize("piece", ["pump ", "a" * 10, "123", "冷", " \n. "])
def test_a_text_has_passages_from_its_201st_piece(piece):
    assert not passages.passages_of(piece * 200 + " ")
    assert passages.passages_of(piece * 201)
