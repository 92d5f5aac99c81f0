"""The `value` column of a table of facts, where each cell has a type of its own."""

import math
import re
from collections import Counter
from datetime import datetime
from typing import Any

from casegraph.case_files.json_objects import fault_in, parse_json
from casegraph.case_files.tables.cells import CellError, boolean_of, shown, text_of
from casegraph.case_files.tables.codes import names_a_label
from casegraph.case_files.tables.markers import is_marker
from casegraph.case_files.tables.numbers import parse_number
from casegraph.case_files.tables.readings import counted

_ZERO_PADDED = re.compile(r"0\d+")
# Phone numbers, list marks, addresses, dotted versions and long ids: numbers only where a unit says so.
_CODE = re.compile(r"\+[\d ]{7,}|\(.*\)|.*-|\d+\.|\d+(\.\d+){2,}|\d{16,}|\d+[eE]\d+|0\d.*")
_JSON = re.compile(r"""\{\s*["}]|\[\s*(["'\[{\]]|(-?\d[\d.eE+-]*|true|false|null)\s*(,|\]$))""")
_MAX_EXAMPLES = 5


def is_number(cell: Any, predicate: Any, unit: Any) -> bool:
    """Whether this is text that spells a quantity, rather than a label made of digits."""
    if not isinstance(cell, str) or _ZERO_PADDED.fullmatch(cell):
        return False
    if parse_number(cell, ".") is None and parse_number(cell, ",") is None:
        return False
    return unit is not None or not (_CODE.fullmatch(cell) or names_a_label(predicate))


def number_of(cell: Any, decimal: str) -> int | float:
    is_typed = isinstance(cell, int | float) and not isinstance(cell, bool)
    number: int | float | None = cell if is_typed else parse_number(text_of(cell), decimal)
    if number is None and parse_number(text_of(cell), "," if decimal == "." else ".") is not None:
        raise CellError(
            f"{shown(cell)} does not use the decimal mark {decimal!r}. Fix it, or check --decimal."
        )
    if number is None or not math.isfinite(number):
        raise CellError(f"{shown(cell)} is not a finite number.")
    return number


class ValueReader:
    """Remembers each reading that a user might not expect, for the notes."""

    def __init__(self, decimal: str) -> None:
        self._decimal = decimal
        self._respelt: dict[str, str] = {}
        self._markers: Counter[str] = Counter()

    def read(self, cell: Any, predicate: Any, unit: Any) -> Any:
        if is_number(cell, predicate, unit):
            return self._number(cell, unit)
        if isinstance(cell, str):
            return self._text(cell)
        if isinstance(cell, int | float) and not isinstance(cell, bool):
            if unit is None and names_a_label(predicate):
                return text_of(cell)
            return number_of(cell, self._decimal)
        if isinstance(cell, datetime):
            return text_of(cell).replace(" ", "T")
        return cell if isinstance(cell, bool | list | dict) else text_of(cell)

    def notes(self) -> list[str]:
        notes = []
        if self._respelt:
            listed = ", ".join(f"{cell!r} as {number}" for cell, number in self._respelt.items())
            notes.append(
                f'read as numbers, for example {listed}; quote marks in the cell, as in "2.10", keep text'
            )
        if self._markers:
            notes.append(f"kept as words, unless listed in --na: {counted(self._markers)}")
        return notes

    def _number(self, cell: str, unit: Any) -> int | float:
        number = number_of(cell.rstrip("%％ ") if unit in ("%", "percent") else cell, self._decimal)
        either_way = len({parse_number(cell, mark) for mark in ".,"} - {None}) == 2
        doubtful = (
            either_way
            or cell.endswith("%")
            or (unit is None and str(number) != cell.replace(",", "."))
        )
        if doubtful and str(number) != cell and len(self._respelt) < _MAX_EXAMPLES:
            self._respelt[cell] = str(number)
        return number

    def _text(self, cell: str) -> Any:
        if (boolean := boolean_of(cell)) is not None:
            return boolean
        if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1]:
            return cell[1:-1]
        if _JSON.match(cell) and cell[-1] in "]}":
            return json_in(cell)
        if is_marker(cell):
            self._markers[cell] += 1
        return cell


def json_in(cell: str) -> Any:
    try:
        value = parse_json(cell)
    except CellError as error:
        raise CellError(
            f"{shown(cell)} {error} Fix it, or put quote marks around it if it is text."
        ) from error
    if fault := fault_in(value):
        raise CellError(f"{shown(cell)} {fault}")
    return value
