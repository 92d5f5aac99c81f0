"""Finds near-twins: the all but identical episodes that one event leaves behind.

Counted as separate examples, they straddle the folds. Then memorising looks good, and every real
incident looks strange beside them. Every constant here is by judgement.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import read
from casegraph.core.values import Conditions
from casegraph.learning.model.features import words_of
from casegraph.learning.similarity import quartiles_of, spread_of

_MOST_TWINS = 50
"""Of one episode. More are a form that many separate incidents were written in."""
_NEAR = 0.12
"""The most squared distance between twins, as a share of that between any two episodes."""
_APART = 5.0
"""The squared distance from an episode to the nearest other is this many times that to a twin."""
_FEWEST_DETAILS = 4
"""Numbers, and uncommon words or tags. With fewer, two incidents may well agree by chance."""
_COMMON = 0.25
"""A word or tag that this share of the episodes hold is no detail."""
_LONGEST_PAUSE = timedelta(hours=6)
"""Between two twins. The same alert on another day is another incident."""
_ROWS_AT_A_TIME = 512


class Described(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def conditions(self) -> Conditions: ...
    @property
    def cause(self) -> str: ...
    @property
    def time(self) -> datetime | None: ...


def twin_groups(episodes: Sequence[Described]) -> Longs:
    """A number for each episode, which only its twins share. Time goes by the square of them."""
    size = len(episodes)
    links = [
        (one, other)
        for one, other in _alike_pairs(episodes)
        if _are_close(episodes[one].time, episodes[other].time)
    ]
    sources, targets = np.array(links, np.int64).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(links)), (sources, targets)), (size, size))
    groups: Longs = connected_components(graph, directed=False)[1].astype(np.int64)

    alone = size + np.arange(size)
    causes = [episode.cause for episode in episodes]
    groups = np.where(_has_several_causes(groups, causes), alone, groups)
    return alone if _are_the_causes_themselves(groups, causes) else groups


def _are_close(first: datetime | None, second: datetime | None) -> bool:
    return first is None or second is None or abs(first - second) <= _LONGEST_PAUSE


def _has_several_causes(groups: Longs, causes: Sequence[str]) -> list[bool]:
    """By episode. One event has one cause, so such a group is a symptom that keeps coming back."""
    causes_of = defaultdict(set)
    for group, cause in zip(groups.tolist(), causes, strict=True):
        causes_of[group].add(cause)
    return [len(causes_of[group]) > 1 for group in groups.tolist()]


def _are_the_causes_themselves(groups: Longs, causes: Sequence[str]) -> bool:
    """If most causes that recur are each one group, then a cause simply always looks the same."""
    events = Counter(cause for _, cause in set(zip(groups.tolist(), causes, strict=True)))
    recurring = [cause for cause, count in Counter(causes).items() if count > 1]
    return 2 * sum(events[cause] == 1 for cause in recurring) > len(recurring)


def _alike_pairs(episodes: Sequence[Described]) -> list[tuple[int, int]]:
    readings = [{name: read(value) for name, value in e.conditions.items()} for e in episodes]
    numbers = _scaled_numbers(
        [{name: r.number for name, r in each.items() if r.number is not None} for each in readings]
    )
    terms, term_details = _unit_rows(
        [[(name, term) for name, r in each.items() for term in r.terms] for each in readings]
    )
    words, word_details = _unit_rows([list(words_of(each.text)) for each in episodes])
    details = term_details + word_details + (~np.isnan(numbers)).sum(axis=1)
    numbers = np.nan_to_num(numbers)
    # Together the numbers count as much as the words do, or the tags.
    numbers /= math.sqrt(numbers.var(axis=0).sum()) or 1
    held = sparse.hstack([terms, words], format="csr")

    lengths = (numbers * numbers).sum(axis=1) + (held * held).sum(axis=1)
    centre = np.append(numbers.mean(axis=0), held.mean(axis=0))
    usual = 2 * (lengths.mean() - centre @ centre)
    links: list[tuple[int, int]] = []
    for start in range(0, len(episodes), _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        products = numbers[rows] @ numbers.T + (held[rows] @ held.T).toarray()
        distances = np.maximum(lengths[rows, None] + lengths - 2 * products, 0)
        # Each episode is near itself, so only one with a second that is near can have twins.
        has_company = (distances <= _NEAR * usual).sum(axis=1) > 1
        for row in np.flatnonzero(has_company & (details[rows] >= _FEWEST_DETAILS)).tolist():
            links += [(start + row, twin) for twin in _twins(distances[row], _NEAR * usual)]
    return links


def _twins(distances: Floats, near: float) -> list[int]:
    """The nearest episodes up to the last wide gap. In a mere crowd there is no gap."""
    nearest = np.argsort(distances, kind="stable")[: _MOST_TWINS + 2]
    within, beyond = distances[nearest[:-1]], distances[nearest[1:]]
    # A gap that rounding alone opens between equal episodes is none.
    is_gap = (beyond > _APART * within) & (beyond > near / _APART)
    gaps = np.flatnonzero((within <= near) & is_gap)
    twins: list[int] = nearest[: gaps[-1] + 1].tolist() if len(gaps) else []
    return twins


def _scaled_numbers(known: Sequence[dict[str, float]]) -> Floats:
    """By episode, the numbers that vary, with outliers tamed. NaN where one is unknown."""
    names = sorted({name for each in known for name in each})
    by_name = {name: np.array([each.get(name, np.nan) for each in known]) for name in names}
    present = {name: values[~np.isnan(values)] for name, values in by_name.items()}
    quartiles = quartiles_of(present)
    columns = []
    for name, values in by_name.items():
        low, centre, high = quartiles[name]
        spread = spread_of(present[name], high - low)
        if spread:
            columns.append(np.arcsinh((values - centre) / spread))
    return np.array(columns).reshape(len(columns), len(known)).T


def _unit_rows(held: Sequence[Sequence[object]]) -> tuple[sparse.csr_array, Longs]:
    """Each episode's words weighed by rarity, and how many of them are details."""
    holders = Counter(word for words in held for word in words)
    codes = {word: code for code, word in enumerate(holders)}
    columns = np.array([codes[word] for words in held for word in words], np.int64)
    rows = np.repeat(np.arange(len(held)), [len(words) for words in held])
    shares = np.array(list(holders.values()), float)[columns] / len(held)
    rarity = np.log(1 / shares)
    lengths = np.sqrt(np.bincount(rows, rarity * rarity, len(held)))
    weights = rarity / np.where(lengths > 0, lengths, 1)[rows]
    table = sparse.csr_array((weights, (rows, columns)), (len(held), max(len(codes), 1)))
    return table, np.bincount(rows[shares < _COMMON], minlength=len(held))
