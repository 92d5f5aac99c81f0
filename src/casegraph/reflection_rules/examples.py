"""Keeps applied rules' examples apart from the set, which every write reads."""

from collections.abc import Mapping

from pydantic import TypeAdapter

from casegraph.reflection_rules.definition import Examples, Rule
from casegraph.stores.store import Entry

_BY_VERSION = TypeAdapter(dict[int, Examples])


def examples_key(id: str) -> str:
    return f"rule-examples/{id}"


def examples_of(rule: Rule, entries: Mapping[str, Entry]) -> Examples | None:
    return _by_version(rule.id, entries).get(rule.version)


def body_with(rule: Rule, examples: Examples, entries: Mapping[str, Entry]) -> str:
    return _BY_VERSION.dump_json(_by_version(rule.id, entries) | {rule.version: examples}).decode()


def _by_version(id: str, entries: Mapping[str, Entry]) -> dict[int, Examples]:
    entry = entries.get(examples_key(id))
    return _BY_VERSION.validate_json(entry.body) if entry else {}
