"""A large table's gram postings, in a quarter of the bytes.

A common gram has a bitmap. A rare one has a list of steps, a byte each, from row 0 to each of its
holders in turn. A byte under `SHORT_STEPS` moves that many rows and lands on a holder. A larger one
leaps a multiple of `SHORT_STEPS` rows, and lands on none.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs, Mask, Postings, Rows

SHORT_STEPS = 192
"""By judgement: most gaps then take one byte, and hardly any takes over three."""
_LEAPS = 256 - SHORT_STEPS
ROWS_MOVED = np.concatenate([np.arange(SHORT_STEPS), SHORT_STEPS * np.arange(1, _LEAPS + 1)])
"""By byte."""
_COMMON_FROM = 1 / 16
"""Of the rows. A bitmap is then under twice the size of a list, and several times as quick."""
_LEAST_ROWS_FOR_BITMAPS = 256
_ROWS_IN_A_WORD = 32
_BYTE_BITS = 8
_BITS_OF_BYTES = (np.arange(256) >> np.arange(_BYTE_BITS)[:, None] & 1).astype(np.float64)


@dataclass(frozen=True)
class PackedGrams:
    keys: NDArray[np.uint32]
    """In order. A gram's key is a CRC-32."""
    starts: NDArray[np.uint32]
    """Where each gram's steps start, and where the last end. A common gram has none."""
    steps: NDArray[np.uint8]
    common: Rows
    """In order, the places among `keys` of the grams that have `bitmaps`."""
    bitmaps: NDArray[np.uint32]

    @classmethod
    def of(cls, grams: Postings, size: int) -> Self:
        holders = np.diff(grams.starts)
        is_common = (holders >= _COMMON_FROM * size) & (size >= _LEAST_ROWS_FOR_BITMAPS)
        common = np.flatnonzero(is_common).astype(np.int32)
        rare_rows = grams.rows[np.repeat(~is_common, holders)]
        rare_starts = np.concatenate([[0], np.cumsum(holders * ~is_common)])
        steps, step_of_posting = _steps(rare_rows, rare_starts[:-1][~is_common])
        starts = step_of_posting[rare_starts].astype(np.uint32)
        bitmaps = _bitmaps(grams, common, size)
        return cls(grams.keys.astype(np.uint32), starts, steps, common, bitmaps)

    def total(self, keys: Longs, weights: Floats, size: int) -> Floats:
        """For each row, the sum of the weights of its keys, added in no particular order."""
        places = self.keys.searchsorted(keys.astype(np.uint32))
        is_held = places < len(self.keys)
        is_held[is_held] = self.keys[places[is_held]] == keys[is_held]
        places, weights = places[is_held], weights[is_held]
        starts, ends = self.starts[places], self.starts[places + 1]
        is_common = starts == ends
        bitmaps = self.bitmaps[self.common.searchsorted(places[is_common])]
        totals = _total_of_bitmaps(bitmaps, weights[is_common])[:size]

        lengths = (ends - starts)[~is_common].astype(np.int64)
        firsts = np.cumsum(lengths) - lengths
        at = np.arange(lengths.sum()) + np.repeat(starts[~is_common] - firsts, lengths)
        rows, is_holder = _walked(self.steps[at], lengths)
        gains = np.repeat(weights[~is_common], lengths) * is_holder
        return totals + np.bincount(rows, gains, size)

    def held_by(self, rows: Mask) -> Longs:
        """In order, the keys that any of these rows holds."""
        if rows.all():
            return self.keys.astype(np.int64)
        lengths = np.diff(self.starts).astype(np.int64)
        is_rare = lengths > 0
        reached, is_holder = _walked(self.steps, lengths[is_rare])
        is_held = np.zeros(len(self.keys), bool)
        firsts = self.starts[:-1][is_rare]
        is_held[is_rare] = np.logical_or.reduceat(rows[reached] & is_holder, firsts)
        is_held[self.common] = (self.bitmaps & _bitmap(np.flatnonzero(rows), len(rows))).any(axis=1)
        return self.keys[is_held].astype(np.int64)


def _steps(rows: Rows, firsts: Longs) -> tuple[NDArray[np.uint8], Longs]:
    """Of lists that lie end to end. With them, where each row's steps start, and the last end."""
    gaps = np.diff(rows, prepend=np.int32(0))
    gaps[firsts] = rows[firsts]
    far = np.flatnonzero(gaps >= SHORT_STEPS)
    longest_leaps, last_leap = np.divmod(gaps[far] // SHORT_STEPS - 1, _LEAPS)
    lengths = np.ones(len(rows) + 1, np.int64)
    lengths[0] = 0
    lengths[far + 1] += longest_leaps + 1
    starts = np.cumsum(lengths)
    steps = np.full(starts[-1], SHORT_STEPS + _LEAPS - 1, np.uint8)
    steps[starts[far]] = SHORT_STEPS + last_leap
    steps[starts[1:] - 1] = gaps % SHORT_STEPS
    return steps, starts


def _walked(steps: NDArray[np.uint8], lengths: Longs) -> tuple[Longs, Mask]:
    """For lists that lie end to end, the row that each step reaches, and whether it is a holder."""
    moves = ROWS_MOVED.take(steps)
    reached = np.cumsum(moves)
    firsts = np.cumsum(lengths) - lengths
    reached -= np.repeat(reached[firsts] - moves[firsts], lengths)
    return reached, steps < SHORT_STEPS


def _bitmaps(grams: Postings, common: Rows, size: int) -> NDArray[np.uint32]:
    bitmaps = np.zeros((len(common), math.ceil(size / _ROWS_IN_A_WORD)), np.uint32)
    for number, gram in enumerate(common):
        bitmaps[number] = _bitmap(grams.rows[grams.starts[gram] : grams.starts[gram + 1]], size)
    return bitmaps


def _bitmap(rows: Rows | Longs, size: int) -> NDArray[np.uint32]:
    bits = np.zeros(math.ceil(size / _ROWS_IN_A_WORD) * _ROWS_IN_A_WORD, bool)
    bits[rows] = True
    return np.packbits(bits, bitorder="little").view("<u4")


def _total_of_bitmaps(bitmaps: NDArray[np.uint32], weights: Floats) -> Floats:
    """Eight at a time: a row's eight bits make a byte, whose total is looked up."""
    totals = np.zeros(bitmaps.shape[1] * _ROWS_IN_A_WORD)
    for first in range(0, len(bitmaps), _BYTE_BITS):
        group = slice(first, first + _BYTE_BITS)
        bits = np.unpackbits(bitmaps[group].view(np.uint8), axis=1, bitorder="little")
        shifts = np.arange(len(bits), dtype=np.uint64)[:, None]
        bytes_ = np.bitwise_or.reduce(bits.view(np.uint64) << shifts).view(np.uint8)
        totals += (weights[group] @ _BITS_OF_BYTES[: len(bits)]).take(bytes_)
    return totals
