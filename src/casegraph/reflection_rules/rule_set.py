"""The set of rules that a tenant's processes share."""

import zlib
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.errors import BadRulesError
from casegraph.reflection_rules.definition import MAX_RULES, Examples, Rule
from casegraph.reflection_rules.engine import Runnable, compiled
from casegraph.reflection_rules.faults import Fault
from casegraph.reflection_rules.loading import LoadedRule, Written, built_in
from casegraph.stores.store import Entry

RULES_KEY = "rules"
NO_RULES = "{}"
"""The body of version 0."""
_SETS_CACHED = 16
"""By judgement. A miss costs compiling the set again."""


class RuleSet(Model):
    """The applied rules, which stand beside the built-in ones or over them. Version 0 has none."""

    version: int = 0
    rules: tuple[Rule, ...] = ()
    ever_applied: dict[str, dict[int, int]] = Field(default_factory=dict)
    """A digest of each version of each rule, so that a version always means one thing."""
    rolled_back: tuple[tuple[str, int], ...] = ()
    trial_bases: dict[str, int] = Field(default_factory=dict)
    """For each trial, a digest of its original as it was when the trial began."""
    previous: int | None = None
    """The version that a rollback returns to."""
    time: Time | None = None
    by: str | None = None

    def in_force(self) -> dict[str, Rule]:
        return built_in() | {rule.id: rule for rule in self.rules}

    def offers(self, id: str, version: int) -> bool:
        """Whether the lessons of that version of a rule stand."""
        if (id, version) in self.rolled_back:
            return False
        for rule in self.rules:
            if rule.id == id:
                return rule.state == "active"
        is_python_rule = not self.ever_applied.get(id)
        return is_python_rule or id in built_in()

    def is_built_in(self, id: str, version: int) -> bool:
        """Whether that version of a rule is casegraph's own, and no override of it."""
        return id in built_in() and version not in self.ever_applied.get(id, {})

    def with_current_built_ins(self) -> "RuleSet":
        """A rule that only sets the state of a built-in one holds a copy, which may be outdated."""
        rules = tuple(
            built_in()[rule.id].model_copy(update={"state": rule.state, "examples": Examples()})
            if self._is_an_outdated_copy(rule)
            else rule
            for rule in self.rules
        )
        return self.model_copy(update={"rules": rules})

    def _is_an_outdated_copy(self, rule: Rule) -> bool:
        return self.is_built_in(rule.id, rule.version) and _has_own_behaviour(rule)

    def followed_by(
        self, rules: tuple[Rule, ...], previous: int | None, time: datetime, by: str
    ) -> "RuleSet":
        ever_applied = {id: dict(digests) for id, digests in self.ever_applied.items()}
        for rule in rules:
            digests = ever_applied.setdefault(rule.id, {})
            if _has_own_behaviour(rule):
                digests[rule.version] = _digest(rule)
        return RuleSet(
            version=self.version + 1,
            rules=rules,
            ever_applied=ever_applied,
            rolled_back=self._rolled_back_by(rules),
            previous=previous,
            time=time,
            by=by,
        )

    def with_rules(self, loaded: Iterable[LoadedRule], *, replace: bool) -> tuple[Rule, ...]:
        before = {rule.id: rule for rule in self.rules}
        after = {} if replace else dict(before)
        problems = []
        for runnable, written in loaded:
            rule = runnable.rule
            if rule.id in before and rule.state == "retired" and not rule.when:
                rule = before[rule.id].model_copy(update={"state": "retired"})
            elif written.is_unnumbered:
                rule = self._numbered(rule)
            digests = self.ever_applied.get(rule.id, {})
            has_changed = rule.version in digests and digests[rule.version] != _digest(rule)
            is_rewritten = has_changed and not _only_inherits(rule, written, before)
            if is_rewritten and _has_own_behaviour(rule):
                message = f"{rule.id} has changed, so raise its version above {max(digests)}."
                problems.append(written.fault(message, "version"))
            after[rule.id] = rule.model_copy(update={"examples": Examples()})
        if problems:
            raise BadRulesError(problems)
        if len(after) > MAX_RULES:
            raise BadRulesError([Fault(f"A rule set holds at most {MAX_RULES} rules.")])
        return tuple(after[id] for id in sorted(after))

    def withdrawn_by(self, rules: tuple[Rule, ...]) -> list[Rule]:
        """The active rules whose lessons would no longer be offered, were `rules` in force."""
        after = self.model_copy(update={"rules": rules, "rolled_back": self._rolled_back_by(rules)})
        active = (rule for rule in self.in_force().values() if rule.state == "active")
        return [rule for rule in active if not after.offers(rule.id, rule.version)]

    def _numbered(self, rule: Rule) -> Rule:
        """It takes a new version, unless it behaves as the built-in or the applied one does."""
        for known in (built_in().get(rule.id), self.in_force().get(rule.id)):
            if known and known.behaviour() == rule.behaviour():
                return rule.model_copy(update={"version": known.version})
        highest = max(self.ever_applied.get(rule.id, ()), default=0)
        return rule.model_copy(update={"version": highest + 1})

    def _rolled_back_by(self, rules: tuple[Rule, ...]) -> tuple[tuple[str, int], ...]:
        """The versions whose lessons no longer stand once `rules` are in force."""
        in_force = built_in() | {rule.id: rule for rule in rules}
        versions = {id: rule.version for id, rule in in_force.items() if rule.when}
        # Whatever its number, a built-in rule comes before the second version of its override.
        reached = dict.fromkeys(built_in(), 1)
        reached.update((rule.id, rule.version) for rule in rules if _has_own_behaviour(rule))
        undone = set(self.rolled_back)
        for rule in self.rules:
            is_undone = bool(rule.when) and rule.version > reached.get(rule.id, 0)
            if is_undone and not self.is_built_in(rule.id, rule.version):
                undone.add((rule.id, rule.version))
        return tuple(sorted(undone - versions.items()))


def _only_inherits(rule: Rule, written: Written, applied: Mapping[str, Rule]) -> bool:
    """Whether an override is written as it was, so that it is the built-in rule that changed."""
    if rule.id not in built_in() or rule.id not in applied:
        return False
    stated = {*written.fields, "version"} - {"description", "state", "examples"}
    return all(getattr(rule, name) == getattr(applied[rule.id], name) for name in stated)


def _has_own_behaviour(rule: Rule) -> bool:
    """False for a rule that only sets the state of a built-in or Python one."""
    if not rule.when:
        return False
    return rule.id not in built_in() or built_in()[rule.id].behaviour() != rule.behaviour()


def _digest(rule: Rule) -> int:
    return zlib.crc32(repr(rule.behaviour()).encode())


def version_key(version: int) -> str:
    return f"{RULES_KEY}/{version}"


def rules_body(entries: Mapping[str, Entry]) -> str:
    return entries[RULES_KEY].body if RULES_KEY in entries else NO_RULES


@lru_cache(maxsize=_SETS_CACHED)
def parse_rules(body: str) -> RuleSet:
    return RuleSet.model_validate_json(body).with_current_built_ins()


@lru_cache(maxsize=_SETS_CACHED)
def runnable_rules(body: str) -> tuple[Runnable, ...]:
    rules = parse_rules(body).in_force().values()
    return tuple(compiled(rule) for rule in rules if rule.state != "retired")
