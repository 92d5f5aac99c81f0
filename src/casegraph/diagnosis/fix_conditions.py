"""Finds the conditions on which an action's success for a cause depends.

Each way to split the attempts in two is weighed against not splitting, by a Bayes factor with
uniform priors on the rates (Jeffreys' test of two proportions). The factors are averaged over all
thresholds and all conditions, so trying more of them does not make a chance split likelier.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.core.rounding import round_number_between
from casegraph.core.terms import read
from casegraph.core.values import Conditions
from casegraph.index.attempt_conditions import Feature, Features

LEAST_OF_A_VERDICT = 3
"""With fewer successes, or fewer failures, no split is looked for."""
MOST_OF_A_VERDICT = 200
"""The latest are read. By judgement, more would find only what hardly matters."""
_LEAST_ON_A_SIDE = 3
_LEAST_BAYES_FACTOR = 20.0
"""Kass and Raftery's "strong" evidence."""
_MOST_SPLITS = 2
_PRIOR_COUNT = 0.5
"""Jeffreys' prior, on how the attempts of one verdict fall on the two sides."""


class Split(NamedTuple):
    feature: Feature
    threshold: float
    works_above: bool
    ratio_if_met: float
    ratio_if_not: float
    """Each multiplies the odds that the action works."""

    def is_met(self, conditions: Conditions) -> bool | None:
        """None if the conditions do not say."""
        name, term = self.feature
        if name not in conditions:
            return None
        number, terms = read(conditions[name])
        if term is not None:
            return (term in terms) == self.works_above
        return None if number is None else (number >= self.threshold) == self.works_above

    def in_words(self) -> str:
        name, term = self.feature
        if term is not None:
            return f"{name} {'is' if self.works_above else 'is not'} {term}"
        return f"{name} {'≥' if self.works_above else '<'} {self.threshold:.15g}"


def splits_in(found: Features, worked: Mask) -> tuple[Split, ...]:
    """Each after the first divides the attempts that met the one before it."""
    splits: list[Split] = []
    values = found.values
    while len(splits) < _MOST_SPLITS:
        split = _best_split(found.features, values, worked)
        if split is None:
            break
        splits.append(split)
        own = values[found.features.index(split.feature)]
        met = own >= split.threshold if split.works_above else own < split.threshold
        values, worked = values[:, met], worked[met]
    return tuple(splits)


def chance_under(chance: float, splits: Sequence[Split], conditions: Conditions) -> float:
    """`chance` is that of an incident whose conditions are not known."""
    odds = chance / (1 - chance)
    for split in splits:
        is_met = split.is_met(conditions)
        if is_met:
            odds *= split.ratio_if_met
        elif is_met is not None:
            odds *= split.ratio_if_not
            break
    return odds / (1 + odds)


def in_words(splits: Sequence[Split]) -> str | None:
    return " and ".join(split.in_words() for split in splits) or None


def _best_split(features: Sequence[Feature], values: Floats, worked: Mask) -> Split | None:
    order = values.argsort(axis=1, kind="stable")  # What is not known comes last.
    ranked = np.take_along_axis(values, order, axis=1)
    known = ~np.isnan(ranked)
    successes = (worked[order] & known).cumsum(axis=1)
    failures = (~worked[order] & known).cumsum(axis=1)
    # A cut lies after each attempt but the last.
    below = _Side(successes[:, :-1], failures[:, :-1])
    whole = _Side(successes[:, -1:], failures[:, -1:])
    above = _Side(whole.worked - below.worked, whole.failed - below.failed)
    is_cut = ranked[:, :-1] < ranked[:, 1:]
    is_cut &= np.minimum(below.size, above.size) >= _LEAST_ON_A_SIDE
    if not is_cut.any():
        return None

    factors = np.exp(below.log_evidence() + above.log_evidence() - whole.log_evidence()) * is_cut
    by_feature = factors.sum(axis=1) / is_cut.sum(axis=1).clip(min=1)
    if by_feature[is_cut.any(axis=1)].mean() < _LEAST_BAYES_FACTOR:
        return None
    splits = []
    for row in np.flatnonzero(np.isclose(by_feature, by_feature.max())).tolist():
        cut = int(factors[row].argmax())
        threshold = round_number_between(ranked.item(row, cut), ranked.item(row, cut + 1))
        splits.append(_split(features[row], threshold, below.at(row, cut), above.at(row, cut)))
    # Of "is true" and "is not false", the first reads better.
    return max(splits, key=lambda split: split.works_above)


class _Side(NamedTuple):
    worked: Longs
    failed: Longs

    @property
    def size(self) -> Longs:
        return self.worked + self.failed

    def at(self, row: int, cut: int) -> "_Side":
        return _Side(self.worked[row, cut], self.failed[row, cut])

    def log_evidence(self) -> Floats:
        """The chance of these verdicts, at a rate of which nothing is known."""
        logs = _log_factorials()
        evidence: Floats = logs[self.worked] + logs[self.failed] - logs[self.size + 1]
        return evidence


def _split(feature: Feature, threshold: float, below: _Side, above: _Side) -> Split:
    def ratio(side: _Side) -> float:
        """Shares within each verdict, so it does not matter how many of each were read."""
        of_worked = (side.worked + _PRIOR_COUNT) / (below.worked + above.worked + 2 * _PRIOR_COUNT)
        of_failed = (side.failed + _PRIOR_COUNT) / (below.failed + above.failed + 2 * _PRIOR_COUNT)
        return float(of_worked / of_failed)

    if_not, if_met = sorted([ratio(below), ratio(above)])
    return Split(feature, threshold, ratio(above) > ratio(below), if_met, if_not)


@cache
def _log_factorials() -> Floats:
    return np.array([math.lgamma(count + 1) for count in range(2 * MOST_OF_A_VERDICT + 2)])
