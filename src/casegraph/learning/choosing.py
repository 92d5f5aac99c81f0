"""Chooses the open episodes whose causes would teach most.

Each choice stands for as many unsure episodes as it can, that no confirmed or chosen one stands for
yet. With nothing confirmed these are the centres of clusters, and later they lie between causes.
This is greedy coverage weighed by uncertainty (Bae, Oliveira and Sutherland, 2025).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.learning.model.features import Matrix

_RIDGE = 0.5
_STEEPNESS = 1.5
"""An episode counts e times less for so many mean margins. From 1 to 2, trials differ little."""
_LOOK_ALIKE = 0.7
"""The least likeness of episodes that are offered together."""


class Choice(NamedTuple):
    """Both are positions among the open episodes."""

    chosen: int
    look_alikes: list[int]
    """The likest first."""


def choose(likeness: Matrix, causes: Sequence[str], most: int) -> list[Choice]:
    """`likeness` has the confirmed episodes first, with these causes, and then the open ones."""
    confirmed = len(causes)
    among_open = np.maximum(likeness[confirmed:, confirmed:], 0)
    covered = likeness[confirmed:, :confirmed].max(axis=1, initial=0)
    doubt = _doubt(likeness, causes)
    is_free = np.ones(len(among_open), bool)
    choices: list[Choice] = []
    while len(choices) < most and is_free.any():
        gains = doubt @ np.maximum(among_open - covered[:, None], 0)
        chosen = int(np.where(is_free, gains, -1).argmax())
        is_free[chosen] = False
        alike = np.flatnonzero(is_free & (among_open[chosen] >= _LOOK_ALIKE))
        is_free[alike] = False
        likest_first = alike[np.argsort(-among_open[chosen, alike], kind="stable")]
        choices.append(Choice(chosen, likest_first.tolist()))
        covered = np.maximum(covered, among_open[chosen])
    return choices


def _doubt(likeness: Matrix, causes: Sequence[str]) -> Matrix:
    """Of each open episode, by the margin between its two likeliest causes in a kernel ridge."""
    confirmed = len(causes)
    names, labels = np.unique(np.array(causes, object), return_inverse=True)
    if len(names) < 2:
        return np.ones(len(likeness) - confirmed, np.float32)
    targets = np.eye(len(names))[labels]
    usual = targets.mean(axis=0)
    among_confirmed = likeness[:confirmed, :confirmed] + _RIDGE * np.eye(confirmed)
    weights = np.linalg.solve(among_confirmed, targets - usual)
    scores = np.sort(likeness[confirmed:, :confirmed] @ weights + usual, axis=1)
    margins = scores[:, -1] - scores[:, -2]
    relative = margins / max(margins.mean(), np.finfo(float).tiny)
    doubt: Matrix = np.exp(-_STEEPNESS * relative).astype(np.float32)
    return doubt
