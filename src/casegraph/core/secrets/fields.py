"""Scrubs a caller's fields, where a secret's name and its value are apart."""

from typing import Any

from casegraph.core.secrets.names import Holds, what_it_holds
from casegraph.core.secrets.text import scrub, scrub_arguments, scrub_cause
from casegraph.core.secrets.values import MASK, is_plain_words, is_secret

_IDENTIFIERS = frozenset(
    {
        "id",
        "scene",
        "write_hash",
        "exclude",
        "rule_id",
        "episode",
        "decision_id",
        "retracts",
        "duplicate_of",
    }
)
"""Fields by which things are found again, so they stay as they were given."""
_CAUSES = frozenset({"cause", "rules_out", "ruled_out", "wordings", "also"})
_FREE_FORM = frozenset({"conditions", "metadata", "values", "value", "expect", "observed"})
"""Fields whose keys are the user's own names."""

_LABELS = frozenset({"name", "key", "metric", "predicate", "parameterkey"})
_LABELLED = frozenset({"value", "parametervalue"})
"""In `{"name": "DB_PASSWORD", "value": "..."}`, the first is the name of the second."""
_EMPTY_PREDICATES = frozenset({"value", "current value", "is", "=", "equals", "is set to"})
"""With one of these, a fact's subject is the name of its value."""

_SMALLEST_PIN = 1000
"""A PIN has at least four digits. A smaller number is a count or a status."""
_LONGEST_REMEMBERED = 200
_TEXTS_REMEMBERED = 16_384
"""By judgement: the two keep the cache to a few megabytes."""
_harmless: set[str] = set()
"""Short texts that held no secret. One that did is never kept."""


def scrub_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A copy of a model's fields, which must be plain dicts, lists and scalars, without secrets."""
    return {name: _field(name, value, fields) for name, value in fields.items()}


def _field(name: str, value: Any, siblings: dict[str, Any]) -> Any:
    if name in _IDENTIFIERS:
        return value
    if name in _FREE_FORM:
        return scrub_named(_label(siblings) if name == "value" else "", value)
    if isinstance(value, str):
        return scrub_cause(value) if name in _CAUSES else _text(value)
    if isinstance(value, list):
        return [_field(name, item, siblings) for item in value]
    return scrub_fields(value) if isinstance(value, dict) else value


def scrub_named(name: str, value: Any) -> Any:
    """A copy of any JSON value without its secrets. Its name may say that all of it is one."""
    if isinstance(value, str):
        return MASK if _is_secret_under(name, value) else _text(value)
    if isinstance(value, list):
        return _list(name, value)
    if isinstance(value, dict):
        return _map(name, value)
    is_pin = type(value) is int and value >= _SMALLEST_PIN and what_it_holds(name) is Holds.PASSWORD
    return MASK if is_pin else value


def _is_secret_under(name: str, value: str) -> bool:
    holds = what_it_holds(name)
    if holds is None:
        return False
    # Under `token` a word is a state in some language. Under `password` it is the password.
    may_be_a_state = not holds.is_certain and is_plain_words(value)
    return not may_be_a_state and is_secret(value, holds, assigned=True)


def _list(name: str, items: list[Any]) -> list[Any]:
    """In a command's arguments, an option names the item after it."""
    scrubbed, option = [], None
    for item in items:
        is_option = isinstance(item, str) and item.startswith("--") and "=" not in item
        scrubbed.append(scrub_named(option if option and not is_option else name, item))
        option = item if is_option else None
    return scrub_arguments(scrubbed) if _is_a_command(scrubbed) else scrubbed


def _is_a_command(items: list[Any]) -> bool:
    has_an_option = False
    for item in items:
        if not isinstance(item, str):
            return False
        has_an_option = has_an_option or item.startswith("-")
    return has_an_option


def _map(name: str, items: dict[Any, Any]) -> dict[Any, Any]:
    scrubbed = {}
    for key, item in items.items():
        if not isinstance(key, str):
            scrubbed[key] = item
        elif type(item) is float:
            scrubbed[_text(key)] = item
        elif key.lower() in _LABELLED:
            scrubbed[key] = scrub_named(_label(items) or name, item)
        elif key in ("data", "stringData") and items.get("kind") == "Secret":
            scrubbed[key] = dict.fromkeys(item, MASK) if isinstance(item, dict) else MASK
        else:
            scrubbed[_text(key)] = scrub_named(key, item)
    return scrubbed


def _label(items: dict[Any, Any]) -> str:
    """The name that a map gives to its `value`."""
    labels = [text for key, text in items.items() if str(key).lower() in _LABELS]
    label = str(labels[0]) if labels else ""
    return str(items.get("subject", "")) if label.lower() in _EMPTY_PREDICATES else label


def _text(text: str) -> str:
    """Names, words and tags recur in every row of an import."""
    if text in _harmless:
        return text
    scrubbed = scrub(text)
    if scrubbed == text and len(text) <= _LONGEST_REMEMBERED:
        if len(_harmless) >= _TEXTS_REMEMBERED:
            _harmless.clear()
        _harmless.add(text)
    return scrubbed
