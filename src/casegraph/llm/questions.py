"""What the model is asked, and the schema that each item of its answer must fit."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from casegraph.core.values import MAX_NAME

# The limits were chosen by judgement: a reviewer reads each item whole.
_MAX_STATEMENT = 1000
_MAX_QUOTES = 5
_MAX_LISTED = 10
LEAST_CONFIDENCE = 0.7
"""A fact or a preference that the model is less sure of is dropped."""

Label = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
Statement = Annotated[str, Field(min_length=1, max_length=_MAX_STATEMENT)]


class Quoting(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    quotes: Annotated[list[Statement], Field(min_length=1, max_length=_MAX_QUOTES)]

    def verbatim(self) -> list[str]:
        """Its own words that must also be in its quotes."""
        return []

    def is_sure(self) -> bool:
        return True


class Remark(Quoting):
    text: Statement


class PostmortemPart(Quoting):
    part: Literal["symptom", "step", "cause", "fix", "lesson"]
    text: Label


class StatedFact(Quoting):
    kind: Literal["fact", "preference"]
    subject: Label
    predicate: Label
    value: Label
    confidence: Annotated[float, Field(ge=0, le=1)]

    def verbatim(self) -> list[str]:
        return [self.value]

    def is_sure(self) -> bool:
        return self.confidence >= LEAST_CONFIDENCE


class Intent(Quoting):
    kind: Literal["diagnose", "fix", "verify", "explain", "other"]
    goal: Statement
    targets: Annotated[list[Label], Field(max_length=_MAX_LISTED)]
    constraints: Annotated[list[Label], Field(max_length=_MAX_LISTED)]

    def verbatim(self) -> list[str]:
        return self.targets


Item = TypeVar("Item", bound=Quoting)


@dataclass(frozen=True)
class Question(Generic[Item]):
    name: str
    instruction: str
    item: type[Item]
    most_items: int
    least_passages: int = 1
    """How many different passages an item must quote."""

    def schema(self) -> dict[str, Any]:
        items = {
            "type": "array",
            "items": self.item.model_json_schema(),
            "maxItems": self.most_items,
        }
        return {
            "title": self.name,
            "type": "object",
            "properties": {"items": items},
            "required": ["items"],
            "additionalProperties": False,
        }


PING = Question("ping", "This is a test. Give no items.", Quoting, most_items=0)
POSTMORTEM = Question(
    "postmortem",
    "The source is an account of an incident. List its symptoms (only what could be seen before "
    "anyone knew the cause), the steps taken, its one root cause in a few words, the fix, and "
    "the lessons.",
    PostmortemPart,
    most_items=20,
)
FACTS = Question(
    "facts",
    "The source is a conversation. List the lasting facts about systems, and the user's "
    "preferences, that it states. Leave out guesses, questions and passing states. Copy each "
    "value from its quote. Confidence is from 0 to 1.",
    StatedFact,
    most_items=10,
)
INTENT = Question(
    "intent",
    "The source is a request. Give one item: its kind, its goal, the systems that it names as "
    "targets, and any constraints on how to reach the goal.",
    Intent,
    most_items=1,
)
SECTION = Question(
    "section",
    "The source is part of a conversation. Give one item: a summary, in at most three sentences, "
    "of what was found, decided and left open.",
    Remark,
    most_items=1,
)
OVERVIEW = Question(
    "overview",
    "The source is the summaries of a conversation's parts, in order. Give one item: a summary "
    "of the whole, in at most four sentences.",
    Remark,
    most_items=1,
)
LESSONS = Question(
    "lessons",
    "The source is a finished investigation. List the lessons that would make the next one like "
    "it shorter, each as one sentence of advice.",
    Remark,
    most_items=3,
)
RUNBOOK = Question(
    "runbook",
    "Each passage of the source is an incident, and all had the same cause. Give one item: how "
    "to recognise that cause and what fixes it. Quote at least two of the incidents.",
    Remark,
    most_items=1,
    least_passages=2,
)
DIGEST = Question(
    "digest",
    "Each passage of the source is a fact about the same subject. Give one item: a short "
    "description that joins them. Quote at least two of the facts.",
    Remark,
    most_items=1,
    least_passages=2,
)
