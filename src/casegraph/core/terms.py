"""How values are compared: a condition as a number or a set of terms, an action by its name."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from casegraph.core.actions.asides import has_asides
from casegraph.core.actions.normal_form import begins_with_an_order, normal_form
from casegraph.core.values import ConditionValue, Scalar

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{0,17}[1-9]|\.0)?")
"""A number as a program prints it, with no needless zero. 64 bits take up to 19 digits."""
_DECIMAL = re.compile(r"[-+]?([0-9]{1,50}\.?[0-9]{0,50}|\.[0-9]{1,50})([eE][-+]?0*[0-4]?[0-9])?")
"""Any spelling of one. Up to 50 digits and an exponent under 50 stay within `MAX_MAGNITUDE`."""
_PERCENTAGE = re.compile(r"([-+]?[0-9]{1,18}(?:\.[0-9]{1,18})?) ?%")
EXACT_IN_A_FLOAT = 2**53
_LONGEST_REDUCED = 300
"""Characters of an action. A longer one is a report, which nobody words twice."""
_ACTIONS_REMEMBERED = 16_384

_reduced = lru_cache(maxsize=_ACTIONS_REMEMBERED)(normal_form)


class Reading(NamedTuple):
    """A word or boolean is a set of one term.

    An integer that is too long for a float has its digits as a term too.
    """

    number: float | None
    terms: tuple[str, ...]


def read(value: ConditionValue) -> Reading:
    # Most values are such, and an incident may have thousands.
    if type(value) is float and abs(value) < EXACT_IN_A_FLOAT:
        return Reading(value, ())
    if isinstance(value, list):
        return Reading(None, tuple(sorted({term(tag) for tag in value})))
    number = as_number(value)
    if number is None:
        return Reading(None, (term(value),))
    return Reading(number, (term(value),) if abs(number) >= EXACT_IN_A_FLOAT else ())


def as_number(value: Scalar) -> float | None:
    """Labels arrive as text, so "500" and "98%" are numbers. "007" and "2.10" stay words."""
    if isinstance(value, str):
        percentage = _PERCENTAGE.fullmatch(value)
        if percentage:
            # In floats, 1.1 / 100 is not 0.011.
            return float(Decimal(percentage[1]) / 100)
        return float(value) if _NUMBER.fullmatch(value) else None
    return None if isinstance(value, bool) else float(value)


def written_percentage(value: Any) -> float | None:
    """97 for "97%", and None for all that is no percentage."""
    percentage = _PERCENTAGE.fullmatch(value) if isinstance(value, str) else None
    return float(percentage[1]) if percentage else None


def spelled_number(value: Any) -> Any:
    """Any decimal spelling as its number, and anything else unchanged."""
    if isinstance(value, str) and as_number(value) is None and _DECIMAL.fullmatch(value.strip()):
        return float(value)
    return value


def term(value: Scalar) -> str:
    if isinstance(value, str):
        return " ".join(fold(value).split())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower()


def action_name(text: str) -> str:
    """The same for all wordings of one action. Segments hold it: see `SEGMENT_FORMAT`."""
    plain = plain_wording(text)
    return plain if len(plain) > _LONGEST_REDUCED else _reduced(plain)


def is_padded(text: str) -> bool:
    """Whether the wording of an action also tells when, why or with what result it was done."""
    plain = plain_wording(text)
    return len(plain) > _LONGEST_REDUCED or has_asides(plain)


def is_imperative(text: str) -> bool:
    return begins_with_an_order(plain_wording(text))


def plain_wording(text: str) -> str:
    """The same for texts that differ only in case, spacing or a final full stop."""
    return " ".join(fold(text).split()).rstrip(".")


def fold(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()
