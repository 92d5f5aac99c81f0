"""The ways in which people and programs write that a value is missing."""

import re
from typing import Any

# Spreadsheets translate their errors, as in #WERT! and #¡VALOR!, and show ### in a narrow column.
_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[A-ZÀ-ÞА-Я][A-ZÀ-ÞА-Я/0_. ]+[!?]|#(N/[ABD]|NV|Н/Д|GETTING_DATA)|#{3,}"
    r"|(?i:#(n/a|div/0!|value!|ref!|name\?|num!|null!))"
)
_NEVER_A_WORD = re.compile(r"[-–—]+|\?+|n/a|n\.a\.?|nan|<na>|null|\(null\)|\\n", re.IGNORECASE)
_MAYBE_A_WORD = re.compile(
    r"[-–—?*_.]+|na|nat|n/?d|nil|none|unknown|unk|missing|tbd|no data"
    r"|not (available|applicable|known|recorded)",
    re.IGNORECASE,
)


def is_spreadsheet_error(cell: Any) -> bool:
    return isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell) is not None


def is_sure_marker(cell: Any) -> bool:
    """Whether this means missing even among words, where `NA` may be a region."""
    if not isinstance(cell, str):
        return False
    return _NEVER_A_WORD.fullmatch(cell) is not None or is_spreadsheet_error(cell)


def is_marker(cell: Any) -> bool:
    """Whether this means missing among numbers, booleans or times."""
    if not isinstance(cell, str):
        return False
    return _MAYBE_A_WORD.fullmatch(cell) is not None or is_sure_marker(cell)
