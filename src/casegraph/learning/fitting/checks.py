"""Tabulates the chance of each result of each check, under each of the profile's components."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, stdtr

from casegraph.core.postings import Floats, Longs
from casegraph.core.rounding import round_number_between
from casegraph.core.terms import term
from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.model.checks import Check, Checks
from casegraph.learning.model.profile import DEGREES_OF_FREEDOM, Profile

# By judgement. Together they bound the table, all of which a question reads.
_MOST_CONDITIONS = 300
_RANGES_OF_A_NUMBER = 14
_TAGS_OF_A_LIST = 24

_WIDE_GAP = 1 / 8
"""Of the span of a number's values. By judgement, such a gap parts two clusters."""
_LISTS_TRIED = 3
"""Of each result of a tag's check. By judgement: each takes time in every question."""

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
        lists = _lists(data, name)
        chances = expit(tag_list.log_odds)
        for row in np.argsort(-chances.var(axis=1), kind="stable")[:_TAGS_OF_A_LIST]:
            has_it = np.repeat(chances[row], np.diff(profile.starts))
            tag = tags[row]
            check = Check(
                name,
                "tag",
                [spellings[tag]],
                lists_with=_samples([each for each in lists if tag in each.terms]),
                lists_without=_samples([each for each in lists if tag not in each.terms]),
            )
            yield check, np.array([has_it, 1 - has_it]).T


class _List(NamedTuple):
    cause: int
    terms: Collection[str]
    as_written: list[Any]


def _lists(data: TrainingData, name: str) -> list[_List]:
    lists = []
    for example, readings, cause in zip(
        data.examples, data.readings, data.labels.tolist(), strict=True
    ):
        value = example.conditions.get(name)
        if isinstance(value, list) and name in readings:
            lists.append(_List(cause, readings[name].terms, value))
    return lists


def _samples(lists: Sequence[_List]) -> list[list[Any]]:
    """One of middling length from each cause, or none if that would be too many to try."""
    by_cause = defaultdict(list)
    for each in lists:
        by_cause[each.cause].append(each.as_written)
    if len(by_cause) > _LISTS_TRIED:
        return []
    return [sorted(held, key=len)[len(held) // 2] for held in by_cause.values()]


def _numbers(data: TrainingData, name: str) -> Floats:
    """The examples' values of a condition, in order."""
    held = (readings[name].number for readings in data.readings if name in readings)
    return np.sort([number for number in held if number is not None])


def _number_check(name: str, numbers: Floats, cuts: list[float]) -> Check:
    ranges = np.split(numbers, numbers.searchsorted(cuts))
    above_gaps = numbers[_above_gaps(numbers)]
    return Check(
        name,
        "number",
        cuts,
        typical=[float(held[len(held) // 2]) for held in ranges],
        lowest=[float(held[0]) for held in ranges],
        highest=[float(held[-1]) for held in ranges],
        gaps=[cut for cut, held in enumerate(ranges[1:]) if held[0] in above_gaps],
    )


def _above_gaps(numbers: Floats) -> Longs:
    """The positions of the numbers, which are in order, that follow a wide gap."""
    return np.flatnonzero(np.diff(numbers) > _WIDE_GAP * (numbers[-1] - numbers[0])) + 1


def _cut_points(numbers: Floats) -> list[float]:
    """Midway between neighbouring values: at even steps through the examples, and in wide gaps."""
    distinct = np.unique(numbers)
    if len(distinct) > _RANGES_OF_A_NUMBER:
        ranks = np.arange(1, _RANGES_OF_A_NUMBER) * len(numbers) // _RANGES_OF_A_NUMBER
        at_even_steps = distinct.searchsorted(numbers[ranks]).clip(min=1)
        above_cuts = np.union1d(at_even_steps, _above_gaps(distinct))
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
