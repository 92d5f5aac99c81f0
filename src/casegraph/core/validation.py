"""Turns a caller's fields into a model, or into an error that names the field."""

import re
from collections.abc import Mapping
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from casegraph.errors import InvalidInputError, did_you_mean


class Model(BaseModel):
    """Plain immutable data."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )


M = TypeVar("M", bound=BaseModel)


class FieldError(InvalidInputError):
    """Invalid input that can be traced to fields. `faults` pairs each field with what is wrong with it."""

    def __init__(self, faults: list[tuple[str, str]]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return "; ".join(
            f"{field}: {message}" if field else message for field, message in self.faults
        )


def field_error(model: type[BaseModel], error: ValidationError) -> FieldError:
    faults = []
    for fault in error.errors(include_url=False)[:5]:
        field = ".".join(str(step)[:60] for step in fault["loc"] if step != "[key]")
        if fault["type"] == "extra_forbidden":
            known = _fields_at(model, fault["loc"][:-1])
            hint = did_you_mean(str(fault["loc"][-1]), known) or (
                f" Use {', '.join(known)}." if len(known) < 6 else ""
            )
            message = f"is not a known field.{hint if known else ''}"
        elif fault["type"] == "literal_error" and isinstance(fault["input"], str):
            choices = re.findall("'(.*?)'", fault["ctx"]["expected"])
            message = (
                f"must be {fault['ctx']['expected']}.{did_you_mean(fault['input'][:60], choices)}"
            )
        elif fault["type"] == "string_pattern_mismatch":
            printable = "x1f" in fault["ctx"]["pattern"]
            message = (
                "must not hold control characters"
                if printable
                else "may hold only letters, digits, _ . and -"
            )
        elif fault["type"] == "string_unicode":
            message = "holds a lone surrogate, which is not valid Unicode"
        else:
            message = fault["msg"].removeprefix("Value error, ")
        faults.append((field, message))
    return FieldError(faults)


def _fields_at(model: Any, place: tuple[int | str, ...]) -> list[str]:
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
    try:
        return model.model_validate(
            {name: value for name, value in fields.items() if value is not None}
        )
    except ValidationError as error:
        raise field_error(model, error) from None
