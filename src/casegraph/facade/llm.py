"""`memory.llm`: have the optional language model read what is new, and review what it wrote."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from casegraph.core.validation import Model, checked
from casegraph.core.values import Id
from casegraph.errors import InvalidInputError
from casegraph.facade.parts import WiredParts
from casegraph.llm import consolidation, lessons, postmortems, questions
from casegraph.llm.conversations import Conversations
from casegraph.llm.guard import LlmGuard
from casegraph.llm.reading import LlmReport, Reading, RunEndedError
from casegraph.llm.review import Review, Suggestion
from casegraph.llm.server import ChatServer
from casegraph.recording.importer import Progress, no_progress
from casegraph.settings import Seconds

Use = Literal["conversations", "postmortems", "lessons", "consolidation"]


class _Run(Model):
    uses: tuple[Use, ...] = ()
    seconds: Seconds | None = None


class _Named(Model):
    id: Id


class Llm:
    def __init__(self, parts: WiredParts) -> None:
        self._parts = parts
        self._guard = LlmGuard(parts.llm, parts.settings) if parts.llm else None
        self._review = Review(
            parts.writer,
            parts.recorder,
            parts.facts,
            parts.llm_facts,
            parts.tasks,
            parts.llm_ledger,
        )

    def run(
        self,
        uses: Sequence[Use] = (),
        *,
        seconds: float | None = None,
        retry: bool = False,
        progress: Progress = no_progress,
    ) -> LlmReport:
        """Have the model read what it has not yet, for these uses or else for all.

        Nothing more is asked after `seconds`. `retry` asks again about what was given up.
        """
        request = checked(_Run, dict(uses=uses, seconds=seconds))
        parts = self._parts
        if self._guard is None:
            raise no_llm()
        if retry:
            parts.llm_ledger.forget_failures()
        parts.llm_facts.drop_orphans()
        reading = Reading(self._guard, parts.llm_ledger, request.seconds or math.inf, progress)
        try:
            for use, read in _readers(parts, reading).items():
                if use in request.uses or not request.uses:
                    read()
        except RunEndedError:
            return reading.report(finished=False)
        return reading.report(finished=True)

    def pending(self) -> list[Suggestion]:
        """All that the model wrote and nobody has reviewed, each with the words it rests on."""
        return self._review.pending()

    def accept(self, id: str) -> Suggestion:
        """Confirm a suggestion."""
        return self._review.settle(checked(_Named, {"id": id}).id, accept=True)

    def reject(self, id: str) -> Suggestion:
        """Turn a suggestion down. Its source is not asked about again."""
        return self._review.settle(checked(_Named, {"id": id}).id, accept=False)

    def erase_task(self, id: str) -> int:
        """Erase and count all that the model drew from a task, which it then leaves alone."""
        return self._review.erase_task(checked(_Named, {"id": id}).id)


def _readers(parts: WiredParts, reading: Reading) -> dict[Use, Callable[[], None]]:
    """Conversations come first, as they expire."""

    def consolidate() -> None:
        consolidation.consolidate_episodes(reading, parts.index, parts.llm_facts)
        consolidation.consolidate_facts(reading, parts.llm_facts, parts.clock())

    return {
        "conversations": Conversations(reading, parts.tasks, parts.llm_facts).read_all,
        "postmortems": lambda: postmortems.extract_all(reading, parts.writer, parts.clock),
        "lessons": lambda: lessons.look_back(reading, parts.writer, parts.clock),
        "consolidation": consolidate,
    }


def no_llm() -> InvalidInputError:
    return InvalidInputError(
        "No LLM is set. Set CASEGRAPH_LLM_URL to an OpenAI-compatible address, "
        "or pass Memory(llm=function)."
    )


def describe_llm(parts: WiredParts) -> str:
    """It asks one question, which holds nothing from the memory."""
    settings = parts.settings
    if parts.llm is None:
        raise no_llm()
    LlmGuard(parts.llm, settings).ask(questions.PING, ["Nothing has happened."])
    is_server = isinstance(parts.llm, ChatServer)
    name = f"{settings.llm_model} at {settings.llm_url}" if is_server else "a function"
    given_up = sum(asked.given_up for asked in parts.llm_ledger.read().values())
    return f"{name} answers in the schema; {given_up:,} sources given up"
