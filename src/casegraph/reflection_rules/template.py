"""A suggestion's text. It can name variables and conditions, and can reach nothing else."""

import re
from string import Formatter
from typing import Any

from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.reflection_rules.variables import VARIABLES, Event, Variables

_NUMBER_FORMAT = re.compile(r"\+?,?(\.\d)?[f%g]|,")
_LONGEST_VALUE = 200


class Template:
    def __init__(self, text: str, event: Event) -> None:
        try:
            self._pieces = list(Formatter().parse(text))
        except ValueError:
            raise InvalidInputError(
                "a brace is not closed. Write {{ or }} for a brace of your own."
            ) from None
        for _, name, form, conversion in self._pieces:
            if name is None:
                continue
            if name not in VARIABLES[event] and not re.fullmatch(
                r"conditions\.(?!__)[^.\[]+", name
            ):
                hint = did_you_mean(name, VARIABLES[event])
                raise InvalidInputError(
                    f"{{{name}}} is neither a variable nor conditions.NAME.{hint}"
                )
            if conversion or (form and not _NUMBER_FORMAT.fullmatch(form)):
                raise InvalidInputError(
                    f"{{{name}}} may only have a number format, such as :.1f or :.0%."
                )

    def render(self, facts: Variables) -> str:
        """A missing value reads as "unknown": it does not undo what made the rule fire."""
        return "".join(
            literal + ("" if name is None else _spelled(_value(facts, name), form))
            for literal, name, form, _ in self._pieces
        )


def _value(facts: Variables, name: str) -> Any:
    _, dot, condition = name.partition(".")
    return facts["conditions"].get(condition) if dot else facts.get(name)


def _spelled(value: Any, form: str | None) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return format(value, form or (".10g" if isinstance(value, float) else ""))
    text = (
        "unknown"
        if value is None
        else ", ".join(map(str, value))
        if isinstance(value, list)
        else str(value)
    )
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
