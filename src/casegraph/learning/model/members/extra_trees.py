"""The vote of a forest, which finds the conditions that matter only together."""

from dataclasses import dataclass
from typing import ClassVar

from casegraph.core.postings import Longs
from casegraph.learning.model.features import Encoded, Features
from casegraph.learning.model.forest import Forest
from casegraph.learning.model.member import Logits, Member


@dataclass(frozen=True)
class ExtraTrees(Member):
    name: ClassVar[str] = "extra_trees"

    columns: Longs
    """Those that best separate the causes."""
    forest: Forest

    def reads_the_embedding(self, features: Features) -> bool:
        return features.is_any_of_the_embedding(self.columns)

    def opinions(self, incidents: Encoded) -> Logits:
        return {"trees": self.forest.log_votes(incidents.rows.take(self.columns, axis=1))}
