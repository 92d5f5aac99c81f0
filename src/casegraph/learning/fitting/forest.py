"""Grows scikit-learn's extremely randomised trees, and flattens them into a `Forest`."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from casegraph.core.postings import Longs
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.forest import Forest

_DEEPEST = 40
"""A question takes a step for each level, and sparse columns grow long, thin trees."""


def fit_forest(
    rows: Matrix,
    labels: Longs,
    *,
    classes: int,
    trees: int,
    max_features: float | str,
    min_samples_leaf: int,
) -> Forest:
    by_column = np.asfortranarray(rows)
    random = np.random.RandomState(0)
    present, codes = np.unique(labels, return_inverse=True)
    builder = _ForestBuilder(present)
    # Checking the input and the parameters takes longer than growing a small tree.
    with config_context(skip_parameter_validation=True):
        for _ in range(trees):
            tree = ExtraTreeClassifier(
                max_features=max_features,
                min_samples_leaf=min_samples_leaf,
                max_depth=_DEEPEST,
                random_state=random,
            )
            builder.add(tree.fit(by_column, codes, check_input=False).tree_)
    return builder.build(classes)


class _ForestBuilder:
    def __init__(self, label_of_code: Longs) -> None:
        self._label_of_code = label_of_code
        self._nodes = 0
        self._roots: list[int] = []
        self._features: list[Longs] = []
        self._thresholds: list[Matrix] = []
        self._children: list[Longs] = []
        self._voting_leaves: list[Longs] = []
        self._labels: list[Longs] = []
        self._shares: list[Matrix] = []

    def add(self, tree: Any) -> None:
        """`tree` is a fitted classifier's `tree_`, which marks leaves by negative numbers."""
        root = self._nodes
        self._nodes += tree.node_count
        self._roots.append(root)
        self._features.append(np.maximum(tree.feature, 0))
        self._thresholds.append(tree.threshold.astype(np.float32))

        is_leaf = tree.children_left < 0
        itself = np.arange(tree.node_count)
        children = np.where(is_leaf, itself, [tree.children_left, tree.children_right])
        self._children.append(root + children.T.ravel())

        shares = tree.value.squeeze(axis=1)
        leaf, code = np.nonzero((shares > 0) & is_leaf[:, None])
        self._voting_leaves.append(root + leaf)
        self._labels.append(self._label_of_code[code])
        self._shares.append(shares[leaf, code].astype(np.float32))

    def build(self, classes: int) -> Forest:
        starts = np.concatenate(self._voting_leaves).searchsorted(np.arange(self._nodes + 1))
        return Forest(
            roots=np.array(self._roots, np.int32),
            feature=np.concatenate(self._features).astype(np.int32),
            threshold=np.concatenate(self._thresholds),
            children=np.concatenate(self._children).astype(np.int32),
            starts=starts.astype(np.int32),
            labels=np.concatenate(self._labels).astype(np.int16),
            shares=np.concatenate(self._shares),
            classes=classes,
        )
