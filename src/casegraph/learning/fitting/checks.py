"""Tabulates the chance of each result of each check, under each of the profile's components."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, stdtr

from casegraph.core.postings import Floats
from casegraph.core.rounding import round_number_between
from casegraph.core.terms import term
from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.model.checks import Check, Checks
from casegraph.learning.model.profile import DEGREES_OF_FREEDOM, Profile

# By judgement. Together they bound the table, all of which a question reads.
_MOST_CONDITIONS = 300
_RANGES_OF_A_NUMBER = 14
_TAGS_OF_A_LIST = 24

_SCENE_EXAMPLES = 2
"""How many examples' worth of the whole scene each cause starts with."""

Tabulated = tuple[Check, NDArray[np.floating[Any]]]
"""A check, and its chances by component and result."""


def fit_checks(data: TrainingData, profile: Profile, importance: dict[str, float]) -> Checks:
    by_importance = sorted(importance, key=lambda name: (-importance[name], name))
    names = set(by_importance[:_MOST_CONDITIONS])
    tabulated = [
        *_number_checks(data, profile, names),
        *_constant_number_checks(data, profile, names),
        *_word_checks(data, profile, names),
        *_tag_checks(data, profile, names),
    ]
    tabulated = [_or_nothing(data, profile, *each) for each in tabulated]
    components = profile.starts[-1]
    no_results = np.zeros((components, 0))
    tables = [no_results, *(table for _, table in tabulated)]
    return Checks(
        checks=[check for check, _ in tabulated],
        starts=np.cumsum([table.shape[1] for table in tables]),
        chances=np.ascontiguousarray(np.hstack(tables), np.float32),
    )


def _or_nothing(
    data: TrainingData, profile: Profile, check: Check, chances: NDArray[np.floating[Any]]
) -> Tabulated:
    """A condition that is recorded only now and then is, as often, not there to be found."""
    if check.condition not in data.recording.may_be_empty:
        return check, chances
    is_held = np.array([check.condition in readings for readings in data.readings])
    held = np.bincount(data.labels, is_held, len(data.causes))
    examples = np.bincount(data.labels, minlength=len(data.causes))
    by_cause = (held + _SCENE_EXAMPLES * is_held.mean()) / (examples + _SCENE_EXAMPLES)
    found = np.repeat(by_cause, np.diff(profile.starts))[:, None]
    return replace(check, may_be_empty=True), np.hstack([found * chances, 1 - found])


def _number_checks(
    data: TrainingData, profile: Profile, names: Collection[str]
) -> Iterator[Tabulated]:
    for column, (name, scale) in enumerate(data.features.scales.items()):
        numbers = _numbers(data, name) if name in names else np.zeros(0)
        cuts = _cut_points(numbers)
        if not cuts:
            continue
        scaled_cuts = np.arcsinh((np.array(cuts) - scale.centre) / scale.spread)
        centres = profile.by_component.centre[column, :, None]
        spreads = profile.by_component.spread[column, :, None]
        chance_below = stdtr(DEGREES_OF_FREEDOM, (scaled_cuts - centres) / spreads)
        yield (
            _number_check(name, numbers, cuts),
            np.diff(chance_below, prepend=0, append=1).clip(min=0),
        )


def _constant_number_checks(
    data: TrainingData, profile: Profile, names: Collection[str]
) -> Iterator[Tabulated]:
    """Such as a flag that is only ever recorded as 1. All that it tells is that it is there."""
    varying = {*data.features.scales, *profile.words, *profile.tags}
    for name in sorted(data.recording.may_be_empty.intersection(names) - varying):
        numbers = _numbers(data, name)
        if len(numbers):
            yield _number_check(name, numbers, cuts=[]), np.ones((profile.starts[-1], 1))


def _word_checks(
    data: TrainingData, profile: Profile, names: Collection[str]
) -> Iterator[Tabulated]:
    for name, choices in profile.words.items():
        if name in names:
            spellings = _spellings(data, name)
            check = Check(name, "word", [spellings[word] for word in choices.rows])
            yield check, profile.word_chances[[*choices.rows.values(), choices.other]].T


def _tag_checks(
    data: TrainingData, profile: Profile, names: Collection[str]
) -> Iterator[Tabulated]:
    """For the tags whose chance differs most between causes."""
    for name, tag_list in profile.tags.items():
        if name not in names:
            continue
        spellings = _spellings(data, name)
        tags = list(tag_list.rows)
        chances = expit(tag_list.log_odds)
        for row in np.argsort(-chances.var(axis=1), kind="stable")[:_TAGS_OF_A_LIST]:
            has_it = np.repeat(chances[row], np.diff(profile.starts))
            yield Check(name, "tag", [spellings[tags[row]]]), np.array([has_it, 1 - has_it]).T


def _numbers(data: TrainingData, name: str) -> Floats:
    """The examples' values of a condition, in order."""
    held = (readings[name].number for readings in data.readings if name in readings)
    return np.sort([number for number in held if number is not None])


def _number_check(name: str, numbers: Floats, cuts: list[float]) -> Check:
    ranges = np.split(numbers, numbers.searchsorted(cuts))
    typical = [float(held[len(held) // 2]) for held in ranges]
    ends = float(numbers[0]), float(numbers[-1])
    return Check(name, "number", cuts, typical=typical, ends=ends)


def _cut_points(numbers: Floats) -> list[float]:
    """Midway between neighbouring values, so that each range holds about as many examples."""
    distinct = np.unique(numbers)
    if len(distinct) > _RANGES_OF_A_NUMBER:
        ranks = np.arange(1, _RANGES_OF_A_NUMBER) * len(numbers) // _RANGES_OF_A_NUMBER
        above_cuts = np.unique(distinct.searchsorted(numbers[ranks]).clip(min=1))
    else:
        above_cuts = np.arange(1, len(distinct))
    return [round_number_between(distinct.item(at - 1), distinct.item(at)) for at in above_cuts]


def _spellings(data: TrainingData, name: str) -> dict[str, Any]:
    """How each of a condition's terms was last written."""
    spellings = {}
    for example in data.examples:
        value = example.conditions.get(name, [])
        for each in value if isinstance(value, list) else [value]:
            spellings[term(each)] = each
    return spellings
