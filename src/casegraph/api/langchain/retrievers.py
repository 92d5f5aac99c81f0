"""Facts and precedents as LangChain's documents.

A chain gives its model only `page_content`, so that begins with how far it may be trusted. What
an agent may have written is on one line and has no square brackets, so it cannot pass for a label.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import run_in_executor
from pydantic import ConfigDict, Field

from casegraph.api import compact
from casegraph.api.asynchronous import AsyncMemory
from casegraph.api.tools.asking import confirmed_first
from casegraph.facts.models import Kind, value_text
from casegraph.facts.results import FactHit
from casegraph.memory import Memory
from casegraph.recall.precedents import Precedent

_PARTS_OF_A_PRECEDENT = {
    "cause": "Cause",
    "action": "Fix",
    "proposed_cause": "Proposed cause",
    "differences": "Differences",
    "lessons": "Lessons",
}
_WITHOUT_MARKUP = str.maketrans("[]|", "()¦")
"""Replaces the characters that mark a label, and the parts of a precedent."""


class _Retriever(BaseRetriever):
    """A keyword of `invoke` takes the place of that field, for the one call."""

    model_config = ConfigDict(extra="forbid")

    memory: Memory | AsyncMemory = Field(exclude=True, repr=False)
    k: Annotated[int, Field(ge=1)] = 4

    @abstractmethod
    def _documents(self, memory: Memory, query: str) -> list[Document]: ...

    def _find(self, query: str, fields: Mapping[str, Any]) -> list[Document]:
        asking = type(self)(**{**dict(self), **fields})
        memory = asking.memory.sync if isinstance(asking.memory, AsyncMemory) else asking.memory
        return asking._documents(memory, query)  # noqa: SLF001

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **fields: Any
    ) -> list[Document]:
        return self._find(query, fields)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **fields: Any
    ) -> list[Document]:
        if isinstance(self.memory, AsyncMemory):
            return await self.memory.workers.run(lambda: self._find(query, fields))
        return await run_in_executor(None, self._find, query, fields)


class FactRetriever(_Retriever):
    """The current facts and runbook passages that `facts.search` finds, with its arguments."""

    scenes: Sequence[str] = ()
    roles: Sequence[str] = ()
    task: str = ""
    kind: Kind | None = None
    owner: str | None = None

    def _documents(self, memory: Memory, query: str) -> list[Document]:
        if not query.strip():
            return []
        hits = memory.facts.search(
            query,
            scenes=self.scenes,
            task=self.task,
            roles=self.roles,
            kind=self.kind,
            owner=self.owner,
            k=self.k,
        )
        return [_fact_document(hit) for hit in hits]


class PrecedentRetriever(_Retriever):
    """The nearest confirmed episodes, and then unconfirmed ones in the places that those leave."""

    scene: str | None = None
    conditions: Mapping[str, Any] | None = None
    where: Mapping[str, Any] | None = None
    exclude: str | None = None
    """The id of the episode being worked on, which is no precedent for itself."""
    confirmed: bool = False
    """Whether to give only confirmed ones."""

    def _documents(self, memory: Memory, query: str) -> list[Document]:
        if not query.strip() and not self.conditions:
            return []
        question: dict[str, Any] = {
            "text": query,
            "scene": self.scene,
            "conditions": self.conditions,
            "where": self.where,
        }
        if self.confirmed:
            found = list(memory.recall(**question, k=self.k, exclude=self.exclude, confirmed=True))
        else:
            found = confirmed_first(memory, question, self.k, self.exclude)
        return [_precedent_document(each) for each in found[: self.k]]


def _fact_document(hit: FactHit) -> Document:
    shown = {"id", "subject", "predicate", "value", "unit", "heading", "line", "score", "error"}
    metadata = hit.model_dump(include=shown, exclude_none=True)
    if hit.fact is None:
        text = "[no usable value] " + _inert(f"{hit.subject} {hit.predicate}: {hit.error}")
        return Document(text, id=hit.id, metadata=metadata)
    metadata |= hit.fact.model_dump(include={"kind", "scene", "source", "trust", "role"})
    words = f"{hit.subject}: {hit.text}" if hit.line else hit.text
    if hit.fact.vouched:
        text = f"[{hit.fact.kind}] {words}"
    else:
        text = f"[untrusted {hit.fact.kind}] {_inert(words)}"
    # Each passage of a document has its own id, or LangChain would take them for duplicates.
    return Document(text, id=f"{hit.id}:{hit.line}" if hit.line else hit.id, metadata=metadata)


def _precedent_document(found: Precedent) -> Document:
    (shown,) = compact.precedents([found])["precedents"]
    standing = "confirmed" if found.confirmed else "unconfirmed"
    parts = [f"[{standing} precedent {_inert(found.id)}] {_inert(shown['text'])}"]
    for key, heading in _PARTS_OF_A_PRECEDENT.items():
        if key in shown:
            parts.append(f"{heading}: {_inert(value_text(shown[key]))}")
    return Document(" | ".join(parts), id=found.id, metadata=shown)


def _inert(text: str) -> str:
    return " ".join(text.split()).translate(_WITHOUT_MARKUP)
