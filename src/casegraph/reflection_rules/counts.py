"""What each rule has done since its current version, over all of a tenant's processes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from casegraph.reflection_rules.definition import Rule
from casegraph.reflection_rules.engine import Verdict
from casegraph.reflection_rules.loading import built_in
from casegraph.stores.store import Entry

COUNTS_KEY = "rule-counts"


@dataclass
class RuleCounts:
    """There is a count for each `Result`."""

    version: int
    fired: int = 0
    silent: int = 0
    skipped: int = 0
    failed: int = 0

    @property
    def events(self) -> int:
        return self.fired + self.silent + self.skipped + self.failed

    def as_stored(self) -> list[int]:
        return [self.version, self.fired, self.silent, self.skipped, self.failed]


def read_counts(entries: Mapping[str, Entry]) -> dict[str, RuleCounts]:
    stored = json.loads(entries[COUNTS_KEY].body) if COUNTS_KEY in entries else {}
    return {id: RuleCounts(*numbers) for id, numbers in stored.items()}


def counts_of(rule: Rule, counts: Mapping[str, RuleCounts]) -> RuleCounts:
    """Each version starts from nothing, but an upgrade of casegraph loses no count."""
    is_built_in = rule.id in built_in() and built_in()[rule.id].version == rule.version
    version = 1 if is_built_in else rule.version
    if rule.id in counts and counts[rule.id].version == version:
        return counts[rule.id]
    return RuleCounts(version)


def counted(entries: Mapping[str, Entry], verdicts: Iterable[Verdict]) -> str:
    """The entry's body with these verdicts added."""
    counts = read_counts(entries)
    for verdict in verdicts:
        own = counts_of(verdict.rule, counts)
        setattr(own, verdict.result, getattr(own, verdict.result) + 1)
        counts[verdict.rule.id] = own
    stored = {id: own.as_stored() for id, own in counts.items()}
    return json.dumps(stored, separators=(",", ":"))
