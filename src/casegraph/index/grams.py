"""A text's keywords, as grams: whole words, their trigrams, and pairs of CJK characters."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np

from casegraph.core.lazy import lazy_property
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
_ASCII_TOKEN = re.compile(r"[a-z0-9]+(?:(?<=[0-9])\.[0-9][a-z0-9]*)*|\S")
"""What `_TOKEN` comes to in folded ASCII, which it reads twice as fast."""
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
_LONG_TEXT = 10_000
"""Characters. By judgement: from here, reading a text again costs milliseconds."""
_MOST_KEPT_CHARACTERS = 10_000_000
"""Of long texts, whose tokens and grams then take about 100 MB."""
_MANY_TEXTS = 3000
"""By judgement: from here a sparse product saves more time than importing its libraries takes."""


def tokens(text: str) -> list[str]:
    """Words, runs of an unspaced script, and single marks. `V2.10` is one word."""
    return _tokens_of_folded(fold(text))


def token_counts(text: str) -> Mapping[str, int]:
    """In the order of their first use."""
    return _keywords_of(text).token_counts


def weighted_grams(text: str) -> Mapping[int, float]:
    """A question's grams. Marks count little, and a code such as `V2.10` counts most as a whole."""
    return _keywords_of(text).weighted_grams


def text_grams(text: str) -> Collection[int]:
    """In no order. A long text's are shared with its other readers."""
    if len(text) >= _LONG_TEXT:
        return weighted_grams(text).keys()
    return set(chain.from_iterable(map(_grams_in, fold(text).split())))


@contextmanager
def reading_long_texts_once() -> Iterator[None]:
    """For work that goes over the same texts many times. What is kept goes when the block ends."""
    outer = _kept.set(_KeptKeywords())
    try:
        yield
    finally:
        _kept.reset(outer)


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
    held = [text_grams(text) for text in texts]
    keys = np.fromiter(chain.from_iterable(held), np.int64)
    return Postings.from_pairs(keys, np.repeat(np.arange(len(texts)), [len(each) for each in held]))


class _Keywords:
    """One text's. Each is worked out when it is first needed."""

    def __init__(self, text: str) -> None:
        self._text = text

    @lazy_property
    def token_counts(self) -> Mapping[str, int]:
        return Counter(tokens(self._text))

    @lazy_property
    def weighted_grams(self) -> Mapping[int, float]:
        weights: dict[int, float] = {}
        for token in self.token_counts:
            grams = grams_of(token)
            weight = 1.0 if token[0].isalnum() or is_unspaced(token) else _PUNCTUATION_WEIGHT
            for gram in grams:
                weights.setdefault(gram, weight)
            if _HAS_DIGIT(token):
                whole_token = grams[0]
                weights[whole_token] = _CODE_WEIGHT
        return {gram: weights[gram] for gram in sorted(weights)}


_recent_keywords = lru_cache(maxsize=_TEXTS_REMEMBERED)(_Keywords)


class _KeptKeywords:
    """Of the first texts that fit. Keeping the latest would be no use to work that goes round."""

    def __init__(self) -> None:
        self._by_text: dict[str, _Keywords] = {}
        self._room = _MOST_KEPT_CHARACTERS

    def of(self, text: str) -> _Keywords:
        if text not in self._by_text and len(text) <= self._room:
            self._room -= len(text)
            self._by_text[text] = _Keywords(text)
        return self._by_text.get(text) or _recent_keywords(text)


_kept: ContextVar[_KeptKeywords | None] = ContextVar("kept_keywords", default=None)


def _keywords_of(text: str) -> _Keywords:
    kept = _kept.get()
    return kept.of(text) if kept and len(text) >= _LONG_TEXT else _recent_keywords(text)


def _tokens_of_folded(text: str) -> list[str]:
    return (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text)


@lru_cache(maxsize=1 << 16)
def _grams_in(piece: str) -> tuple[int, ...]:
    """No token spans a space, so a text's grams are those of its pieces."""
    its_tokens = _tokens_of_folded(piece)
    if len(its_tokens) == 1:
        return grams_of(its_tokens[0])
    return tuple(set(chain.from_iterable(map(grams_of, its_tokens))))


def _by_product(texts: Sequence[str]) -> Postings:
    """The matrix of texts by pieces, times that of pieces by tokens, and of tokens by grams."""
    import pyarrow as pa
    import pyarrow.compute as pc

    folded = pa.array([fold(text) for text in texts], pa.large_string())
    texts_by_pieces, pieces = _flags(pc.ascii_split_whitespace(folded))
    of_pieces = [_tokens_of_folded(piece) for piece in pieces.to_pylist()]
    pieces_by_tokens, all_tokens = _flags(pa.array(of_pieces, pa.large_list(pa.large_string())))
    of_tokens = [grams_of(token) for token in all_tokens.to_pylist()]
    tokens_by_grams, grams = _flags(pa.array(of_tokens, pa.large_list(pa.int64())))

    keys = grams.to_numpy()
    in_order = keys.argsort()
    held = (texts_by_pieces @ pieces_by_tokens @ tokens_by_grams[:, in_order]).tocsc()
    rows = held.indices.astype(np.int32, copy=False)
    return Postings(keys[in_order], held.indptr.astype(np.int64), rows)


def _flags(lists: Any) -> tuple[Any, Any]:
    """Of an Arrow array of lists: a sparse matrix of which holds which item, and the items."""
    from scipy.sparse import csr_array

    numbered = lists.flatten().dictionary_encode()
    items, columns = numbered.dictionary, numbered.indices.to_numpy()
    # With 64-bit starts, SciPy would widen the columns too.
    index_type = np.int32 if len(columns) <= np.iinfo(np.int32).max else np.int64
    starts = lists.offsets.to_numpy().astype(index_type)
    flags = csr_array((np.ones(len(columns), bool), columns, starts), (len(lists), len(items)))
    return flags, items
