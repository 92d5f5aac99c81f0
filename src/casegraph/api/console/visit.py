"""What a screen is given, and what it may answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple

from starlette.datastructures import ImmutableMultiDict
from starlette.responses import Response

from casegraph.api.caller import Caller
from casegraph.errors import InvalidInputError
from casegraph.memory import Memory


class Upload(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class Visit:
    """One request of someone who has signed in."""

    who: Caller
    fields: ImmutableMultiDict[str, str]
    """The query's parameters, then the form's."""
    uploads: list[Upload]
    csrf: str
    is_private: bool
    """In `casegraph console`, whose visitor has the stores' own settings and no stored token."""

    @property
    def memory(self) -> Memory:
        return self.who.memory

    def optional(self, name: str) -> str | None:
        """None for a field that is absent or blank."""
        return self.fields.get(name, "").strip() or None

    def required(self, name: str) -> str:
        value = self.optional(name)
        if value is None:
            raise InvalidInputError(f"Fill in the {name.replace('_', ' ')}.")
        return value


@dataclass(frozen=True)
class Page:
    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
    status: HTTPStatus = HTTPStatus.OK


@dataclass(frozen=True)
class Redirect:
    """The answer to a form that was carried out. The next page shows the notice once."""

    address: str
    notice: str = ""


Answer = Page | Redirect | Response
