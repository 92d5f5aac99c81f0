"""Facts as plain data, and what a caller may give."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from casegraph.core.validation import FieldError, Model
from casegraph.core.values import (
    GivenMetadata,
    GivenTime,
    Id,
    Name,
    Text,
    Time,
    Weight,
    json_value,
)
from casegraph.facts.wordings import are_near_duplicates
from casegraph.graph_model.inputs import Given, accept, canonical
from casegraph.settings import Settings

EVERY_SCENE = "all"
DOCUMENT = "document"
MAX_VALUE = 2_000_000
"""Characters of a value as JSON: room for a long manual. Chosen by judgement."""
MAX_REPEATS = 100
"""The times of repeats that a version keeps, so that a polled value's row stays small."""
MAX_WORDINGS = 20
"""The near-duplicates that a version keeps. One more starts a new version. By judgement."""
ORIGIN = "imported_from"
"""The key in a document's metadata that says which file it is."""

Kind = Literal["fact", "preference", "skill", "document"]
Trust = Literal["untrusted", "normal", "trusted"]
_RANKS = {trust: rank for rank, trust in enumerate(get_args(Trust))}
UNTRUSTED_RANK = _RANKS["untrusted"]
Policy = Literal["prefer_latest_version", "weighted_average", "domain_expert_voting"]
State = Literal["accepted", "held", "rejected"]


def spelled_scene(scene: str, settings: Settings) -> str:
    """As the settings spell it.

    `All` or `Safety Compliance` would otherwise be a scene that no priority or escalation reaches.
    """
    for known in (EVERY_SCENE, *settings.scene_priorities, *settings.escalation_words):
        if _snake_case(known) == _snake_case(scene):
            return known
    return scene


def _snake_case(scene: str) -> str:
    return scene.strip().lower().replace(" ", "_").replace("-", "_")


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
    multiple: bool = False
    """Whether it is one of several values that hold at once, and so supersedes no other."""

    def claim(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Claim.model_fields}

    @property
    def holder(self) -> str:
        """Whose preference it is. Two people's preferences are no rivals."""
        if self.kind == "preference" and self.owner:
            return self.owner
        return ""

    @property
    def rank(self) -> int:
        """Its trust as a number, where higher is more trusted."""
        return _RANKS[self.trust]

    @property
    def vouched(self) -> bool:
        """Whether an operator, a curator or a reviewer stands behind it. No agent's claim is."""
        return self.trust != "untrusted"

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str) and bool(self.value.strip())

    @property
    def answer(self) -> str:
        """Equal for equal values: 3 is 3.0, but `true` is not 1."""
        return json.dumps(canonical(self.value), sort_keys=True)


class GivenFact(Claim, Given):
    id: Id | None = None
    valid_from: GivenTime | None = None
    review: bool = False
    """Hold it for review, whatever its trust."""
    inherit: bool = True
    """Whether the fields that it leaves out are those of the version that it supersedes."""
    repeated: Annotated[tuple[GivenTime, ...], Field(max_length=MAX_REPEATS)] = ()
    wordings: Annotated[tuple[Text, ...], Field(max_length=MAX_WORDINGS)] = ()

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.valid_from and self.valid_until and self.valid_until <= self.valid_from:
            raise ValueError("valid_until must be after valid_from")
        if self.live_source and not self.fresh_for:
            raise ValueError("a live_source needs fresh_for, in seconds")
        if self.kind == DOCUMENT and not self.is_text:
            raise ValueError("a document's value is its text, which must not be blank")
        if self.multiple and (self.kind == DOCUMENT or self.live_source):
            raise ValueError("a document or a value with a live_source cannot be one of several")
        if not all(are_near_duplicates(self.value, each) for each in self.wordings):
            raise ValueError("wordings must be near-duplicates of the value")
        if len(json.dumps(self.value, ensure_ascii=False)) > MAX_VALUE:
            raise ValueError(f"value is longer than {MAX_VALUE:,} characters")
        return self


class Fact(Claim):
    """One version of what one source says about a subject and predicate in one scene."""

    id: Id
    version: int
    """Its place in the chain, which is in order of `valid_from`; 0 unless it is accepted."""
    valid_from: Time
    repeated: tuple[Time, ...] = ()
    """Later times for which the source gave the same value: the first, and the latest ones."""
    wordings: tuple[str, ...] = ()
    """The near-duplicates of its value that were merged into it."""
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
        return (
            self.state == "accepted"
            and self.valid_from <= moment
            and (self.end is None or moment < self.end)
        )

    def affirmed(self, moment: datetime) -> datetime:
        """When, by that moment, the source had last given this value. Its age counts from there."""
        return max([self.valid_from, *(time for time in self.repeated if time <= moment)])

    def is_stale(self, now: datetime) -> bool:
        if self.fresh_for is None:
            return False
        age = now - self.affirmed(now)
        return age.total_seconds() >= self.fresh_for

    @property
    def text(self) -> str:
        value = value_text(self.value)
        return f"{self.subject} {self.predicate}: {value} {self.unit or ''}".rstrip()


def value_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def refuse_blank_selectors(fields: Mapping[str, Any]) -> None:
    """A blank one, as from an unset shell variable, would otherwise mean anyone or anywhere."""
    for name in ("owner", "role", "roles", "scene", "scenes"):
        given = fields.get(name)
        each = given if isinstance(given, list | tuple | set | frozenset) else [given]
        if any(isinstance(text, str) and not text.strip() for text in each):
            raise FieldError([(name, "is blank. Name one, or leave it out")])


def accept_fact(fields: Mapping[str, Any], settings: Settings) -> GivenFact:
    given = accept(GivenFact, fields, scrub_secrets=settings.scrub_secrets)
    scene = spelled_scene(given.scene, settings)
    return given if scene == given.scene else given.model_copy(update={"scene": scene})
