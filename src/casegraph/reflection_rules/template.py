"""A suggestion's text. It can name variables and conditions, and can reach nothing else."""

import re
from string import Formatter
from typing import Any

from casegraph.core.values import is_number
from casegraph.errors import did_you_mean
from casegraph.reflection_rules.faults import TextError
from casegraph.reflection_rules.variables import VARIABLES, Event, Variables

_NUMBER_FORMAT = re.compile(r"\+?,?(\.\d)?[f%g]|,")
_CONDITION = re.compile(r"conditions\.(?!__)[^.\[]+")
_LONGEST_VALUE = 200
"""In characters, by judgement: one long value must not bury the lesson."""
_FLOAT_FORMAT = ".10g"
"""Few enough digits to hide a float's noise, as in 0.30000000000000004."""


class Template:
    def __init__(self, text: str, event: Event) -> None:
        try:
            self._pieces = list(Formatter().parse(text))
        except ValueError:
            raise TextError(
                "a brace is not closed. Write {{ or }} for a brace of your own."
            ) from None
        for _, name, form, conversion in self._pieces:
            if name is None:
                continue
            offset = max(text.find("{" + name), 0)
            if name not in VARIABLES[event] and not _CONDITION.fullmatch(name):
                hint = did_you_mean(name, VARIABLES[event])
                raise TextError(
                    f"{{{name}}} is neither a variable nor conditions.NAME.{hint}", offset
                )
            if conversion or (form and not _NUMBER_FORMAT.fullmatch(form)):
                raise TextError(
                    f"{{{name}}} may only have a number format, such as :.1f or :.0%.", offset
                )

    def render(self, variables: Variables) -> str:
        """A missing value reads as "unknown": it does not undo what made the rule fire."""
        text = ""
        for literal, name, form, _ in self._pieces:
            text += literal
            if name is not None:
                text += _spelled(_value(variables, name), form)
        return text


def _value(variables: Variables, name: str) -> Any:
    _, dot, condition = name.partition(".")
    return variables["conditions"].get(condition) if dot else variables.get(name)


def _spelled(value: Any, form: str | None) -> str:
    if value is None:
        return "unknown"
    if is_number(value):
        default_form = _FLOAT_FORMAT if isinstance(value, float) else ""
        return format(value, form or default_form)
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
