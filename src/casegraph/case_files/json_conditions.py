"""Conditions in JSON, where other programs leave numbers as text and markers as values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

from casegraph.case_files.tables.cells import CellError, ValueSet
from casegraph.case_files.tables.markers import is_marker, is_sure_marker
from casegraph.case_files.tables.numbers import parse_number
from casegraph.case_files.tables.profile import ColumnProfile
from casegraph.case_files.tables.readings import ColumnReading, as_number, counted, decimal_mark
from casegraph.case_files.tables.table import Record
from casegraph.errors import InvalidInputError

_IN_THE_FILE = Record("line", 0, ())
"""No message about a JSON condition names a place."""
_READINGS_HELD = 256
"""A condition's words repeat, so their readings are remembered. This many cover a usual
vocabulary, by judgement, and bound the memory where every value differs."""


def _is_oddly_spelt_number(text: str) -> bool:
    if text[:1].isalpha():
        return False
    number = parse_number(text, ".")
    if number is None:
        number = parse_number(text, ",")
    return number is not None and str(number) != text


class JsonCondition:
    """One condition of one scene. All of its values are added before any is read."""

    def __init__(self, name: str, decimal: str | None) -> None:
        self._decimal = decimal
        self._profile = ColumnProfile(name, ValueSet(()))
        """Of the values that are text."""
        self._typed_numbers = 0
        self._typed_booleans = 0
        self._oddly_spelt = False
        self._has_missing_tags = False
        self._readings: dict[str, Any] = {}

    def add(self, values: Sequence[Any]) -> None:
        """Takes many values at once, so that each distinct word is studied only once."""
        types = Counter(map(type, values))
        self._typed_numbers += types[int] + types[float]
        self._typed_booleans += types[bool]
        if types[str]:
            texts = Counter([value.strip() for value in values if isinstance(value, str)])
            for text, count in texts.items():
                self._profile.add(text or None, _IN_THE_FILE, count)
                self._oddly_spelt = self._oddly_spelt or _is_oddly_spelt_number(text)
        if types[list]:
            lists = [value for value in values if isinstance(value, list)]
            tags = {tag for tag in chain.from_iterable(lists) if isinstance(tag, str)}
            if any(map(is_sure_marker, tags)):
                self._has_missing_tags = True

    @property
    def needs_reading(self) -> bool:
        """False where `read` would give back every value as it is."""
        return bool(self._has_missing_tags or self._profile.markers or self._numbers)

    def read(self, value: Any) -> Any:
        """The value, or None if it is missing. A stray word among numbers is kept."""
        if isinstance(value, list):
            tags = [tag for tag in value if not is_sure_marker(tag)]
            return tags if tags or not value else None
        if not isinstance(value, str):
            return value
        if value in self._readings:
            return self._readings[value]
        reading = self._read_text(value)
        if len(self._readings) < _READINGS_HELD:
            self._readings[value] = reading
        return reading

    def notes(self) -> Iterable[str]:
        markers = self._profile.markers.items()
        missing = Counter({text: count for text, count in markers if self._is_missing(text)})
        if missing:
            yield f"read as missing: {counted(missing)}"
        if self._numbers:
            yield "numbers written as text are read as numbers"
        elif self._oddly_spelt and self._holds_quantities:
            yield "kept as text, since the decimal mark is unclear; --decimal says which it is"

    def _read_text(self, value: str) -> Any:
        text = value.strip()
        if self._is_missing(text):
            return None
        if self._numbers:
            with suppress(CellError):
                return self._numbers.read(text)
        return value

    def _is_missing(self, text: str) -> bool:
        if self._holds_quantities or self._holds_booleans:
            return is_marker(text)
        return self._profile.is_missing_among_words(text)

    @cached_property
    def _holds_booleans(self) -> bool:
        forms = self._profile.forms
        return self._typed_booleans + forms["boolean"] > 0 and not forms["word"]

    @cached_property
    def _holds_quantities(self) -> bool:
        profile = self._profile
        # Someone put quote marks around "2.10", and no value of the condition is without them.
        quoted_on_purpose = profile.code_signs.may_be_versions and not self._typed_numbers
        if profile.codes or quoted_on_purpose:
            return False
        numbers = self._typed_numbers + profile.numbers
        return numbers > 0 and numbers >= profile.non_numbers

    @cached_property
    def _numbers(self) -> ColumnReading | None:
        """None where text is kept. Recall reads "500" as a number, so that needs no change."""
        if not (self._holds_quantities and self._oddly_spelt):
            return None
        try:
            mark = self._decimal or decimal_mark(self._profile, None, point_is_usual=True)
        except InvalidInputError:
            return None
        return as_number(self._profile, mark)
