"""A whole investigation by a Pydantic AI agent.

    pip install pydantic-ai-slim openai
    python examples/with_pydantic_ai.py [URL MODEL]

With no arguments the model is scripted. A real one's key is read from MODEL_API_KEY.
"""

import asyncio

from pump_room import ALERT, chosen_model, plant_memory, read_gauge, repair, show_what_was_recorded
from pydantic_ai import Agent, Tool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from casegraph.api.function_tools import INSTRUCTIONS, FunctionTools


def as_tool(tools, schema):
    async def call(**arguments):
        result = await tools.acall(schema["name"], arguments)
        if result.is_error:
            raise ToolFailed(result.text)
        return result.text

    return Tool.from_schema(
        call, schema["name"], schema["description"], schema["parameters"], sequential=True
    )


async def investigate(memory, client, model):
    tools = FunctionTools(memory, scene="cooling", agent="triage")
    agent = Agent(
        OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client)),
        instructions=INSTRUCTIONS,
        tools=[read_gauge, repair, *(as_tool(tools, schema) for schema in tools.schemas())],
    )
    agent.instrument = False
    async with client:
        result = await agent.run(ALERT)
    return result.output


if __name__ == "__main__":
    with chosen_model() as (client, model), plant_memory() as memory:
        print(asyncio.run(investigate(memory, client, model)))
        show_what_was_recorded(memory)
