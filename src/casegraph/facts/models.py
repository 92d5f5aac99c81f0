"""Facts as plain data, and what a caller may give."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from casegraph.graph_model.inputs import Given, canonical
from casegraph.graph_model.validation import Model
from casegraph.graph_model.values import GivenMetadata, GivenTime, Id, Name, Text, Time, Weight, json_value

EVERY_SCENE = "all"
DOCUMENT = "document"
MAX_VALUE = 2_000_000

Kind = Literal["fact", "preference", "skill", "document"]
Trust = Literal["untrusted", "normal", "trusted"]
Policy = Literal["prefer_latest_version", "weighted_average", "domain_expert_voting"]
State = Literal["accepted", "held", "rejected"]


class Claim(Model):
    """What a source says. Two equal claims are a repeat."""

    subject: Name
    predicate: Name
    value: Annotated[Any, BeforeValidator(json_value)]
    unit: Name | None = None
    kind: Kind = "fact"
    scene: Name = EVERY_SCENE
    source: Name = "manual"
    trust: Trust = "normal"
    owner: Name | None = None
    role: Name | None = None
    """Only a caller with this role sees it."""
    valid_until: GivenTime | None = None
    confidence: Weight = 1.0
    importance: Weight = 0.5
    policy: Policy | None = None
    scene_priority: Annotated[float, Field(ge=0, le=1000)] | None = None
    fresh_for: Annotated[float, Field(gt=0, le=1e10)] | None = None
    """Seconds."""
    live_source: Name | None = None
    metadata: GivenMetadata = Field(default_factory=dict)

    def claim(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Claim.model_fields}

    @property
    def rank(self) -> int:
        return get_args(Trust).index(self.trust)

    @property
    def answer(self) -> str:
        """Equal for equal values: 3 is 3.0, but `true` is not 1."""
        return json.dumps(canonical(self.value), sort_keys=True)


class GivenFact(Claim, Given):
    id: Id | None = None
    valid_from: GivenTime | None = None
    review: bool = False
    """Hold it for review, whatever its trust."""

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.valid_from and self.valid_until and self.valid_until <= self.valid_from:
            raise ValueError("valid_until must be after valid_from")
        if self.live_source and not self.fresh_for:
            raise ValueError("a live_source needs fresh_for, in seconds")
        if self.kind == DOCUMENT and not (isinstance(self.value, str) and self.value.strip()):
            raise ValueError("a document's value is its text, which must not be blank")
        if len(json.dumps(self.value, ensure_ascii=False)) > MAX_VALUE:
            raise ValueError(f"value is longer than {MAX_VALUE:,} characters")
        return self


class Fact(Claim):
    """One version of what one source says about a subject and predicate in one scene."""

    id: Id
    version: int
    """Its place in the chain, which is in order of `valid_from`; 0 unless it is accepted."""
    valid_from: Time
    affirmed: Time
    """The latest time for which the source gave this value. Its age counts from here."""
    superseded: Time | None = None
    """When the next version in its chain takes over."""
    recorded: Time
    recorded_by: Name | None = None
    state: State = "accepted"
    held_because: Text | None = None
    reviewed_by: Name | None = None
    write_hash: Name

    @property
    def end(self) -> datetime | None:
        return min(filter(None, (self.valid_until, self.superseded)), default=None)

    def holds_at(self, moment: datetime) -> bool:
        return self.state == "accepted" and self.valid_from <= moment and (self.end is None or moment < self.end)

    def is_stale(self, now: datetime) -> bool:
        return self.fresh_for is not None and (now - self.affirmed).total_seconds() >= self.fresh_for

    @property
    def text(self) -> str:
        value = self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)
        return f"{self.subject} {self.predicate}: {value} {self.unit or ''}".rstrip()
