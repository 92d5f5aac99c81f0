"""Learns what a scene's grams, terms, numbers and vectors say about the cause."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import fold, read
from casegraph.index.query import Query
from casegraph.index.table import condition_key
from casegraph.learning.model.mention_counter import MentionFinder
from casegraph.learning.training_set import Example
from casegraph.recall.scoring import query_of
from casegraph.recall.statistics import SceneStatistics
from casegraph.recall.vocabulary import (
    QueryFeatures,
    Vocabulary,
    features_of,
    number_key,
    rows_in,
    scaled_number,
)

# By judgement, to bound the time of a fit and the size of its file.
_MOST_EXAMPLES = 2000
_MOST_CAUSES = 48
_MOST_CELLS = 100_000
"""Of keys by causes: 400 kB."""
_MOST_KEYS_AN_EXAMPLE = 8
_MOST_ITERATIONS = 20
_REMEMBERED_STEPS = 2
"""By L-BFGS. Its usual ten took twice as long, and did no better in cross-validation."""

_FEWEST_HOLDERS = 2
"""Of a key or a cause. What one example alone has says nothing about any other."""

# Chosen by cross-validation.
_PENALTY = 0.1
"""On the squared coefficients."""
_MENTION_SCALE = 2
"""How much more freely a kind of mention is learned than a single key."""
_SMOOTHING = 5
"""How many examples' worth of the whole scene each cause's lifts start with."""


def fit_vocabulary(
    examples: Sequence[Example], statistics: SceneStatistics, latin_only: bool
) -> Vocabulary | None:
    """None if the examples have too little in common to learn from."""
    drawn = np.random.default_rng(0).permutation(len(examples))[:_MOST_EXAMPLES]
    examples = [examples[at] for at in drawn]
    causes, labels = _labels(examples)
    if not labels.any():
        return None
    targets = np.eye(labels.max() + 1)[labels]
    queries = [
        query_of(example.text, example.vector, latin_only, example.conditions, statistics)
        for example in examples
    ]
    features = [features_of(query) for query in queries]
    most_keys = min(_MOST_CELLS // targets.shape[1], _MOST_KEYS_AN_EXAMPLE * len(examples))
    keys = _commonest_keys(features, most_keys)
    if not len(keys):
        return None

    by_key = _key_matrix(features, keys)
    mentions = _mention_matrix(examples, keys, causes, targets.shape[1])
    regression = _Regression(by_key, _vector_matrix(features), mentions, targets)
    of_keys, of_vector, intercept = regression.fit()
    number_rows = {name: row for row, name in enumerate(statistics.scales)}
    return Vocabulary(
        prior=targets.mean(axis=0),
        intercept=intercept,
        keys=keys,
        key_coefficients=of_keys.astype(np.float16),
        vector_coefficients=of_vector.astype(np.float32),
        lifts=_lifts(by_key, targets).astype(np.float16),
        number_rows=number_rows,
        medians=_medians(queries, number_rows, labels),
    )


def _labels(examples: Sequence[Example]) -> tuple[list[str], Longs]:
    """The commonest causes, and each example's place among them. All others share the next."""
    counts = Counter(example.cause for example in examples)
    causes = [
        cause for cause, count in counts.most_common(_MOST_CAUSES) if count >= _FEWEST_HOLDERS
    ]
    codes = {cause: code for code, cause in enumerate(causes)}
    return causes, np.array([codes.get(example.cause, len(causes)) for example in examples])


def _commonest_keys(features: Sequence[QueryFeatures], most: int) -> Longs:
    keys, holders = np.unique(np.concatenate([each.keys for each in features]), return_counts=True)
    commonest = np.argsort(-holders, kind="stable")[:most]
    return np.sort(keys[commonest[holders[commonest] >= _FEWEST_HOLDERS]])


def _key_matrix(features: Sequence[QueryFeatures], keys: Longs) -> sparse.csr_array:
    """By example and key."""
    columns, known = rows_in(keys, np.concatenate([each.keys for each in features]))
    rows = np.repeat(np.arange(len(features)), [len(each.keys) for each in features])
    values = np.concatenate([each.values for each in features])
    return sparse.csr_array((values[known], (rows[known], columns)), (len(features), len(keys)))


def _vector_matrix(features: Sequence[QueryFeatures]) -> Floats:
    vectors = np.zeros((len(features), max(len(each.vector) for each in features)))
    for row, each in zip(vectors, features, strict=True):
        row[: len(each.vector)] = each.vector
    return vectors


def _mention_matrix(
    examples: Sequence[Example], keys: Longs, causes: Sequence[str], width: int
) -> sparse.csr_array:
    """A row for each key and cause, and a column for each kind of mention of the one in the other.

    So what `carts cpu up` says about `carts` is also learned from `orders cpu up` and `orders`.
    """
    finder = MentionFinder(causes)
    key_rows = {key: row for row, key in enumerate(keys.tolist())}
    kinds: dict[str, int] = {}
    rows, columns = [], []
    for key, name, term in dict.fromkeys(_spelled_keys(examples)):
        if key in key_rows:
            for mention in finder.mentions(name, term):
                rows.append(key_rows[key] * width + mention.cause)
                columns.append(kinds.setdefault(mention.kind, len(kinds)))
    values = np.full(len(rows), float(_MENTION_SCALE))
    return sparse.csr_array((values, (rows, columns)), (len(keys) * width, len(kinds)))


def _spelled_keys(examples: Sequence[Example]) -> Iterator[tuple[int, str, str]]:
    """The conditions' keys, each with the name and the term in which to look for mentions."""
    number_names: dict[str, None] = {}
    for example in examples:
        for name, value in example.conditions.items():
            number, terms = read(value)
            if number is not None:
                number_names[name] = None
            for term in terms:
                yield condition_key(name, term), name, term
    for name in number_names:
        for direction in ("up", "down"):
            yield number_key(name, direction), "", f"{fold(name)} {direction}"


class _Regression:
    """Softmax regression. A key's coefficient is its own plus those of its kinds of mention."""

    def __init__(
        self, by_key: sparse.csr_array, vectors: Floats, mentions: sparse.csr_array, targets: Floats
    ) -> None:
        self._by_key = by_key
        self._vectors = vectors
        self._mentions = mentions
        self._targets = targets
        causes = targets.shape[1]
        sizes = [by_key.shape[1] * causes, mentions.shape[1], vectors.shape[1] * causes, causes]
        self._ends = np.cumsum(sizes)

    def fit(self) -> tuple[Floats, Floats, Floats]:
        """The keys' coefficients, the vector's, and the intercept."""
        best = minimize(
            self._loss_and_gradient,
            np.zeros(self._ends[-1]),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _MOST_ITERATIONS, "maxcor": _REMEMBERED_STEPS},
        )
        return self._coefficients(best.x)

    def _coefficients(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        own, of_kinds, of_vector, intercept = np.split(parameters, self._ends[:-1])
        of_keys = own + self._mentions @ of_kinds
        causes = len(intercept)
        return of_keys.reshape(-1, causes), of_vector.reshape(-1, causes), intercept

    def _loss_and_gradient(self, parameters: Floats) -> tuple[float, Floats]:
        of_keys, of_vector, intercept = self._coefficients(parameters)
        logits = self._by_key @ of_keys + self._vectors @ of_vector + intercept
        logits -= logits.max(axis=1, keepdims=True)
        log_chances = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        errors = np.exp(log_chances) - self._targets
        by_keys = (self._by_key.T @ errors).ravel()
        by_vector = (self._vectors.T @ errors).ravel()
        gradient = np.concatenate(
            [by_keys, by_keys @ self._mentions, by_vector, errors.sum(axis=0)]
        )
        loss = _PENALTY / 2 * parameters @ parameters - (log_chances * self._targets).sum()
        return float(loss), gradient + _PENALTY * parameters


def _lifts(by_key: sparse.csr_array, targets: Floats) -> Floats:
    """By key and cause."""
    holders = by_key.sign().T @ targets
    overall = np.maximum(holders.sum(axis=1, keepdims=True), 1) / len(targets)
    within_a_cause = (holders + _SMOOTHING * overall) / (targets.sum(axis=0) + _SMOOTHING)
    lifts: Floats = within_a_cause / overall
    return lifts


def _medians(queries: Sequence[Query], number_rows: dict[str, int], labels: Longs) -> Floats:
    """By number and cause. Where a cause lacks a number it has the scene's median, which is 0."""
    numbers = np.full((len(number_rows), len(queries)), np.nan)
    for at, query in enumerate(queries):
        for condition in query.conditions:
            if condition.name in number_rows:
                numbers[number_rows[condition.name], at] = scaled_number(condition)
    medians = np.zeros((len(number_rows), labels.max() + 1))
    for cause in range(medians.shape[1]):
        of_cause = numbers[:, labels == cause]
        known = ~np.isnan(of_cause).all(axis=1)
        medians[known, cause] = np.nanmedian(of_cause[known], axis=1)
    return medians
