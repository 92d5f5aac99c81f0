"""What callers give, before defaults.

It is validated, scrubbed of secrets, and hashed so that a repeat is recognised.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from casegraph.core.secrets import scrub_fields
from casegraph.core.validation import FieldError, Model, checked
from casegraph.core.values import (
    MAX_EPISODE_BYTES,
    MAX_TEXT,
    CauseName,
    GivenConditions,
    GivenMetadata,
    GivenScalar,
    GivenTime,
    Id,
    Name,
    Text,
    Weight,
    plain,
)
from casegraph.graph_model.empty_checks import CheckedName, EmptyChecks, is_empty_result, without
from casegraph.graph_model.models import ACTION, CHECK, OPENING, DecisionId, Evidence
from casegraph.graph_model.signals import WindowRef

DEFAULT_SCENE = "default"
MAX_EVIDENCE = 10_000
"""In one decision. By judgement, and stated in the manual."""
MAX_CONTRIBUTING = 20
"""Causes beside the main one. By judgement: more would say nothing."""
_MAX_REASON = MAX_TEXT // 2
"""A reason becomes part of its step's text, which must also have room for a cause's name."""
_HASH_DIGITS = 32
"""128 bits. Hashes are stored, so this is part of the format."""

_NEVER_STORED = frozenset({"where", "half_life"})
"""Fields of a question, which need neither copying nor scrubbing."""
_TRIMMED = frozenset(
    {"cause", "component", "owner", "agent", "by", "subject", "predicate", "source", "role"}
)
_BLANK_IS_ABSENT = _TRIMMED | {"text", "detail", "action", "reason", "url", "unit", "time"}
_NUMBERS = frozenset({int, float, bool})
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode

EvidenceList = Annotated[tuple[Evidence, ...], Field(max_length=MAX_EVIDENCE)]
Reason = Annotated[Text, Field(max_length=_MAX_REASON)]


def _trimmed(name: Any) -> Any:
    return name.strip() if isinstance(name, str) else name


_Trimmed = Annotated[CauseName, BeforeValidator(_trimmed)]


def _not_an_opening(id: str) -> str:
    if id.endswith(OPENING):
        raise ValueError(f"must not end in {OPENING!r}, which marks an episode's opening")
    return id


class Given(Model):
    def write_hash(self) -> str:
        """Equal for equal fields, whatever their order, and whether 12 came as 12 or 12.0."""
        fields = canonical(self.model_dump(exclude_defaults=True, exclude={"id"}))
        return hashlib.sha256(_sorted_json(fields).encode()).hexdigest()[:_HASH_DIGITS]


class Case(Given):
    """The short form of an episode."""

    id: Id | None = None
    scene: Name = DEFAULT_SCENE
    time: GivenTime | None = None
    owner: Name | None = None
    agent: Name | None = None
    text: Text = ""
    conditions: GivenConditions = Field(default_factory=dict)
    evidence: EvidenceList = ()
    cause: CauseName | None = None
    component: Name | None = None
    detail: Text | None = None
    action: Text | None = None
    url: Text | None = None
    metadata: GivenMetadata = Field(default_factory=dict)

    @model_validator(mode="after")
    def _describes_something(self) -> Self:
        if not self.text and not self.conditions and not self.has_telemetry():
            raise ValueError("a case needs text or conditions, or telemetry")
        if self.component and not self.cause:
            raise ValueError("a component says where a cause lay, so give the cause with it")
        return self

    def has_telemetry(self) -> bool:
        return self.brought_window() is not None

    def brought_window(self) -> WindowRef | None:
        return None


class CaseWithTelemetry(Case):
    """Its window's id stands for the telemetry in the write hash. No caller gives that."""

    window: WindowRef

    def brought_window(self) -> WindowRef:
        return self.window


class GivenStep(Given):
    """What every step after the opening may come with."""

    id: Annotated[Id, AfterValidator(_not_an_opening)] | None = None
    time: GivenTime | None = None
    agent: Name | None = None
    evidence: EvidenceList = ()


class GivenDecision(GivenStep):
    text: Text
    decision_type: Name = ACTION
    conditions: GivenConditions = Field(default_factory=dict)
    empty: EmptyChecks = ()
    expected: GivenScalar | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_check_may_find_nothing(cls, given: Any) -> Any:
        """In any other step, a condition without a value is only unknown."""
        conditions = given.get("conditions") if isinstance(given, Mapping) else None
        if not isinstance(conditions, Mapping) or given.get("decision_type") != CHECK:
            return given
        empty = [name for name, value in conditions.items() if is_empty_result(value)]
        if not empty:
            return given
        if not all(str(name).strip() for name in empty):
            raise ValueError("conditions: a name must not be blank")
        return {**given, "conditions": without(conditions, empty), "empty": empty}


class GivenAttachment(GivenStep):
    window: WindowRef

    @property
    def text(self) -> str:
        return f"Attach {', '.join(self.window.kinds)}"


class GivenAttempt(GivenStep):
    action: Text
    worked: bool


class GivenRuleOut(GivenStep):
    cause: CauseName
    reason: Reason | None = None

    @property
    def text(self) -> str:
        return _with_reason(f"Rule out {self.cause}", self.reason)


class GivenRetraction(GivenStep):
    decision_id: DecisionId
    reason: Reason | None = None

    @property
    def text(self) -> str:
        return _with_reason("Retract an earlier step", self.reason)


def _with_reason(text: str, reason: str | None) -> str:
    return f"{text} ({reason})" if reason else text


class GivenCheck(Model):
    condition: CheckedName


class GivenOutcome(Given):
    id: Id | None = None
    metric: Name
    value: GivenScalar
    unit: Name | None = None
    success: bool | None = None
    impact: Weight = 1.0
    time: GivenTime | None = None


class GivenFinding(Given):
    id: Id | None = None
    cause: CauseName
    also: Annotated[tuple[_Trimmed, ...], Field(max_length=MAX_CONTRIBUTING)] | None = None
    component: Name | None = None
    detail: Text | None = None
    action: Text | None = None
    by: Name | None = None
    time: GivenTime | None = None


class GivenCorrection(Model):
    reason: Reason | None = None
    by: Name | None = None


class GivenEdit(GivenCorrection):
    decision_id: DecisionId
    text: Text | None = None
    conditions: GivenConditions = Field(default_factory=dict)
    remove: tuple[Name, ...] = ()
    success: bool | None = None
    outcome: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_value_removes(cls, given: Any) -> Any:
        conditions = given.get("conditions") if isinstance(given, Mapping) else None
        if not isinstance(conditions, Mapping) or isinstance(given.get("remove"), str):
            return given
        cleared = [name for name, value in conditions.items() if value is None]
        return {**given, "remove": [*given.get("remove", ()), *cleared]} if cleared else given

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.outcome and self.success is None:
            raise ValueError("give the outcome's new verdict as `success`")
        if not (self.text or self.conditions or self.remove) and self.success is None:
            raise ValueError("an edit needs a text, conditions to set or remove, or a verdict")
        return self


G = TypeVar("G", bound=BaseModel)


def accept(model: type[G], fields: Mapping[str, Any], *, scrub_secrets: bool) -> G:
    """Validate a caller's fields, and replace their secrets before a hash or vector is made.

    Limits are checked first, so that no time goes into scrubbing what will be refused.
    """
    if not isinstance(fields, Mapping):
        return checked(model, fields)
    tidy = _tidied(fields)
    given = checked(model, tidy)
    if not scrub_secrets:
        return given
    stored = {name: value for name, value in tidy.items() if name not in _NEVER_STORED}
    scrubbed = tidy | scrub_fields(stored)
    return given if scrubbed == tidy else checked(model, scrubbed)


def _tidied(fields: Mapping[str, Any]) -> dict[str, Any]:
    tidy = {}
    copier = _PlainCopier()
    for name, value in fields.items():
        if _is_absent(name, value):
            continue
        try:
            kept = value if name in _NEVER_STORED else copier.copy(value)
        except UnicodeError:
            problem = "holds a lone surrogate or bytes that are not valid Unicode"
            raise FieldError([(str(name), problem)]) from None
        except RecursionError:
            raise FieldError([(str(name), "is nested too deeply")]) from None
        if copier.characters > MAX_EPISODE_BYTES:
            problem = f"takes this past {MAX_EPISODE_BYTES // 10**6} MB of text. Send less at once"
            raise FieldError([(str(name), problem)])
        tidy[name] = kept.strip() if name in _TRIMMED and isinstance(kept, str) else kept
    return tidy


def _is_absent(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return name in _BLANK_IS_ABSENT and not value.strip()
    if isinstance(value, float):
        return name in _BLANK_IS_ABSENT and math.isnan(value)
    return value is None


class _PlainCopier:
    """Copies values as plain dicts, lists and scalars, and counts the characters in them."""

    def __init__(self) -> None:
        self.characters = 0

    def copy(self, value: Any) -> Any:
        """Raises UnicodeError for text that no store can hold."""
        # Every value of an import comes through here, and `type` is quicker than `isinstance`.
        if type(value) is not str:
            value = value.decode() if isinstance(value, (bytes, bytearray)) else plain(value)
        if isinstance(value, str):
            self.characters += len(value)
            if not value.isascii():
                value.encode()
            return value
        if value is None or isinstance(value, (int, float)):
            return value
        if type(value) is not dict and isinstance(value, BaseModel):
            value = value.model_dump(exclude_defaults=True)
        if isinstance(value, Mapping):
            "".join(map(str, value)).encode()  # The keys must be valid Unicode too.
            return {
                key: item if type(item) in _NUMBERS else self.copy(item)
                for key, item in value.items()
            }
        return [self.copy(item) for item in value] if isinstance(value, Iterable) else value


def canonical(value: Any) -> Any:
    """As JSON can hold it, in the one form that equal values share."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {key: item if type(item) is str else canonical(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else canonical(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value
