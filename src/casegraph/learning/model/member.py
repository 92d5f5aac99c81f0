"""What every member of the stack must do."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats
from casegraph.learning.model.features import Encoded, Features, Readings

Logits = dict[str, NDArray[np.floating[Any]]]
"""Arrays whose last axis is the cause, by their names in `OPINIONS` or in `EVIDENCE`."""
Finish = Callable[[Encoded], Logits]
"""Given the same incidents with their embeddings, it ends work that was begun without them."""


class PartialPicture(NamedTuple):
    """One incident, of which some conditions, or the text, are not known."""

    has_text: bool
    numbers: Floats
    readings: Readings
    empty: Collection[str]
    opinions: Logits
    """By cause, what the members said when they took the incident for a full picture."""
    hides_conditions: bool = False
    """Whether `opinions` were given on other conditions than this picture has, as in training."""


class Member(Protocol):
    """A small model of a scene's causes, as a frozen dataclass of arrays."""

    name: ClassVar[str]
    """Also that of the module in `fitting.members` that trains it."""
    unbounded: ClassVar[Collection[str]] = ()
    """The opinions that grow surer the stranger an incident is, so that novelty ignores them."""
    weighs_conditions: ClassVar[bool] = False
    """Whether its evidence changes with the conditions, and not only with the text."""
    reads_its_opinions: ClassVar[bool] = False
    """Whether its evidence needs them. If not, they are not asked for in a partial picture."""

    def opinions(self, incidents: Encoded) -> Logits:
        """By incident and cause, taking each incident for a full picture."""

    def reads_the_embedding(self, features: Features) -> bool:
        return True

    def begin(self, incidents: Encoded) -> Finish:
        """Does the part of `opinions` that need not wait for the embeddings."""
        if self.reads_the_embedding(incidents.features):
            return self.opinions
        opinions = self.opinions(incidents)
        return lambda _: opinions

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        """By cause, what the known parts add to the prior."""
        return {}
