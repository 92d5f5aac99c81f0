"""The small models whose opinions are stacked, and what each counts for at first.

This file is the only list of them. To add one, write a `Member` in this package and a `Trainer` in
the module of the same name in `fitting.members`, list it here, and raise `MODEL_FORMAT`.
The starting weights are by judgement. Cross-validation then moves them for each scene.
"""

from typing import NamedTuple

from casegraph.learning.model.forest import NO_VOTES
from casegraph.learning.model.members.cause_names import CauseNames
from casegraph.learning.model.members.discriminant import Discriminant
from casegraph.learning.model.members.extra_trees import ExtraTrees
from casegraph.learning.model.members.kernel_ridge import KernelRidge
from casegraph.learning.model.members.mentions import Mentions
from casegraph.learning.model.members.rare_terms import RareTerms
from casegraph.learning.model.members.relations import Relations
from casegraph.learning.model.members.stages import Stages
from casegraph.learning.model.members.whole_history import WholeHistory

AnyMember = (
    WholeHistory
    | KernelRidge
    | CauseNames
    | Mentions
    | ExtraTrees
    | Relations
    | Discriminant
    | Stages
    | RareTerms
)
"""A union and not the protocol, because a cache file holds only classes that annotations name."""


class Logit(NamedTuple):
    starting_weight: float
    if_silent: float = 0.0
    """What every cause gets when no member gives this logit."""


OPINIONS = {
    "text": Logit(1.6),
    "name": Logit(4.0),
    "mentions": Logit(0.5),
    "both": Logit(1.2),
    "trees": Logit(0.4),
    "relations": Logit(0.5),
    "linear": Logit(0.05),
    "mention trees": Logit(0.4, if_silent=NO_VOTES),
    "log both": Logit(0.4),
    "stages": Logit(0.4),
    "history text": Logit(1.0),
    "history": Logit(3.0),
    "log history": Logit(0.6),
    "rare terms": Logit(3.0),
    "log rare terms": Logit(0.6),
}
"""For a full picture of an incident."""

EVIDENCE = {
    "text": Logit(2.0),
    "log text": Logit(0.9),
    "name": Logit(4.0),
    "mentions": Logit(0.4),
    "stages": Logit(0.6),
    "history text": Logit(3.0),
    "log history": Logit(0.6),
    # The rest are the profile's.
    "joint sum": Logit(0.3),
    "joint root mean": Logit(0.3),
    "sum": Logit(0.1),
    "root mean": Logit(0.2),
    "mean": Logit(0.1),
    "tags": Logit(0.3),
}
"""For a partial picture."""
