"""What the words of findings have meant in a scene's confirmed episodes.

Words that past findings and details hold count as they did there. Words that past openings hold
are put to the scene's model, as if the opening had had them. Any other word counts for nothing.
"""

import math
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.values import Conditions
from casegraph.diagnosis.findings_by_name import CauseNames
from casegraph.learning.model.claims import Claim, claims_in, negated, terms_in
from casegraph.learning.model.features import Matrix, Situation
from casegraph.learning.model.scene_model import SceneModel

_LEAST_CHANCE = 1e-3
"""Added to both sides of a ratio of the model's beliefs, as its smallest are only noise."""
_ABSENCE = 0.5
"""By judgement: how much of a symptom's weight is taken off when it is denied."""


class Learned(NamedTuple):
    """Log ratios by the model's cause, each under the finding that it is put down to."""

    from_findings: dict[str, Floats]
    from_openings: dict[str, Floats]
    """With the signs that were denied, whichever they were learned from."""


class _Retold(NamedTuple):
    text: str
    vector: Matrix
    conditions: Conditions
    empty: tuple[str, ...]


def learned_from(
    findings: Sequence[str],
    situation: Situation,
    believed: Floats,
    model: SceneModel,
    names: CauseNames,
) -> Learned:
    """A term counts once, and not at all if the opening has it or its claim is obscure."""
    words = model.finding_words
    counted = terms_in(situation.text)
    as_findings: list[tuple[str, Matrix]] = []
    as_denials: list[tuple[str, Matrix]] = []
    symptoms: dict[str, str] = {}
    for finding in findings:
        for claim in filterfalse(names.is_obscure, claims_in(finding)):
            new = sorted(claim.terms - counted)
            counted.update(new)
            known = words.of_findings.among(new)
            # "The basket is in the store" has little to do with a basket full of leaves.
            share = math.sqrt(len(known) / max(len(new), 1))
            as_findings += [(finding, share * weights) for weights in known.values()]
            learned = words.of_openings.among([term for term in new if term not in known])
            if _is_a_symptom(claim, set(learned)):
                symptoms[claim.text] = finding
            elif not known and not claim.faults:
                denied = [word for word in claim.things if negated(word) in new]
                signs = words.of_openings.among(denied) | words.of_findings.among(denied)
                as_denials += [(finding, _when_absent(weights)) for weights in signs.values()]

    from_openings = _summed(as_denials)
    if symptoms:
        ratios = _as_if_in_the_opening(list(symptoms), situation, believed, model)
        sources = dict.fromkeys(symptoms.values())
        for finding in sources:
            from_openings[finding] = from_openings.get(finding, 0) + ratios / len(sources)
    return Learned(_summed(as_findings), from_openings)


def _is_a_symptom(claim: Claim, learned: set[str]) -> bool:
    """The model cannot read a negation, so it gets only those that it has met: "does not start"."""
    if claim.is_all_clear:
        return False
    if claim.denied:
        return any(negated(word) in learned for word in claim.denied)
    return bool(learned)


def _when_absent(weights: Matrix) -> Matrix:
    """A sign that is denied counts against the causes that it goes with."""
    against: Matrix = -_ABSENCE * (weights - weights.min()) * (weights > 0)
    return against


def _as_if_in_the_opening(
    clauses: list[str], situation: Situation, believed: Floats, model: SceneModel
) -> Floats:
    """The opening's vector stays, as embedding again would take longer than all the rest."""
    text = " ".join([situation.text, *clauses])
    retold = _Retold(text, situation.vector, situation.conditions, tuple(situation.empty))
    after = model.believe(retold).probabilities
    ratios: Floats = np.log((after + _LEAST_CHANCE) / (believed + _LEAST_CHANCE))
    return ratios


def _summed(terms: list[tuple[str, Matrix]]) -> dict[str, Floats]:
    """By finding. Words overlap in what they say, so four count only twice as much as one."""
    sums: dict[str, Floats] = {}
    for finding, weights in terms:
        sums[finding] = sums.get(finding, 0) + weights.astype(float) / math.sqrt(len(terms))
    return sums
