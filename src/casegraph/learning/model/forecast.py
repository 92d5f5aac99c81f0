"""The chance of each result of each check, under each cause and given what is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.learning.model.checks import Check, Checks, summed_by_cause
from casegraph.learning.model.features import Features, Matrix
from casegraph.learning.model.profile import Profile, weight_of_a_condition

_BEYOND_ANY_NUMBER = 1e6
"""In scaled units, which are logarithmic. Unlike infinity it can be divided by itself."""
_SHARE_OF_THE_MIXTURE = 0.5
"""By judgement. It knows a cause that shows in several ways; the other half knows which numbers
move together."""
_LEAST_TRUST_IN_A_WORD = 0.5
_TRUST_FROM_STAGES = 0.35
"""Other members read a word too. These were chosen by cross-validation on public sets."""
_KINDS = ("number", "word", "tag")
_NEARLY_IMPOSSIBLE = np.float32(1e-12)
"""Added to a chance, so that it has a log."""


class _Ranges(NamedTuple):
    """The results that are ranges of a number, with a value for each."""

    result: Longs
    number: Longs
    """Among `JointNumbers.columns`."""
    upper_end: Matrix
    is_lowest: Mask
    nothing_found: Longs
    """The same check's result for that, or -1."""


@dataclass(frozen=True)
class Forecast:
    """Its checks are the table's, with one for a whole list in place of those for its tags."""

    conditions: Sequence[str]
    """By check."""
    starts: Longs
    """Where each check's results start, and where the last end."""
    _profile: Profile
    _by_component: Matrix
    """The chances of the first results."""
    _by_cause: Matrix
    """Those of the rest, which are the lists'."""
    _ranges: _Ranges
    _kinds: Longs
    """By result, its check's position in `_KINDS`."""

    @classmethod
    def of(
        cls, table: Checks, lists: Mapping[str, Matrix], profile: Profile, features: Features
    ) -> "Forecast":
        is_kept = np.array([check.condition not in lists for check in table.checks], bool)
        checks = list(compress(table.checks, is_kept))
        table_sizes = np.diff(table.starts)
        sizes = [*table_sizes[is_kept], *(each.shape[1] for each in lists.values())]
        starts = np.cumsum([0, *sizes])
        kinds = [check.kind for check in checks] + ["tag"] * len(lists)
        no_lists = np.zeros((len(profile.starts) - 1, 0), np.float32)
        by_component = table.chances
        if lists:
            by_component = by_component.compress(np.repeat(is_kept, table_sizes), axis=1)
        return cls(
            conditions=[*(check.condition for check in checks), *lists],
            starts=starts,
            _profile=profile,
            _by_component=by_component,
            _by_cause=np.hstack([no_lists, *lists.values()]),
            _ranges=_ranges_of(checks, starts, profile, features),
            _kinds=np.repeat([_KINDS.index(kind) for kind in kinds], sizes).astype(np.int64),
        )

    def chances(self, causes: Longs, shares: Floats, numbers: Floats) -> Matrix:
        """By these causes and by result. `shares` and `numbers` are those of a `Belief`."""
        starts, weights = self._profile.starts, shares.astype(np.float32)
        chances = summed_by_cause(self._by_component, weights, starts, causes.tolist())
        ranges = self._ranges
        if len(ranges.result):
            joint = self._of_ranges(causes, numbers)
            may_be_empty = np.flatnonzero(ranges.nothing_found >= 0)
            joint[:, may_be_empty] *= 1 - chances[:, ranges.nothing_found[may_be_empty]]
            mixture = chances.take(ranges.result, axis=1)
            chances[:, ranges.result] = joint + _SHARE_OF_THE_MIXTURE * (mixture - joint)
        return np.hstack([chances, self._by_cause[causes]])

    def tempered(
        self, chances: Matrix, overall: Matrix, weights: Mapping[str, float], known: int
    ) -> Matrix:
        """Drawn towards the `overall` chances, as far as the belief will discount a result.

        Otherwise checks would be made that the belief then takes little notice of. `weights`
        are those of the scene's kinds of evidence, and `known` counts the incident's conditions.
        """
        in_a_number = weight_of_a_condition(weights, known + 1)
        in_a_word = in_a_number + _TRUST_FROM_STAGES * weights.get("stages", 0.0)
        # A list's chances are already those of the belief, and one tag understates its list.
        trust = {"number": in_a_number, "word": max(in_a_word, _LEAST_TRUST_IN_A_WORD), "tag": 1}
        power = np.array([min(trust[kind], 1) for kind in _KINDS], np.float32)[self._kinds]
        overall = overall + _NEARLY_IMPOSSIBLE
        drawn = overall * np.exp(power * np.log(chances / overall + _NEARLY_IMPOSSIBLE))
        starts = self.starts
        totals = np.add.reduceat(drawn, starts[:-1], axis=1)
        tempered: Matrix = np.divide(drawn, np.repeat(totals, np.diff(starts), axis=1))
        return tempered

    def _of_ranges(self, causes: Longs, numbers: Floats) -> Matrix:
        joint, ranges = self._profile.joint, self._ranges
        centre, spread = joint.expected(numbers, causes, np.arange(len(joint.columns)))
        gap = ranges.upper_end - centre.take(ranges.number, axis=1)
        below = _student_t_below(gap / spread.take(ranges.number, axis=1))
        within = below.copy()
        within[:, 1:] -= np.where(ranges.is_lowest[1:], 0, below[:, :-1])
        return np.maximum(within, 0)


def _ranges_of(
    checks: Sequence[Check], starts: Longs, profile: Profile, features: Features
) -> _Ranges:
    names = list(features.scales)
    positions = {names[column]: at for at, column in enumerate(profile.joint.columns.tolist())}
    rows = []
    for check, start in zip(checks, starts.tolist(), strict=False):
        if check.kind != "number" or check.condition not in positions:
            continue
        scale = features.scales[check.condition]
        cuts = np.arcsinh((np.array(check.marks) - scale.centre) / scale.spread)
        ends = [*cuts.tolist(), _BEYOND_ANY_NUMBER]
        nothing = start + len(ends) if check.may_be_empty else -1
        number = positions[check.condition]
        rows += [(start + at, number, end, at == 0, nothing) for at, end in enumerate(ends)]
    results, numbers, upper_ends, is_lowest, nothing_found = np.array(rows).reshape(-1, 5).T
    return _Ranges(
        result=results.astype(np.int64),
        number=numbers.astype(np.int64),
        upper_end=upper_ends.astype(np.float32),
        is_lowest=is_lowest.astype(bool),
        nothing_found=nothing_found.astype(np.int64),
    )


def _student_t_below(gap: Matrix) -> Matrix:
    """With four degrees of freedom, for which it has a closed form and SciPy is not needed."""
    squared = 4 + gap * gap
    return (0.5 + gap / np.sqrt(squared) * (0.5 + 1 / squared)).astype(np.float32, copy=False)
