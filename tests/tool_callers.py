"""Calls a tool as a model would, and gives its reply or the text of its error."""

import asyncio
import json

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from mcp import Client
from serving import called

from casegraph.api.caller import Caller
from casegraph.api.function_tools import FunctionTools
from casegraph.api.langgraph import memory_tools
from casegraph.api.mcp import mcp_server
from casegraph.api.tokens import Grant
from casegraph.core.values import system_clock

LANGGRAPH_NAMES = {"start": "start_episode", "context": "get_context"}


def as_functions(memory, fact_roles=()):
    tools = FunctionTools(memory, agent="bot", roles=fact_roles)

    def call(tool, **arguments):
        result = tools.call(tool, json.dumps(arguments))
        return result.text if result.is_error else json.loads(result.text)

    return call


def over_mcp(memory, role="agent", fact_roles=()):
    grant = Grant(
        id="test",
        tenant=memory.tenant,
        role=role,
        name="bot",
        fact_roles=fact_roles,
        made=system_clock(),
    )

    async def call(tool, **arguments):
        async with Client(mcp_server(lambda _: Caller(memory, grant))) as connected:
            return await called(connected, tool, **arguments)

    return lambda tool, **arguments: asyncio.run(call(tool, **arguments))


def in_a_graph(memory, agent="bot", fact_roles=()):
    tools = ToolNode(memory_tools(memory, agent=agent, roles=fact_roles))
    graph = StateGraph(MessagesState).add_node("tools", tools).add_edge(START, "tools").compile()

    def call(tool, **arguments):
        tool_call = {"name": LANGGRAPH_NAMES.get(tool, tool), "args": arguments, "id": "call-0"}
        reply = graph.invoke({"messages": [AIMessage("", tool_calls=[tool_call])]})["messages"][-1]
        return json.loads(reply.content) if reply.status == "success" else reply.content

    return call
