"""Whether, and when, the share of requests in which something happens has changed.

This is a Bayesian test for one change point in a series of coin tosses (Smith, 1975). The change
is expected at the onset but may lie around it, as an onset is seldom exact.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logsumexp

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.traces.spans import Spans, paired

_CUTS = 48
"""How many moments are tried besides the onset. More only place a change more finely."""
_ONSET_IS_EXACT = 0.5
_ONSET_ERROR_US = 120e6
"""The usual error of an onset that is not exact: a few scrapes, or an alert's waiting time."""
_ALL_OR_NOTHING = 0.25
"""Both weights of a share's beta prior. Code mostly does a thing in every request or in none."""
_WEIGHT_OF_EXPECTATION = 2.0
"""A share that is expected from the rest of the system counts as this many requests."""
_FEWEST_TESTS = 10
"""The prior odds of a change are one to the number of tests, and never better than this."""
_LEAST_PROBABILITY = 0.05
_MOST_TESTS = 50_000
"""The commonest events are tested. It bounds time and memory when names are full of ids."""


@dataclass(frozen=True)
class Trials:
    """Spans in groups that should behave alike. Those of one trace are one trial of a group."""

    of_span: Longs
    """-1 for a span that is in no trial."""
    group: Longs
    trace: Longs
    start: Longs
    end: Longs


def trials_of(spans: Spans, chosen: Longs, group: Longs) -> Trials:
    """`group` has an entry for each chosen span."""
    trial = paired(group, spans.trace[chosen])
    first = np.unique(trial, return_index=True)[1]
    of_span = np.full(len(spans), -1)
    of_span[chosen] = trial
    opening = chosen[first]
    return Trials(
        of_span, group[first], spans.trace[opening], spans.start[opening], spans.end[opening]
    )


class Change(NamedTuple):
    group: int
    event: int
    probability: float
    time: int
    """The start of the first trial that differs."""
    before: float
    """The share of trials with the event."""
    after: float
    differing: Longs
    """The trials since the change that have a new event, or lack a lost one."""

    @property
    def rose(self) -> bool:
        return self.after > self.before


def changes_in(
    trials: Trials, span: Longs, event: Longs, onset_us: int, expected: Floats | None = None
) -> list[Change]:
    """Each `event` happened in the trial of its `span`. `expected` is a normal share by event."""
    is_tried = trials.of_span[span] >= 0
    trial, event = trials.of_span[span][is_tried], event[is_tried]
    if not len(trial):
        return []
    once = np.unique(paired(trial, event), return_index=True)[1]
    trial, event = trial[once], event[once]
    test = paired(trials.group[trial], event)
    # What happens in every trial has not changed, and what happens once is no pattern.
    occurrences = np.bincount(test)[test]
    varies = (occurrences > 1) & (occurrences < np.bincount(trials.group)[trials.group[trial]])
    kept = varies & _is_among_commonest(test, varies)
    trial, event = trial[kept], event[kept]
    if not len(trial):
        return []
    _, example, test = np.unique(test[kept], return_index=True, return_inverse=True)
    group, event = trials.group[trial[example]], event[example]

    cuts, cut_prior = _cuts(trials.start, onset_us)
    stretch = np.searchsorted(cuts, trials.start, side="right")
    groups, place = np.unique(trials.group, return_inverse=True)
    tried = _running_counts(place, stretch, len(cuts))[np.searchsorted(groups, group)]
    happened = _running_counts(test, stretch[trial], len(cuts))
    share = None if expected is None else expected[event][:, None]
    evidence = _log_bayes_factors(happened, tried, share) + np.log(cut_prior)
    probability = expit(logsumexp(evidence, axis=1) - np.log(max(len(group), _FEWEST_TESTS)))

    changes = []
    for found in np.flatnonzero(probability >= _LEAST_PROBABILITY):
        cut = evidence[found].argmax()
        hits, count = happened[found, cut], tried[found, cut]
        before = hits / count
        after = (happened[found, -1] - hits) / (tried[found, -1] - count)
        members = np.arange(*np.searchsorted(trials.group, [group[found], group[found] + 1]))
        later = members[stretch[members] > cut]
        differing = later[np.isin(later, trial[test == found]) == (after > before)]
        if before != after:
            changes.append(
                Change(
                    group=int(group[found]),
                    event=int(event[found]),
                    probability=float(probability[found]),
                    time=int(trials.start[differing].min()),
                    before=float(before),
                    after=float(after),
                    differing=differing,
                )
            )
    return changes


def _is_among_commonest(test: Longs, counted: np.ndarray) -> np.ndarray:
    counts = np.bincount(test, counted)
    return np.isin(test, np.argsort(-counts, kind="stable")[:_MOST_TESTS])


def _cuts(starts: Longs, onset_us: int) -> tuple[Longs, Floats]:
    """The moments that are tried, and the prior probability that the change is at each."""
    evenly = np.linspace(starts.min(), starts.max(), _CUTS).astype(np.int64)
    cuts = np.union1d(evenly, [onset_us])
    # Cauchy's density, whose tails leave a plain change far from the onset within reach.
    nearness = 1 / (1 + ((cuts - onset_us) / _ONSET_ERROR_US) ** 2)
    prior = (1 - _ONSET_IS_EXACT) * nearness / nearness.sum()
    return cuts, prior + _ONSET_IS_EXACT * (cuts == onset_us)


def _running_counts(row: Longs, stretch: Longs, cuts: int) -> Longs:
    """For each row, the count before each cut, and then the count in all."""
    width = cuts + 1
    counts = np.bincount(row * width + stretch, minlength=(row.max() + 1) * width)
    return counts.reshape(-1, width).cumsum(axis=1)


def _log_bayes_factors(happened: Longs, tried: Longs, expected: Floats | None) -> Floats:
    """By test and cut: how much better two shares explain the trials than one does."""
    hits, all_hits = happened[:, :-1], happened[:, -1:]
    count, all_count = tried[:, :-1], tried[:, -1:]
    factors = (
        _log_likelihood(hits, count, expected)
        + _log_likelihood(all_hits - hits, all_count - count, None)
        - _log_likelihood(all_hits, all_count, expected)
    )
    return np.where((count > 0) & (count < all_count), factors, -np.inf)


def _log_likelihood(hits: Longs, count: Longs, expected: Floats | None) -> Floats:
    if expected is None:
        yes = no = np.array(_ALL_OR_NOTHING)
    else:
        yes, no = _WEIGHT_OF_EXPECTATION * expected, _WEIGHT_OF_EXPECTATION * (1 - expected)
    return np.asarray(betaln(hits + yes, count - hits + no) - betaln(yes, no))
