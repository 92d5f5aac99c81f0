"""Multinomial logistic regression on what has been recorded so far, and on what was looked for in
vain. People record only what they noticed, so that a condition was recorded is itself evidence.

It is taught every stage of an investigation, so it judges a partial picture as it does a full one.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from casegraph.core.postings import Floats
from casegraph.learning.model.features import (
    Encoded,
    Features,
    Matrix,
    Readings,
    or_zero,
    whole_term_key,
)
from casegraph.learning.model.member import Logits, Member, PartialPicture

_FEW_CONDITIONS = 2
"""Among so many, a sign's share counts as much as the sign itself. By judgement."""
_EMPTY_STRENGTH = 2.0
"""What was found has three keys, and an empty check only one. This evens them out."""


@dataclass(frozen=True)
class Stages(Member):
    name: ClassVar[str] = "stages"
    weighs_conditions: ClassVar[bool] = True

    rows: dict[str, int]
    """Of the keys that `stage_signs` gives."""
    weights: Matrix
    """By key and cause."""
    number_weights: Matrix
    """By scaled number and cause."""
    intercept: Floats

    def reads_the_embedding(self, features: Features) -> bool:
        return False

    def opinions(self, incidents: Encoded) -> Logits:
        known = zip(incidents.readings, incidents.empty, incidents.numbers, strict=True)
        return {"stages": np.array([self._logit(*each) for each in known])}

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        return {"stages": self._logit(picture.readings, picture.empty, picture.numbers) - log_prior}

    def _logit(self, readings: Readings, empty: Collection[str], numbers: Floats) -> Floats:
        rows, strengths = known_signs(stage_signs(readings, empty), self.rows)
        of_numbers = or_zero(numbers) @ self.number_weights
        logit: Floats = self.intercept + np.array(strengths) @ self.weights[rows] + of_numbers
        return logit


def stage_signs(readings: Readings, empty: Collection[str]) -> dict[str, float]:
    """Each key with its strength. What was found also has a share, as one of few says more."""
    found = [f"recorded\0{name}" for name in readings]
    found += [whole_term_key(name, term) for name in readings for term in readings[name].terms]
    share = _FEW_CONDITIONS / max(len(readings), 1)
    signs = dict.fromkeys(found, 1.0)
    signs |= {f"share\0{key}": share for key in found}
    return signs | {f"empty\0{name}": _EMPTY_STRENGTH for name in sorted(empty)}


def known_signs(signs: dict[str, float], rows: dict[str, int]) -> tuple[list[int], list[float]]:
    """The rows and the strengths of those that have a row."""
    keys = [key for key in signs if key in rows]
    return [rows[key] for key in keys], [signs[key] for key in keys]
