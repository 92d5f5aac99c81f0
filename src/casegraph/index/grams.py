"""The keyword side of a text: whole words, their character trigrams, and pairs of CJK characters."""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count, pairwise
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Postings
from casegraph.core.terms import fold

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark off words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:(?<=\d)\.\d{_LETTER}*)*|\S")
is_unspaced = re.compile(f"[{_UNSPACED}]").match
_HAS_DIGIT = re.compile(r"\d").search
_LAST_LATIN = "\u024f"

_PUNCTUATION_WEIGHT = 0.25
_CODE_WEIGHT = 4.0
_MANY_TEXTS = 3000


def tokens(text: str) -> list[str]:
    """Words, runs of an unspaced script, and single marks. A dot between digits stays inside its word."""
    return _TOKEN.findall(fold(text))


@lru_cache(maxsize=1 << 16)
def grams_of(token: str) -> tuple[int, ...]:
    """The keys of a token's grams. The first stands for the whole token."""
    if is_unspaced(token):
        pieces = [*token, *map("".join, pairwise(token))]
    elif token[0].isalnum():
        padded = f" {token} "
        pieces = [padded, *(padded[start : start + 3] for start in range(len(token)))]
    else:
        pieces = [token]
    return tuple(dict.fromkeys(crc32(piece.encode()) for piece in pieces))


def weighted_grams(text: str) -> dict[int, float]:
    """A question's grams. Marks count little, and a code such as `V2.10` counts most as a whole."""
    weights: dict[int, float] = {}
    for token in dict.fromkeys(tokens(text)):
        grams = grams_of(token)
        weight = 1.0 if token[0].isalnum() or is_unspaced(token) else _PUNCTUATION_WEIGHT
        for gram in grams:
            weights.setdefault(gram, weight)
        if _HAS_DIGIT(token):
            weights[grams[0]] = _CODE_WEIGHT
    return dict(sorted(weights.items()))


def legible_share(text: str, latin_only: bool) -> float:
    """How much of a text an embedder can be trusted with: not codes, numbers or a script that it cannot read."""
    total = legible = 0
    for token in tokens(text):
        if token[0].isalnum():
            # One ideograph says about as much as three letters.
            size = len(token) * (3 if is_unspaced(token) else 1)
            total += size
            if not _HAS_DIGIT(token) and not (latin_only and token[0] > _LAST_LATIN):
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
    return tuple(set(chain.from_iterable(map(grams_of, _TOKEN.findall(piece)))))


def _by_product(texts: Sequence[str]) -> Postings:
    """Texts by pieces, times pieces by grams. SciPy is slow to import, so few texts do without it."""
    from scipy.sparse import csr_array

    def matrix(columns: NDArray[np.int32], lengths: Sequence[int], width: int) -> Any:
        starts = np.cumsum([0, *lengths]).astype(np.int32 if len(columns) < 2**31 else np.int64)
        return csr_array((np.ones(len(columns), bool), columns, starts), (len(lengths), width))

    vocabulary: dict[str, int] = defaultdict(count().__next__)
    used, lengths = array("i"), []
    for text in texts:
        lengths.append(len(pieces := fold(text).split()))
        used.extend(map(vocabulary.__getitem__, pieces))
    grams = [*map(_grams_in, vocabulary)]
    keys, columns = np.unique(
        np.fromiter(chain.from_iterable(grams), np.int64), return_inverse=True
    )
    by_piece = matrix(columns.astype(np.int32), [len(each) for each in grams], len(keys))
    held = (matrix(np.asarray(used, np.int32), lengths, len(grams)) @ by_piece).tocsc()
    return Postings(keys, held.indptr.astype(np.int64), held.indices.astype(np.int32, copy=False))
