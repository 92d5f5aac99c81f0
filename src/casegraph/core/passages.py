"""Cuts a long text into overlapping passages, so that any part of it can be matched.

Each passage has a stored vector, so the cuts are part of the format: the constants cannot change.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from string import ascii_letters
from typing import NamedTuple

_PIECE = re.compile(r"[A-Za-z]{1,10}|[0-9]{1,3}|\S")
"""About one token of an embedding model, counted without the model."""
_LETTERS_IN_A_PIECE = 10
_LETTERS_AND_SPACE = f"{ascii_letters} ".encode()
_LONGEST_WHOLE = 200
"""Pieces. The default model reads 256 tokens, and a rare word takes several."""
_STRIDE = 72
_OVERLAP = 24
"""Pieces. A passage is a few sentences, and a sentence of usual length is whole in one of them."""
MAX_PASSAGES = 128
"""Of one text, which bounds its cost. Beyond some 9,000 pieces, the passages grow instead."""
_FLOAT_BYTES = 4

_TEXTS_REMEMBERED = 16
"""By judgement. Storing and indexing a step cuts each long text of its episode several times."""
_WORD_WITH_A_DIGIT = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[0-9][0-9A-Za-z]*+")
_REPEATED_IN_A_LOG = 0.5
"""By judgement: the least share of its characters that are in lines of a kind seen before."""
_MOST_OVERHANG = 200
"""Characters. A line of usual length is read whole, even where a passage's edge cuts it."""


class _Line(NamedTuple):
    start: int
    end: int
    first_of_kind: int
    """The start of the first line of its kind, which may be itself."""


def passages_of(text: str) -> list[str]:
    """None for a text that is short enough to be matched whole."""
    if len(text) <= _LONGEST_WHOLE or _most_pieces(text) <= _LONGEST_WHOLE:
        return []
    return [text[start:end] for start, end in _cuts(text)]


def _most_pieces(text: str) -> int:
    """Far quicker than counting. Any other character is at most a piece, and starts one more."""
    others = len(text.encode(errors="replace").translate(None, _LETTERS_AND_SPACE))
    return 1 + text.count(" ") + 2 * others + len(text) // _LETTERS_IN_A_PIECE


def passages_to_embed(text: str) -> list[str]:
    """What stands for each passage before the embedder. Of prose, that is the passage.

    A log repeats a few lines with other numbers, which an embedder reads slowly and cannot tell
    apart. There a passage is stood for by its lines that are the first of their kind. If it has
    none, it is stood for by the first line of the kind that it starts in.
    """
    passages = passages_of(text)
    if not passages:
        return []
    lines = _lines_of(text)
    repeated = sum(line.end - line.start for line in lines if line.first_of_kind != line.start)
    if repeated < _REPEATED_IN_A_LOG * len(text):
        return passages
    starts = [line.start for line in lines]
    stand_ins = []
    for start, end in _cuts(text):
        own = lines[bisect_right(starts, start) - 1 : bisect_left(starts, end)]
        new = "".join(
            text[max(line.start, start - _MOST_OVERHANG) : min(line.end, end + _MOST_OVERHANG)]
            for line in own
            if line.first_of_kind == line.start
        )
        model = lines[bisect_left(starts, own[0].first_of_kind)]
        stand_ins.append(new.strip() or text[model.start : model.end].strip())
    return stand_ins


@lru_cache(maxsize=_TEXTS_REMEMBERED)
def _cuts(text: str) -> tuple[tuple[int, int], ...]:
    """The start and the end of each passage."""
    starts = [piece.start() for piece in _PIECE.finditer(text)]
    if len(starts) <= _LONGEST_WHOLE:
        return ()
    count = min(math.ceil((len(starts) - _OVERLAP) / _STRIDE), MAX_PASSAGES)
    stride = math.ceil((len(starts) - _OVERLAP) / count)
    cuts = []
    for first in range(0, len(starts) - _OVERLAP, stride):
        after = first + stride + _OVERLAP
        cuts.append((starts[first], starts[after] if after < len(starts) else len(text)))
    return tuple(cuts)


def _lines_of(text: str) -> list[_Line]:
    """Lines are of one kind if they differ only in words that hold a digit."""
    firsts: dict[str, int] = {}
    lines = []
    start = 0
    for line in text.splitlines(keepends=True):
        kind = _WORD_WITH_A_DIGIT.sub("0", line.strip())
        lines.append(_Line(start, start + len(line), firsts.setdefault(kind, start)))
        start += len(line)
    return lines


def vectors_by_text(texts: Sequence[str], vectors: bytes, fingerprint: str) -> list[bytes]:
    """An episode's stored vectors, as each text's own followed by those of its passages.

    If it was stored before there were passages, a text's own vector stands for each of them.
    """
    if not texts:
        return []
    counts = [1 + len(passages_of(text)) for text in texts]
    size = len(vectors) // len(texts)
    # A fingerprint ends in the vectors' width and a token.
    is_one_each = fingerprint.rpartition("/")[0].endswith(f"/{size // _FLOAT_BYTES}")
    if is_one_each:
        return [vectors[at * size : (at + 1) * size] * count for at, count in enumerate(counts)]
    size = len(vectors) // sum(counts)
    return [vectors[start * size : end * size] for start, end in pairwise([0, *accumulate(counts)])]
