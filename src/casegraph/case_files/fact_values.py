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
from casegraph.case_files.tables.numbers import is_number_with_either_mark, parse_number
from casegraph.case_files.tables.readings import counted, number_in

_ZERO_PADDED = re.compile(r"0\d+")
# These are numbers only where a unit says so.
_CODE = re.compile(
    r"\+[\d ]{7,}"  # a phone number
    r"|\(.*\)|.*-|\d+\."  # a list mark: (1), 1- or 1.
    r"|\d+(\.\d+){2,}"  # an address or a dotted version
    r"|\d{16,}|\d+[eE]\d+|0\d.*"  # an id: long, like 12E4, or padded
)
# The start of an object or an array. Prose such as "[see manual]" does not match.
_JSON = re.compile(r"""\{\s*["}]|\[\s*(["'\[{\]]|(-?\d[\d.eE+-]*|true|false|null)\s*(,|\]$))""")
_MAX_EXAMPLES = 5
"""In a note. By judgement."""


def is_number(cell: Any, predicate: Any, unit: Any) -> bool:
    """Whether this is text that spells a quantity, rather than a label made of digits."""
    if not isinstance(cell, str) or _ZERO_PADDED.fullmatch(cell):
        return False
    if not is_number_with_either_mark(cell):
        return False
    return unit is not None or not (_CODE.fullmatch(cell) or names_a_label(predicate))


def number_of(cell: Any, decimal: str) -> int | float:
    number = number_in(cell, decimal)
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
                f"read as numbers, for example {listed}; "
                'quote marks in the cell, as in "2.10", keep text'
            )
        if self._markers:
            notes.append(f"kept as words, unless listed in --na: {counted(self._markers)}")
        return notes

    def _number(self, cell: str, unit: Any) -> int | float:
        # Where the unit is percent, 65% is 65 of them and not 0.65.
        digits = cell.rstrip("%％ ") if unit in ("%", "percent") else cell
        number = number_of(digits, self._decimal)
        if len(self._respelt) < _MAX_EXAMPLES and _may_surprise(cell, number, unit):
            self._respelt[cell] = str(number)
        return number

    def _text(self, cell: str) -> Any:
        boolean = boolean_of(cell)
        if boolean is not None:
            return boolean
        is_quoted = cell.startswith('"') and cell.endswith('"') and cell.count('"') == 2
        if is_quoted:
            return cell.strip('"')
        if _JSON.match(cell) and cell.endswith(("]", "}")):
            return json_in(cell)
        if is_marker(cell):
            self._markers[cell] += 1
        return cell


def _may_surprise(cell: str, number: int | float, unit: Any) -> bool:
    if str(number) == cell:
        return False
    readings = {parse_number(cell, "."), parse_number(cell, ",")} - {None}
    if len(readings) > 1 or cell.endswith("%"):
        return True
    return unit is None and str(number) != cell.replace(",", ".")


def json_in(cell: str) -> Any:
    try:
        value = parse_json(cell)
    except CellError as error:
        raise CellError(
            f"{shown(cell)} {error} Fix it, or put quote marks around it if it is text."
        ) from error
    fault = fault_in(value)
    if fault:
        raise CellError(f"{shown(cell)} {fault}")
    return value
