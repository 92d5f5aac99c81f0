"""Parses a `when` expression with rule-engine, after refusing all that could stall an agent or break replay.

The check is on tokens, because rule-engine evaluates the constant parts of an expression while it parses.
"""

import decimal
import re
import threading
from collections.abc import Iterator
from typing import Any

import re2
import rule_engine
from rule_engine import ast, errors

from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.reflection_rules.variables import ITEM_FIELDS, VARIABLES, Event

ARITHMETIC = decimal.Context(prec=28, Emax=308, Emin=-308)
FUNCTIONS = ("abs", "all", "any", "max", "min", "split", "sum", "e", "pi")
ATTRIBUTES = (
    "as_lower",
    "as_upper",
    "ceiling",
    "ends_with",
    "floor",
    "is_empty",
    "keys",
    "length",
    "starts_with",
    "values",
)
_UNREPEATABLE = ("now", "today", "random", "parse_datetime")
_REFUSED_TOKENS = {
    "BWAND": "use `and`",
    "BWOR": "use `or`",
    "BWXOR": "use `**` for a power",
    "BWLSH": "use `*`",
    "BWRSH": "use `/`",
    "DATETIME": "rules see no times",
    "TIMEDELTA": "rules see no times",
    "BYTES": "use text",
}
_PATTERN_TOKENS = ("EQ_FZM", "EQ_FZS", "NE_FZM", "NE_FZS")
_CHILDREN = ("left", "right", "container", "member", "item", "object", "start", "stop", "function")
_MORE_CHILDREN = ("iterable", "condition", "result", "case_true", "case_false")
_MAX_TOKENS = 300
_LEXING = threading.Lock()


def parse(text: str, event: Event) -> Any:
    """The root of the expression's tree."""
    variables = VARIABLES[event]

    def type_of(name: str) -> Any:
        if name not in variables:
            elsewhere = [
                f" It exists only on {other}." for other in VARIABLES if name in VARIABLES[other]
            ]
            hint = "".join(elsewhere) or did_you_mean(name, [*variables, "true", "false", "null"])
            raise InvalidInputError(
                f"there is no variable {name!r}.{hint or f' A condition is conditions.{name}.'}"
            )
        return rule_engine.DataType.UNDEFINED

    try:
        with _LEXING, decimal.localcontext(ARITHMETIC):
            harmless, patterns = _screened(text)
            context = rule_engine.Context(
                type_resolver=type_of, default_timezone="utc", decimal_context=ARITHMETIC
            )
            root = rule_engine.Rule(harmless, context).statement.expression
    except errors.RuleSyntaxError as error:
        where = f"near {str(error.token.value)[:30]!r}" if error.token else "at its end"
        hint = " To compare, write ==." if re.search(r"(?<![=!<>])=(?![=~])", text) else ""
        raise InvalidInputError(f"the expression has a syntax error {where}.{hint}") from None
    except (errors.EngineError, ArithmeticError, TypeError, RecursionError) as error:
        raise InvalidInputError(
            f"the expression is not valid: {getattr(error, 'message', type(error).__name__)}."
        ) from None
    matchers = [node for node in walk(root) if isinstance(node, ast.FuzzyComparisonExpression)]
    if len(matchers) != len(patterns) or not all(
        isinstance(node.right, ast.StringExpression) for node in matchers
    ):
        raise InvalidInputError("a pattern must be one quoted text, tested against a variable.")
    for node in matchers:
        node._right = patterns[int(node.right.value)]
    return root


def walk(node: Any) -> Iterator[Any]:
    yield node
    children = [getattr(node, name, None) for name in (*_CHILDREN, *_MORE_CHILDREN)]
    children += getattr(node, "arguments", ())
    if isinstance(node, ast.ArrayExpression | ast.SetExpression):
        children += node.value
    elif isinstance(node, ast.MappingExpression):
        children += [each for pair in node.value for each in pair]
    for child in children:
        if isinstance(child, ast.ExpressionBase):
            yield from walk(child)


def _screened(text: str) -> tuple[str, list[Any]]:
    """The text with each pattern swapped for its number, and the patterns compiled by RE2, which cannot backtrack."""
    lexer = rule_engine.Rule.parser._lexer.clone()
    lexer.input(text)
    kinds, values, pieces, patterns, copied = ["", ""], ["", ""], [], [], 0
    for token in iter(lexer.token, None):
        source = text[token.lexpos : lexer.lexpos]
        if len(kinds) > _MAX_TOKENS:
            raise InvalidInputError(
                f"the expression has more than {_MAX_TOKENS} parts. Split the rule."
            )
        if token.type in _REFUSED_TOKENS:
            raise InvalidInputError(f"{source[:30]} is not allowed: {_REFUSED_TOKENS[token.type]}.")
        if token.type == "FLOAT" and (len(source) > 40 or re.search(r"[eE][-+]?\d{3}", source)):
            raise InvalidInputError(f"the number {source[:40]} is too large or too small.")
        if token.type == "SYMBOL":
            _check_name(source, is_attribute=kinds[-1] in ("ATTR", "ATTR_SAFE"), of=values[-2])
        if kinds[-1] in _PATTERN_TOKENS:
            patterns.append(_pattern(source if token.type == "STRING" else None))
            pieces += [text[copied : token.lexpos], f'"{len(patterns) - 1}"']
            copied = lexer.lexpos
        kinds.append(token.type)
        values.append(source)
    return "".join([*pieces, text[copied:]]), patterns


def _check_name(name: str, *, is_attribute: bool, of: str) -> None:
    if name.startswith("$"):
        if name[1:] in _UNREPEATABLE:
            raise InvalidInputError(
                f"{name} is refused, as a replay of history would give another result."
            )
        if name[1:] not in FUNCTIONS:
            raise InvalidInputError(f"{name} is not available. Use ${', $'.join(FUNCTIONS)}.")
    elif is_attribute and of != "conditions" and name not in (*ATTRIBUTES, *ITEM_FIELDS):
        raise InvalidInputError(
            f"there is no attribute {name!r}.{did_you_mean(name, (*ATTRIBUTES, *ITEM_FIELDS))}"
        )


def _pattern(literal: str | None) -> Any:
    if literal is None:
        raise InvalidInputError("a pattern must be one quoted text, tested against a variable.")
    options = re2.Options()
    options.log_errors, options.max_mem = False, 1 << 20
    body = literal.lstrip("rs")[1:-1]
    try:
        return re2.compile(body if literal.startswith("r") else body.replace("\\\\", "\\"), options)
    except (re2.error, ValueError) as error:
        raise InvalidInputError(f"the pattern {literal[:60]} is not valid RE2: {error}.") from None
