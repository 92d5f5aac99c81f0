"""Weighs a question by what its scene has learned, which makes it a query for the index."""

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats
from casegraph.core.terms import read
from casegraph.core.values import Conditions, ConditionValue
from casegraph.index.grams import legible_share, weighted_grams
from casegraph.index.query import Aspect, Query, QueryCondition, Scale
from casegraph.index.table import condition_key
from casegraph.recall.statistics import SHARPNESS, TEXT_SHARE, SceneStatistics

_UNLEARNED_TEXT = Aspect(usual=0.1, near=0.5)
"""Unrelated texts share few grams, and a paraphrase about half."""
_SPREADS_IN_A_NUMBER = 4
"""Where a scene has no scale for a number, a quarter of the number counts as one spread."""
_LEAST_SPREAD = 1e-100
_NO_WEIGHTS = np.zeros(0)


def query_of(
    text: str,
    vector: NDArray[np.float32],
    latin_only: bool,
    conditions: Conditions,
    statistics: SceneStatistics,
) -> Query:
    aspects = {
        name: statistics.conditions.get(name, statistics.other) for name in sorted(conditions)
    }
    total = sum(aspect.weight for aspect in aspects.values())
    text_aspect = statistics.text or _UNLEARNED_TEXT
    text_share = _text_share(text, total, statistics)
    weighed = [((1 - text_share) * aspect.weight / total, aspect) for aspect in aspects.values()]
    weighed.append((text_share, text_aspect))
    grams = weighted_grams(text)
    gram_keys = np.fromiter(grams, np.int64)
    gram_weights = np.fromiter(grams.values(), np.float64) * statistics.grams.of(gram_keys)
    legible = legible_share(text, latin_only) if len(vector) else 0.0
    return Query(
        conditions=tuple(
            _condition(name, conditions[name], aspect, total, statistics)
            for name, aspect in aspects.items()
        ),
        text_share=text_share,
        embedding_share=statistics.embedding_share * legible,
        vector=vector,
        grams=gram_keys,
        gram_weights=_shares(gram_weights),
        whole=Aspect(
            usual=sum(share * aspect.usual for share, aspect in weighed),
            near=sum(share * aspect.near for share, aspect in weighed),
        ),
        text_aspect=text_aspect,
        sharpness=_sharpness(text, total, statistics),
    )


def _condition(
    name: str, value: ConditionValue, aspect: Aspect, total: float, statistics: SceneStatistics
) -> QueryCondition:
    number, terms = read(value)
    keys = [condition_key(name, term) for term in terms]
    if len(keys) > 1:
        key_weights = _shares(statistics.terms.of(keys))
    else:
        key_weights = np.ones(1) if keys else _NO_WEIGHTS
    scale = statistics.scales.get(name) or _scale_around(number)
    weight = aspect.weight / total
    return QueryCondition(name, weight, aspect.usual, number, scale, keys, key_weights)


def _scale_around(number: float | None) -> Scale:
    if not number:
        return Scale(centre=0, spread=1.0)
    return Scale(centre=number, spread=max(abs(number) / _SPREADS_IN_A_NUMBER, _LEAST_SPREAD))


def _text_share(text: str, conditions_weight: float, statistics: SceneStatistics) -> float:
    if not text:
        return 0.0
    if not conditions_weight:
        return 1.0
    if statistics.text is None:
        return TEXT_SHARE
    return statistics.text.weight / (statistics.text.weight + conditions_weight)


def _sharpness(text: str, conditions_weight: float, statistics: SceneStatistics) -> float:
    if statistics.text is None and not statistics.conditions:
        return SHARPNESS
    return conditions_weight + (statistics.text.weight if statistics.text and text else 0)


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if len(weights) else weights
