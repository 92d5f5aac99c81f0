"""A table's columns as times, numbers or labels."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from casegraph.case_files.tables.cells import CellError, clean, shown, text_of
from casegraph.case_files.tables.numbers import parse_number
from casegraph.case_files.tables.times import ORDERS, TimeReader
from casegraph.core.postings import Floats, Longs
from casegraph.errors import InvalidInputError

_GAP = re.compile(r"[-+]?(nan|inf|infinity|∞)|#?n/?a|null|none|nil|undefined|[-–—?]+|", re.I)
_TRUTHS = {"true": 1.0, "false": 0.0}
_WITH_A_UNIT = re.compile(r"[-+$€£]?\s?\d[\d.,]*\s[^\d\s]{1,6}|\d+[.,]\d+[^\d\s]{1,6}")
_CELLS_SAMPLED = 200
"""Enough to tell the decimal mark. By judgement."""
_MICROSECONDS_IN = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
_LATEST_US = 7.3e15
"""The year 2200. The coarsest unit that keeps the times before it is theirs."""
_DAYS_OF_A_SPREADSHEET = (30_000, 70_000)
"""From 1982 to 2091, as a spreadsheet counts days."""
_WRITE_TIMES = "Write times as 2024-05-01T08:22:00Z, or as seconds or milliseconds since 1970."


class Labels(NamedTuple):
    texts: list[str]
    """Each distinct cell, trimmed. An empty cell is ""."""
    codes: Longs
    """By row, a place in `texts`."""


def labels_in(column: pa.ChunkedArray) -> Labels:
    if pa.types.is_null(column.type):
        return Labels([""], np.zeros(len(column), np.int64))
    encoded = column.dictionary_encode().combine_chunks()
    cells = map(clean, encoded.dictionary.to_pylist())
    texts = ["" if cell is None else text_of(cell) for cell in cells]
    codes = encoded.indices.cast(pa.int64()).fill_null(len(texts))
    return Labels([*texts, ""], codes.to_numpy())


def is_text(column: pa.ChunkedArray) -> bool:
    kind = column.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return not (is_number or pa.types.is_boolean(kind) or pa.types.is_null(kind))


def decimal_mark(columns: Iterable[pa.ChunkedArray]) -> str:
    """The mark that alone reads more of the cells. It is the point where none tells."""
    votes = Counter({".": 0, ",": 0})
    for column in filter(is_text, columns):
        for text in map(str, column[:_CELLS_SAMPLED].to_pylist()):
            marks = [mark for mark in ".," if parse_number(text, mark) is not None]
            if len(marks) == 1:
                votes.update(marks)
        if votes.total() >= _CELLS_SAMPLED:
            break
    return max(votes, key=votes.__getitem__)


def numbers_in(name: str, column: pa.ChunkedArray, decimal: str) -> Floats | None:
    """With NaN for gaps. None if the column holds words."""
    if pa.types.is_temporal(column.type):
        return None
    if decimal == "." or not is_text(column):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
    texts, codes = labels_in(column)
    numbers = [_number(text, decimal) for text in texts]
    values = np.array(numbers, float)[codes]
    is_word = np.array([number is None for number in numbers])[codes]
    if not is_word.any():
        return values
    row = int(is_word.argmax())
    word = texts[codes[row]]
    if is_word.sum() > np.isfinite(values).sum() and not _WITH_A_UNIT.fullmatch(word):
        return None
    raise InvalidInputError(
        f"{shown(word)} in column {name!r}, row {row + 1} of the data, is not a number. "
        "Write it with no unit, or leave the cell empty."
    )


def times_in(name: str, column: pa.ChunkedArray, decimal: str) -> Longs:
    """In microseconds. A time with no zone is in UTC."""
    try:
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            moments = column.cast(pa.timestamp("us", "UTC"), safe=False)
            return _checked(moments.cast(pa.int64()).to_numpy())
        if not is_text(column):
            return epoch_times(column.cast(pa.float64(), safe=False).to_numpy())
        texts, codes = labels_in(column)
        used, places = np.unique(codes, return_inverse=True)
        return _written_times([texts[code] for code in used], decimal)[places]
    except InvalidInputError as error:
        raise InvalidInputError(f"column {name!r}: {error}") from error


def epoch_times(numbers: Floats) -> Longs:
    """Counts since 1970, in whichever unit their size shows."""
    if not len(numbers):
        return np.zeros(0, np.int64)
    latest = np.abs(numbers).max()
    first_day, last_day = _DAYS_OF_A_SPREADSHEET
    if first_day < numbers.min() and latest < last_day:
        raise InvalidInputError(f"{latest:g} may count a spreadsheet's days. {_WRITE_TIMES}")
    units = (unit for unit in _MICROSECONDS_IN.values() if latest * unit < _LATEST_US)
    return _checked(np.rint(numbers * next(units, 1.0)))


def _checked(microseconds: Floats | Longs) -> Longs:
    if not (np.abs(microseconds) < _LATEST_US).all():
        raise InvalidInputError(f"a time is missing or out of range. {_WRITE_TIMES}")
    return microseconds.astype(np.int64)


def _written_times(texts: list[str], decimal: str) -> Longs:
    if "" in texts:
        raise InvalidInputError("a row has no time. Delete it if it holds units or totals.")
    counts = [parse_number(text, decimal) for text in texts]
    if None not in counts:
        return epoch_times(np.array(counts, float))
    readings = set()
    unread = ""
    for order in ORDERS:
        reader = TimeReader(order, None)
        moments = []
        for text in texts:
            try:
                moments.append(reader.read(text).timestamp())
            except CellError:
                unread = text
                break
        else:
            readings.add(tuple(moments))
    if not readings:
        raise InvalidInputError(f"{shown(unread)} is not a date with a time. {_WRITE_TIMES}")
    if len(readings) > 1:
        raise InvalidInputError(
            f"{shown(texts[0])} can be read with the day or the month first. {_WRITE_TIMES}"
        )
    return _checked(np.rint(np.array(readings.pop()) * _MICROSECONDS_IN["seconds"]))


def _number(text: str, decimal: str) -> float | None:
    if _GAP.fullmatch(text):
        return np.nan
    number = parse_number(text, decimal)
    return _TRUTHS.get(text.lower()) if number is None else float(number)
