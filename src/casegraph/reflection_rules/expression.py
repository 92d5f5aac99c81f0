"""Evaluates a parsed expression, with unknown as a third truth value and a fixed budget of steps."""

import decimal
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from rule_engine import ast, errors

from casegraph.reflection_rules.syntax import ARITHMETIC, parse, walk
from casegraph.reflection_rules.variables import MAX_TEXT_SEEN, Event, UnknownValueError, Variables

MAX_STEPS = 50_000
"""Counted in steps and not in seconds, so that a replay agrees."""
_OF_A_MAP: dict[str, Callable[[Any], Any]] = {
    "keys": tuple,
    "values": lambda held: tuple(held.values()),
    "length": lambda held: Decimal(len(held)),
    "is_empty": lambda held: not held,
}


class TooMuchWorkError(Exception):
    """A rule used up its steps."""


class _Run:
    def __init__(self, facts: Variables) -> None:
        self.facts = facts
        self.read: dict[str, Any] = {}
        self.loop: dict[str, Any] = {}
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooMuchWorkError(f"it took more than {MAX_STEPS:,} steps")

    def variable(self, name: str) -> tuple[Any, int]:
        if name not in self.facts.converted:
            value = _converted(self.facts[name])
            self.facts.converted[name] = value, _size(value)
        return self.facts.converted[name]


class Expression:
    def __init__(self, text: str, event: Event) -> None:
        self._root = parse(text, event)
        for node in list(walk(self._root)):
            if evaluate := _evaluator(node):
                node.evaluate = partial(evaluate, node)

    def test(self, facts: Variables) -> tuple[bool, dict[str, Any]]:
        """Whether it holds, and the values that it read. Raises `UnknownValueError` if that rests on a missing one."""
        run = _Run(facts)
        with decimal.localcontext(ARITHMETIC):
            result = self._root.evaluate(run)
        if callable(result):
            raise TypeError("a function is named but not called")
        return bool(result), run.read


def _evaluator(node: Any) -> Callable[[Any, _Run], Any] | None:
    if isinstance(node, ast.SymbolExpression) and node.scope is None:
        return _symbol
    if isinstance(node, ast.ComparisonExpression) and node.type in ("eq", "ne"):
        return (
            _is_null
            if any(isinstance(side, ast.NullExpression) for side in (node.left, node.right))
            else None
        )
    if isinstance(node, ast.ComprehensionExpression):
        return partial(_comprehension, sum(1 for _ in walk(node)))
    return {
        ast.LogicExpression: _logic,
        ast.CoalesceExpression: _coalesce,
        ast.GetAttributeExpression: _attribute,
        ast.GetItemExpression: _item,
        ast.FuzzyComparisonExpression: _pattern,
        ast.FunctionCallExpression: _call,
    }.get(type(node))


def _symbol(node: Any, run: _Run) -> Any:
    if node.name in run.loop:
        run.spend(_size(run.loop[node.name]))
        return run.loop[node.name]
    value, size = run.variable(node.name)
    run.spend(size)
    run.read[node.name] = run.facts[node.name]
    return value


def _is_conditions(node: Any, run: _Run) -> bool:
    return (
        isinstance(node, ast.SymbolExpression)
        and node.name == "conditions"
        and node.name not in run.loop
    )


def _condition(name: Any, run: _Run, safe: bool) -> Any:
    if safe and name not in run.facts["conditions"]:
        return None
    run.read[f"conditions.{name}"] = value = run.facts["conditions"][name]
    run.spend(_size(value))
    return _converted(value)


def _attribute(node: Any, run: _Run) -> Any:
    if _is_conditions(node.object, run):
        return _condition(node.name, run, node.safe)
    held = node.object.evaluate(run)
    if held is None and node.safe:
        return None
    if isinstance(held, dict):
        return (
            held[node.name]
            if node.name in held or node.name not in _OF_A_MAP
            else _OF_A_MAP[node.name](held)
        )
    if node.name == "length":
        return Decimal(len(held))
    return node.context.resolve_attribute(None, held, node.name)


def _item(node: Any, run: _Run) -> Any:
    if _is_conditions(node.container, run):
        return _condition(node.item.evaluate(run), run, node.safe)
    try:
        return type(node).evaluate(node, run)
    except errors.LookupError as error:
        raise UnknownValueError(str(error.item)) from None


def _pattern(node: Any, run: _Run) -> Any:
    run.spend(node._right.programsize * len(node.left.evaluate(run) or "") // 100)
    return type(node).evaluate(node, run)


def _call(node: Any, run: _Run) -> Any:
    name = getattr(node.function, "name", "")
    if name in ("any", "all") and isinstance(node.arguments[0], ast.ArrayExpression):
        truths = [
            None if value is None else bool(value)
            for value in (_or_null(e, run) for e in node.arguments[0].value)
        ]
        if (name == "any") not in truths and None in truths:
            raise UnknownValueError(f"an item of ${name}")
        return any(truths) if name == "any" else all(truths)
    if name in ("max", "min") and not node.arguments[0].evaluate(run):
        raise UnknownValueError(f"an item for ${name}")
    if name in ("any", "all") and isinstance(node.arguments[0], ast.ComprehensionExpression):
        return (any if name == "any" else all)(node.arguments[0].evaluate(run))
    return type(node).evaluate(node, run)


def _logic(node: Any, run: _Run) -> bool:
    """One side can settle the matter although the other is unknown."""
    settles = node.type == "or"
    try:
        if bool(node.left.evaluate(run)) == settles:
            return bool(settles)
    except UnknownValueError:
        if bool(node.right.evaluate(run)) == settles:
            return bool(settles)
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


def _is_null(node: Any, run: _Run) -> bool:
    return bool((_or_null(node.left, run) is _or_null(node.right, run)) == (node.type == "eq"))


def _comprehension(size: int, node: Any, run: _Run) -> tuple[Any, ...]:
    items, outer, results = node.iterable.evaluate(run), run.loop, []
    run.spend(size * len(items))
    try:
        for item in sorted(items, key=repr) if isinstance(items, set) else items:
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
    return (
        Decimal(str(value))
        if isinstance(value, int | float) and not isinstance(value, bool)
        else value
    )


def _size(value: Any) -> int:
    if isinstance(value, dict | tuple | list | set):
        return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 1 + len(value) // 50 if isinstance(value, str) else 1
