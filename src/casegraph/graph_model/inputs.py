"""What callers give, before defaults: validated, scrubbed of secrets, and hashed so that a repeat is recognised."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, Field, field_validator, model_validator

from casegraph.graph_model.models import OPENING, Evidence
from casegraph.graph_model.secrets import MASK, is_secret_name, scrub
from casegraph.graph_model.validation import FieldError, Model, checked
from casegraph.graph_model.values import (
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

DEFAULT_SCENE = "default"
MAX_EVIDENCE = 10_000
_KEYS = frozenset({"id", "scene", "write_hash", "added", "exclude", "rule_id", "episode"})
_STATE = re.compile(r"([^\W\d]|[ -]){1,24}|\d{1,3}")
_TRIMMED = frozenset({"cause", "owner", "agent", "by", "subject", "predicate", "source", "role"})
_BLANK_IS_ABSENT = _TRIMMED | {"text", "detail", "action", "url", "unit", "time"}
_NUMBERS = frozenset({int, float, bool})
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode

EvidenceList = Annotated[tuple[Evidence, ...], Field(max_length=MAX_EVIDENCE)]


class Given(Model):
    def write_hash(self) -> str:
        """Equal for equal fields, whatever their order and whether a whole number came as 12 or 12.0."""
        fields = canonical(self.model_dump(exclude_defaults=True, exclude={"id"}))
        return hashlib.sha256(_sorted_json(fields).encode()).hexdigest()[:32]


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
    detail: Text | None = None
    action: Text | None = None
    url: Text | None = None
    metadata: GivenMetadata = Field(default_factory=dict)

    @model_validator(mode="after")
    def _describes_something(self) -> Self:
        if not self.text and not self.conditions:
            raise ValueError("a case needs text or conditions")
        return self


class GivenDecision(Given):
    id: Id | None = None
    text: Text
    decision_type: Name = "action"
    time: GivenTime | None = None
    agent: Name | None = None
    conditions: GivenConditions = Field(default_factory=dict)
    expected: GivenScalar | None = None
    evidence: EvidenceList = ()

    @field_validator("id")
    @classmethod
    def _not_an_opening(cls, id: str) -> str:
        if id.endswith(OPENING):
            raise ValueError(f"must not end in {OPENING!r}, which marks an episode's opening")
        return id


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
    detail: Text | None = None
    action: Text | None = None
    by: Name | None = None
    time: GivenTime | None = None


G = TypeVar("G", bound=BaseModel)


def accept(model: type[G], fields: Mapping[str, Any], *, scrub_secrets: bool) -> G:
    """Validate a caller's fields. Secrets go first, so that no hash, vector or message is made from one."""
    if not isinstance(fields, Mapping):
        return checked(model, fields)
    tidy = {}
    for name, value in fields.items():
        if isinstance(value, str):
            if name in _BLANK_IS_ABSENT and not value.strip():
                continue
        elif value is None or (isinstance(value, float) and value != value and name in _BLANK_IS_ABSENT):
            continue
        try:
            kept = value if name in ("where", "half_life") else _cleaned(name, value, scrub_secrets)
        except UnicodeError:
            raise FieldError([(str(name), "holds a lone surrogate or bytes that are not valid Unicode")]) from None
        except RecursionError:
            raise FieldError([(str(name), "is nested too deeply")]) from None
        tidy[name] = kept.strip() if name in _TRIMMED and isinstance(kept, str) else kept
    return checked(model, tidy)


def _cleaned(name: Any, value: Any, scrubbing: bool, free_form: bool = False) -> Any:
    """A copy with its secrets replaced. Raises UnicodeError for text that no store can hold."""
    if type(value) is not str:
        value = value.decode() if isinstance(value, (bytes, bytearray)) else plain(value)
    if isinstance(value, str):
        if not value.isascii():
            value.encode()
        if not scrubbing or (not free_form and name in _KEYS):
            return value
        return MASK if free_form and value and is_secret_name(str(name)) else scrub(value)
    if value is None or isinstance(value, (int, float)):
        return value
    if type(value) is not dict and isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=True)
    if isinstance(value, Mapping):
        if name in ("conditions", "expect", "observed") and not free_form:
            return {_key(key, False): _condition(key, item, scrubbing) for key, item in value.items()}
        inside = free_form or name in ("metadata", "value")
        return {_key(key, scrubbing and inside): _cleaned(key, item, scrubbing, inside) for key, item in value.items()}
    return [_cleaned(name, item, scrubbing, free_form) for item in value] if isinstance(value, Iterable) else value


def _key(key: Any, scrubbing: bool) -> Any:
    if type(key) is str and not scrubbing and key.isascii():
        return key
    return _cleaned(None, key, scrubbing) if isinstance(key, str) else key


def _condition(name: Any, value: Any, scrubbing: bool) -> Any:
    """A plain word is a state even under a name such as `token`: "expired" is what the diagnosis needs."""
    if type(value) in _NUMBERS:
        return value
    if isinstance(value := plain(value), list):
        return [_condition(name, item, scrubbing) for item in value]
    if not isinstance(value, str):
        return _cleaned(None, value, scrubbing, free_form=True)
    is_secret = is_secret_name(str(name)) and not _STATE.fullmatch(value)
    return _cleaned(name if is_secret else None, value, scrubbing, free_form=is_secret)


def canonical(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {key: item if type(item) is str else canonical(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else canonical(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def named_value(name: str, value: Any, *, scrub_secrets: bool) -> Any:
    """A value that is already valid, masked if its name marks it as a secret."""
    return _condition(name, value, scrub_secrets)
