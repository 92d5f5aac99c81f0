"""An incident as it would stand after each of several outcomes, in the forms that members read.

All that the outcomes share, such as the text, is worked out once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from casegraph.core.terms import read
from casegraph.learning.model.candidates import Candidate, Outcome, candidates_of
from casegraph.learning.model.checks import Offer
from casegraph.learning.model.completeness import Completeness
from casegraph.learning.model.features import Encoded, Features, Matrix, Readings
from casegraph.learning.model.member import Logits, PartialPicture
from casegraph.learning.model.stack import Stack

_MOST_OUTCOMES = 40
_MOST_COSTLY_OUTCOMES = 15
"""Of all the checks together. By judgement, they take less than half as long as a diagnosis.
An outcome is costly if members have to be asked about it, and not the profile alone."""


@dataclass(frozen=True)
class Present:
    """An incident as it stands."""

    features: Features
    completeness: Completeness
    picture: PartialPicture
    text: str
    row: Matrix

    @cached_property
    def _known(self) -> float:
        picture = self.picture
        return self.completeness.known(picture.has_text, picture.readings, picture.empty)

    def completeness_after(self, condition: str) -> float:
        return self.completeness.given(self._known + self.completeness.importance[condition])

    def candidates(self, offers: Sequence[Offer], stack: Stack) -> list[Candidate]:
        """As many as there is time to suppose."""
        opinions_count = any(self.completeness_after(each.check.condition) for each in offers)
        members_weigh = any(member.weighs_conditions for member in stack.members.values())
        most = _MOST_COSTLY_OUTCOMES if opinions_count or members_weigh else _MOST_OUTCOMES
        return candidates_of(offers, most)


class Suppositions:
    def __init__(self, present: Present, outcomes: Sequence[Outcome]) -> None:
        self._present = present
        self._outcomes = outcomes
        self._added: list[Readings] = [
            {} if each.value is None else {each.condition: read(each.value)} for each in outcomes
        ]
        self._added_numbers = present.features.each_scaled(self._added)
        self._numbers = np.fmax(self._added_numbers, present.picture.numbers)
        self.completeness = np.array(
            [present.completeness_after(each.condition) for each in outcomes]
        )

    @cached_property
    def _pictures(self) -> list[PartialPicture]:
        now = self._present.picture
        return [
            now._replace(
                numbers=numbers,
                readings={**now.readings, **added},
                empty=now.empty if added else (*now.empty, outcome.condition),
                hides_conditions=True,
            )
            for outcome, added, numbers in zip(
                self._outcomes, self._added, self._numbers, strict=True
            )
        ]

    def encoded(self, wanted: Sequence[int]) -> Encoded:
        present = self._present
        readings = [self._pictures[at].readings for at in wanted]
        empty = [self._pictures[at].empty for at in wanted]
        numbers = self._numbers[wanted]
        rows = present.features.with_other_conditions(present.row, readings, numbers)
        texts = [present.text] * len(wanted)
        return Encoded(present.features, rows, numbers, readings, empty, texts, slice(1))

    def evidence(self, stack: Stack) -> Logits:
        """By outcome and cause, or by cause alone where no outcome changes it."""
        now = self._present.picture
        evidence = stack.profile.evidence_after(
            now.numbers, now.readings, self._added_numbers, self._added
        )
        for member in stack.members.values():
            if not member.weighs_conditions:
                evidence.update(member.evidence(now, stack.log_prior))
                continue
            each = [member.evidence(picture, stack.log_prior) for picture in self._pictures]
            evidence.update({name: np.array([one[name] for one in each]) for name in each[0]})
        return evidence
