"""What reading a file gives back."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """One case, fact or question as the file gives it.

    Each problem is a column's or a field's name, and a message. Any problem makes a bad row.
    """

    place: str
    fields: dict[str, Any]
    problems: tuple[tuple[str, str], ...] = ()
    vector: bytes = b""
    """That of its text, if the file gives one: little-endian float32, of length one."""


def given_row(number: int, fields: Any) -> Row:
    """A row that a caller passed in place of a file. Nothing about it has been checked."""
    return Row(f"row {number}", fields)


def unreadable_row(place: str, why: str) -> Row:
    """A row whose fault lies in no one column."""
    return Row(place, {}, (("row", why),))


@dataclass(frozen=True)
class ColumnReport:
    """How one column of a table is read."""

    name: str
    role: str
    kind: str
    filled: int
    missing: int
    examples: tuple[str, ...]
    note: str = ""
