"""Joins the members' logits by a weighted sum: stacking (Wolpert, 1992; Breiman, 1996).

A full picture of an incident is judged by the members' opinions. A partial one is judged by
evidence, which rests only on what is known, and is added to the prior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.softmax import softmax
from casegraph.learning.model.features import Encoded
from casegraph.learning.model.member import Finish, Logits, PartialPicture
from casegraph.learning.model.members import AnyMember, Logit
from casegraph.learning.model.profile import Profile, ProfileMatch


@dataclass(frozen=True)
class Weights:
    """How much each opinion, or each kind of evidence, counts."""

    names: Sequence[str]
    values: Floats
    if_silent: Floats

    @classmethod
    def starting(cls, logits: Mapping[str, Logit]) -> "Weights":
        return cls(
            names=tuple(logits),
            values=np.array([logit.starting_weight for logit in logits.values()]),
            if_silent=np.array([logit.if_silent for logit in logits.values()]),
        )

    def table(self, logits: Logits) -> Floats:
        """The logits, with a new axis before the cause's that follows `names`.

        The first has every axis. A later one may be the same for all incidents.
        """
        *incidents, causes = next(iter(logits.values())).shape
        table = np.full((*incidents, len(self.names), causes), self.if_silent[:, None])
        for name, values in logits.items():
            table[..., self.names.index(name), :] = values
        return table

    def total(self, logits: Logits) -> Floats:
        return self.values @ self.table(logits)


@dataclass(frozen=True)
class Sharpness:
    """Turns logits into probabilities, and keeps their order. The default is a plain softmax.

    A scale alone cannot mend a model that is too shy in close calls and too sure in clear ones.
    """

    scale: float = 1.0
    power: float = 1.0
    """Of each cause's gap to the leader."""

    def probabilities(self, logits: Floats) -> Floats:
        gaps = logits.max(axis=-1, keepdims=True) - logits
        return softmax(-self.scale * gaps**self.power)


@dataclass(frozen=True)
class Stack:
    """All that is fitted on one set of examples: a fold's, or the whole scene's."""

    log_prior: Floats
    members: dict[str, AnyMember]
    """By name. One that has nothing to say in this scene is absent."""
    profile: Profile

    def opinions(self, incidents: Encoded) -> Logits:
        opinions: Logits = {}
        for member in self.members.values():
            opinions.update(member.opinions(incidents))
        return opinions

    def begin(self, incidents: Encoded, *, for_evidence: bool) -> Finish:
        """`for_evidence` leaves out the opinions that a wholly partial picture has no use for."""
        begun = [
            member.begin(incidents)
            for member in self.members.values()
            if member.reads_its_opinions or not for_evidence
        ]
        return lambda embedded: dict(pair for finish in begun for pair in finish(embedded).items())

    def evidence(self, picture: PartialPicture, match: ProfileMatch | None = None) -> ProfileMatch:
        """The profile's match, which may be at hand, with the members' evidence added."""
        of_profile, shares = match or self.profile.match(picture.numbers, picture.readings)
        evidence = dict(of_profile)
        for member in self.members.values():
            evidence.update(member.evidence(picture, self.log_prior))
        return ProfileMatch(evidence, shares)

    @property
    def unbounded(self) -> set[str]:
        """The opinions that grow surer the stranger an incident is."""
        return {name for member in self.members.values() for name in member.unbounded}

    def bounded(self, opinions: Logits) -> Logits:
        unbounded = self.unbounded
        return {name: values for name, values in opinions.items() if name not in unbounded}


def of_incident(logits: Logits, incident: int) -> Logits:
    return {name: values[incident] for name, values in logits.items()}
