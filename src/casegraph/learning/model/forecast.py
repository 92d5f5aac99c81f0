"""The chance of each result of each check, under each cause and given what is known."""

from dataclasses import dataclass

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.learning.model.checks import Checks
from casegraph.learning.model.features import Features, Matrix
from casegraph.learning.model.profile import Profile

_BEYOND_ANY_NUMBER = 1e6
"""In scaled units, which are logarithmic. Unlike infinity it can be divided by itself."""
_SHARE_OF_THE_MIXTURE = 0.5
"""By judgement. It knows a cause that shows in several ways; the other half knows which numbers
move together."""
_LEAST_TRUST = {"number": 0.0, "word": 0.5, "tag": 1.0}
"""Other members read a word too, and the check of one tag shows its whole list. The half was chosen
on the public sets' past cases."""
_NEARLY_IMPOSSIBLE = np.float32(1e-12)
"""Added to a chance, so that it has a log."""


@dataclass(frozen=True)
class Forecast:
    checks: Checks
    profile: Profile
    ranges: Longs
    """The results that are ranges of a number. The next arrays follow them."""
    number: Longs
    """Among `JointNumbers.columns`."""
    upper_end: Matrix
    is_lowest: Mask
    nothing_found: Longs
    """The same check's result for that, or -1."""
    least_trust: Matrix
    """By result."""

    @classmethod
    def of(cls, checks: Checks, profile: Profile, features: Features) -> "Forecast":
        names = list(features.scales)
        positions = {names[column]: at for at, column in enumerate(profile.joint.columns.tolist())}
        rows = []
        for check, start in zip(checks.checks, checks.starts.tolist(), strict=False):
            if check.kind != "number" or check.condition not in positions:
                continue
            scale = features.scales[check.condition]
            cuts = np.arcsinh((np.array(check.marks) - scale.centre) / scale.spread)
            ends = [*cuts.tolist(), _BEYOND_ANY_NUMBER]
            nothing = start + len(ends) if check.may_be_empty else -1
            number = positions[check.condition]
            rows += [(start + at, number, end, at == 0, nothing) for at, end in enumerate(ends)]
        ranges, numbers, upper_ends, is_lowest, nothing_found = np.array(rows).reshape(-1, 5).T
        least_trust = [_LEAST_TRUST[check.kind] for check in checks.checks]
        return cls(
            checks=checks,
            profile=profile,
            ranges=ranges.astype(np.int64),
            number=numbers.astype(np.int64),
            upper_end=upper_ends.astype(np.float32),
            is_lowest=is_lowest.astype(bool),
            nothing_found=nothing_found.astype(np.int64),
            least_trust=np.repeat(least_trust, np.diff(checks.starts)).astype(np.float32),
        )

    def chances(self, causes: Longs, shares: Floats, numbers: Floats) -> Matrix:
        """By these causes and by result. `shares` and `numbers` are those of a `Belief`."""
        starts, weights = self.profile.starts, shares.astype(np.float32)
        spans = [slice(starts[cause], starts[cause + 1]) for cause in causes.tolist()]
        chances: Matrix = np.array([weights[span] @ self.checks.chances[span] for span in spans])
        if len(self.ranges):
            joint = self._of_ranges(causes, numbers)
            may_be_empty = np.flatnonzero(self.nothing_found >= 0)
            joint[:, may_be_empty] *= 1 - chances[:, self.nothing_found[may_be_empty]]
            mixture = chances.take(self.ranges, axis=1)
            chances[:, self.ranges] = joint + _SHARE_OF_THE_MIXTURE * (mixture - joint)
        return chances

    def tempered(self, chances: Matrix, overall: Matrix, trust: float) -> Matrix:
        """Drawn towards the `overall` chances, as far as the belief will discount a result.

        Otherwise checks would be made that the belief then takes little notice of.
        """
        power = np.clip(trust, self.least_trust, 1, dtype=np.float32)
        overall = overall + _NEARLY_IMPOSSIBLE
        drawn = overall * np.exp(power * np.log(chances / overall + _NEARLY_IMPOSSIBLE))
        starts = self.checks.starts
        totals = np.add.reduceat(drawn, starts[:-1], axis=1)
        return (drawn / np.repeat(totals, np.diff(starts), axis=1)).astype(np.float32, copy=False)

    def _of_ranges(self, causes: Longs, numbers: Floats) -> Matrix:
        joint = self.profile.joint
        centre, spread = joint.expected(numbers, causes, np.arange(len(joint.columns)))
        gap = (self.upper_end - centre.take(self.number, axis=1)) / spread.take(self.number, axis=1)
        below = _student_t_below(gap)
        within = below.copy()
        within[:, 1:] -= np.where(self.is_lowest[1:], 0, below[:, :-1])
        return np.maximum(within, 0)


def _student_t_below(gap: Matrix) -> Matrix:
    """With four degrees of freedom, for which it has a closed form and SciPy is not needed."""
    squared = 4 + gap * gap
    below: Matrix = 0.5 + gap / np.sqrt(squared) * (0.5 + 1 / squared)
    return below
