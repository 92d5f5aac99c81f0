"""From logits to probabilities, without loading SciPy."""

import numpy as np

from casegraph.core.postings import Floats


def softmax(logits: Floats) -> Floats:
    shifted = np.exp(logits - logits.max(axis=-1, keepdims=True))
    normalised: Floats = shifted / shifted.sum(axis=-1, keepdims=True)
    return normalised
