"""Whether facts agree, though their units or their wordings differ."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from casegraph.core.values import is_number
from casegraph.facts.models import DOCUMENT, Claim
from casegraph.facts.units import converted
from casegraph.facts.wordings import gist

C = TypeVar("C", bound=Claim)
_ROUNDING = 1e-11
"""The relative error that a conversion can leave."""
_WRITTEN_QUANTITY = re.compile(r"(-?\d{1,18}(?:\.\d{1,18})?) ?([^\d\s.,]\S{0,19})")


class Quantity(NamedTuple):
    number: float
    unit: str


def quantity_of(claim: Claim) -> Quantity | None:
    """From a number with a unit, or from a text such as `2 GiB`."""
    if claim.unit:
        return Quantity(claim.value, claim.unit) if is_number(claim.value) else None
    written = _WRITTEN_QUANTITY.fullmatch(claim.value) if isinstance(claim.value, str) else None
    if written is None:
        return None
    number, unit = written.groups()
    return Quantity(float(number) if "." in number else int(number), unit)


def comparable(claims: Sequence[C]) -> list[C]:
    """The claims in one unit where they convert, and with one wording for near-duplicates."""
    if len(claims) == 1:
        return list(claims)
    return _in_one_wording(_in_one_unit(claims))


def agree(one: Claim, other: Claim) -> bool:
    first, second = comparable([one, other])
    return (first.answer, first.unit) == (second.answer, second.unit)


def _in_one_unit(claims: Sequence[C]) -> list[C]:
    quantities = [quantity_of(claim) for claim in claims]
    known = [quantity for quantity in quantities if quantity]
    if not known:
        return list(claims)
    unit = known[0].unit
    numbers = [converted(*quantity, unit) if quantity else None for quantity in quantities]
    if sum(number is not None for number in numbers) < len(known):
        return list(claims)
    exact = [quantity.number for quantity in known if quantity.unit == unit]
    results = []
    for claim, quantity, number in zip(claims, quantities, numbers, strict=True):
        if quantity is None or number is None:
            results.append(claim)
            continue
        if quantity.unit != unit:
            close = (each for each in exact if math.isclose(each, number, rel_tol=_ROUNDING))
            number = next(close, number)
        results.append(claim.model_copy(update={"value": number, "unit": unit}))
    return results


def _in_one_wording(claims: Sequence[C]) -> list[C]:
    first_wordings: dict[tuple[str, ...], str] = {}
    results = []
    for claim in claims:
        key = None if claim.kind == DOCUMENT else gist(claim.value)
        wording = first_wordings.setdefault(key, claim.value) if key else claim.value
        is_own = wording is claim.value
        results.append(claim if is_own else claim.model_copy(update={"value": wording}))
    return results
