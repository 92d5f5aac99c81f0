"""What every member's trainer must do."""

from typing import Protocol, TypeVar

from casegraph.learning.fitting.data import Sample
from casegraph.learning.fitting.folds import Fold
from casegraph.learning.model.features import Encoded
from casegraph.learning.model.member import Logits, Member

M = TypeVar("M", bound=Member)


class Trainer(Protocol[M]):
    """It holds the work that all folds share. Several threads call it at once."""

    def fit(self, sample: Sample) -> M: ...

    def held_out_opinions(self, member: M, fold: Fold, asked: Encoded) -> Logits:
        """Override it only to reuse shared work."""
        return member.opinions(asked)
