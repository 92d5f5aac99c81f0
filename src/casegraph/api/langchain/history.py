"""LangChain's messages as a task's turns.

A turn's text is what `context` and summaries read. The rest of the message is in its metadata.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    message_chunk_to_message,
    messages_from_dict,
)

from casegraph.api.asynchronous import AsyncTaskHandle
from casegraph.errors import InvalidInputError
from casegraph.working_memory.handle import TaskHandle
from casegraph.working_memory.models import Turn

_KEY = "langchain"
"""Where a turn's metadata holds the message. It is stored, so it is part of the format."""
_ROLES = {
    HumanMessage: "user",
    AIMessage: "assistant",
    SystemMessage: "system",
    ToolMessage: "tool",
    FunctionMessage: "tool",
}
_SPEAKERS: dict[str, type[BaseMessage]] = {
    "user": HumanMessage,
    "human": HumanMessage,
    "assistant": AIMessage,
    "agent": AIMessage,
    "ai": AIMessage,
}
"""For turns that `add_turn` wrote."""


class TaskMessageHistory(BaseChatMessageHistory):
    """A task's whole conversation. It holds only the handle, so any process can carry it on."""

    def __init__(self, task: TaskHandle | AsyncTaskHandle) -> None:
        super().__init__()
        self._task = task.sync if isinstance(task, AsyncTaskHandle) else task
        if not isinstance(self._task, TaskHandle):
            raise InvalidInputError(
                f"task: is a {type(task).__name__}. Give what memory.task(id, episode=...) returns."
            )

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        return [_message_of(turn) for turn in self._task.turns(all=True)]

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        """All or none, so that a tool's call is never stored without its result."""
        self._task.add_turns([_turn_of(message) for message in messages])

    def clear(self) -> None:
        self._task.clear_turns()


def _turn_of(message: BaseMessage) -> dict[str, Any]:
    role = _role_of(message)
    message = message_chunk_to_message(message)
    text = _words_of(message)
    fields = message.model_dump(exclude_defaults=True)
    if message.content == text:
        del fields["content"]
    metadata = {_KEY: {"type": message.type, "data": fields}}
    return {"role": role, "text": text, "metadata": metadata}


def _role_of(message: BaseMessage) -> str:
    if isinstance(message, ChatMessage):
        return message.role
    for kind, role in _ROLES.items():
        if isinstance(message, kind):
            return role
    raise InvalidInputError(
        f"A history cannot hold a {type(message).__name__}. "
        "Give human, AI, system, tool, function or chat messages."
    )


def _words_of(message: BaseMessage) -> str:
    if message.text.strip():
        return str(message.text)
    if isinstance(message, AIMessage) and message.tool_calls:
        return f"(calls {', '.join(call['name'] for call in message.tool_calls)})"
    return "(no text)"


def _message_of(turn: Turn) -> BaseMessage:
    if isinstance(turn.metadata, dict) and _KEY in turn.metadata:
        stored = turn.metadata[_KEY]
        fields = {"content": turn.text} | stored["data"]
        (message,) = messages_from_dict([{"type": stored["type"], "data": fields}])
        return message
    speaker = _SPEAKERS.get(turn.role.lower())
    if speaker is None:
        # Model providers refuse a role that they do not know, and obey "system".
        return HumanMessage(f"{turn.role}: {turn.text}")
    return speaker(content=turn.text)
