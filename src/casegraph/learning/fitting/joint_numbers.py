"""Fits each cause's multivariate Student t, with correlations drawn to the scene's and to none.

This is regularised discriminant analysis (Friedman, 1989). The two constants that shrink were
chosen by cross-validation on the past cases of a chemical plant and on handwritten digits.
"""

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.moments import Moments
from casegraph.learning.model.joint_numbers import JointNumbers

_MOST_NUMBERS = 300
"""The most telling: as many as may be offered as checks."""
_EXAMPLES_FOR_HALF_ITS_OWN = 40
"""With so many, a cause's correlations are half its own and half the scene's."""
_UNCORRELATED_EXAMPLES = 5
"""The scene's correlations are taken as if it had so many more examples, with none."""
_LEAST_INDEPENDENCE = 0.01
"""The share of a number's variance that no others explain, so that copies can be inverted."""


def fit_joint_numbers(
    numbers: Floats, labels: Longs, moments: Moments, most_of_a_cause: int
) -> JointNumbers:
    """`numbers` are by example, oldest first, with NaN where one is unknown."""
    spread = np.sqrt(moments.variance * (1 + moments.doubt))
    separation = moments.centre.var(axis=0) / moments.variance.mean(axis=0)
    telling = separation + np.log(spread).var(axis=0)
    columns = np.argsort(-telling, kind="stable")[:_MOST_NUMBERS]
    standard = np.nan_to_num((numbers - moments.centre[labels]) / spread[labels])[:, columns]

    causes = len(moments.centre)
    freedom = max(len(labels) - causes, 0)
    trust = (1 - _LEAST_INDEPENDENCE) * freedom / (freedom + _UNCORRELATED_EXAMPLES)
    residuals = np.zeros((causes, most_of_a_cause, len(columns)))
    own_share = np.zeros(causes)
    for cause in range(causes):
        own = standard[labels == cause][-most_of_a_cause:]
        own_freedom = max(len(own) - 1, 0)
        own_share[cause] = own_freedom / (own_freedom + _EXAMPLES_FOR_HALF_ITS_OWN)
        residuals[cause, : len(own)] = np.sqrt(trust * own_share[cause]) * _unit_columns(own)
    everyone = _unit_columns(standard)
    return JointNumbers(
        columns=columns,
        centre=np.ascontiguousarray(moments.centre[:, columns], np.float32),
        spread=np.ascontiguousarray(spread[:, columns], np.float32),
        pooled=(everyone.T @ everyone).astype(np.float32),
        pooled_share=(trust * (1 - own_share)).astype(np.float32),
        residuals=residuals.astype(np.float32),
    )


def _unit_columns(rows: Floats) -> Floats:
    """So that their products are correlations. A column of zeros stays one."""
    lengths = np.linalg.norm(rows, axis=0)
    scaled: Floats = rows / np.where(lengths > 0, lengths, 1)
    return scaled
