"""How complete the picture of an incident is, beside those that the scene was taught with."""

from collections.abc import Collection
from dataclasses import dataclass

from casegraph.learning.model.features import Readings

_WHOLLY_PARTIAL = 0.8
"""With this share of what is usually known, or less, opinions count for nothing. By judgement."""
_RAMP = 0.199
"""They count in full just short of a share of 1, so that rounding cannot make a picture partial."""


@dataclass(frozen=True)
class Completeness:
    importance: dict[str, float]
    """Of each condition."""
    text_importance: float
    usual: float
    """The total importance of what a full picture knows."""

    def known(self, has_text: bool, readings: Readings, empty: Collection[str]) -> float:
        """A condition that was looked at counts, even if nothing was found."""
        conditions = sum(
            weight for name, weight in self.importance.items() if name in readings or name in empty
        )
        return self.text_importance + conditions if has_text else conditions

    def of(self, has_text: bool, readings: Readings, empty: Collection[str]) -> float:
        """1 for a picture like the examples', falling to 0 as what is missing comes to matter."""
        return self.given(self.known(has_text, readings, empty))

    def given(self, known: float) -> float:
        """The same, from the total importance of what is known."""
        if not self.usual:
            return 0.0
        share = known / self.usual
        return min(max((share - _WHOLLY_PARTIAL) / _RAMP, 0.0), 1.0)

    def lacks_a_condition(self, readings: Readings) -> bool:
        return not readings.keys() >= self.importance.keys()
