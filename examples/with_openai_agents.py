"""A whole investigation by an agent of the OpenAI Agents SDK.

    pip install openai-agents
    python examples/with_openai_agents.py [URL MODEL]

With no arguments the model is scripted. A real one's key is read from MODEL_API_KEY.
"""

import asyncio

from agents import (
    Agent,
    FunctionTool,
    OpenAIChatCompletionsModel,
    Runner,
    function_tool,
    set_tracing_disabled,
)
from pump_room import ALERT, chosen_model, plant_memory, read_gauge, repair, show_what_was_recorded

from casegraph.api.function_tools import INSTRUCTIONS, FunctionTools

MAX_TURNS = 50
"""Each call of a tool takes a turn, and an investigation needs more than the SDK allows."""


def as_tool(tools, schema):
    async def call(context, arguments):
        result = await tools.acall(schema["name"], arguments)
        return f"Error: {result.text}" if result.is_error else result.text

    return FunctionTool(schema["name"], schema["description"], schema["parameters"], call)


async def investigate(memory, client, model):
    # Left on, the SDK sends every prompt and tool result to OpenAI, whichever model runs.
    set_tracing_disabled(True)
    tools = FunctionTools(memory, scene="cooling", agent="triage")
    agent = Agent(
        name="triage",
        model=OpenAIChatCompletionsModel(model, openai_client=client),
        instructions=INSTRUCTIONS,
        tools=[
            function_tool(read_gauge),
            function_tool(repair),
            *(as_tool(tools, schema) for schema in tools.schemas(strict=True)),
        ],
    )
    async with client:
        result = await Runner.run(agent, ALERT, max_turns=MAX_TURNS)
    return result.final_output


if __name__ == "__main__":
    with chosen_model() as (client, model), plant_memory() as memory:
        print(asyncio.run(investigate(memory, client, model)))
        show_what_was_recorded(memory)
