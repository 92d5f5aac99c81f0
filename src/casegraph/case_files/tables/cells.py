"""Single cells: their plain form and their text."""

import json
import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from casegraph.case_files.tables.numbers import parse_number

_PADDING = " \t\r\n\x00\x1a\xa0\u200b\u202f\u3000\ufeff"
"""White space, NUL, the end-of-file mark of DOS, invisible spaces and the byte-order mark."""
_LARGEST_IN_DIGITS = 1e16
"""From here on Python writes a float with an exponent, as its last digits mean nothing."""
_SHOWN_LENGTH = 40
"""By judgement."""


class CellError(Exception):
    """A value cannot be read. It makes its row bad, and the message says what to do."""


@dataclass(frozen=True)
class Unreadable:
    """A cell whose value the file does not hold. It matters only if its column is used."""

    reason: str


def clean(cell: Any) -> Any:
    """The form that all formats share: trimmed NFC text, plain numbers, and None if empty."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip(_PADDING).replace("\r\n", "\n")) or None
    if isinstance(cell, float):
        return None if math.isnan(cell) else cell
    if isinstance(cell, Decimal):
        return int(cell) if cell == cell.to_integral_value() else float(cell)
    if isinstance(cell, list):
        return [item for item in map(clean, cell) if item is not None] or None
    if isinstance(cell, bytes):
        try:
            return clean(cell.decode())
        except UnicodeDecodeError:
            return Unreadable("holds binary data, not text. Leave the column out.")
    return cell


def scalar_kind(cells: Iterable[Any]) -> type | None:
    """The one plain type of all the filled cells, if they have one. Then equal cells are alike.

    Among mixed types, 1 would pass for 1.0 and for True.
    """
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) > 1 or not kinds <= {str, int, float, bool}:
        return None
    return kinds.pop() if kinds else str


def text_of(cell: Any) -> str:
    """A cell as a CSV export would spell it, so that the number 12.0 is '12'."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_IN_DIGITS:
        return str(int(cell))
    if isinstance(cell, datetime) and cell.tzinfo is None and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, list):
        return "; ".join(map(text_of, cell))
    if isinstance(cell, dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def boolean_of(cell: Any) -> bool | None:
    if isinstance(cell, str) and len(cell) <= len("false"):
        return {"true": True, "false": False}.get(cell.lower())
    return cell if isinstance(cell, bool) else None


def fold(text: str) -> str:
    """Text without letter case, and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def shown(cell: Any) -> str:
    """A cell, short enough for a message."""
    text = text_of(cell)
    return repr(text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "...")


class ValueSet:
    """Values that a user listed. Letter case and padding do not count, and -999 matches -999.0."""

    def __init__(self, values: Iterable[str]) -> None:
        self._words = {fold(value) for value in values}
        self._numbers = {parse_number(word, ".") for word in self._words} - {None}

    def __bool__(self) -> bool:
        return bool(self._words)

    def __contains__(self, cell: object) -> bool:
        if not self._words:
            return False
        if isinstance(cell, bool | date):
            return text_of(cell) in self._words
        if isinstance(cell, str):
            return fold(cell) in self._words or (bool(self._numbers) and self._holds_number(cell))
        if isinstance(cell, int | float):
            return cell in self._numbers or text_of(cell) in self._words
        return False

    def _holds_number(self, text: str) -> bool:
        number = parse_number(text, ".")
        if number is None:
            number = parse_number(text, ",")
        return number in self._numbers
