"""Rules as text for an editor, and the differences between two versions."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from casegraph.reflection_rules.definition import Rule
from casegraph.reflection_rules.rule_set import RuleSet
from casegraph.reflection_rules.yaml_files import to_yaml


class Line(NamedTuple):
    change: Literal["kept", "removed", "added"]
    text: str


class Difference(NamedTuple):
    """A rule that one set has and the other lacks is None in that one."""

    id: str
    before: Rule | None
    after: Rule | None

    def lines(self) -> Iterator[Line]:
        old, new = _lines_of(self.before), _lines_of(self.after)
        for verb, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
            if verb == "equal":
                yield from (Line("kept", text) for text in new[start:end])
            else:
                yield from (Line("removed", text) for text in old[old_start:old_end])
                yield from (Line("added", text) for text in new[start:end])


def differences(before: RuleSet, after: RuleSet) -> list[Difference]:
    old, new = before.in_force(), after.in_force()
    ids = sorted(old.keys() | new.keys())
    return [
        Difference(id, old.get(id), new.get(id))
        for id in ids
        if not are_alike(old.get(id), new.get(id))
    ]


def are_alike(one: Rule | None, other: Rule | None) -> bool:
    """Examples do not count, as a set does not hold them."""
    if one is None or other is None:
        return one is other
    return one.model_dump(exclude={"examples"}) == other.model_dump(exclude={"examples"})


def as_text(rule: Rule, base: Rule | None = None) -> str:
    """With no version, which is for `apply` to choose. `base` is the built-in rule of its id."""
    stated = set(rule.model_dump(exclude_defaults=True))
    if base:
        # What an override leaves out, it would inherit.
        stated |= set(base.model_dump(exclude_defaults=True))
    return to_yaml(rule.model_dump(mode="json", include=stated - {"version"}))


def _lines_of(rule: Rule | None) -> list[str]:
    if rule is None:
        return []
    fields = rule.model_dump(mode="json", exclude_defaults=True, exclude={"id", "examples"})
    fields.pop("state", None)
    return to_yaml({"version": rule.version, "state": rule.state, **fields}).splitlines()
