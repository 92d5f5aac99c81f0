"""Options that several commands share, and the small languages of `--set` and `--where`."""

import json
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.memory import Memory

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Scene = Annotated[str | None, typer.Option(help="The kind of system or task.")]
EpisodeId = Annotated[str, typer.Argument(metavar="ID", help="The episode's id.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", help="A condition, as load=0.65. Repeat a name for tags."),
]
Costs = Annotated[
    list[str] | None,
    typer.Option(
        "--cost", help="What a check or a fix costs, as vibration=5. The defaults are 1 and 10."
    ),
]
Roles = Annotated[
    list[str] | None, typer.Option("--role", help="A role that you hold. Repeat it for more.")
]

_TEST = re.compile(r"(?P<name>.+?)(?P<sign>>=|<=|!=|=|>|<|~)(?P<operand>.*)", re.DOTALL)
_OPERATORS = {">=": "gte", "<=": "lte", ">": "gt", "<": "lt", "!=": "ne", "~": "has"}
_DECIMAL = r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_RANGE = re.compile(rf"(?P<gte>{_DECIMAL})?\s*\.\.\s*(?P<lte>{_DECIMAL})?")


def open_memory(context: typer.Context, **settings: Any) -> "Memory":
    from casegraph.memory import Memory

    return Memory(**context.obj, **settings)


def parse_value(text: str) -> Any:
    """A number, true or false, a JSON list, or text.

    2.10 and 97% stay text, for the scene to say whether one is a version and the other 0.97.
    """
    from casegraph.core.terms import EXACT_IN_A_FLOAT, as_number, written_percentage

    text = text.strip()
    if written_percentage(text) is not None:
        return text
    number = as_number(text)
    if number is not None and abs(number) < EXACT_IN_A_FLOAT:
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


def parse_costs(settings: Sequence[str] | None) -> dict[str, float]:
    """The last `=` divides, as the name of a fix may hold one."""
    costs = {}
    for setting in settings or ():
        name, _, cost = setting.rpartition("=")
        if not name.strip() or not re.fullmatch(f"{_DECIMAL}|inf", cost.strip()):
            raise InvalidInputError(f"Expected NAME=COST, such as vibration=5, not {setting!r}.")
        costs[name.strip()] = float(cost)
    return costs


def parse_tests(tests: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    where: dict[str, dict[str, Any]] = {}
    for test in tests or ():
        name, added = _parse_test(test)
        operands = where.setdefault(name, {})
        if added.keys() & operands.keys():
            raise InvalidInputError(
                f"--where tests {name!r} twice in the same way. For a choice, write {name}=a|b."
            )
        operands.update(added)
    return where


def _parse_test(test: str) -> tuple[str, dict[str, Any]]:
    """A condition's name, and the operand of each operator that tests it."""
    match = _TEST.fullmatch(test)
    if not match or not match["operand"].strip() or match["operand"].startswith(("=", "<", ">")):
        raise InvalidInputError(
            f"--where takes tests such as load=0.6..0.7, load>=0.6 or site=north, not {test!r}."
        )
    name = match["name"].strip()
    operand = match["operand"].strip()
    if match["sign"] != "=":
        return name, {_OPERATORS[match["sign"]]: parse_value(operand)}
    bounds = _bounds(operand)
    if bounds:
        if bounds.get("gte", -math.inf) > bounds.get("lte", math.inf):
            raise InvalidInputError(f"--where {test}: put the lower end first.")
        return name, bounds
    if ".." in operand and not operand.startswith('"'):
        raise InvalidInputError(
            f'--where {test}: a range takes numbers. For text, write {name}="{operand}".'
        )
    is_json = operand.startswith(("[", '"'))
    choices = [operand] if is_json else operand.split("|")
    return name, {"in": [parse_value(choice) for choice in choices]}


def _bounds(operand: str) -> dict[str, float]:
    """The ends of a range such as 0.6..0.7 or ..0.7. Anything else has none."""
    match = _RANGE.fullmatch(operand)
    if not match:
        return {}
    return {operator: float(end) for operator, end in match.groupdict().items() if end}
