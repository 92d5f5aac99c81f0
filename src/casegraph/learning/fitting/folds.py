"""Divides a scene's examples for cross-validation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Longs

_FEWEST_FOLDS = 2
_MOST_FOLDS = 5
"""The usual number."""
_FEWEST_HELD_OUT = 10
"""By judgement. With fewer, a scene keeps the starting weights."""
_ENOUGH_HELD_OUT = 1000
"""By judgement: plenty for a dozen weights, so a large scene skips its later folds."""


class Fold(NamedTuple):
    """Positions among the examples."""

    taught: Longs
    asked: Longs


def folds(labels: Longs) -> Iterator[Fold]:
    """They are stratified by cause. A cause's only example is never asked."""
    sizes = np.bincount(labels)
    is_askable = sizes[labels] > 1
    if is_askable.sum() < _FEWEST_HELD_OUT or len(sizes) < 2:
        return
    # With three examples of each cause and five folds, the asked one's cause would always be
    # among the rarest that were taught.
    typical_size = np.median(sizes[labels[is_askable]])
    count = int(np.clip(typical_size, _FEWEST_FOLDS, _MOST_FOLDS))
    shuffled_by_cause = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    dealt = shuffled_by_cause[is_askable[shuffled_by_cause]]
    held_out = 0
    for number in range(count):
        asked = np.sort(dealt[number::count])
        yield Fold(taught=np.setdiff1d(np.arange(len(labels)), asked), asked=asked)
        held_out += len(asked)
        if held_out >= _ENOUGH_HELD_OUT:
            return
