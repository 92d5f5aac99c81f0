"""Whether, and when, the share of requests in which something happens has changed.

This is a Bayesian test for one change point in a series of coin tosses (Smith, 1975). The change
is expected at the onset but may lie around it, as an onset is seldom exact.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logsumexp

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.traces.spans import Flags, Spans, paired

_CUTS = 48
"""How many moments are tried besides the onset. More only place a change more finely."""
_ONSET_IS_EXACT = 0.5
_ONSET_ERROR_US = 120e6
"""The usual error of an onset that is not exact: a few scrapes, or an alert's waiting time."""
_LOSS_IF_LATE = 0.3
"""What began long after the onset did not cause it, unless the onset is wrong."""
_LOSS_IF_PASSED = 0.3
"""Healthy systems have bursts, whereas most faults last until they are mended."""
_ALL_OR_NOTHING = 0.25
"""Both weights of a share's beta prior. Code mostly does a thing in every request or in none."""
_WEIGHT_OF_EXPECTATION = 20.0
"""A share that is expected of any healthy operation counts as this many requests."""
_UNEXPECTED = 0.1
"""At most this share of operations are normally unlike the rest, as by often being slow."""
_FEWEST_TESTS = 10
"""The prior odds of a change are one to the number of tests, and never better than this."""
_LEAST_PROBABILITY = 0.05
_FEWEST_DIFFERING = 3
"""Two odd requests in a row happen in any system."""
_MOST_CHANGES = 300
_MOST_TESTS = 50_000
"""The commonest events are tested. It bounds time and memory when names are full of ids."""


@dataclass(frozen=True)
class Trials:
    """Spans in groups that should behave alike. Those of one trace are one trial of a group."""

    of_span: Longs
    """-1 for a span that is in no trial."""
    group: Longs
    span: Longs
    """The first of its spans."""
    caller: Longs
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
        of_span=of_span,
        group=group[first],
        span=opening,
        caller=spans.caller[opening],
        trace=spans.trace[opening],
        start=spans.start[opening],
        end=spans.end[opening],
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
    shift: float
    """How far the share moved for the same callers: a new mix of callers is no change."""
    doubt: float
    """One over the number of trials before, and one over the number after, added."""
    relevance: float
    """Less than 1 if it came well after the onset, or has passed."""
    differing: Longs
    """The trials since the change that have a new event, or lack a lost one."""

    @property
    def rose(self) -> bool:
        return self.after > self.before


def changes_in(
    trials: Trials, span: Longs, event: Longs, onset_us: int, expected: Floats
) -> list[Change]:
    """Each `event` happened in the trial of its `span`.

    `expected` is each event's share in a healthy operation, or NaN if any share is healthy."""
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
    evidence = _log_bayes_factors(happened, tried, expected[event][:, None]) + np.log(cut_prior)
    # A group's events mostly come and go together, so the groups are what is tested.
    prior_odds = 1 / max(len(groups), _FEWEST_TESTS)
    log_odds = logsumexp(evidence, axis=1) + np.log(prior_odds)
    probability = expit(log_odds)

    changes = []
    likeliest = np.argsort(-log_odds, kind="stable")[:_MOST_CHANGES]
    for found in likeliest[probability[likeliest] >= _LEAST_PROBABILITY]:
        cut = evidence[found].argmax()
        members = np.arange(*np.searchsorted(trials.group, [group[found], group[found] + 1]))
        is_later = stretch[members] > cut
        has_event = np.isin(members, trial[test == found])
        before, after = has_event[~is_later].mean(), has_event[is_later].mean()
        shift = _shift(trials.caller[members], is_later, has_event) * np.sign(after - before)
        differs = has_event == (after > before)
        if shift > 0 and (is_later & differs).sum() >= _FEWEST_DIFFERING:
            differing = members[is_later & differs]
            starts = trials.start[members]
            delay = starts[~is_later].max() - onset_us
            change = Change(
                group=int(group[found]),
                event=int(event[found]),
                probability=float(probability[found]),
                time=int(trials.start[differing].min()),
                before=float(before),
                after=float(after),
                shift=float(shift),
                doubt=float(1 / is_later.sum() + 1 / (~is_later).sum()),
                relevance=_relevance(delay, differs[is_later][np.argsort(starts[is_later])]),
                differing=differing,
            )
            changes.append(change)
    return changes


def _relevance(delay_us: int, differs: Flags) -> float:
    """The delay runs from the onset to the last normal trial. `differs` has the later trials."""
    lateness = np.clip(delay_us / _ONSET_ERROR_US, 0, 1)
    last_third = differs[2 * len(differs) // 3 :]
    passed = max(0.0, 1 - last_third.mean() / differs.mean())
    return float((1 - _LOSS_IF_LATE * lateness) * (1 - _LOSS_IF_PASSED * passed))


def _shift(caller: Longs, is_later: Flags, has_event: Flags) -> float:
    """The Mantel-Haenszel difference of two shares, with the callers as strata."""
    earlier, later = np.bincount(caller, ~is_later), np.bincount(caller, is_later)
    earlier_hits = np.bincount(caller, has_event & ~is_later)
    later_hits = np.bincount(caller, has_event & is_later)
    total = np.maximum(earlier + later, 1)
    weight = (earlier * later / total).sum()
    if not weight:
        return 0.0
    return float(((later_hits * earlier - earlier_hits * later) / total).sum() / weight)


def _is_among_commonest(test: Longs, counted: Flags) -> Flags:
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


def _log_bayes_factors(happened: Longs, tried: Longs, expected: Floats) -> Floats:
    """By test and cut: how much better two shares explain the trials than one does."""
    hits, all_hits = happened[:, :-1], happened[:, -1:]
    count, all_count = tried[:, :-1], tried[:, -1:]
    factors = (
        _log_likelihood(hits, count, expected)
        + _log_likelihood(all_hits - hits, all_count - count, np.array(np.nan))
        - _log_likelihood(all_hits, all_count, expected)
    )
    return np.where((count > 0) & (count < all_count), factors, -np.inf)


def _log_likelihood(hits: Longs, count: Longs, expected: Floats) -> Floats:
    def under_beta(yes: Floats | float, no: Floats | float) -> Floats:
        return np.asarray(betaln(hits + yes, count - hits + no) - betaln(yes, no))

    free = under_beta(_ALL_OR_NOTHING, _ALL_OR_NOTHING)
    if np.isnan(expected).all():
        return free
    usual = under_beta(_WEIGHT_OF_EXPECTATION * expected, _WEIGHT_OF_EXPECTATION * (1 - expected))
    usual = np.where(np.isnan(expected), free, usual)
    # An unlike operation has the event half of the time, so a rare event leaves room for few.
    unlike = np.fmin(_UNEXPECTED, 2 * expected)
    return np.asarray(np.logaddexp(free + np.log(unlike), usual + np.log1p(-unlike)))
