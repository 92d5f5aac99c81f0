import numpy as np
import pytest

from casegraph.core.byte_vectors import packed, rounded, unpacked


def unit_vectors(width):
    vectors = np.random.default_rng(width).standard_t(5, size=(500, width))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("<f4")


@pytest.mark.parametrize("width", [1, 7, 384, 3072])
def test_packing_loses_nothing_the_second_time(width):
    vectors = unit_vectors(width)
    vectors[3] = 0
    codes = packed(vectors.tobytes(), width)
    assert len(codes) == vectors.size
    assert unpacked(codes, width) == rounded(vectors).tobytes()
    assert packed(unpacked(codes, width), width) == codes
    assert not rounded(vectors)[3].any()


def test_a_vector_is_rounded_alike_alone_and_among_others():
    vectors = unit_vectors(384)
    assert np.array_equal([rounded(vector) for vector in vectors], rounded(vectors))


def test_rounding_keeps_unit_length_and_hardly_moves_a_cosine():
    vectors = unit_vectors(384)
    kept = rounded(vectors)
    assert np.linalg.norm(kept, axis=1) == pytest.approx(1, abs=1e-6)
    assert np.std(kept @ kept.T - vectors @ vectors.T) < 0.001
