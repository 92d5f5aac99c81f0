"""Options that several commands share, and the small languages of `--set` and `--where`."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.memory import Memory

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Scene = Annotated[str | None, typer.Option(help="The kind of system or task.")]
Roles = Annotated[
    list[str] | None, typer.Option("--role", help="A role that you hold. Repeat it for more.")
]

_TEST = re.compile(r"(.+?)(>=|<=|!=|=|>|<|~)(.*)", re.DOTALL)
_OPERATORS = {">=": "gte", "<=": "lte", ">": "gt", "<": "lt", "!=": "ne", "~": "has"}
_DECIMAL = r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_RANGE = re.compile(rf"({_DECIMAL})?\s*\.\.\s*({_DECIMAL})?")


def open_memory(context: typer.Context, **settings: Any) -> "Memory":
    from casegraph.memory import Memory

    return Memory(**context.obj, **settings)


def parse_value(text: str) -> Any:
    """A number, true or false, a JSON list, or text. 2.10 stays text, for the scene to say which it is."""
    from casegraph.core.terms import as_number

    text = text.strip()
    if (number := as_number(text)) is not None and abs(number) < 2**53:
        return int(text) if text.lstrip("-").isdecimal() else number
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.startswith(("[", '"')):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InvalidInputError(
                f"""{text!r} is not valid JSON. A list of tags is '["a", "b"]'."""
            ) from None
    return text


def parse_conditions(settings: Sequence[str] | None) -> dict[str, Any]:
    """A name that is set more than once holds a list of tags."""
    found: dict[str, list[Any]] = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals or not name.strip():
            raise InvalidInputError(f"Expected NAME=VALUE, such as load=0.65, not {setting!r}.")
        found.setdefault(name.strip(), []).append(parse_value(value))
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def parse_tests(tests: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    where: dict[str, dict[str, Any]] = {}
    for test in tests or ():
        match = _TEST.fullmatch(test)
        if not match or not match[3].strip() or match[3][0] in "=<>":
            raise InvalidInputError(
                f"--where takes tests such as load=0.6..0.7, load>=0.6 or site=north, not {test!r}."
            )
        name, sign, operand = (part.strip() for part in match.groups())
        if sign != "=":
            added = {_OPERATORS[sign]: parse_value(operand)}
        elif (ends := _RANGE.fullmatch(operand)) and any(ends.groups()):
            added = {
                key: float(end)
                for key, end in zip(("gte", "lte"), ends.groups(), strict=True)
                if end
            }
            if added.get("gte", -float("inf")) > added.get("lte", float("inf")):
                raise InvalidInputError(f"--where {test}: put the lower end first.")
        elif ".." in operand and not operand.startswith('"'):
            raise InvalidInputError(
                f'--where {test}: a range takes numbers. For text, write {name}="{operand}".'
            )
        else:
            added = {
                "in": [
                    parse_value(each)
                    for each in ([operand] if operand[0] in '["' else operand.split("|"))
                ]
            }
        if added.keys() & where.setdefault(name, {}).keys():
            raise InvalidInputError(
                f"--where tests {name!r} twice in the same way. For a choice, write {name}=a|b."
            )
        where[name] |= added
    return where
