"""Evaluates a parsed expression within a fixed budget of steps.

Unknown is a third truth value, which travels as `UnknownValueError`. rule-engine has neither that
nor a budget, so the nodes that need them get an `evaluate` from this file in place of their own.
"""

import decimal
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from rule_engine import ast, errors

from casegraph.core.values import is_number
from casegraph.reflection_rules.syntax import ARITHMETIC, parse, walk
from casegraph.reflection_rules.variables import (
    MAX_TEXT_SEEN,
    Event,
    UnknownValueError,
    Variables,
)

MAX_STEPS = 50_000
"""By judgement. It is counted in steps and not in seconds, so that a replay agrees."""
# What else costs one step, by judgement.
_CHARACTERS_IN_A_STEP = 50
_PATTERN_WORK_IN_A_STEP = 100
"""RE2's work is at most the size of its program times the length of the text."""

_QUANTIFIERS = {"any": any, "all": all}
_MAP_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "keys": tuple,
    "values": lambda held: tuple(held.values()),
    "length": lambda held: Decimal(len(held)),
    "is_empty": lambda held: not held,
}


class TooMuchWorkError(Exception):
    """A rule used up its steps."""


class _Run:
    """The state of one evaluation."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.read: dict[str, Any] = {}
        self.loop: dict[str, Any] = {}
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooMuchWorkError(f"it took more than {MAX_STEPS:,} steps")

    def variable(self, name: str) -> tuple[Any, int]:
        """Its value as rule-engine takes it, and the steps that reading it costs."""
        if name not in self.variables.converted:
            value = _converted(self.variables[name])
            self.variables.converted[name] = value, _size(value)
        return self.variables.converted[name]


class Expression:
    def __init__(self, text: str, event: Event) -> None:
        self._root = parse(text, event)
        for node in list(walk(self._root)):
            evaluate = _evaluator(node)
            if evaluate:
                node.evaluate = partial(evaluate, node)

    def test(self, variables: Variables) -> tuple[bool, dict[str, Any]]:
        """Whether it holds, and the values that it read.

        Raises `UnknownValueError` if the answer rests on a missing value.
        """
        run = _Run(variables)
        with decimal.localcontext(ARITHMETIC):
            result = self._root.evaluate(run)
        if callable(result):
            raise TypeError("a function is named but not called")
        return bool(result), run.read


def _evaluator(node: Any) -> Callable[[Any, _Run], Any] | None:
    if isinstance(node, ast.SymbolExpression) and node.scope is None:
        return _symbol
    if isinstance(node, ast.ComparisonExpression) and node.type in ("eq", "ne"):
        has_null = any(isinstance(side, ast.NullExpression) for side in (node.left, node.right))
        return _compare_with_null if has_null else None
    if isinstance(node, ast.ComprehensionExpression):
        steps_for_an_item = len(list(walk(node)))
        return partial(_comprehension, steps_for_an_item)
    return {
        ast.LogicExpression: _logic,
        ast.CoalesceExpression: _coalesce,
        ast.GetAttributeExpression: _attribute,
        ast.GetItemExpression: _item,
        ast.FuzzyComparisonExpression: _pattern,
        ast.FunctionCallExpression: _call,
    }.get(type(node))


def _as_rule_engine_does(node: Any, run: _Run) -> Any:
    return type(node).evaluate(node, run)


def _symbol(node: Any, run: _Run) -> Any:
    if node.name in run.loop:
        run.spend(_size(run.loop[node.name]))
        return run.loop[node.name]
    value, size = run.variable(node.name)
    run.spend(size)
    run.read[node.name] = run.variables[node.name]
    return value


def _is_conditions(node: Any, run: _Run) -> bool:
    return (
        isinstance(node, ast.SymbolExpression)
        and node.name == "conditions"
        and node.name not in run.loop
    )


def _condition(name: Any, run: _Run, safe: bool) -> Any:
    if safe and name not in run.variables["conditions"]:
        return None
    value = run.variables["conditions"][name]
    run.read[f"conditions.{name}"] = value
    run.spend(_size(value))
    return _converted(value)


def _attribute(node: Any, run: _Run) -> Any:
    if _is_conditions(node.object, run):
        return _condition(node.name, run, node.safe)
    held = node.object.evaluate(run)
    if held is None and node.safe:
        return None
    if isinstance(held, dict):
        if node.name in _MAP_ATTRIBUTES and node.name not in held:
            return _MAP_ATTRIBUTES[node.name](held)
        return held[node.name]
    if node.name == "length":
        return Decimal(len(held))
    return node.context.resolve_attribute(None, held, node.name)


def _item(node: Any, run: _Run) -> Any:
    if _is_conditions(node.container, run):
        return _condition(node.item.evaluate(run), run, node.safe)
    try:
        return _as_rule_engine_does(node, run)
    except errors.LookupError as error:
        raise UnknownValueError(str(error.item)) from None


def _pattern(node: Any, run: _Run) -> Any:
    text = node.left.evaluate(run) or ""
    run.spend(node._right.programsize * len(text) // _PATTERN_WORK_IN_A_STEP)
    return _as_rule_engine_does(node, run)


def _call(node: Any, run: _Run) -> Any:
    name = getattr(node.function, "name", "")
    if name in _QUANTIFIERS:
        argument = node.arguments[0]
        if isinstance(argument, ast.ArrayExpression):
            return _quantified(name, [_or_null(item, run) for item in argument.value])
        if isinstance(argument, ast.ComprehensionExpression):
            return _QUANTIFIERS[name](argument.evaluate(run))
    if name in ("max", "min") and not node.arguments[0].evaluate(run):
        raise UnknownValueError(f"an item for ${name}")
    return _as_rule_engine_does(node, run)


def _quantified(name: str, values: list[Any]) -> bool:
    """One true item settles `$any`, and one false item `$all`, although others are unknown."""
    settling = name == "any"
    known = [bool(value) for value in values if value is not None]
    if settling in known:
        return settling
    if len(known) < len(values):
        raise UnknownValueError(f"an item of ${name}")
    return not settling


def _logic(node: Any, run: _Run) -> bool:
    """One side can settle the matter although the other is unknown."""
    settling: bool = node.type == "or"
    try:
        if bool(node.left.evaluate(run)) == settling:
            return settling
    except UnknownValueError:
        if bool(node.right.evaluate(run)) == settling:
            return settling
        raise
    return bool(node.right.evaluate(run))


def _or_null(node: Any, run: _Run) -> Any:
    try:
        return node.evaluate(run)
    except UnknownValueError:
        return None


def _coalesce(node: Any, run: _Run) -> Any:
    left = _or_null(node.left, run)
    return node.right.evaluate(run) if left is None else left


def _compare_with_null(node: Any, run: _Run) -> bool:
    both_are_null = _or_null(node.left, run) is _or_null(node.right, run)
    return both_are_null if node.type == "eq" else not both_are_null


def _comprehension(steps_for_an_item: int, node: Any, run: _Run) -> tuple[Any, ...]:
    items = node.iterable.evaluate(run)
    run.spend(steps_for_an_item * len(items))
    if isinstance(items, set):
        items = sorted(items, key=repr)  # A set's own order differs between processes.
    outer = run.loop
    results = []
    try:
        for item in items:
            run.loop = {**outer, node.variable: item}
            if node.condition is None or node.condition.evaluate(run):
                results.append(node.result.evaluate(run))
    finally:
        run.loop = outer
    return tuple(results)


def _converted(value: Any) -> Any:
    if isinstance(value, str):
        return value[:MAX_TEXT_SEEN]
    if isinstance(value, dict):
        return {key: _converted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(_converted, value))
    return Decimal(str(value)) if is_number(value) else value


def _size(value: Any) -> int:
    """In steps."""
    if isinstance(value, str):
        return 1 + len(value) // _CHARACTERS_IN_A_STEP
    if isinstance(value, dict):
        return 1 + sum(map(_size, value.values()))
    if isinstance(value, tuple | list | set):
        return 1 + sum(map(_size, value))
    return 1
