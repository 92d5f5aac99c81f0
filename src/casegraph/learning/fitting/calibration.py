"""Cross-validation: the folds, and the weights that make held-out probabilities right."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.fitting.folds import Fold
from casegraph.learning.fitting.list_outcomes import ByList, evidence_of_lists, list_outcomes
from casegraph.learning.fitting.members import Trainers
from casegraph.learning.model.member import Logits, PartialPicture
from casegraph.learning.model.members import EVIDENCE, OPINIONS
from casegraph.learning.model.novelty import UsualSigns, signs_of_doubt
from casegraph.learning.model.scene_model import Calibration
from casegraph.learning.model.stack import Sharpness, Stack, Weights, of_incident

_PULL_TO_START = 1.5
"""The precision of a Gaussian prior on each weight, as a multiple of its start. By judgement."""
_SHARE_OF_START_UNTESTED = 0.55
"""The starting weights suit a grown scene. This share of them made probabilities match accuracy
in scenes of two to twenty cases, drawn from six public sets."""
_HELD_OUT_FOR_HALF_THE_REST = 100
"""By judgement: with this many held-out examples, the share is half of the way to 1."""
_PULL_TO_SOFTMAX = 20.0
"""The precision of a Gaussian prior on the logs of a sharpness's scale and power. By judgement."""
_SUREST = 1 - 1e-6
"""So that one confident mistake has a finite cost."""
_CHANCE_OF_TEXT = 0.6
"""That a partial picture which has conditions also has its text. By judgement."""


class HeldOut(NamedTuple):
    """What a fold's stack said of the examples that it was not taught. All is by example."""

    labels: Longs
    opinions: Logits
    evidence: list[Logits]
    """From a random part of what each example knew."""
    log_priors: Floats
    of_lists: ByList


def hold_out(data: TrainingData, trainers: Trainers, fold: Fold, stack: Stack) -> HeldOut:
    """`stack` was fitted on the fold's taught examples."""
    asked = data.encoded(fold.asked)
    opinions: Logits = {}
    for name, member in stack.members.items():
        opinions.update(trainers[name].held_out_opinions(member, fold, asked))
    random = np.random.default_rng(fold.asked)
    pictures = [
        _random_part(data, position, of_incident(opinions, at), random)
        for at, position in enumerate(fold.asked)
    ]
    return HeldOut(
        labels=data.labels[fold.asked],
        opinions=opinions,
        evidence=[stack.evidence(picture).evidence for picture in pictures],
        log_priors=np.tile(stack.log_prior, (len(fold.asked), 1)),
        of_lists=evidence_of_lists(data, fold, stack, opinions),
    )


def _random_part(
    data: TrainingData, position: int, opinions: Logits, random: np.random.Generator
) -> PartialPicture:
    """An example as it might have looked part of the way through its investigation."""
    readings, empty = data.recording.any_stage(position, random)
    is_kept = [name in readings for name in data.features.scales]
    has_text = bool(data.examples[position].text)
    if has_text and readings:
        has_text = random.random() < _CHANCE_OF_TEXT
    return PartialPicture(
        has_text=has_text,
        numbers=np.where(is_kept, data.numbers[position], np.nan),
        readings=readings,
        empty=empty,
        opinions=opinions,
        hides_conditions=True,
    )


def calibrate(stack: Stack, held_out: Sequence[HeldOut]) -> Calibration:
    opinion_weights = Weights.starting(OPINIONS)
    evidence_weights = Weights.starting(EVIDENCE)
    tested = sum(len(fold.labels) for fold in held_out)
    opinion_factors = _expected_factors(opinion_weights, tested, stack.unbounded)
    evidence_factors = _expected_factors(evidence_weights, tested, unbounded=())
    if not held_out:
        return Calibration(
            opinion_weights=_scaled(opinion_weights, opinion_factors),
            evidence_weights=_scaled(evidence_weights, evidence_factors),
            sharpness=Sharpness(),
            held_out=0,
            usual_signs=None,
            list_outcomes={},
        )

    labels = np.concatenate([fold.labels for fold in held_out])
    log_priors = np.concatenate([fold.log_priors for fold in held_out])
    opinions: Logits = {
        name: np.concatenate([fold.opinions[name] for fold in held_out])
        for name in held_out[0].opinions
    }
    evidence = [evidence_weights.table(each) for fold in held_out for each in fold.evidence]

    opinion_weights = _fit_weights(
        opinion_weights, opinion_factors, opinion_weights.table(opinions), 0.0, labels
    )
    evidence_weights = _fit_weights(
        evidence_weights, evidence_factors, np.array(evidence), log_priors, labels
    )
    of_lists = [fold.of_lists for fold in held_out]
    return Calibration(
        opinion_weights=opinion_weights,
        evidence_weights=evidence_weights,
        sharpness=_fit_sharpness(opinion_weights.total(opinions), labels),
        held_out=tested,
        usual_signs=UsualSigns.among(signs_of_doubt(stack, opinion_weights, opinions)),
        list_outcomes=list_outcomes(of_lists, evidence_weights, stack.log_prior),
    )


def _expected_factors(start: Weights, tested: int, unbounded: Collection[str]) -> Floats:
    """What each starting weight is multiplied by, unless the held-out examples say otherwise.

    An unbounded opinion has to earn its weight. Fitted on few examples it can span a thousand
    nats, so that any weight given on trust would let it overrule all the others.
    """
    maturity = tested / (tested + _HELD_OUT_FOR_HALF_THE_REST)
    share = _SHARE_OF_START_UNTESTED + (1 - _SHARE_OF_START_UNTESTED) * maturity
    return np.array([0.0 if name in unbounded else share for name in start.names])


def _scaled(start: Weights, factors: Floats) -> Weights:
    return replace(start, values=factors * start.values)


def _fit_weights(
    start: Weights, expected: Floats, table: Floats, offset: Floats | float, labels: Longs
) -> Weights:
    """Those with the best log likelihood. None is negative, as Breiman (1996) advises.

    `table` is by example, name and cause. Few examples move the factors little from `expected`.
    """
    true_causes = np.arange(len(labels)), labels

    def loss_and_gradient(factors: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax((factors * start.values) @ table + offset, axis=1)
        errors = np.exp(log_chances)
        errors[true_causes] -= 1
        drift = factors - expected
        loss = _PULL_TO_START / 2 * drift @ drift - log_chances[true_causes].sum()
        gradient = np.einsum("enc,ec->n", table, errors) * start.values + _PULL_TO_START * drift
        return float(loss), gradient

    bounds = [(0, None)] * len(expected)
    best = minimize(loss_and_gradient, expected, jac=True, method="L-BFGS-B", bounds=bounds)
    return _scaled(start, best.x)


def _fit_sharpness(logits: Floats, labels: Longs) -> Sharpness:
    """That with which the first probability best foretells whether the first cause is right."""
    is_right = logits.argmax(axis=1) == labels

    def sharpness_of(logs: Floats) -> Sharpness:
        scale, power = np.exp(logs).tolist()
        return Sharpness(scale, power)

    def loss(logs: Floats) -> float:
        first = np.minimum(sharpness_of(logs).probabilities(logits).max(axis=1), _SUREST)
        likelihoods = np.where(is_right, first, 1 - first)
        return float(_PULL_TO_SOFTMAX / 2 * logs @ logs - np.log(likelihoods).sum())

    # The bounds, a factor of e either way, keep the search's trial steps from overflowing.
    return sharpness_of(minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-1, 1)] * 2).x)
