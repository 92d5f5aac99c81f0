"""A tool: a function with its schema, and the checking of what a model sends it."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import create_model

from casegraph.api.compact import Reply, clipped
from casegraph.api.tools.arguments import Schema, object_schema
from casegraph.api.tools.forms import Fields, object_of
from casegraph.api.tools.session import UNNAMED_AGENT, Session
from casegraph.core.validation import Model, checked
from casegraph.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    StaleFactError,
    did_you_mean,
)
from casegraph.recording.actor import ACTOR
from casegraph.working_memory.tokens import estimate_tokens

MISTAKES = (InvalidInputError, NotFoundError, ConflictError, ForbiddenError, StaleFactError)
"""What a model can mend or work around. A store's failure is for its host to retry."""
MAX_REPLY_TOKENS = 20_000
"""Under the 25,000 at which MCP clients commonly cut a result."""
_MAX_ERROR_CHARACTERS = 1000
"""An error may quote what the model sent. By judgement, this still holds the advice."""
_KEPT_SHARE = 0.75
"""Of a list, each time that it is cut. By judgement: few rounds, and little cut needlessly."""
_USUAL_NAMES = {
    "filter": "where",
    "filters": "where",
    "query": "text",
    "limit": "k",
    "top_k": "k",
    "worked": "outcome",
}
"""What other tools call our arguments, in spellings too far off for `did_you_mean`."""


@dataclass(frozen=True)
class Tool:
    """`function` takes a `Session`, and then what the model sends, but for those in `withheld`."""

    name: str
    function: Callable[..., Reply]
    writes: bool = False
    withheld: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return " ".join(str(self.function.__doc__).split())

    @cached_property
    def schema(self) -> Schema:
        """The JSON Schema of its arguments."""
        required, optional = {}, {}
        for name, generated in self._arguments.model_json_schema()["properties"].items():
            shown = {key: generated[key] for key in generated if key not in ("title", "default")}
            if self._arguments.model_fields[name].is_required():
                required[name] = shown
            else:
                optional[name] = shown
        return object_schema(required, optional)

    def call(self, session: Session, sent: Mapping[str, Any]) -> Reply:
        self.check_names(sent)
        arguments: Fields = dict(checked(self._arguments, object_of(sent) or {}))
        # The model writes as an agent's token would, and not with the trust of its host.
        host = ACTOR.set(session.agent or UNNAMED_AGENT)
        try:
            return _within_limit(self.function(session, **arguments))
        finally:
            ACTOR.reset(host)

    def check_names(self, sent: Iterable[str]) -> None:
        """An argument that was dropped in silence, such as a filter, would give a wrong answer."""
        known = list(self._arguments.model_fields)
        unknown = [name for name in sent if name not in known]
        if not unknown:
            return
        name = clipped(unknown[0])
        hint = did_you_mean(_USUAL_NAMES.get(name, name), known)
        raise InvalidInputError(
            f"{self.name} has no argument {name!r}.{hint} It takes {', '.join(known)}."
        )

    @cached_property
    def _arguments(self) -> type[Model]:
        _session, *parameters = inspect.signature(self.function).parameters.values()
        fields: Fields = {}
        for parameter in parameters:
            if parameter.name not in self.withheld:
                is_required = parameter.default is parameter.empty
                default = ... if is_required else parameter.default
                fields[parameter.name] = (parameter.annotation, default)
        return create_model(self.name, __base__=Model, **fields)


def tool_named(name: str, tools: Mapping[str, Tool]) -> Tool:
    if name in tools:
        return tools[name]
    shown = clipped(name)
    hint = did_you_mean(shown, tools) or f" The tools are {', '.join(tools)}."
    raise NotFoundError(f"There is no tool {shown!r}.{hint}")


def reply_text(reply: Reply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def error_text(error: Exception) -> str:
    return str(clipped(str(error), _MAX_ERROR_CHARACTERS))


def _within_limit(reply: Reply) -> Reply:
    """Clients cut long results, which would break the JSON. So the longest list is cut here."""
    while estimate_tokens(reply_text(reply)) > MAX_REPLY_TOKENS:
        longest = max(_lists_in(reply), key=lambda each: len(str(each)), default=None)
        if longest is None:
            break
        del longest[int(len(longest) * _KEPT_SHARE) :]
        reply["truncated"] = True
    return reply


def _lists_in(value: Any) -> list[list[Any]]:
    """Every list that could lose an item and still hold one."""
    if isinstance(value, dict):
        return [found for item in value.values() for found in _lists_in(item)]
    if not isinstance(value, list):
        return []
    inner = [found for item in value for found in _lists_in(item)]
    return [value, *inner] if len(value) > 1 else inner
