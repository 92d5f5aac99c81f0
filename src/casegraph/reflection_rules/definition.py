"""A rule as it is written."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from casegraph.core.validation import Model
from casegraph.core.values import GivenMetadata, Name, Weight, several
from casegraph.graph_model.models import RULE_VERSION_LIMIT
from casegraph.reflection_rules.variables import Event

# All by judgement. Every rule is read and run under the tenant's lock, so a set must stay small.
MAX_RULES = 500
_MAX_ID = 100
_MAX_PROSE = 2000
_MAX_EXPRESSION = 4000

State = Literal["shadow", "active", "retired"]
RuleId = Annotated[str, Field(pattern=r"^[\w][\w.\-]*$", max_length=_MAX_ID)]
_SEVERITIES = {"low": 0.25, "medium": 0.5, "high": 0.75, "critical": 1.0}


def _severity(given: Any) -> Any:
    return _SEVERITIES.get(given.lower(), given) if isinstance(given, str) else given


_Severity = Annotated[
    Weight, BeforeValidator(_severity, json_schema_input_type=Weight | Literal[*_SEVERITIES])
]


class Examples(Model):
    """Each gives values for variables. Derived ones, such as `deviation`, are worked out."""

    fires: tuple[GivenMetadata, ...] = Field(
        default=(), description="Events on which the rule must fire."
    )
    silent: tuple[GivenMetadata, ...] = Field(
        default=(), description="Events on which it must not."
    )


class Rule(Model):
    """A reflection rule. One with a built-in rule's id needs only the fields that it changes."""

    id: RuleId = Field(description="A name that stays the same through all versions.")
    version: int = Field(
        default=1,
        ge=1,
        lt=RULE_VERSION_LIMIT,
        description="Raise it whenever the rule's behaviour changes.",
    )
    description: str = Field(
        default="", max_length=_MAX_PROSE, description="What the rule looks for."
    )
    on: Event = Field(default="outcome", description="When it runs.")
    scenes: Annotated[tuple[Name, ...], BeforeValidator(several)] = Field(
        default=(), description="Empty means all."
    )
    when: str = Field(
        default="", max_length=_MAX_EXPRESSION, description="A rule-engine expression."
    )
    tag_type: Name | None = Field(
        default=None, description="The kind of reflection. The default is the id."
    )
    suggestion: str = Field(
        default="", max_length=_MAX_PROSE, description="The lesson, with {variables} filled in."
    )
    severity: _Severity = Field(
        default=0.5, description="From 0 to 1. It becomes the TRIGGERS weight."
    )
    state: State = Field(
        default="active", description="A shadow rule is counted, but teaches nothing."
    )
    examples: Examples = Examples()

    def behaviour(self) -> tuple[object, ...]:
        """All that may change only with the version. Its digest is stored, so keep its form."""
        return self.on, self.scenes, self.when, self.tag_type, self.suggestion, self.severity


def json_schema() -> dict[str, Any]:
    """For a file: one rule, a list of rules, or such a list under `rules`."""
    rule = Rule.model_json_schema()
    definitions = {**rule.pop("$defs"), "Rule": rule}
    one = {"$ref": "#/$defs/Rule"}
    several = {"type": "array", "items": one}
    under_key = {
        "type": "object",
        "properties": {"rules": several},
        "required": ["rules"],
        "additionalProperties": False,
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "casegraph rules",
        "anyOf": [one, several, under_key],
        "$defs": definitions,
    }
