"""The arguments that tools share: how each is read, and the JSON Schema that a model is shown.

Every schema holds in OpenAI's strict mode, which allows no free keys and no value without a type.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema
from pydantic.fields import FieldInfo

from casegraph.api.compact import MAX_PRECEDENTS
from casegraph.api.tools import forms
from casegraph.api.tools.forms import Fields
from casegraph.recall.filters import OPERATORS

Schema = dict[str, Any]


def nullable(schema: Schema) -> Schema:
    """Strict mode requires every field, so null is how a model leaves one out."""
    described = {"description": schema["description"]} if "description" in schema else {}
    rest = {key: value for key, value in schema.items() if key != "description"}
    choices = rest.get("anyOf", [rest])
    if {"type": "null"} in choices:
        return schema
    return {"anyOf": [*choices, {"type": "null"}], **described}


def object_schema(required: dict[str, Schema], optional: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": required | {name: nullable(schema) for name, schema in optional.items()},
        "required": list(required),
        "additionalProperties": False,
    }


def strict_schema(schema: Schema) -> Schema:
    """With every field required, at any depth. Those that were optional take null already."""
    strict = dict(schema)
    if "properties" in schema:
        fields = schema["properties"]
        strict["properties"] = {name: strict_schema(field) for name, field in fields.items()}
        strict["required"] = list(fields)
    if "anyOf" in schema:
        strict["anyOf"] = [strict_schema(choice) for choice in schema["anyOf"]]
    if "items" in schema:
        strict["items"] = strict_schema(schema["items"])
    return strict


def _list_schema(item: Schema) -> Schema:
    return {"type": "array", "items": item}


_TEXT: Schema = {"type": "string"}
_BOOLEAN: Schema = {"type": "boolean"}
_WEIGHT: Schema = {"type": "number", "description": "From 0 to 1."}
_SCALARS: list[Schema] = [_TEXT, {"type": "number"}, _BOOLEAN]
_SCALAR: Schema = {"anyOf": _SCALARS}
_VALUE: Schema = {"anyOf": [*_SCALARS, _list_schema(_SCALAR)]}
_OPERATOR: Schema = {"type": "string", "enum": [forms.EQUALS, *OPERATORS]}

_CONDITION = object_schema({"name": _TEXT, "value": _VALUE}, {})
_FILTER = object_schema({"name": _TEXT, "operator": _OPERATOR, "value": _VALUE}, {})
_EVIDENCE = object_schema(
    required={"source_type": _TEXT, "source_id": _TEXT},
    optional={
        "summary": _TEXT,
        "relevance": _WEIGHT,
        "status": {"type": "string", "enum": ["ok", "failed"]},
    },
)
_OUTCOME = object_schema(
    required={},
    optional={
        "worked": {**_BOOLEAN, "description": "Whether the incident is over."},
        "metric": _TEXT,
        "value": _SCALAR,
        "unit": _TEXT,
        "success": {**_BOOLEAN, "description": "The same as worked."},
        "impact": _WEIGHT,
    },
)
_CONTENTS: Schema = {"anyOf": [_TEXT, object_schema({"base64": _TEXT}, {})]}


def _contents(what: str) -> FieldInfo:
    return FieldInfo(description=f"{what}: the contents, never a path. Use base64 if binary.")


Scene = Annotated[str | None, Field(description="The kind of system, such as cooling.")]
Scenes = Annotated[
    list[str] | None,
    BeforeValidator(forms.list_of),
    Field(description="In place of scene, if several kinds of system apply."),
]
RetryId = Annotated[
    str | None, Field(description="Your own id for this write, which makes a retry harmless.")
]
Count = Annotated[
    int, Field(ge=1, le=MAX_PRECEDENTS, description="How many to return; 3 by default.")
]
FactValue = Annotated[Any, BeforeValidator(forms.value_of), WithJsonSchema(_VALUE)]
TaskValues = Annotated[
    Fields | None,
    BeforeValidator(forms.conditions_of),
    WithJsonSchema(_list_schema(_CONDITION)),
    Field(description='What you have established, such as [{"name": "pod", "value": "cart-7"}].'),
]
Conditions = Annotated[
    Fields | None,
    BeforeValidator(forms.conditions_of),
    WithJsonSchema(_list_schema(_CONDITION)),
    Field(
        description='What is known, such as [{"name": "load", "value": 0.65}, '
        '{"name": "alerts", "value": ["p7 low"]}].'
    ),
]
Where = Annotated[
    Fields | None,
    BeforeValidator(forms.filters_of),
    WithJsonSchema(_list_schema(_FILTER)),
    Field(
        description="Tests on conditions, all of which a precedent must pass, such as "
        '[{"name": "load", "operator": "gte", "value": 0.6}]. '
        "An operator is eq, ne, gt, gte, lt, lte, in or has."
    ),
]
Sources = Annotated[
    list[Fields] | None,
    BeforeValidator(forms.objects_of),
    WithJsonSchema(_list_schema(_EVIDENCE)),
    Field(
        description='What it rests on, such as [{"source_type": "log", "source_id": "p7.log"}]. '
        "A status is ok, or failed if the source could not be read."
    ),
]
Series = Annotated[
    Any, WithJsonSchema(_CONTENTS), _contents("Metrics, as CSV, Parquet or Prometheus's JSON")
]
Logs = Annotated[Any, WithJsonSchema(_CONTENTS), _contents("Log lines with their times")]
Traces = Annotated[Any, WithJsonSchema(_CONTENTS), _contents("Spans, as a table or OTLP JSON")]
Topology = Annotated[
    Any,
    WithJsonSchema(_list_schema(_list_schema(_TEXT))),
    Field(description='Each caller and its callee, such as [["web", "cart"]].'),
]
AlertTime = Annotated[str | None, Field(description="When the alert fired, in ISO form.")]
Outcome = Annotated[
    Fields | None,
    BeforeValidator(forms.outcome_of),
    WithJsonSchema(_OUTCOME),
    Field(
        description='How an action went: just {"worked": false}, or with what was measured, as in '
        '{"worked": true, "metric": "flow", "value": 3.4}. Leave it out for a check.'
    ),
]
