"""Groups texts that differ only in their numbers, so that each group is searched once.

A text's shape has 0 for every digit and for every letter of a hexadecimal id. Texts of one shape
are equally long, so what a pattern finds in one of them lies at the same place in all the others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from casegraph.core.postings import Longs
from casegraph.telemetry.logs.columns import Flags, first_rows, flags, holding, lengths

Bytes = NDArray[np.uint8]

_SLAB_BYTES = 1 << 17
"""Measured: the masks of this many bytes stay in the processor's cache."""
_WORD_REACH = 3
"""So many letters from a to f next to another letter are part of a word, as in "mariadb"."""
_LOWER_CASE_BIT = 0x20
_NON_BREAKING_SPACE = "[\u00a0\u2007\u202f]"


class Span(NamedTuple):
    """Where something lies in the texts of each shape, in bytes."""

    start: Longs
    end: Longs


class Matches(NamedTuple):
    """What a pattern found in each shape."""

    found: Flags
    spans: dict[str, Span]
    groups: dict[str, pa.Array]
    """As the shape's sample spells them, or null."""


@dataclass(frozen=True)
class Shaped:
    """Texts, as stretches of one buffer, in the buffer's order."""

    data: pa.Buffer
    starts: Longs
    shapes: Longs
    """The number of each text's shape."""
    samples: pa.Array
    """One text of each shape."""

    @classmethod
    def of(cls, texts: pa.Array) -> "Shaped":
        offsets = _offsets(texts)
        return cls._between(texts.buffers()[2] or pa.py_buffer(b""), offsets[:-1], offsets[1:])

    @classmethod
    def of_lines(cls, block: bytes) -> "Shaped":
        """The block is valid UTF-8, and ends with a line feed. Empty lines are left out."""
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        starts = np.append(0, ends[:-1] + 1)
        is_filled = ends > starts
        return cls._between(pa.py_buffer(block), starts[is_filled], ends[is_filled])

    @classmethod
    def _between(cls, data: pa.Buffer, starts: Longs, ends: Longs) -> "Shaped":
        zeroed = pa.py_buffer(_zeroed(np.frombuffer(data, np.uint8)))
        encoded = _stretches(zeroed, starts, ends).dictionary_encode()
        shapes = encoded.indices.to_numpy().astype(np.int64)
        firsts = first_rows(shapes, len(encoded.dictionary))
        return cls(data, starts, shapes, _stretches(data, starts[firsts], ends[firsts]))

    def __len__(self) -> int:
        return len(self.starts)

    def texts(self) -> pa.Array:
        return self.pieces(Span(np.zeros(len(self.samples), np.int64), lengths(self.samples)))

    def with_plain_spaces(self) -> "Shaped":
        """Web pages turn spaces into non-breaking ones, and Java writes one before AM and PM."""
        if not holding(self.samples, _NON_BREAKING_SPACE).any():
            return self
        return Shaped.of(pc.replace_substring_regex(self.texts(), _NON_BREAKING_SPACE, " "))

    def pieces(self, span: Span) -> pa.Array:
        """That part of every text."""
        starts = self.starts + span.start[self.shapes]
        return _stretches(self.data, starts, self.starts + span.end[self.shapes])

    def after(self, skipped: Longs) -> "Shaped":
        """The texts without so many bytes at the start of each shape."""
        offsets = _offsets(self.samples)
        samples = _stretches(self.samples.buffers()[2], offsets[:-1] + skipped, offsets[1:])
        return Shaped(self.data, self.starts + skipped[self.shapes], self.shapes, samples)

    def only(self, wanted: Flags) -> "Shaped":
        """The texts of the flagged shapes."""
        rows = wanted[self.shapes]
        renumbered = np.cumsum(wanted) - 1
        samples = self.samples.filter(wanted)
        return Shaped(self.data, self.starts[rows], renumbered[self.shapes[rows]], samples)

    def match(self, pattern: str) -> Matches:
        """The pattern's groups must follow one another from the text's start, without gaps."""
        found = pc.extract_regex(self.samples, pattern)
        groups = dict(zip([field.name for field in found.type], found.flatten(), strict=True))
        spans, start = {}, np.zeros(len(found), np.int64)
        for name, group in groups.items():
            spans[name] = Span(start, start + lengths(group))
            start = spans[name].end
        return Matches(flags(found.is_valid()), spans, groups)


def _offsets(texts: pa.Array) -> Longs:
    if not len(texts):
        return np.zeros(1, np.int64)
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets.astype(np.int64)


def _stretches(data: pa.Buffer, starts: Longs, ends: Longs) -> pa.Array:
    """Sees the buffer as stretches and the gaps between them, in turn, and takes the former."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2] = starts
    offsets[2::2] = ends
    both = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), data)
    return both.take(np.arange(1, len(both), 2))


def _zeroed(data: Bytes) -> Bytes:
    zeroed = np.empty_like(data)
    margin = 2 * _WORD_REACH
    for start in range(0, len(data), _SLAB_BYTES):
        lead = min(start, margin)
        slab = data[start - lead : start + _SLAB_BYTES + margin]
        excess = (slab - np.uint8(ord("0"))) * _in_numbers(slab).view(np.uint8)
        zeroed[start : start + _SLAB_BYTES] = (slab - excess)[lead : lead + _SLAB_BYTES]
    return zeroed


def _in_numbers(text: Bytes) -> Flags:
    """Flags digits, and runs of four or more hexadecimal digits that are no part of a word."""
    is_digit = _within(text, "0", "9")
    is_a_to_f = _within(text, "a", "f")
    in_word = _within(text | np.uint8(_LOWER_CASE_BIT), "a", "z") ^ is_a_to_f
    for _ in range(_WORD_REACH):
        in_word[1:-1] |= (in_word[:-2] | in_word[2:]) & is_a_to_f[1:-1]
    is_hex = (is_digit | is_a_to_f) & ~in_word
    begins_two = is_hex[:-1] & is_hex[1:]
    begins_four = begins_two[:-2] & begins_two[2:]
    in_numbers = is_digit
    for place in range(4):
        in_numbers[place : place + len(begins_four)] |= begins_four
    # A percent escape stands for a character, which may be the = before a secret.
    is_no_escape = text != ord("%")
    in_numbers[1:] &= is_no_escape[:-1]
    in_numbers[2:] &= is_no_escape[:-2]
    return in_numbers


def _within(text: Bytes, first: str, last: str) -> Flags:
    """Bytes below the first wrap around, so one comparison tests both ends."""
    return text - np.uint8(ord(first)) <= ord(last) - ord(first)
