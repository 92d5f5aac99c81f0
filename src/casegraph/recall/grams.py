"""The keyword side of a text: whole words, their character trigrams, and pairs of CJK characters."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count, pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from casegraph.recall.terms import fold

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark off words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:(?<=\d)\.\d{_LETTER}*)*|\S")
is_unspaced = re.compile(f"[{_UNSPACED}]").match
_HAS_DIGIT = re.compile(r"\d").search
_LAST_LATIN = "\u024f"

_PUNCTUATION_WEIGHT = 0.25
_CODE_WEIGHT = 4.0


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
        for gram in grams:
            weights.setdefault(gram, 1.0 if token[0].isalnum() or is_unspaced(token) else _PUNCTUATION_WEIGHT)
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


def gram_pairs(texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Every distinct (gram, text) pair, ordered by gram and then by the text's position."""
    vocabulary: dict[str, int] = {}
    fresh = count()
    per_text = [[*map(vocabulary.setdefault, set(tokens(text)), fresh)] for text in texts]
    used = np.fromiter(chain.from_iterable(per_text), np.int64)
    rows = np.repeat(np.arange(len(texts)), [len(found) for found in per_text])

    per_token = [grams_of(token) for token in vocabulary]
    flat = np.fromiter(chain.from_iterable(per_token), np.uint64)
    lengths = np.array([len(grams) for grams in per_token], np.int64)
    token = np.searchsorted(np.fromiter(vocabulary.values(), np.int64), used)
    sizes = lengths[token]
    first = (np.cumsum(lengths) - lengths)[token]
    picks = np.repeat(first - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

    pairs = flat[picks] << np.uint64(32) | np.repeat(rows, sizes).astype(np.uint64)
    pairs.sort()
    pairs = pairs[np.r_[True, pairs[1:] != pairs[:-1]]] if len(pairs) else pairs
    return (pairs >> np.uint64(32)).astype(np.int64), pairs.astype(np.uint32).astype(np.int32)
