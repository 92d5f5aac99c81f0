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
    """Each asks a run of every cause's examples, the latest run first. `labels` are oldest first.

    Incidents that are close in time are alike, so shuffled folds would flatter the model (Roberts
    and others, 2017). A cause's only example is never asked.
    """
    sizes = np.bincount(labels)
    is_askable = sizes[labels] > 1
    if is_askable.sum() < _FEWEST_HELD_OUT or len(sizes) < 2:
        return
    # With three examples of each cause and five folds, the asked one's cause would always be
    # among the rarest that were taught.
    typical_size = np.median(sizes[labels[is_askable]])
    count = int(np.clip(typical_size, _FEWEST_FOLDS, _MOST_FOLDS))
    askable = np.flatnonzero(is_askable)
    latest_first_by_cause = askable[np.lexsort((-askable, labels[askable]))]
    # Dealing in turn evens out the folds' sizes. Sorting each cause's share makes it a run.
    dealt = np.arange(len(askable)) % count
    fold_numbers = dealt[np.lexsort((dealt, labels[latest_first_by_cause]))]
    held_out = 0
    for number in range(count):
        asked = np.sort(latest_first_by_cause[fold_numbers == number])
        yield Fold(taught=np.setdiff1d(np.arange(len(labels)), asked), asked=asked)
        held_out += len(asked)
        if held_out >= _ENOUGH_HELD_OUT:
            return
