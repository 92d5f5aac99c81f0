"""Learns a scene's scales and key weights, and how much each aspect counts, and its vocabulary."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from casegraph.core.postings import Floats, Longs, Postings
from casegraph.index.query import Scale
from casegraph.index.table import Table, TableBuilder
from casegraph.learning.training_set import Example
from casegraph.recall.statistics import FEWEST_QUESTIONS, KeyWeights, SceneStatistics

_QUARTILES = np.array([0.25, 0.5, 0.75])
_QUARTILE_RANGE_OF_A_NORMAL = 1.35
"""In standard deviations."""
_LEAST_SPREAD = 1e-100
"""So that dividing by it cannot overflow."""

_SMOOTHING = 5
"""By judgement: how many holders' worth of the scene's own mix of causes each key starts with."""
_LEAST_GAIN = 0.1
"""By judgement, in nats: a key that says nothing about the cause still counts by its rarity."""
_FEWEST_FOR_A_VOCABULARY = 40
"""Examples that share a cause with another. By judgement: with fewer, it is not worth the wait."""


def fit_statistics(examples: Sequence[Example], latin_only: bool) -> SceneStatistics:
    if not examples:
        return SceneStatistics()
    builder = TableBuilder()
    for example in examples:
        builder.add(example.text, example.conditions)
    table = builder.build([example.vector.tobytes() for example in examples])
    causes = sorted({example.cause for example in examples})
    codes = {cause: code for code, cause in enumerate(causes)}
    labels = np.array([codes[example.cause] for example in examples])
    assert isinstance(table.text.grams, Postings), "Only a segment packs its table"
    statistics = SceneStatistics(
        scales=_scales(table),
        grams=_key_weights(table.text.grams, labels),
        terms=_key_weights(table.terms, labels),
    )
    with_company = np.flatnonzero(np.bincount(labels)[labels] > 1)
    if len(with_company) < FEWEST_QUESTIONS or len(causes) == 1:
        return statistics

    # Only here, because they import SciPy, which is slow to load.
    from casegraph.learning.aspect_weights import with_aspect_weights
    from casegraph.learning.vocabulary import fit_vocabulary

    statistics = with_aspect_weights(statistics, examples, table, labels, with_company, latin_only)
    if len(with_company) < _FEWEST_FOR_A_VOCABULARY:
        return statistics
    return replace(statistics, vocabulary=fit_vocabulary(examples, statistics, latin_only))


def _scales(table: Table) -> dict[str, Scale]:
    """Of the numbers that vary: the median, and a spread that outliers do not move."""
    varying = {}
    for name, column in table.columns.items():
        numbers = column.numbers[~np.isnan(column.numbers)]
        if len(numbers) and numbers.min() < numbers.max():
            varying[name] = numbers
    quartiles = quartiles_of(varying)
    scales = {}
    for name, numbers in varying.items():
        low, median, high = quartiles[name]
        scales[name] = Scale(median, max(spread_of(numbers, high - low), _LEAST_SPREAD))
    return scales


def spread_of(numbers: Floats, quartile_range: float) -> float:
    """In standard deviations. It goes by the quartiles, unless most of the numbers are equal."""
    return quartile_range / _QUARTILE_RANGE_OF_A_NORMAL or float(numbers.std())


def quartiles_of(columns: dict[str, Floats]) -> dict[str, list[float]]:
    """Columns of one length go together, as in a small scene the call costs more than its work."""
    names_by_length: dict[int, list[str]] = {}
    for name, numbers in columns.items():
        names_by_length.setdefault(len(numbers), []).append(name)
    quartiles: dict[str, list[float]] = {}
    for names in names_by_length.values():
        found = np.quantile([columns[name] for name in names], _QUARTILES, axis=1)
        quartiles.update(zip(names, found.T.tolist(), strict=True))
    return quartiles


def _key_weights(postings: Postings, labels: Longs) -> KeyWeights:
    """Rarity (Sparck Jones, 1972), times what a key says about the cause of a holder left out."""
    holders = np.diff(postings.starts)
    prior = np.bincount(labels) / len(labels)
    key_of_posting = np.repeat(np.arange(len(holders)), holders)
    pairs, together = np.unique(
        key_of_posting * len(prior) + labels[postings.rows], return_counts=True
    )
    key, cause = np.divmod(pairs, len(prior))

    left_out_chance = (together - 1 + _SMOOTHING * prior[cause]) / (holders[key] - 1 + _SMOOTHING)
    nats = np.bincount(key, together * np.log(left_out_chance / prior[cause]), len(holders))
    gain = np.maximum(nats / (holders + 1), 0)
    rarity = np.log((len(labels) + 2) / (holders + 1))

    # A key that was never seen is the rarest, and is taken to say half as much as a typical one.
    typical_gain = gain @ holders / max(holders.sum(), 1)
    unseen = np.log(len(labels) + 2) * (typical_gain / 2 + _LEAST_GAIN)
    return KeyWeights(postings.keys, rarity * (gain + _LEAST_GAIN), float(unseen))
