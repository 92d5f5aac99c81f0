"""Which of a diagnosis's causes and lessons are worth the room in a short answer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from casegraph.diagnosis.results import Diagnosis, Lesson, LikelyCause, Suspect

_LEAST_PROBABILITY = 0.01
"""Below it, a cause would be shown as 0% or 1%."""
_LEAST_UNSEEN = 0.05
"""A few percent are always kept for an unseen cause, which is no news. By judgement."""
SUREST = 0.99
"""No cause, fix or suspect is certain, so no chance is rounded up to 100%."""


def likely_cause(diagnosis: "Diagnosis") -> "LikelyCause | None":
    """The cause that the diagnosis stands behind. An abstention has none."""
    return diagnosis.causes[0] if diagnosis.causes and not diagnosis.abstained else None


def plausible_causes(diagnosis: "Diagnosis") -> "list[LikelyCause]":
    """The likeliest cause, and the others that are not near zero."""
    others = [each for each in diagnosis.causes[1:] if each.probability >= _LEAST_PROBABILITY]
    return [*diagnosis.causes[:1], *others]


def plausible_suspects(diagnosis: "Diagnosis") -> "list[Suspect]":
    """The likeliest suspect, and the others that are not near zero."""
    others = [each for each in diagnosis.suspects[1:] if each.probability >= _LEAST_PROBABILITY]
    return [*diagnosis.suspects[:1], *others]


def leads_with_suspects(diagnosis: "Diagnosis") -> bool:
    """Whether the memory has no cause to offer, so that where to look is the answer."""
    return bool(diagnosis.suspects) and (diagnosis.abstained or not diagnosis.causes)


def is_unseen_plausible(diagnosis: "Diagnosis") -> bool:
    return diagnosis.unseen >= _LEAST_UNSEEN


def foremost_lessons(lessons: "Sequence[Lesson]", count: int) -> "list[Lesson]":
    """The first `count`, and every critical one. Confirmed ones lead, and then critical ones."""
    ranked = sorted(lessons, key=lambda each: (not each.confirmed, not each.critical))
    return [*ranked[:count], *(each for each in ranked[count:] if each.critical)]
