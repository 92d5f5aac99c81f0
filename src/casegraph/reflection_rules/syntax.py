"""Parses a `when` expression, after refusing all that could stall an agent or break replay.

The check is on tokens, because rule-engine evaluates constant parts while it parses.
"""

import decimal
import re
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import re2
import rule_engine
from rule_engine import ast, errors

from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.reflection_rules.faults import TextError
from casegraph.reflection_rules.variables import ITEM_FIELDS, VARIABLES, Event

ARITHMETIC = decimal.Context(prec=28, Emax=308, Emin=-308)
"""Python's default precision, within the range of a float."""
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
_ATTRIBUTE_TOKENS = ("ATTR", "ATTR_SAFE")
_CHILDREN = (
    *("left", "right"),
    *("container", "member", "item", "object", "start", "stop"),
    "function",
    *("iterable", "condition", "result"),
    *("case_true", "case_false"),
)
"""The attributes in which rule-engine's nodes hold other nodes."""

# All by judgement: far more than a rule needs, and too little to stall a write.
_MAX_TOKENS = 300
_LONGEST_NUMBER = 40
_PATTERN_BYTES = 1 << 20

# How many characters of the rule an error repeats.
_QUOTED_TOKEN = 30
_QUOTED_PATTERN = 60

_HUGE_EXPONENT = re.compile(r"[eE][-+]?\d{3}")
_LONE_EQUALS = re.compile(r"(?<![=!<>])=(?![=~])")
_NOT_A_PATTERN = "a pattern must be one quoted text, tested against a variable."
_LEXING = threading.Lock()
"""All of rule-engine's rules share one parser."""


class _Token(NamedTuple):
    kind: str = ""
    source: str = ""
    offset: int = 0


def parse(text: str, event: Event) -> Any:
    """The root of the expression's tree."""
    try:
        with _LEXING, decimal.localcontext(ARITHMETIC):
            harmless, patterns = _screened(text)
            context = rule_engine.Context(
                type_resolver=partial(_type_of_variable, text, event),
                default_timezone="utc",
                decimal_context=ARITHMETIC,
            )
            root = rule_engine.Rule(harmless, context).statement.expression
    except errors.RuleSyntaxError as error:
        where = f"near {str(error.token.value)[:_QUOTED_TOKEN]!r}" if error.token else "at its end"
        hint = " To compare, write ==." if _LONE_EQUALS.search(text) else ""
        offset = error.token.lexpos if error.token else len(text)
        raise TextError(f"the expression has a syntax error {where}.{hint}", offset) from None
    except (errors.EngineError, ArithmeticError, TypeError, RecursionError) as error:
        reason = getattr(error, "message", type(error).__name__)
        raise InvalidInputError(f"the expression is not valid: {reason}.") from None
    _put_back(patterns, root)
    return root


def _type_of_variable(text: str, event: Event, name: str) -> Any:
    """rule-engine asks this for each name, which is the chance to refuse an unknown one."""
    if name in VARIABLES[event]:
        return rule_engine.DataType.UNDEFINED
    other_events = [other for other in VARIABLES if name in VARIABLES[other]]
    if other_events:
        hint = f" It exists only on {', '.join(other_events)}."
    else:
        hint = did_you_mean(name, [*VARIABLES[event], "true", "false", "null"])
    hint = hint or f" A condition is conditions.{name}."
    named = re.search(rf"(?<![\w.'\"]){re.escape(name)}\b", text)
    raise TextError(f"there is no variable {name!r}.{hint}", named.start() if named else 0)


def _put_back(patterns: list[Any], root: Any) -> None:
    """Give each match the compiled pattern whose number `_screened` left in it."""
    matches = [node for node in walk(root) if isinstance(node, ast.FuzzyComparisonExpression)]
    are_texts = all(isinstance(node.right, ast.StringExpression) for node in matches)
    if len(matches) != len(patterns) or not are_texts:
        raise InvalidInputError(_NOT_A_PATTERN)
    for node in matches:
        node._right = patterns[int(node.right.value)]


def walk(node: Any) -> Iterator[Any]:
    yield node
    children = [getattr(node, name, None) for name in _CHILDREN]
    children += getattr(node, "arguments", ())
    if isinstance(node, ast.ArrayExpression | ast.SetExpression):
        children += node.value
    elif isinstance(node, ast.MappingExpression):
        children += [each for pair in node.value for each in pair]
    for child in children:
        if isinstance(child, ast.ExpressionBase):
            yield from walk(child)


def _screened(text: str) -> tuple[str, list[Any]]:
    """The text with each pattern swapped for its number, and the patterns.

    Those are compiled by RE2, which cannot backtrack as rule-engine's own patterns can.
    """
    lexer = rule_engine.Rule.parser._lexer.clone()
    lexer.input(text)
    patterns: list[Any] = []
    harmless = ""
    copied_to = 0
    # Two blanks, so that every token has two before it.
    seen = [_Token(), _Token()]
    for lexed in iter(lexer.token, None):
        if len(seen) > _MAX_TOKENS:
            raise InvalidInputError(
                f"the expression has more than {_MAX_TOKENS} parts. Split the rule."
            )
        token = _Token(lexed.type, text[lexed.lexpos : lexer.lexpos], lexed.lexpos)
        owner, previous = seen[-2:]
        _check_token(token)
        is_attribute = token.kind == "SYMBOL" and previous.kind in _ATTRIBUTE_TOKENS
        if is_attribute and owner.source != "conditions":
            _check_attribute(token)
        if previous.kind in _PATTERN_TOKENS:
            # The padding keeps what follows at its offset.
            number = f'"{len(patterns)}"'.ljust(len(token.source))
            harmless += text[copied_to : lexed.lexpos] + number
            copied_to = lexer.lexpos
            patterns.append(_compiled_pattern(token))
        seen.append(token)
    return harmless + text[copied_to:], patterns


def _check_token(token: _Token) -> None:
    kind, source, offset = token
    if kind in _REFUSED_TOKENS:
        advice = _REFUSED_TOKENS[kind]
        raise TextError(f"{source[:_QUOTED_TOKEN]} is not allowed: {advice}.", offset)
    if kind == "FLOAT" and (len(source) > _LONGEST_NUMBER or _HUGE_EXPONENT.search(source)):
        raise TextError(f"the number {source[:_LONGEST_NUMBER]} is too large or too small.", offset)
    if kind == "SYMBOL" and source.startswith("$"):
        function = source.removeprefix("$")
        if function in _UNREPEATABLE:
            raise TextError(
                f"{source} is refused, as a replay of history would give another result.", offset
            )
        if function not in FUNCTIONS:
            raise TextError(f"{source} is not available. Use ${', $'.join(FUNCTIONS)}.", offset)


def _check_attribute(token: _Token) -> None:
    name = token.source
    known = (*ATTRIBUTES, *ITEM_FIELDS)
    if name not in known:
        raise TextError(f"there is no attribute {name!r}.{did_you_mean(name, known)}", token.offset)


def _compiled_pattern(token: _Token) -> Any:
    if token.kind != "STRING":
        raise TextError(_NOT_A_PATTERN, token.offset)
    options = re2.Options()
    options.log_errors = False
    options.max_mem = _PATTERN_BYTES
    # A literal is an optional prefix, `r` for raw or `s`, and then the text in quotes.
    pattern = token.source.lstrip("rs")[1:-1]
    if not token.source.startswith("r"):
        pattern = pattern.replace("\\\\", "\\")
    try:
        return re2.compile(pattern, options)
    except (re2.error, ValueError) as error:
        quoted = token.source[:_QUOTED_PATTERN]
        raise TextError(f"the pattern {quoted} is not valid RE2: {error}.", token.offset) from None
