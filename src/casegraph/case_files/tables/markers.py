"""The ways in which people and programs write that a value is missing."""

import re
from typing import Any

# Spreadsheets translate their errors, as in #WERT! and #¡VALOR!, and show ### in a narrow column.
_SPREADSHEET_ERRORS = (
    r"#[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я/0_. ]+[!?]|#(N/[ABD]|NV|Н/Д|GETTING_DATA)|#{3,}"
    r"|(?i:#(n/a|div/0!|value!|ref!|name\?|num!|null!))"
)
_NEVER_WORDS = r"(?i:[-–—]+|\?+|n/a|n\.a\.?|nan|<na>|null|\(null\)|\\n)"
_MAYBE_WORDS = (
    r"(?i:[-–—?*_.]+|na|nat|n/?d|nil|none|unknown|unk|missing|tbd|no data"
    r"|not (available|applicable|known|recorded))"
)

# Nearly every cell is tested, so each test is one match.
_SPREADSHEET_ERROR = re.compile(_SPREADSHEET_ERRORS)
_SURE_MARKER = re.compile(f"{_NEVER_WORDS}|{_SPREADSHEET_ERRORS}")
_MARKER = re.compile(f"{_MAYBE_WORDS}|{_NEVER_WORDS}|{_SPREADSHEET_ERRORS}")


def is_spreadsheet_error(cell: Any) -> bool:
    return isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell) is not None


def is_sure_marker(cell: Any) -> bool:
    """Whether this means missing even among words, where `NA` may be a region."""
    return isinstance(cell, str) and _SURE_MARKER.fullmatch(cell) is not None


def is_marker(cell: Any) -> bool:
    """Whether this means missing among numbers, booleans or times."""
    return isinstance(cell, str) and _MARKER.fullmatch(cell) is not None
