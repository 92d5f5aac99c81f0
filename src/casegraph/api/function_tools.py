"""The tools as plain function schemas, and a dispatcher for a model's calls. It needs no extra."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from casegraph.api.asynchronous import AsyncMemory
from casegraph.api.tools.arguments import Schema, strict_schema
from casegraph.api.tools.session import DEFAULT_BUDGET, UNNAMED_AGENT, Session, hashed_id
from casegraph.api.tools.table import INSTRUCTIONS, TOOLS
from casegraph.api.tools.tool import MISTAKES, error_text, reply_text, tool_named
from casegraph.errors import InvalidInputError
from casegraph.memory import Memory

__all__ = ["INSTRUCTIONS", "FunctionTools", "ToolResult"]

Arguments = str | Mapping[str, Any] | None
"""As an SDK hands them over: the JSON that the model wrote, or that JSON already read."""

# The host names a write that it may repeat, so the model is not asked to.
_TOOLS = {name: replace(tool, withheld=(*tool.withheld, "id")) for name, tool in TOOLS.items()}


class ToolResult(NamedTuple):
    text: str
    """For the model: the reply as JSON, or what was wrong with the call."""
    is_error: bool = False


class FunctionTools:
    """The memory's tools for any model's SDK: all of them, or those named in `only`.

    `scene` and `budget` are defaults. The model cannot change the other arguments.
    """

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        *,
        scene: str | None = None,
        agent: str = UNNAMED_AGENT,
        roles: Sequence[str] = (),
        budget: int = DEFAULT_BUDGET,
        only: Sequence[str] | None = None,
    ) -> None:
        core = memory.sync if isinstance(memory, AsyncMemory) else memory
        self._session = Session(core, agent=agent, roles=roles, scene=scene, budget=budget)
        names = _TOOLS if only is None else only
        self._tools = {name: tool_named(name, _TOOLS) for name in names}

    def schemas(self, *, strict: bool = False) -> list[Schema]:
        """Each tool's `name`, `description` and `parameters`.

        With `strict`, every argument is required, and null leaves one out.
        """
        return [
            {
                "name": tool.name,
                "description": tool.description,
                # A copy, as some SDKs rewrite a schema in place.
                "parameters": deepcopy(strict_schema(tool.schema) if strict else tool.schema),
            }
            for tool in self._tools.values()
        ]

    def for_openai_chat(self, *, strict: bool = True) -> list[Schema]:
        """The `tools` of Chat Completions."""
        return [
            {"type": "function", "function": {**schema, "strict": strict}}
            for schema in self.schemas(strict=strict)
        ]

    def for_openai_responses(self, *, strict: bool = True) -> list[Schema]:
        """The `tools` of the Responses API."""
        return [
            {"type": "function", **schema, "strict": strict}
            for schema in self.schemas(strict=strict)
        ]

    def for_anthropic(self) -> list[Schema]:
        """The `tools` of the Messages API, whose strict mode allows too few optional arguments."""
        return [
            {
                "name": schema["name"],
                "description": schema["description"],
                "input_schema": schema["parameters"],
            }
            for schema in self.schemas()
        ]

    def call(self, name: str, arguments: Arguments = None, *, id: str | None = None) -> ToolResult:
        """Run a model's call. Its mistakes come back as errors; a store's failure is raised.

        A call that is repeated under the same `id` writes nothing new.
        """
        session = self._session
        if id is not None:
            session = replace(session, write_id=lambda kind, *parts: hashed_id(kind, id, *parts))
        try:
            reply = tool_named(name, self._tools).call(session, _object_in(arguments))
        except MISTAKES as error:
            return ToolResult(error_text(error), is_error=True)
        return ToolResult(reply_text(reply))

    async def acall(
        self, name: str, arguments: Arguments = None, *, id: str | None = None
    ) -> ToolResult:
        """`call`, in a thread."""
        return await asyncio.to_thread(self.call, name, arguments, id=id)


def _object_in(arguments: Arguments) -> Mapping[str, Any]:
    sent: Any = arguments
    if isinstance(arguments, str):
        try:
            sent = json.loads(arguments.strip() or "null")
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(
                f"The arguments are not valid JSON: {error}. Send one JSON object."
            ) from error
    if sent is None:
        return {}
    if not isinstance(sent, Mapping):
        raise InvalidInputError("The arguments must be one JSON object, with a key for each.")
    return sent
