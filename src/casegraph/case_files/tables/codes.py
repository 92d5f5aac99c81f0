"""Tells codes that are written in digits, such as versions and postcodes, from quantities."""

import re
from collections import Counter

from casegraph.case_files.tables.cells import fold
from casegraph.case_files.tables.numbers import parse_number

_NAMES_A_LABEL = re.compile(
    r"(\b(version|firmware|revision|rev|release|build|serial|code|id|phone|zip|postcode)"
    r"( (number|no\.?))?|\b(part|model|order) (number|no\.?)|版本号?|编号|型号|序列号)$"
)
# Columns are also named `appVersion`, `Affects Version/s` and `Custom field (Version)`.
_NAMES_VERSIONS = re.compile(r"(version|\bver)(s|/s)?(\.name|\))?$")
# A minor version seldom reaches 30, while the hundredths of a quantity mostly do.
_SHORT_VERSION = re.compile(r"[1-9]\d?\.(?P<minor>[12]?\d)")
_LONG_VERSION = re.compile(
    r"v\d+(\.\d+)*|\d+(\.\d+)+(\.(\d+|x)|-?(alpha|beta|rc)|-[a-z])[\w.-]*", re.I
)
_LETTERS_AND_DIGITS = re.compile(r"\d*[A-Za-z][\w-]*\d[A-Za-z]*|0x[\dA-Fa-f]+|\d+[A-Z]|\dxx")
_IDENTIFIER = re.compile(r"[A-Za-z][\w-]*")
_PHONE_NUMBER = re.compile(r"\+\d{7,}")
_LARGEST_STORED = 2**63 - 1
"""The stores hold whole numbers in 64 bits, with a sign."""
_STATUS_DIGITS = 3
"""From this width on, digits of one width look like statuses, as in 404 and 500."""


def names_a_label(name: object) -> bool:
    """Whether a value under this name labels something, rather than measures it."""
    return isinstance(name, str) and bool(_NAMES_A_LABEL.search(fold(name).replace("_", " ")))


class CodeSigns:
    """Gathers, one value at a time, the signs that a column with numbers in it holds codes."""

    def __init__(self, name: str) -> None:
        versions = _NAMES_VERSIONS.search(fold(name).replace("_", " "))
        self._named_as_label = names_a_label(name) or versions is not None
        self._numbers = 0
        self._digit_widths: Counter[int] = Counter()
        self._widest_padded = 0
        self._minor_widths: Counter[int] = Counter()
        self._minor_ends_in_zero = False
        self._respelt = False
        self._too_long = False
        self._words = 0
        self._word_shapes: Counter[str] = Counter()

    def add_number(self, text: str, count: int, *, typed: bool) -> None:
        """`typed` is for a number that the file holds as one, which has no spelling to lose."""
        self._numbers += count
        if text.isascii() and text.isdigit():
            self._digit_widths[len(text)] += count
            if len(text) > 1 and text.startswith("0"):
                self._widest_padded = max(self._widest_padded, len(text))
        if typed:
            return
        version = _SHORT_VERSION.fullmatch(text)
        if version:
            self._minor_widths[len(version["minor"])] += count
            if version["minor"] in ("10", "20"):
                self._minor_ends_in_zero = True
        if text.isdecimal() and int(text) > _LARGEST_STORED:
            self._too_long = True
        loses_spelling = self._named_as_label and str(parse_number(text, ".")) != text
        if loses_spelling or _PHONE_NUMBER.fullmatch(text):
            self._respelt = True

    def add_word(self, text: str, count: int) -> None:
        self._words += count
        if _LONG_VERSION.fullmatch(text):
            self._word_shapes["version"] += count
        elif _LETTERS_AND_DIGITS.fullmatch(text):
            self._word_shapes["code"] += count
        elif _IDENTIFIER.fullmatch(text):
            self._word_shapes["identifier"] += count

    @property
    def may_be_versions(self) -> bool:
        """Whether all numbers are like 2.9 and 2.10, which only the column's meaning settles."""
        return self._minor_ends_in_zero and self._minor_widths.total() == self._numbers

    @property
    def are_codes(self) -> bool:
        return self._numbers > 0 and (
            self._numbers_lose_something() or self._numbers_fit_only_some()
        )

    def _numbers_lose_something(self) -> bool:
        if self._respelt or self._too_long:
            return True
        if self._widest_padded and self._digit_widths.total() == self._numbers:
            # 05 beside 7 and 120 is only a padded quantity.
            return len(self._digit_widths) == 1 or self._widest_padded > len("05")
        # A program writes quantities with a fixed number of decimals, or with no zeros at the end.
        return self.may_be_versions and len(self._minor_widths) > 1

    def _numbers_fit_only_some(self) -> bool:
        if not self._words:
            return False
        if self._named_as_label:
            return True
        shapes = self._word_shapes
        if shapes.total() < self._words:
            return False
        if shapes["version"]:
            return True
        if self._digit_widths.total() < self._numbers:
            return False
        like_statuses = len(self._digit_widths) == 1 and min(self._digit_widths) >= _STATUS_DIGITS
        return shapes["code"] > 0 or like_statuses
