"""A text's keywords, as grams: whole words, their trigrams, and pairs of CJK characters."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Postings
from casegraph.core.terms import fold

# The Unicode blocks of scripts in which spaces do not mark off words.
_UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3040-\u30ff"  # Kana
    "\u3400-\u9fff"  # Han
    "\uac00-\ud7af"  # Hangul
    "\U00020000-\U000323af"  # Rare Han
)
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:(?<=\d)\.\d{_LETTER}*)*|\S")
is_unspaced = re.compile(f"[{_UNSPACED}]").match
_HAS_DIGIT = re.compile(r"\d").search
_LAST_LATIN = "\u024f"
"""The end of the block Latin Extended-B."""
_TRIGRAM = 3

# By judgement, beside a word's weight of 1.
_PUNCTUATION_WEIGHT = 0.25
_CODE_WEIGHT = 4.0
_LETTERS_IN_AN_IDEOGRAPH = 3
"""By judgement: how many say about as much."""
_TEXTS_REMEMBERED = 4
"""A diagnosis reads its question's tokens several times, and the question may be a long log."""
_MANY_TEXTS = 3000
"""By judgement: from here a sparse product saves more time than importing its libraries takes."""


def tokens(text: str) -> list[str]:
    """Words, runs of an unspaced script, and single marks. `V2.10` is one word."""
    return _TOKEN.findall(fold(text))


@lru_cache(maxsize=_TEXTS_REMEMBERED)
def token_counts(text: str) -> Mapping[str, int]:
    """In the order of their first use."""
    return Counter(tokens(text))


@lru_cache(maxsize=1 << 16)
def grams_of(token: str) -> tuple[int, ...]:
    """The keys of a token's grams. The first stands for the whole token."""
    if is_unspaced(token):
        pieces = [*token, *map("".join, pairwise(token))]
    elif token[0].isalnum():
        padded = f" {token} "
        pieces = [padded, *[padded[start : start + _TRIGRAM] for start in range(len(token))]]
    else:
        pieces = [token]
    return tuple(dict.fromkeys(map(crc32, map(str.encode, pieces))))


def weighted_grams(text: str) -> dict[int, float]:
    """A question's grams. Marks count little, and a code such as `V2.10` counts most as a whole."""
    weights: dict[int, float] = {}
    for token in token_counts(text):
        grams = grams_of(token)
        weight = 1.0 if token[0].isalnum() or is_unspaced(token) else _PUNCTUATION_WEIGHT
        for gram in grams:
            weights.setdefault(gram, weight)
        if _HAS_DIGIT(token):
            whole_token = grams[0]
            weights[whole_token] = _CODE_WEIGHT
    return dict(sorted(weights.items()))


def legible_share(text: str, latin_only: bool) -> float:
    """How much of a text an embedder can read: not codes, numbers or a script that it lacks."""
    total = legible = 0
    for token, uses in token_counts(text).items():
        if not token[0].isalnum():
            continue
        size = uses * len(token) * (_LETTERS_IN_AN_IDEOGRAPH if is_unspaced(token) else 1)
        total += size
        is_foreign = latin_only and token[0] > _LAST_LATIN
        if not is_foreign and not _HAS_DIGIT(token):
            legible += size
    return legible / total if total else 0.0


def gram_postings(texts: Sequence[str]) -> Postings:
    """The texts that hold each gram."""
    if len(texts) >= _MANY_TEXTS:
        return _by_product(texts)
    held = [set(chain.from_iterable(map(_grams_in, fold(text).split()))) for text in texts]
    keys = np.fromiter(chain.from_iterable(held), np.int64)
    return Postings.from_pairs(keys, np.repeat(np.arange(len(texts)), [len(each) for each in held]))


@lru_cache(maxsize=1 << 16)
def _grams_in(piece: str) -> tuple[int, ...]:
    """No token spans a space, so a text's grams are those of its pieces."""
    its_tokens = _TOKEN.findall(piece)
    if len(its_tokens) == 1:
        return grams_of(its_tokens[0])
    return tuple(set(chain.from_iterable(map(grams_of, its_tokens))))


def _by_product(texts: Sequence[str]) -> Postings:
    """The matrix of texts by pieces, times that of pieces by grams."""
    import pyarrow as pa
    import pyarrow.compute as pc

    pieces = pc.ascii_split_whitespace(pa.array([fold(text) for text in texts], pa.large_string()))
    numbered = pieces.flatten().dictionary_encode()
    distinct = numbered.dictionary.to_pylist()
    piece_counts = pieces.value_lengths().to_pylist()
    texts_by_pieces = _flags(numbered.indices.to_numpy(), piece_counts, len(distinct))

    grams = [_grams_in(piece) for piece in distinct]
    all_grams = np.fromiter(chain.from_iterable(grams), np.int64)
    keys, columns = np.unique(all_grams, return_inverse=True)
    pieces_by_grams = _flags(columns.astype(np.int32), [len(each) for each in grams], len(keys))

    held = (texts_by_pieces @ pieces_by_grams).tocsc()
    return Postings(keys, held.indptr.astype(np.int64), held.indices.astype(np.int32, copy=False))


def _flags(columns: NDArray[np.int32], row_lengths: Sequence[int], width: int) -> Any:
    """A sparse matrix that is true at `columns`, which lists each row's in turn."""
    from scipy.sparse import csr_array

    # With 64-bit starts, SciPy would widen the columns too.
    index_type = np.int32 if len(columns) <= np.iinfo(np.int32).max else np.int64
    starts = np.cumsum([0, *row_lengths]).astype(index_type)
    return csr_array((np.ones(len(columns), bool), columns, starts), (len(row_lengths), width))
