"""Replays history through two sets of rules, and writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from casegraph.core.validation import Model
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Episode
from casegraph.reflection_rules.definition import State
from casegraph.reflection_rules.engine import Runnable, Verdict, run_all
from casegraph.reflection_rules.variables import (
    Event,
    Variables,
    outcome_variables,
    resolve_variables,
)

FailedPrecedents = Callable[[Episode, int, datetime], int]
_SAMPLES = 5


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
    samples: dict[str, None] = field(default_factory=dict)
    changed: dict[str, None] = field(default_factory=dict)
    fault: str | None = None

    def add(self, episode: str, verdict: Verdict | None, fired_before: bool) -> None:
        fired = bool(verdict and verdict.reflection)
        if verdict:
            self.results.update([verdict.result, "events"])
            self.missing.update([verdict.why] if verdict.result == "skipped" else [])
            self.fault = self.fault or (verdict.why if verdict.result == "failed" else None)
        if fired != fired_before:
            self.results["gained" if fired else "lost"] += 1
        for kept, wanted in ((self.samples, fired), (self.changed, fired != fired_before)):
            if wanted and len(kept) < _SAMPLES:
                kept[episode] = None


def backtest(
    episodes: Iterable[Episode],
    trial: Sequence[Runnable],
    active: Sequence[Runnable],
    curation: Curation,
    failed_precedents: FailedPrecedents,
) -> Backtest:
    """Each of `trial` is held against the rule of its id among `active`."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    tried = {each.rule.id for each in trial}
    rivals = [each for each in active if each.rule.id in tried and each.rule.state == "active"]
    count = events = 0
    for episode in episodes:
        count += 1
        for event, facts in replay(episode, curation, failed_precedents):
            events += 1
            verdicts = {verdict.rule.id: verdict for verdict in run_all(trial, event, facts)}
            before = {
                verdict.rule.id for verdict in run_all(rivals, event, facts) if verdict.reflection
            }
            for id in verdicts.keys() | before:
                tallies[id].add(episode.id, verdicts.get(id), id in before)
    return Backtest(
        episodes=count,
        events=events,
        rules=tuple(_summary(each, tallies[each.rule.id]) for each in trial),
    )


def replay(
    episode: Episode, curation: Curation, failed_precedents: FailedPrecedents
) -> Iterator[tuple[Event, Variables]]:
    """Each outcome with the episode as it stood then, and last its resolution."""
    for position, decision in enumerate(episode.decisions):
        for outcome in decision.outcomes:
            then = tuple(
                each.model_copy(
                    update={
                        "outcomes": tuple(o for o in each.outcomes if o.version <= outcome.version)
                    }
                )
                for each in episode.decisions[: max(outcome.after, position + 1)]
            )
            earlier = episode.model_copy(update={"decisions": then})
            yield (
                "outcome",
                outcome_variables(
                    earlier,
                    position,
                    outcome,
                    partial(failed_precedents, earlier, position, outcome.time),
                ),
            )
    if episode.cause:
        earlier = episode.model_copy(
            update={"decisions": episode.decisions[: episode.confirmations[-1].after]}
        )
        yield "resolve", resolve_variables(earlier, curation)


def _summary(runnable: Runnable, tally: _Tally) -> RuleReplay:
    counts = {
        name: tally.results[name]
        for name in ("events", "fired", "skipped", "failed", "gained", "lost")
    }
    return RuleReplay(
        id=runnable.rule.id,
        state=runnable.rule.state,
        fire_rate=counts["fired"] / max(counts["events"], 1),
        samples=tuple(tally.samples),
        missing=dict(tally.missing.most_common(_SAMPLES)),
        fault=tally.fault,
        changed=tuple(tally.changed),
        **counts,
    )
