"""From counts to the chance that an action works for a cause.

An action either can cure a cause or cannot. One that can works at some rate, which is shrunk
towards its rate for its other causes, and that towards the rate of all the scene's cures.
The constants were chosen by judgement.
"""

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.index.attempts import ActionCounts, CauseCounts

_USUAL_RATE = 0.9
"""Of a cure, in a scene with no record."""
# How many attempts each level's prior is worth.
_SCENE_PRIOR = 5.0
_ACTION_PRIOR = 10.0
_PAIR_PRIOR = 3.0

_CHANCE_CURES = 0.02
"""Stands for the further causes that an action has cured, when it has cured only one."""
_UNTRIED_AGAINST = 0.5
"""A cause for which an action was never tried counts as this much of one that it cannot cure."""
_WOULD_HAVE_SHOWN = 0.25
"""Each episode that was settled without an action speaks this much against it for that cause."""
_LEAST_CHANCE = 0.001
"""Nothing is certain either way, so no single verdict can remove a cause."""


def cure_record(counts: CauseCounts) -> tuple[float, float]:
    """The successes and failures of a cause's cures, less the success that made each a cure."""
    cured = counts.worked - counts.interim
    cures = cured > 0
    return float((cured[cures] - 1).sum()), float(counts.failed[cures].sum())


def scene_rate(worked: float, failed: float) -> float:
    return (worked + _SCENE_PRIOR * _USUAL_RATE) / (worked + failed + _SCENE_PRIOR)


def bystanders(counts: ActionCounts, column: int) -> Mask:
    """Which of a cause's actions merely accompany its cure, as they do those of other causes.

    Such an action has never cured alone, and goes with more causes than a rival does.
    """
    is_rival = counts.contested[:, column] > 0
    has_cured_alone = (counts.worked > np.maximum(counts.contested, counts.interim)).any(axis=1)
    breadth = np.where(has_cured_alone, 1, (counts.contested > 0).sum(axis=1))
    found: Mask = is_rival & (breadth > breadth[is_rival].min(initial=breadth.max(initial=0)))
    return found


def chances_of(counts: ActionCounts, episodes: Longs, usual: float) -> Floats:
    """By action and cause. `episodes` are each cause's that tried anything."""
    # A step after which more had to be tried did not cure, however well it went.
    counts = counts._replace(
        worked=counts.worked - counts.interim, failed=counts.failed + counts.interim
    )
    failed, cures = counts.failed, counts.worked > 0
    # An episode that names only its fix would have named no failure, so many say little more
    # about the rate than one does.
    worked = counts.worked - counts.bare + np.log2(1 + counts.bare)
    rate = _rate_elsewhere(worked, failed * cures, usual)
    if_a_cure = (worked + _PAIR_PRIOR * rate) / (worked + failed + _PAIR_PRIOR)
    # It works at least as often as it has ended an incident, however those were recorded.
    at_least = counts.worked / (np.maximum(episodes, counts.worked + failed) + 1)

    odds = _odds_of_curing(counts, episodes) * _all_failing(failed, rate)
    chances = np.where(cures, np.maximum(if_a_cure, at_least), if_a_cure * odds / (1 + odds))
    clipped: Floats = chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return clipped


def _rate_elsewhere(worked: Floats, failed: Longs, usual: float) -> Floats:
    other_worked = worked.sum(axis=1, keepdims=True) - worked
    other_failed = failed.sum(axis=1, keepdims=True) - failed
    rate: Floats = (other_worked + _ACTION_PRIOR * usual) / (
        other_worked + other_failed + _ACTION_PRIOR
    )
    return rate


def _odds_of_curing(counts: ActionCounts, episodes: Longs) -> Floats:
    """For a cause that it was never tried on: the more causes it has cured, the higher."""
    cured = (counts.worked > 0).sum(axis=1, keepdims=True)
    untried = (counts.worked + counts.failed == 0).sum(axis=1, keepdims=True)
    uncured = len(episodes) - cured - untried
    for_it = np.maximum(cured - 1, 0) + _CHANCE_CURES
    against = 1 + uncured + _UNTRIED_AGAINST * untried
    odds: Floats = for_it / against / (1 + _WOULD_HAVE_SHOWN * episodes)
    return odds


def _all_failing(failed: Longs, rate: Floats) -> Floats:
    """About the chance that a cure fails so many times running. It is exact for 0 and for 1."""
    middle = np.maximum(failed - 1, 0) / 2
    typical_miss = (_PAIR_PRIOR * (1 - rate) + middle) / (_PAIR_PRIOR + middle)
    chance: Floats = typical_miss**failed
    return chance
