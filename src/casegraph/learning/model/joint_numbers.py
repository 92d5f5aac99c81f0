"""How each cause's numbers move together: one multivariate Student t for each.

A gauge that follows another says little once that one is read, unless it is out of step. The
conditional of a t is a t again, with a wider spread after surprising readings (Ding, 2016).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Matrix

_DEGREES_OF_FREEDOM = 12
"""By cross-validation, which differs little from 6 to 30."""
_MOST_KNOWN = 24
"""The most telling of the known numbers are used. The time goes by the cube of this."""


class Expected(NamedTuple):
    """By cause and number, in scaled units."""

    centre: Matrix
    spread: Matrix


@dataclass(frozen=True)
class JointNumbers:
    """A cause's correlations are a share of the scene's, plus the products of its own residuals."""

    columns: Longs
    """Among the scaled numbers, the most telling first. The other arrays follow this order."""
    centre: Matrix
    spread: Matrix
    """Both are by cause and number."""
    pooled: Matrix
    pooled_share: Matrix
    """By cause."""
    residuals: Matrix
    """By cause, example and number."""

    def log_density(self, numbers: Floats) -> Floats:
        """By cause, and up to a constant."""
        known = self._known(numbers)
        if not len(known):
            return np.zeros(len(self.centre))
        causes = np.arange(len(self.centre))
        root = np.linalg.cholesky(self._correlations(causes, known, known))
        surprises = np.linalg.solve(root, self._gaps(causes, known, numbers))
        distance = (surprises**2).sum(axis=(1, 2), dtype=np.float64)
        widths = root.diagonal(axis1=1, axis2=2) * self.spread[:, known]
        falloff = (_DEGREES_OF_FREEDOM + len(known)) / 2 * np.log1p(distance / _DEGREES_OF_FREEDOM)
        density: Floats = -falloff - np.log(widths).sum(axis=1)
        return density

    def log_density_of(self, which: Longs, readings: Floats, given: Floats) -> Floats:
        """By reading and cause, what each would add to the log density of the `given` numbers."""
        known = len(self._known(given))
        density = np.zeros((len(which), len(self.centre)))
        rows, columns = np.nonzero(which[:, None] == self.columns)
        if known < _MOST_KNOWN:
            centre, spread = self.expected(given, np.arange(len(self.centre)), columns)
            gap = (readings[rows] - centre) / spread
            freedom = _DEGREES_OF_FREEDOM + known
            density[rows] = (-(freedom + 1) / 2 * np.log1p(gap * gap / freedom) - np.log(spread)).T
        return density

    def expected(self, numbers: Floats, causes: Longs, wanted: Longs) -> Expected:
        """What the `wanted` numbers would read under each cause, given those that are known."""
        known = self._known(numbers)
        centre = self.centre[causes].take(wanted, axis=1)
        spread = self.spread[causes].take(wanted, axis=1)
        if not len(known):
            return Expected(centre, spread)
        correlations = self._correlations(causes, known, np.concatenate([known, wanted]))
        whitening = np.linalg.inv(np.linalg.cholesky(correlations[:, :, : len(known)]))
        loadings = whitening @ correlations[:, :, len(known) :]
        surprises = whitening @ self._gaps(causes, known, numbers)
        shift = (surprises * loadings).sum(axis=1)
        unexplained = np.maximum(1 - (loadings * loadings).sum(axis=1), np.finfo(np.float32).eps)
        distance = (surprises * surprises).sum(axis=1)
        widening = (_DEGREES_OF_FREEDOM + distance) / (_DEGREES_OF_FREEDOM + len(known))
        return Expected(centre + spread * shift, spread * np.sqrt(unexplained * widening))

    def _known(self, numbers: Floats) -> Longs:
        return np.flatnonzero(~np.isnan(numbers[self.columns]))[:_MOST_KNOWN]

    def _gaps(self, causes: Longs, known: Longs, numbers: Floats) -> Matrix:
        """By cause, a column of the known numbers in standard units."""
        readings = numbers[self.columns[known]].astype(np.float32)
        gaps: Matrix = (readings - self.centre[causes][:, known]) / self.spread[causes][:, known]
        return gaps[:, :, None]

    def _correlations(self, causes: Longs, rows: Longs, columns: Longs) -> Matrix:
        """By cause, then by these rows and columns."""
        residuals = self.residuals[causes]
        own = residuals.take(rows, axis=2).transpose(0, 2, 1) @ residuals.take(columns, axis=2)
        shared = self.pooled_share[causes, None, None] * self.pooled[rows][:, columns]
        correlations: Matrix = own + shared
        correlations[:, rows[:, None] == columns] = 1
        return correlations
