"""The objects in JSON Lines, or in one JSON array."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from casegraph.case_files.results import Row, unreadable_row
from casegraph.case_files.tables.cells import CellError
from casegraph.case_files.tables.text_file import MAX_LINE, TOO_LONG, TextFile
from casegraph.errors import InvalidInputError

MAX_DEPTH = 100
"""By judgement: deeper than any real record, and far from Python's limit on recursion."""
_BATCH_CHARACTERS = 50_000
"""By judgement: a hundred or so usual rows, and a large row makes a batch of its own."""
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep."
_OPENS_A_DOCUMENT = re.compile(r"\[\s*(\{|\]?$)|\{$")
_ENDS_BY_OPENING_A_VALUE = re.compile(r'": ?[\[{]$')
_SURROGATE = re.compile("[\ud800-\udfff]")
_HALF_A_PAIR = "holds half of a surrogate pair (\\ud800 to \\udfff), which is not a character."
_USE_JSON_LINES = (
    "Write one object a line (JSON Lines): jq -c '.[]' does that to an array, "
    "and jq -c . to indented objects."
)


class JsonObjects:
    """Each object is a row, untouched. `key` is one that such objects have, for messages."""

    def __init__(self, file: TextFile, key: str) -> None:
        self._file = file
        self._key = key
        self._document = _load_document(file) if _opens_a_document(file.first_line()) else None

    @cached_property
    def total(self) -> int:
        return sum(1 for _ in self._lines()) if self._document is None else len(self._document)

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(self.batches())

    def batches(self) -> Iterator[list[Row]]:
        """The rows, some at a time. Doing one step for many rows is quicker than taking turns."""
        if self._document is not None:
            yield self._document_rows
            return
        batch = []
        characters = 0
        for number, line in self._lines():
            batch.append(self._row_of_line(f"line {number}", line))
            characters += len(line or "")
            if characters >= _BATCH_CHARACTERS:
                yield batch
                batch = []
                characters = 0
        yield batch

    @cached_property
    def _document_rows(self) -> list[Row]:
        items = enumerate(self._document or (), 1)
        return [self._row(f"item {number}", item, inspect=True) for number, item in items]

    def _row_of_line(self, place: str, line: str | None) -> Row:
        try:
            value = parse_json(line)
        except CellError as error:
            return unreadable_row(place, str(error))
        return self._row(place, value, inspect=_may_hold_a_fault(line or ""))

    def _lines(self) -> Iterator[tuple[int, str | None]]:
        """Those that are not blank, with their numbers."""
        for number, line in enumerate(self._file.lines(), 1):
            if line is None or line.strip():
                yield number, line

    def _row(self, place: str, value: Any, *, inspect: bool) -> Row:
        fault = fault_in(value) if inspect else None
        if fault:
            return unreadable_row(place, fault)
        if not isinstance(value, dict):
            return unreadable_row(place, f'is not a JSON object such as {{"{self._key}": "..."}}.')
        return Row(place, value)


class _RepeatedKey(str):
    """Stands in for an object that has this key twice, so that only its item of an array is bad."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | _RepeatedKey:
    found = dict(pairs)
    if len(found) == len(pairs):
        return found
    [(commonest_key, _)] = Counter(key for key, _ in pairs).most_common(1)
    return _RepeatedKey(commonest_key)


def _object_of_a_line(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise CellError(fault_in(_object(pairs)))
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
_LINE_DECODER = json.JSONDecoder(object_pairs_hook=_object_of_a_line)


def _may_hold_a_fault(line: str) -> bool:
    """Walking a value costs more than parsing it, and few lines need that."""
    return "\\u" in line or line.count("{") + line.count("[") >= MAX_DEPTH


def parse_json(line: str | None) -> Any:
    if line is None:
        raise CellError(TOO_LONG)
    try:
        return _LINE_DECODER.decode(line.strip())
    except json.JSONDecodeError as error:
        why = error.msg.removesuffix(" at")
        raise CellError(f"is not JSON: {why} at character {error.pos + 1}.") from error
    except RecursionError as error:
        raise CellError(_TOO_DEEP) from error
    except ValueError as error:
        raise CellError("holds a number with too many digits.") from error


def _opens_a_document(first_line: str) -> bool:
    """A first line that is not one whole object opens an array, an indented object or pages."""
    if _OPENS_A_DOCUMENT.match(first_line):
        return True
    try:
        _, end = _DECODER.raw_decode(first_line)
    except (ValueError, RecursionError):
        return _ENDS_BY_OPENING_A_VALUE.search(first_line) is not None
    return first_line[end:].lstrip().startswith("{")


def _items_in(text: str) -> Iterator[Any]:
    """An API's pages are often saved one after the other, each a whole array or object."""
    position = len(text) - len(text.lstrip())
    while position < len(text):
        document, position = _DECODER.raw_decode(text, position)
        yield from document if isinstance(document, list) else [document]
        while position < len(text) and text[position].isspace():
            position += 1


def _load_document(file: TextFile) -> list[Any] | None:
    """The items of a file of arrays or indented objects; None if it is JSON Lines after all."""
    lines = []
    size = 0
    for line in file.lines():
        size += len(line or "")
        if line is None or size > MAX_LINE:
            raise InvalidInputError(
                f"a single JSON document may be 64 MB at most. {_USE_JSON_LINES}"
            )
        lines.append(line)
    try:
        return list(_items_in("".join(lines)))
    except json.JSONDecodeError as error:
        # JSON Lines whose first line is damaged: the next two still start objects of their own.
        goes_on_by_lines = any(line.startswith('{"') for line in lines[1:3])
        if goes_on_by_lines and file.first_line() != "[":
            return None
        raise InvalidInputError(
            f"line {error.lineno} is not JSON: {error.msg}. {_USE_JSON_LINES}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise InvalidInputError(
            f"the JSON is nested too deeply or holds too long a number. {_USE_JSON_LINES}"
        ) from error


def fault_in(value: Any) -> str | None:
    """What makes a parsed value unusable. It is walked a level at a time, without recursion."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, _RepeatedKey):
                return f"has the key {str(item)!r} twice in one object. Keep one."
            if isinstance(item, str):
                if not item.isascii() and _SURROGATE.search(item):
                    return _HALF_A_PAIR
            elif isinstance(item, dict):
                inner += (*item, *item.values())
            elif isinstance(item, list):
                inner += item
        if not inner:
            return None
        level = inner
    return _TOO_DEEP
