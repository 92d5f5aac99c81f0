"""Fits the kernel, tree and linear members."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Features, Matrix
from casegraph.learning.model.members import Forest, Kernels, Ridge, Selected

_KERNEL_CONDITIONS = 400
_SELECTED = 300
_SHRINKAGE = 0.1
_DEEPEST = 40


class RidgeFitter:
    """Holds the examples' kernels, which every fold shares."""

    def __init__(self, rows: Matrix, features: Features) -> None:
        self._keywords = sparse.csr_array(rows[:, features.keyword_columns])
        self._has_text = bool(self._keywords.nnz)
        known = np.ascontiguousarray(rows[:, : min(features.condition_count, _KERNEL_CONDITIONS)])
        bandwidth = 2 * float(known.var(axis=0).sum()) or 1.0
        embeddings = np.ascontiguousarray(features.embeddings(rows))
        raw = Kernels(embeddings, 1.0, known, (known * known).sum(axis=1), bandwidth, 1.0)
        by_text, by_conditions = raw.of(rows, features)
        condition_scale = _unit_scale(by_conditions) * (0.3 if self._has_text else 1)
        self.kernels = replace(
            raw, embedding_scale=_unit_scale(by_text), condition_scale=condition_scale
        )
        self._by_text = by_text * self.kernels.embedding_scale
        self._by_conditions = by_conditions * condition_scale
        self._by_keywords = (self._keywords @ self._keywords.T).toarray()
        self._keyword_scale = _unit_scale(self._by_keywords)

    def between(self, asked: Longs, taught: Longs) -> tuple[Matrix, Matrix]:
        return self._by_text[np.ix_(asked, taught)], self._by_conditions[np.ix_(asked, taught)]

    def fit(self, taught: Longs, targets: Floats) -> Ridge:
        by_text, by_conditions = self.between(taught, taught)
        text = (
            by_text
            + self._keyword_scale * self._by_keywords[np.ix_(taught, taught)].astype(np.float64)
            + 1
        )
        text[np.diag_indices_from(text)] += 1.5 if self._has_text else 0.3
        mean = targets.mean(axis=0)
        halves = [
            linalg.cho_solve(linalg.cho_factor(each), targets - mean)
            for each in (text, text + by_conditions)
        ]
        dual = np.hstack([halves[0] * self._has_text, halves[1]])
        keywords = self._keyword_scale * (self._keywords[taught].T @ dual)
        return Ridge(
            dual.astype(np.float32),
            keywords.astype(np.float32),
            np.tile(mean, 2) + dual.sum(axis=0),
        )


def fit_selected(rows: Matrix, labels: Longs, targets: Floats, trees: int) -> Selected:
    counts = targets.sum(axis=0)
    means = (targets.T.astype(np.float32) @ rows) / np.maximum(counts, 1)[:, None]
    overall = counts @ means / len(rows)
    between = counts @ (means - overall) ** 2
    total = np.einsum("ij,ij->j", rows, rows) - len(rows) * overall**2
    explained = np.where(total > 1e-6 * len(rows), between / np.maximum(total, 1e-12), -1).round(5)
    columns = np.argsort(-explained, kind="stable")[
        : max(min(_SELECTED, int((explained >= 0).sum())), 1)
    ]
    picked = np.ascontiguousarray(rows[:, columns])

    centres = np.where(counts[:, None] > 0, means[:, columns], overall[columns])
    residual = picked - centres[labels]
    spread = np.sqrt(0.9 * residual.var(axis=0) + 0.1 * picked.var(axis=0) + 1e-6)
    residual /= spread
    covariance = (1 - _SHRINKAGE) * residual.T @ residual / len(rows) + _SHRINKAGE * np.eye(
        len(columns)
    )
    weights = (
        linalg.solve(covariance, ((centres - overall[columns]) / spread).T, assume_a="pos")
        / spread[:, None]
    )
    intercept = np.log(counts + 0.5) - ((centres + overall[columns]).T * weights).sum(axis=0) / 2
    forest = fit_forest(picked, labels, targets.shape[1], trees, max_features=0.15, leaf=1)
    return Selected(columns, forest, weights.astype(np.float32), intercept)


def fit_forest(
    rows: Matrix, labels: Longs, classes: int, trees: int, max_features: float | str, leaf: int
) -> Forest:
    roots, features, thresholds, children, votes = [], [], [], [], []
    size, columns, random = 0, np.asfortranarray(rows), np.random.RandomState(0)
    present, codes = np.unique(labels, return_inverse=True)
    for _ in range(trees):
        tree = ExtraTreeClassifier(
            max_features=max_features,
            min_samples_leaf=leaf,
            max_depth=_DEEPEST,
            random_state=random,
        )
        with config_context(skip_parameter_validation=True):
            nodes = tree.fit(columns, codes, check_input=False).tree_
        is_leaf, own = nodes.children_left < 0, np.arange(nodes.node_count)
        roots.append(size)
        features.append(np.maximum(nodes.feature, 0))
        thresholds.append(nodes.threshold)
        children.append(
            size + np.where(is_leaf, own, [nodes.children_left, nodes.children_right]).T.ravel()
        )
        node, code = np.nonzero(nodes.value[:, 0] * is_leaf[:, None])
        votes.append(np.array([size + node, present[code], nodes.value[node, 0, code]]))
        size += nodes.node_count
    owner, label, share = np.hstack(votes)
    return Forest(
        roots=np.array(roots, np.int32),
        feature=np.concatenate(features).astype(np.int32),
        threshold=np.concatenate(thresholds).astype(np.float32),
        children=np.concatenate(children).astype(np.int32),
        starts=owner.searchsorted(np.arange(size + 1)).astype(np.int32),
        labels=label.astype(np.int16),
        shares=share.astype(np.float32),
        classes=classes,
    )


def _unit_scale(kernel: Matrix) -> float:
    """What gives the kernel a variance of 1. A kernel that sees no differences counts for nothing."""
    variance = float(np.diag(kernel).mean(dtype=np.float64) - kernel.mean(dtype=np.float64))
    return 1 / max(variance, 0.1) if variance > 1e-4 else 0.0
