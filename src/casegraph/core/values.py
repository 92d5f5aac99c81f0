"""The values that every store can hold, and their limits."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializeAsAny,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
)

# Limits, chosen by judgement: far above real incidents, and within what every store holds.
# Those of texts are in characters.
MAX_ID = 256
MAX_NAME = 200
MAX_CAUSE = 1_000
MAX_TEXT = 1_000_000
MAX_WORD = 10_000
MAX_CONDITIONS = 5_000
MAX_TAGS = 10_000
MAX_NESTING = 32
MAX_DECISIONS = 2_000
MAX_EPISODE_BYTES = 32_000_000
MAX_MAGNITUDE = 1e100
"""Sums of the squares of such numbers still fit in a float."""
_INT64 = range(-(2**63), 2**63)

PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAIN = frozenset({str, int, float, bool, list, dict})

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


def in_utc(moment: datetime) -> datetime:
    """A time without a zone is UTC, so that every machine reads it alike."""
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


def given_time(value: Any) -> Any:
    """Left to itself, pydantic would read 20260521 as seconds since 1970."""
    if isinstance(value, date):
        return value
    try:
        return datetime.fromisoformat(value.strip())
    except (ValueError, AttributeError):
        raise ValueError(
            "must be a datetime, or ISO 8601 text such as 2026-05-21T08:22:00Z"
        ) from None


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta.resolution


def is_number(value: object) -> bool:
    """Python takes a boolean for an integer, and this does not."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def several(given: Any) -> Any:
    """Where names are expected, one text is one name, and not a list of its letters."""
    return [given] if isinstance(given, str) else given


def present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def plain(value: Any) -> Any:
    """NumPy values, decimals, dates, tuples and sets as the JSON values that they stand for."""
    if type(value) in _PLAIN:
        return value
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value


def checked_scalar(value: Any) -> Any:
    return _within_limits(plain(value))


def _within_limits(value: Any) -> Any:
    if isinstance(value, str):
        if len(value) > MAX_WORD:
            raise ValueError(f"is longer than {MAX_WORD:,} characters")
    elif isinstance(value, int):
        if not _INT64.start <= value < _INT64.stop:
            raise ValueError("is an integer beyond 64 bits; pass it as text")
    elif not isinstance(value, float):
        raise ValueError(f"must be a number, a word or a boolean, not {type(value).__name__}")
    elif not abs(value) <= MAX_MAGNITUDE:
        raise ValueError(f"must be a finite number within ±{MAX_MAGNITUDE:g}")
    return value


def known_conditions(given: Any) -> dict[str, Any]:
    """The conditions that have a value. None, NaN and blank text mean unknown, and are left out."""
    if not isinstance(given, Mapping):
        raise ValueError("must map names to values, such as {'load': 0.65}")
    known: dict[str, Any] = {}
    for name, raw in given.items():
        value = plain(raw)
        try:
            if isinstance(value, str):
                if value.strip():
                    known[name] = _within_limits(value)
            elif isinstance(value, (float, int)):
                if value == value:  # Only NaN is not.
                    known[name] = _within_limits(value)
            elif isinstance(value, list):
                if len(value) > MAX_TAGS:
                    raise ValueError(f"has more than {MAX_TAGS:,} tags")
                known[name] = [checked_scalar(tag) for tag in value]
            elif isinstance(value, Mapping):
                raise ValueError("is a nested map; flatten it, or put it in metadata")
            elif value is not None:
                known[name] = checked_scalar(value)
        except ValueError as error:
            raise ValueError(f"{str(name)[:MAX_NAME]!r} {error}") from None
    return known


def json_value(given: Any, depth: int = 0) -> Any:
    """A copy that JSON holds unchanged."""
    if depth > MAX_NESTING:
        raise ValueError(f"is nested more than {MAX_NESTING} deep")
    value = plain(given)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("has a key that is not text")
        return {key: json_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [json_value(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds NaN or infinity, which JSON cannot; use null")
    if isinstance(value, int) and abs(value) > MAX_MAGNITUDE:
        raise ValueError(f"holds an integer beyond ±{MAX_MAGNITUDE:g}; pass it as text")
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"holds a {type(value).__name__}, which is not a JSON value")


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID, pattern=PRINTABLE)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=PRINTABLE)]
CauseName = Annotated[str, Field(min_length=1, max_length=MAX_CAUSE)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Time = Annotated[datetime, AfterValidator(in_utc)]
Weight = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]

Scalar = StrictBool | StrictInt | StrictFloat | StrictStr
ConditionValue = Scalar | list[Scalar]
# Writing a value by its own type is four times as quick as trying each that it may have.
Conditions = Annotated[dict[Name, SerializeAsAny[ConditionValue]], Field(max_length=MAX_CONDITIONS)]

# Stored records are read without these slower checks, which they passed when they were written.
GivenTime = Annotated[Time, BeforeValidator(given_time)]
GivenScalar = Annotated[Scalar, BeforeValidator(checked_scalar)]
GivenConditions = Annotated[Conditions, BeforeValidator(known_conditions)]
GivenMetadata = Annotated[dict[str, Any], BeforeValidator(json_value)]
