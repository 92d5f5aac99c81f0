"""Turns a caller's fields into a model, or into an error that names the field."""

import re
from collections.abc import Mapping
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from casegraph.errors import InvalidInputError, did_you_mean

# By judgement, these keep a message to a few lines.
_MOST_FAULTS = 5
_MOST_FIELDS_LISTED = 5
_LONGEST_QUOTED = 60


class Model(BaseModel):
    """Plain immutable data."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )


M = TypeVar("M", bound=BaseModel)


class FieldError(InvalidInputError):
    """Invalid input. `faults` pairs each field with what is wrong with it."""

    def __init__(self, faults: list[tuple[str, str]]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return "; ".join(
            f"{field}: {message}" if field else message for field, message in self.faults
        )


def field_error(model: type[BaseModel], error: ValidationError) -> FieldError:
    faults = error.errors(include_url=False)[:_MOST_FAULTS]
    return FieldError([(_field_of(fault), _message(model, fault)) for fault in faults])


def _field_of(fault: ErrorDetails) -> str:
    return ".".join(str(step)[:_LONGEST_QUOTED] for step in fault["loc"] if step != "[key]")


def _message(model: type[BaseModel], fault: ErrorDetails) -> str:
    match fault["type"]:
        case "extra_forbidden":
            *parents, name = fault["loc"]
            return f"is not a known field.{_advice(str(name), _fields_at(model, parents))}"
        case "literal_error" if isinstance(fault["input"], str):
            expected = fault["ctx"]["expected"]
            choices = re.findall("'(.*?)'", expected)
            return f"must be {expected}.{did_you_mean(fault['input'][:_LONGEST_QUOTED], choices)}"
        case "string_pattern_mismatch" if r"\x1f" in fault["ctx"]["pattern"]:
            return "must not hold control characters"
        case "string_pattern_mismatch":
            return "may hold only letters, digits, _ . and -"
        case "string_unicode":
            return "holds a lone surrogate, which is not valid Unicode"
        case _:
            return fault["msg"].removeprefix("Value error, ")


def _advice(unknown: str, known: list[str]) -> str:
    suggestion = did_you_mean(unknown, known)
    if not suggestion and 0 < len(known) <= _MOST_FIELDS_LISTED:
        return f" Use {', '.join(known)}."
    return suggestion


def _fields_at(model: Any, place: list[int | str]) -> list[str]:
    for step in place:
        field = getattr(model, "model_fields", {}).get(step)
        model = field.annotation if field else None
        if get_origin(model) is UnionType:
            model = get_args(model)[0]
    return list(getattr(model, "model_fields", ()))


def checked(model: type[M], fields: Mapping[str, Any]) -> M:
    """Validate `fields`. One that is None counts as not given."""
    if not isinstance(fields, Mapping):
        raise FieldError(
            [("", f"expected an object with named fields, not {type(fields).__name__}")]
        )
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise field_error(model, error) from None
