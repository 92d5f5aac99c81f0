"""Multinomial logistic regression on what has been recorded so far, and on what was looked for in
vain. People record only what they noticed, so that a condition was recorded is itself evidence.

It is taught every stage of an investigation, so it judges a partial picture as it does a full one.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from casegraph.core.postings import Floats
from casegraph.learning.model.features import Encoded, Matrix, Readings, whole_term_key
from casegraph.learning.model.member import Logits, Member, PartialPicture


@dataclass(frozen=True)
class Stages(Member):
    name: ClassVar[str] = "stages"

    rows: dict[str, int]
    """Of the keys that `stage_keys` gives."""
    weights: Matrix
    """By key and cause."""
    number_weights: Matrix
    """By scaled number and cause."""
    intercept: Floats

    def opinions(self, incidents: Encoded) -> Logits:
        known = zip(incidents.readings, incidents.empty, incidents.numbers, strict=True)
        return {"stages": np.array([self._logit(*each) for each in known])}

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        return {"stages": self._logit(picture.readings, picture.empty, picture.numbers) - log_prior}

    def _logit(self, readings: Readings, empty: Collection[str], numbers: Floats) -> Floats:
        rows = [row for row in map(self.rows.get, stage_keys(readings, empty)) if row is not None]
        of_numbers = np.nan_to_num(numbers) @ self.number_weights
        logit: Floats = self.intercept + self.weights[rows].sum(axis=0) + of_numbers
        return logit


def stage_keys(readings: Readings, empty: Collection[str]) -> Iterator[str]:
    for name, reading in readings.items():
        yield f"recorded\0{name}"
        yield from (whole_term_key(name, term) for term in reading.terms)
    yield from (f"empty\0{name}" for name in sorted(empty))
