"""How what has been tried changes the belief, by Bayes' rule. Every constant is by judgement."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.diagnosis.repairs import Repairs
from casegraph.learning.model.novelty import ABSTAINING_NOVELTY

_SECOND_THOUGHTS = 0.15
_ROOT_OF_SECOND_THOUGHTS = 4
"""A model that was sure and wrong knows less than it thought. The causes that are left then get at
least that share of this root of their total: one in 10,000 becomes 1.5%, and is looked into."""
_HARDLY_LOWERED = 0.5
_SECOND_THOUGHTS_OF_THE_UNSEEN = 0.01
_CURES_THE_UNSEEN = 0.02
"""The chance that a known fix works for a cause that the scene has not seen."""
_TAKEN_BY_THE_UNSEEN = 0.95
"""Of a cause's chance, when every known fix of every cause has failed. No confirmed episode went
like that, so it is more likely something new than a known cause that resists its fixes."""
_STATED_NOVELTY = 0.25
"""At most, once the leading cause has been seen for itself or its fix has worked."""
_LEAST_UNSEEN = 1e-9
"""So that something is left when every known cause is ruled out."""


class Probabilities(NamedTuple):
    by_cause: dict[str, float]
    unseen: float
    """With those of the causes, it adds up to 1."""
    novelty: float

    def ranked(self) -> list[str]:
        """Equals are in order of name."""
        return sorted(sorted(self.by_cause), key=self.by_cause.__getitem__, reverse=True)


NOTHING_KNOWN = Probabilities({}, unseen=1.0, novelty=1.0)


def after_attempts(
    prior: Probabilities, repairs: Repairs, ruled_out: Collection[str]
) -> Probabilities:
    """A fix that failed lowers each cause by how often it works for it, and one that worked raises
    it. A cause that is ruled out is left out."""
    if not prior.by_cause or not (repairs.tried or ruled_out):
        return prior
    causes = prior.ranked()
    chances = np.array([prior.by_cause[cause] for cause in causes])
    is_left = np.array([cause not in ruled_out for cause in causes])
    of_failures, of_successes, unseen_likelihood = _likelihoods(repairs, causes)
    of_failures *= is_left

    surprise = 1 - prior.unseen - chances @ of_failures
    weights = _reconsidered(chances, of_failures, surprise) * of_failures * of_successes
    unseen = max(prior.unseen, surprise * _SECOND_THOUGHTS_OF_THE_UNSEEN) * unseen_likelihood

    is_cured = unseen_likelihood < 1
    if not is_cured:
        is_spent = ~is_left | repairs.have_all_failed(causes)
        taken = weights * is_spent * _TAKEN_BY_THE_UNSEEN * is_spent.mean() ** 2
        weights -= taken
        unseen += taken.sum()

    weighed = zip(causes, weights.tolist(), strict=True)
    left = {cause: weight for cause, weight in weighed if cause not in ruled_out}
    after = _normalised(left, unseen, prior.novelty)
    return _with_novelty(after, prior, is_borne_out=is_cured)


def second_thoughts(
    repairs: Repairs, ruled_out: Collection[str], unseen: float, causes: Sequence[str], rows: Floats
) -> Floats:
    """All that `after_attempts` does beyond multiplying, to many beliefs that each add up to 1."""
    if not (repairs.tried or ruled_out):
        return rows
    of_failures, _, _ = _likelihoods(repairs, list(causes))
    of_failures *= [cause not in ruled_out for cause in causes]
    chances = rows * (1 - unseen)
    surprise = 1 - unseen - chances @ of_failures
    return _reconsidered(chances, of_failures, surprise[:, None])


def _reconsidered(chances: Floats, of_failures: Floats, surprise: float | Floats) -> Floats:
    """The causes that are left keep their proportions, so that checks still tell them apart."""
    left = chances * (of_failures > _HARDLY_LOWERED)
    total = left.sum(axis=-1, keepdims=True) + np.finfo(float).tiny
    at_least = surprise * _SECOND_THOUGHTS * total ** (1 / _ROOT_OF_SECOND_THOUGHTS)
    raised: Floats = chances + left / total * np.maximum(at_least - total, 0)
    return raised


def after_findings(
    prior: Probabilities, log_ratios: Mapping[str, float], stated: Collection[str]
) -> Probabilities:
    """`stated` are the causes that a finding reports in so many words."""
    if not log_ratios or not prior.by_cause:
        return prior
    weights = {
        cause: chance * float(np.exp(log_ratios.get(cause, 0.0)))
        for cause, chance in prior.by_cause.items()
    }
    after = _normalised(weights, prior.unseen, prior.novelty)
    return _with_novelty(after, prior, is_borne_out=after.ranked()[0] in stated)


def after_suspects(prior: Probabilities, ratios: Mapping[str, float]) -> Probabilities:
    """A new cause may lie in a suspected component too, so suspects never make one less likely."""
    if not ratios:
        return prior
    weights = {cause: chance * ratios.get(cause, 1.0) for cause, chance in prior.by_cause.items()}
    unseen = prior.unseen * max(1.0, sum(weights.values()) / sum(prior.by_cause.values()))
    return _with_novelty(_normalised(weights, unseen, prior.novelty), prior, is_borne_out=False)


def after_doubts(
    prior: Probabilities, kept: Mapping[str, float], to_the_unseen: Mapping[str, float]
) -> Probabilities:
    """By cause, the share of its probability that it keeps, and the share that goes to a new one.

    What is left over goes to all in proportion.
    """
    if all(share == 1 for share in kept.values()):
        return prior
    weights = {cause: chance * kept[cause] for cause, chance in prior.by_cause.items()}
    moved = sum(chance * to_the_unseen[cause] for cause, chance in prior.by_cause.items())
    after = _normalised(weights, prior.unseen + moved, prior.novelty)
    return _with_novelty(after, prior, is_borne_out=False)


def _likelihoods(repairs: Repairs, causes: list[str]) -> tuple[Floats, Floats, float]:
    """By cause, those of the failures and of the successes; and that of both under a new cause."""
    of_failures, of_successes, of_unseen = np.ones(len(causes)), np.ones(len(causes)), 1.0
    for trial in repairs.tried:
        chances = repairs.chances_of(trial.wording, causes)
        if chances is None:
            continue
        if trial.worked:
            of_successes *= chances
            of_unseen *= _CURES_THE_UNSEEN
        else:
            # What stopped a fix once may stop it again, so each further failure says less.
            of_failures *= (1 - chances) ** np.sqrt(trial.failures)
    return of_failures, of_successes, max(of_unseen, _LEAST_UNSEEN)


def _normalised(weights: Mapping[str, float], unseen: float, novelty: float) -> Probabilities:
    unseen = max(unseen, _LEAST_UNSEEN * sum(weights.values()), np.finfo(float).tiny)
    total = sum(weights.values()) + unseen
    by_cause = {cause: weight / total for cause, weight in weights.items()}
    return Probabilities(by_cause, float(unseen / total), novelty)


def _with_novelty(after: Probabilities, before: Probabilities, is_borne_out: bool) -> Probabilities:
    """Steps can show an incident to be known though it looked new, and the other way round."""
    if after.unseen >= ABSTAINING_NOVELTY and after.unseen > before.unseen:
        return after._replace(novelty=max(after.novelty, after.unseen))
    if is_borne_out and after.unseen < ABSTAINING_NOVELTY:
        return after._replace(novelty=min(after.novelty, max(after.unseen, _STATED_NOVELTY)))
    return after
