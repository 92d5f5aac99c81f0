"""What reading a file gives back."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """One case as the file gives it. Each problem is a column or field name and a message; any makes a bad row."""

    place: str
    fields: dict[str, Any]
    problems: tuple[tuple[str, str], ...] = ()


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
