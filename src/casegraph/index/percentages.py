"""Whether a condition holds 97% as 0.97 or as 97, going by the numbers that it has held."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats

# All by judgement.
LARGEST_SHARE = 1.5
"""A share may pass 1, as a load of 120% does."""
_USUAL_PERCENTILE = 90
"""So that a few values which were recorded on the other scale decide nothing."""
_FURTHEST_ABOVE_THE_USUAL = 10
"""Beyond that a hundredth is nearer: among numbers up to 4, 250% is 2.5."""
_FAR = 2
"""Times the greatest number, or a part of the least."""
PERCENT = 100


class Extent(NamedTuple):
    """Of a condition's numbers, without their signs."""

    least: float
    usual_top: float
    greatest: float

    @classmethod
    def of(cls, numbers: Sequence[Floats]) -> "Extent | None":
        sizes = np.abs(np.concatenate([np.empty(0), *numbers]))
        if not len(sizes):
            return None
        usual_top = np.percentile(sizes, _USUAL_PERCENTILE, method="lower")
        return cls(float(sizes.min()), float(usual_top), float(sizes.max()))

    def holds_as_written(self, percentage: float) -> bool:
        """Whether 97% is 97 here."""
        is_near = abs(percentage) <= _FURTHEST_ABOVE_THE_USUAL * self.usual_top
        return self.usual_top > LARGEST_SHARE and is_near

    def leaves_in_doubt(self, percentage: float) -> bool:
        """Whether it is read as a share, though not all of the numbers are shares."""
        could_be_as_written = self.greatest > LARGEST_SHARE and 0 < abs(percentage) <= PERCENT
        return could_be_as_written and not self.holds_as_written(percentage)

    def on_this_scale(self, number: float) -> float | None:
        """What was probably meant by a bare number that fits only on the other scale."""
        if self.usual_top <= LARGEST_SHARE:
            is_far = number > max(_FAR * self.greatest, LARGEST_SHARE)
            meant, ceiling = number / PERCENT, 1
        else:
            is_far = 0 < number <= 1 and number < self.least / _FAR
            meant, ceiling = number * PERCENT, PERCENT
        is_like_percentages = self.usual_top <= LARGEST_SHARE * PERCENT
        fits = self.least / _FAR <= meant <= max(self.greatest, ceiling)
        return meant if is_far and is_like_percentages and fits else None


def may_be_on_the_other_scale(number: float, typical: float) -> bool:
    """A quick test, which spares finding the extent of nearly every condition."""
    if typical <= LARGEST_SHARE:
        return typical >= 0 and LARGEST_SHARE < number <= LARGEST_SHARE * PERCENT
    return 0 < number <= 1
