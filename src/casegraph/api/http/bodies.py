"""Request bodies, made from the Python API's own signatures so that the two cannot drift apart."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, create_model, model_validator

from casegraph.core.validation import Model

MAX_K = 1000
"""The most results in one answer. By judgement: more is a job for the export."""
K = Annotated[int, Field(ge=1, le=MAX_K)]
Row = dict[str, Any]
"""Never a string, which the Python API would take for the path of a file."""
REQUIRED = ...
"""In place of a default, as pydantic spells it."""


class Form(Model):
    model_config = ConfigDict(defer_build=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}

    def given(self) -> dict[str, Any]:
        """The fields that were sent. The method's own defaults stand for the rest."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def form(name: str, method: Callable[..., Any], *, omit: Collection[str] = (), **more: Any) -> Any:
    """A body with the method's parameters. Each of `more` is a field's type and its default."""
    hints = get_type_hints(method)
    _self, *parameters = inspect.signature(method).parameters.values()
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.name in omit or parameter.kind is parameter.VAR_KEYWORD:
            continue
        default = REQUIRED if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = (hints[parameter.name], default)
    fields.update(more)
    return create_model(name, __base__=Form, **fields)
