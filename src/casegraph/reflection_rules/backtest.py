"""Replays history through two sets of rules, and writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from casegraph.core.validation import Model
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Episode, Outcome
from casegraph.graph_model.renames import Renames
from casegraph.recall.past_failures import PastFailures
from casegraph.reflection_rules.definition import Rule, State
from casegraph.reflection_rules.engine import Runnable, Verdict, run_all
from casegraph.reflection_rules.variables import (
    Event,
    Variables,
    outcome_variables,
    resolve_variables,
)

FailedPrecedents = Callable[[Episode, int, datetime], PastFailures]
"""Counts the episodes before this time in which the action at this position failed."""
_SAMPLES = 5
"""By judgement: enough to look into, and few enough to print on a line."""


class RuleReplay(Model):
    id: str
    state: State
    events: int
    fired: int
    fire_rate: float
    skipped: int
    failed: int
    samples: tuple[str, ...]
    """Episodes in which it fired."""
    missing: dict[str, int]
    """The values that it was skipped for."""
    fault: str | None
    gained: int
    """Events on which it fires, and the active set's rule of this id does not."""
    lost: int
    changed: tuple[str, ...]
    """Episodes among those gained or lost."""


class Backtest(Model):
    episodes: int
    events: int
    rules: tuple[RuleReplay, ...]


@dataclass
class _Tally:
    results: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)
    samples: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    fault: str | None = None
    gained: int = 0
    lost: int = 0

    def add(self, episode: str, verdict: Verdict | None, rival_fired: bool) -> None:
        """`verdict` is None where only the rival applies to the event."""
        if verdict:
            self.results[verdict.result] += 1
            if verdict.result == "skipped":
                self.missing[verdict.why] += 1
            if verdict.result == "failed" and not self.fault:
                self.fault = verdict.why
        fired = verdict is not None and verdict.result == "fired"
        if fired:
            _sample(self.samples, episode)
        if fired != rival_fired:
            _sample(self.changed, episode)
            if fired:
                self.gained += 1
            else:
                self.lost += 1

    def summary(self, rule: Rule) -> RuleReplay:
        events = self.results.total()
        return RuleReplay(
            id=rule.id,
            state=rule.state,
            events=events,
            fired=self.results["fired"],
            fire_rate=self.results["fired"] / max(events, 1),
            skipped=self.results["skipped"],
            failed=self.results["failed"],
            samples=tuple(self.samples),
            missing=dict(self.missing.most_common(_SAMPLES)),
            fault=self.fault,
            gained=self.gained,
            lost=self.lost,
            changed=tuple(self.changed),
        )


def _sample(samples: list[str], episode: str) -> None:
    if len(samples) < _SAMPLES and episode not in samples:
        samples.append(episode)


def backtest(
    episodes: Iterable[Episode],
    trial: Sequence[Runnable],
    active: Sequence[Runnable],
    curation: Curation,
    failed_precedents: FailedPrecedents,
    renames: Renames,
) -> Backtest:
    """Each of `trial` is held against the rule of its id among `active`."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    tried = {each.rule.id for each in trial}
    rivals = [each for each in active if each.rule.id in tried and each.rule.state == "active"]
    episode_count = 0
    event_count = 0
    for episode in episodes:
        episode_count += 1
        for event, variables in replay(episode, curation, failed_precedents):
            event_count += 1
            variables.following(renames)
            verdicts = {each.rule.id: each for each in run_all(trial, event, variables)}
            rival_verdicts = run_all(rivals, event, variables)
            rivals_fired = {each.rule.id for each in rival_verdicts if each.reflection}
            for id in verdicts.keys() | rivals_fired:
                tallies[id].add(episode.id, verdicts.get(id), id in rivals_fired)
    summaries = tuple(tallies[each.rule.id].summary(each.rule) for each in trial)
    return Backtest(episodes=episode_count, events=event_count, rules=summaries)


def replay(
    episode: Episode, curation: Curation, failed_precedents: FailedPrecedents
) -> Iterator[tuple[Event, Variables]]:
    """Each outcome with the episode as it stood then, and last its resolution."""
    for position, decision in enumerate(episode.decisions):
        for outcome in decision.outcomes:
            earlier = _as_it_stood(episode, position, outcome)
            precedents = partial(failed_precedents, earlier, position, outcome.time)
            yield "outcome", outcome_variables(earlier, position, outcome, curation, precedents)
    if episode.cause:
        yield "resolve", resolve_variables(episode, curation)


def _as_it_stood(episode: Episode, position: int, outcome: Outcome) -> Episode:
    """Just after this outcome, of the decision at `position`, was recorded."""
    decisions = []
    for decision in episode.decisions[: max(outcome.after, position + 1)]:
        outcomes = tuple(each for each in decision.outcomes if each.version <= outcome.version)
        decisions.append(decision.model_copy(update={"outcomes": outcomes}))
    return episode.with_decisions(decisions)
