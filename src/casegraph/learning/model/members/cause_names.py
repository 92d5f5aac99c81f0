"""How near the text is to each cause's own name, which needs no example at all.

This is dataless classification (Chang, Ratinov, Roth and Srikumar, 2008).
"""

from dataclasses import dataclass
from typing import ClassVar

from casegraph.core.postings import Floats
from casegraph.learning.model.features import Encoded, Matrix
from casegraph.learning.model.member import Logits, Member, PartialPicture


@dataclass(frozen=True)
class CauseNames(Member):
    name: ClassVar[str] = "cause_names"
    reads_its_opinions: ClassVar[bool] = True

    embeddings: Matrix
    """By cause."""

    def opinions(self, incidents: Encoded) -> Logits:
        return {"name": incidents.embeddings @ self.embeddings.T}

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        return {"name": picture.opinions["name"]} if picture.has_text else {}
