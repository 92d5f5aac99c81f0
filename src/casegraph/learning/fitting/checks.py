"""Tabulates the chance of each result of each check, under each of the profile's components."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, stdtr

from casegraph.core.terms import read, term
from casegraph.learning.model.checks import Checks, Test
from casegraph.learning.model.features import Features
from casegraph.learning.model.profile import TAIL, Profile
from casegraph.learning.training_set import Example

_RANGES = 14
_TAGS_TRIED = 24
_MOST_CONDITIONS = 300


def fit_checks(
    examples: Sequence[Example], features: Features, profile: Profile, importance: dict[str, float]
) -> Checks:
    names = set(sorted(importance, key=lambda name: (-importance[name], name))[:_MOST_CONDITIONS])
    owner = np.repeat(np.arange(len(profile.starts) - 1), np.diff(profile.starts))
    found: list[tuple[Test, NDArray[np.floating[Any]]]] = []
    for column, (name, scale) in enumerate(features.scales.items()):
        if name in names and (
            cuts := _cut_points(
                [each.conditions[name] for each in examples if name in each.conditions]
            )
        ):
            bell, edges = (
                profile.by_component,
                np.arcsinh((np.array(cuts) - scale.centre) / scale.spread),
            )
            below = stdtr(
                TAIL, (edges - bell.centre[column, :, None]) / bell.spread[column, :, None]
            )
            found.append(
                (Test(name, "number", cuts), np.diff(below, prepend=0, append=1).clip(min=0))
            )
    for name, choices in profile.words.items():
        if name in names:
            spelled, columns = (
                _spellings(examples, name),
                [*choices.columns.values(), choices.other],
            )
            found.append(
                (
                    Test(name, "word", [spelled[word] for word in choices.columns]),
                    profile.word_chances[columns].T,
                )
            )
    for name, tags in profile.tags.items():
        if name in names:
            spelled, chances, listed = _spellings(examples, name), expit(tags.odds), list(tags.rows)
            for row in np.argsort(-chances.var(axis=1), kind="stable")[:_TAGS_TRIED]:
                found.append(
                    (
                        Test(name, "tag", [spelled[listed[row]]]),
                        np.array([chances[row], 1 - chances[row]]).T[owner],
                    )
                )
    tables = [np.zeros((len(owner), 0)), *(table for _, table in found)]
    starts = np.cumsum([table.shape[1] for table in tables])
    return Checks(
        [test for test, _ in found], starts, np.ascontiguousarray(np.hstack(tables), np.float32)
    )


def _cut_points(values: list[Any]) -> list[float]:
    """Midway between neighbouring values, so that each range holds about as many examples."""
    numbers = np.sort([number for value in values if (number := read(value).number) is not None])
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return []
    lows = np.arange(len(distinct) - 1)
    if len(distinct) > _RANGES:
        lows = (
            distinct.searchsorted(numbers[np.arange(1, _RANGES) * len(numbers) // _RANGES]).clip(1)
            - 1
        )
    return [_short(distinct[low], distinct[low + 1]) for low in np.unique(lows)]


def _short(low: float, high: float) -> float:
    """A number near the middle of the two, with few digits."""
    middle = (low + high) / 2
    for digits in range(1, 17):
        if abs((rounded := float(f"{middle:.{digits}g}")) - middle) < (high - low) / 4:
            return rounded
    return float(high)


def _spellings(examples: Sequence[Example], name: str) -> dict[str, Any]:
    values = (example.conditions[name] for example in examples if name in example.conditions)
    return {
        term(each): each
        for value in values
        for each in (value if isinstance(value, list) else [value])
    }
