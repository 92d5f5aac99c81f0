"""The MCP server. Every tool resumes by id, so a client may start a new process for each call."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError

from casegraph.api.caller import Caller
from casegraph.api.tools.session import Session
from casegraph.api.tools.table import INSTRUCTIONS, TOOLS
from casegraph.api.tools.tool import Tool, error_text, reply_text, tool_named
from casegraph.errors import CasegraphError

CallerOf = Callable[[Any], Caller]
"""From the SDK's context of a request to who sent it."""


class _Server(MCPServer[Any]):
    """Serves the table as it is. The SDK's own tools would check arguments in another way."""

    def __init__(self, caller_of: CallerOf) -> None:
        super().__init__(
            "casegraph",
            instructions=INSTRUCTIONS,
            version=version("casegraph"),
            log_level="WARNING",
        )
        self._caller_of = caller_of

    async def list_tools(self) -> list[types.Tool]:
        return [_described(tool) for tool in TOOLS.values()]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> types.CallToolResult:
        caller = self._caller_of(context)
        try:
            text = await anyio.to_thread.run_sync(
                _call, tool_named(name, TOOLS), caller, arguments, limiter=caller.threads
            )
        except CasegraphError as error:
            raise ToolError(error_text(error)) from error
        except Exception as error:
            # The SDK logs the cause, and sends the client these words alone.
            raise UnexpectedToolError(f"Error executing tool {name}") from error
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


def mcp_server(caller_of: CallerOf) -> MCPServer[Any]:
    return _Server(caller_of)


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=not tool.writes, destructive_hint=False),
    )


def _call(tool: Tool, caller: Caller, arguments: dict[str, Any]) -> str:
    caller.require("agent" if tool.writes else "reader")
    grant = caller.grant
    session = Session(caller.memory, agent=grant.name, roles=grant.roles, watch=caller.watch)
    return reply_text(tool.call(session, arguments))
