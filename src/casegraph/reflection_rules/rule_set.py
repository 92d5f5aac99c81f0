"""The set of rules that a tenant's processes share, and the counts of what each rule did."""

import json
import zlib
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.errors import BadRulesError
from casegraph.reflection_rules.definition import MAX_RULES, Examples, Rule
from casegraph.reflection_rules.engine import Runnable, Verdict, compiled
from casegraph.reflection_rules.loading import LoadedRule, built_in
from casegraph.stores.store import Entry

RULES_KEY = "rules"
COUNTS_KEY = "rule-counts"
RESULTS = ("fired", "silent", "skipped", "failed")


class RuleSet(Model):
    """The applied rules, which stand beside the built-in ones or over them. Version 0 has none."""

    version: int = 0
    rules: tuple[Rule, ...] = ()
    ever_applied: dict[str, dict[int, int]] = Field(default_factory=dict)
    """A digest of each version of each rule, so that a version always means one thing."""
    rolled_back: tuple[tuple[str, int], ...] = ()
    previous: int | None = None
    """The version that a rollback returns to."""
    time: Time | None = None
    by: str | None = None

    def in_force(self) -> dict[str, Rule]:
        return built_in() | {rule.id: rule for rule in self.rules}

    def offers(self, id: str, version: int) -> bool:
        """Whether the lessons of that version of a rule stand. A rule that the set never knew is a Python one."""
        rule = next((rule for rule in self.rules if rule.id == id), None)
        if (id, version) in self.rolled_back:
            return False
        return rule.state == "active" if rule else id not in self.ever_applied or id in built_in()

    def followed_by(
        self, rules: tuple[Rule, ...], previous: int | None, time: datetime, by: str
    ) -> "RuleSet":
        ever = {id: dict(versions) for id, versions in self.ever_applied.items()}
        for rule in rules:
            ever.setdefault(rule.id, {}).update(
                {rule.version: _digest(rule)} if _is_own(rule) else {}
            )
        now = {
            rule.id: rule.version
            for rule in (built_in() | {rule.id: rule for rule in rules}).values()
            if rule.when
        }
        undone = {
            (rule.id, rule.version) for rule in self.rules if rule.version > now.get(rule.id, 0)
        }
        rolled_back = tuple(sorted((undone | set(self.rolled_back)) - now.items()))
        fields = dict(
            ever_applied=ever, rolled_back=rolled_back, previous=previous, time=time, by=by
        )
        return RuleSet.model_validate({"version": self.version + 1, "rules": rules, **fields})

    def with_rules(self, loaded: Iterable[LoadedRule], *, replace: bool) -> tuple[Rule, ...]:
        before = {rule.id: rule for rule in self.rules}
        after, problems = {} if replace else dict(before), []
        for runnable, written in loaded:
            rule, old = runnable.rule, before.get(runnable.rule.id)
            if old and rule.state == "retired" and not rule.when:
                rule = old.model_copy(update={"state": "retired"})
            known = self.ever_applied.get(rule.id, {})
            if _is_own(rule) and known.get(rule.version, _digest(rule)) != _digest(rule):
                problems.append(
                    f"{written.at('version')}: {rule.id} has changed, so raise its version above {max(known)}."
                )
            after[rule.id] = rule.model_copy(update={"examples": Examples()})
        if problems or len(after) > MAX_RULES:
            raise BadRulesError(problems or [f"A rule set holds at most {MAX_RULES} rules."])
        return tuple(after[id] for id in sorted(after))


def _is_own(rule: Rule) -> bool:
    """False for a rule that only sets the state of a built-in or Python one."""
    return bool(rule.when) and not (
        rule.id in built_in() and built_in()[rule.id].behaviour() == rule.behaviour()
    )


def _digest(rule: Rule) -> int:
    return zlib.crc32(repr(rule.behaviour()).encode())


def version_key(version: int) -> str:
    return f"{RULES_KEY}/{version}"


def rules_body(entries: Mapping[str, Entry]) -> str:
    return entries[RULES_KEY].body if RULES_KEY in entries else "{}"


@lru_cache(maxsize=16)
def parse_rules(body: str) -> RuleSet:
    return RuleSet.model_validate_json(body)


@lru_cache(maxsize=16)
def runnable_rules(body: str) -> tuple[Runnable, ...]:
    return tuple(
        compiled(rule) for rule in parse_rules(body).in_force().values() if rule.state != "retired"
    )


def read_counts(entries: Mapping[str, Entry]) -> dict[str, list[int]]:
    """For each rule: its version, then its count of each of `RESULTS` since that version."""
    counts: dict[str, list[int]] = (
        json.loads(entries[COUNTS_KEY].body) if COUNTS_KEY in entries else {}
    )
    return counts


def counted(entries: Mapping[str, Entry], verdicts: Iterable[Verdict]) -> str:
    counts = read_counts(entries)
    for verdict in verdicts:
        rule = verdict.rule
        if counts.get(rule.id, [0])[0] != rule.version:
            counts[rule.id] = [rule.version, 0, 0, 0, 0]
        counts[rule.id][1 + RESULTS.index(verdict.result)] += 1
    return json.dumps(counts, separators=(",", ":"))
