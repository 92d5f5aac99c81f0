"""The set of rules that a tenant's processes share, and the counts of what each rule did."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache

from casegraph.errors import BadRulesError
from casegraph.graph_model.store import Entry
from casegraph.graph_model.validation import Model
from casegraph.graph_model.values import Time
from casegraph.reflection_rules.definition import MAX_RULES, Examples, Rule
from casegraph.reflection_rules.engine import Runnable, Verdict, compiled
from casegraph.reflection_rules.loading import Loaded, built_in

RULES_KEY = "rules"
COUNTS_KEY = "rule-counts"
RESULTS = ("fired", "silent", "skipped", "failed")


class RuleSet(Model):
    """The applied rules, which stand beside the built-in ones or over them. Version 0 has none."""

    version: int = 0
    rules: tuple[Rule, ...] = ()
    ever_applied: tuple[str, ...] = ()
    previous: int | None = None
    """The version that a rollback returns to."""
    time: Time | None = None
    by: str | None = None

    def in_force(self) -> dict[str, Rule]:
        return built_in() | {rule.id: rule for rule in self.rules}

    def withdrawn(self) -> frozenset[str]:
        """The rules whose lessons are not offered."""
        active = {id for id, rule in self.in_force().items() if rule.state == "active"}
        return frozenset({*self.ever_applied, *self.in_force()} - active)

    def with_rules(self, loaded: Iterable[Loaded], *, replace: bool) -> tuple[Rule, ...]:
        before = {rule.id: rule for rule in self.rules}
        after, problems = {} if replace else dict(before), []
        for runnable, written in loaded:
            rule, old = runnable.rule, before.get(runnable.rule.id)
            if old and rule.state == "retired" and not rule.when:
                rule = old.model_copy(update={"state": "retired"})
            edited = old and old.when and old.behaviour() not in (rule.behaviour(), *_built_in_behaviour(rule.id))
            if old and edited and rule.version <= old.version:
                problems.append(
                    f"{written.at('version')}: {rule.id} has changed, so raise its version above {old.version}."
                )
            after[rule.id] = rule.model_copy(update={"examples": Examples()})
        if problems or len(after) > MAX_RULES:
            raise BadRulesError(problems or [f"A rule set holds at most {MAX_RULES} rules."])
        return tuple(after[id] for id in sorted(after))


def _built_in_behaviour(id: str) -> list[tuple[object, ...]]:
    return [built_in()[id].behaviour()] if id in built_in() else []


def version_key(version: int) -> str:
    return f"{RULES_KEY}/{version}"


def rules_body(entries: Mapping[str, Entry]) -> str:
    return entries[RULES_KEY].body if RULES_KEY in entries else "{}"


@lru_cache(maxsize=16)
def parse_rules(body: str) -> RuleSet:
    return RuleSet.model_validate_json(body)


@lru_cache(maxsize=16)
def runnable_rules(body: str) -> tuple[Runnable, ...]:
    return tuple(compiled(rule) for rule in parse_rules(body).in_force().values() if rule.state != "retired")


@lru_cache(maxsize=16)
def withdrawn_rules(body: str) -> frozenset[str]:
    return parse_rules(body).withdrawn() if body != "{}" else frozenset()


def read_counts(entries: Mapping[str, Entry]) -> dict[str, list[int]]:
    """For each rule: its version, then its count of each of `RESULTS` since that version."""
    counts: dict[str, list[int]] = json.loads(entries[COUNTS_KEY].body) if COUNTS_KEY in entries else {}
    return counts


def counted(entries: Mapping[str, Entry], verdicts: Iterable[Verdict]) -> str:
    counts = read_counts(entries)
    for verdict in verdicts:
        rule = verdict.rule
        if counts.get(rule.id, [0])[0] != rule.version:
            counts[rule.id] = [rule.version, 0, 0, 0, 0]
        counts[rule.id][1 + RESULTS.index(verdict.result)] += 1
    return json.dumps(counts, separators=(",", ":"))
