"""Learns which causes the words of openings, findings and details go with.

Each term is either chatter, which any cause has alike, or has shares of its own, drawn from a
Dirichlet prior: a spike and a slab (Mitchell and Beauchamp, 1988). Chatter is dropped.
"""

from collections import Counter
from itertools import chain

import numpy as np
from scipy.special import expit, gammaln

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats
from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.fitting.features import commonest
from casegraph.learning.model.claims import claims_in, terms_in
from casegraph.learning.model.finding_words import FindingWords, TermWeights
from casegraph.learning.training_set import Example

_MOST_TERMS = 5000
"""By judgement: 8 MB at the most causes that a model can have."""
_PRIOR_EPISODES = 3.0
"""How many episodes' worth of the scene's usual shares each term starts with.

This and the next were chosen on the public sets' past cases.
"""
_LOG_ODDS_OF_MEANING = -1.0
"""That a term is more than chatter, before any episode is counted."""
_DETAIL_WEIGHT = 3
"""A detail was written to describe the cause, so one is enough to learn from. By judgement."""


def fit_finding_words(data: TrainingData) -> FindingWords:
    in_openings = [dict.fromkeys(terms_in(example.text), 1) for example in data.examples]
    in_findings = [_found_terms(example) for example in data.examples]
    return FindingWords(
        of_findings=_weights_of(in_findings, data), of_openings=_weights_of(in_openings, data)
    )


def _weights_of(held_by_example: list[dict[str, int]], data: TrainingData) -> TermWeights:
    holders = Counter(term for held in held_by_example for term in held)
    terms = sorted(commonest(holders, _MOST_TERMS), key=key_of)
    rows = {term: row for row, term in enumerate(terms)}
    seen = np.zeros((len(terms), len(data.causes)))
    for held, label in zip(held_by_example, data.labels, strict=True):
        kept = [term for term in held if term in rows]
        seen[[rows[term] for term in kept], label] += [held[term] for term in kept]

    usual = np.bincount(data.labels) / len(data.labels)
    total = seen.sum(axis=1, keepdims=True)
    shares = (seen + _PRIOR_EPISODES * usual) / (total + _PRIOR_EPISODES)
    meaning = _chance_of_meaning(seen, usual)[:, None]
    weights = np.log(meaning * shares / usual + 1 - meaning)
    is_kept = meaning.ravel() > 1 / 2
    keys = np.array([key_of(term) for term in terms], np.int64)
    return TermWeights(keys[is_kept], weights[is_kept].astype(np.float32))


def _found_terms(example: Example) -> dict[str, int]:
    """Each with how many episodes it counts as."""
    found = (claim.terms for finding in example.findings for claim in claims_in(finding))
    held = dict.fromkeys(chain.from_iterable(found), 1)
    return held | dict.fromkeys(terms_in(example.detail), _DETAIL_WEIGHT)


def _chance_of_meaning(seen: Floats, usual: Floats) -> Floats:
    """By term, from the Bayes factor of a Dirichlet-multinomial against the usual shares."""
    prior = _PRIOR_EPISODES * usual
    with_own_shares = (gammaln(seen + prior) - gammaln(prior)).sum(axis=1)
    with_own_shares += gammaln(_PRIOR_EPISODES) - gammaln(seen.sum(axis=1) + _PRIOR_EPISODES)
    as_chatter = seen @ np.log(usual)
    chance: Floats = expit(with_own_shares - as_chatter + _LOG_ODDS_OF_MEANING)
    return chance
