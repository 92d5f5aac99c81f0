"""Learns which causes the words of openings, findings and details go with.

Each term is either chatter, which any cause has alike, or has shares of its own, drawn from a
Dirichlet prior: a spike and a slab (Mitchell and Beauchamp, 1988). Chatter is dropped.
"""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats
from casegraph.core.terms import fold
from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.fitting.features import commonest
from casegraph.learning.model.claims import claims_in, terms_in
from casegraph.learning.model.finding_words import FindingWords, TermWeights
from casegraph.learning.training_set import Example

_MOST_TERMS = 5000
"""By judgement: 8 MB at the most causes that a model can have."""
_DETAIL_WEIGHT = 2
"""A detail was written to describe the cause, so one is enough to learn from. By judgement."""
_FIX = r"[a-z-]+(?: back| up| out)? the (?P<thing>[\w-]+(?: [\w-]+)?)\.?"


class _Prior(NamedTuple):
    episodes: float
    """How many episodes' worth of the scene's usual shares each term starts with."""
    log_odds: float
    """That a term is more than chatter."""


# Chosen on the public sets' past cases. Openings are wordier, and more of their words are chatter.
_OF_FINDINGS = _Prior(episodes=1, log_odds=-0.3)
_OF_OPENINGS = _Prior(episodes=10, log_odds=-2)


def fit_finding_words(data: TrainingData) -> FindingWords:
    in_openings = [dict.fromkeys(terms_in(example.text), 1) for example in data.examples]
    in_findings = [_found_terms(example) for example in data.examples]
    return FindingWords(
        of_findings=_weights_of(in_findings, data, _OF_FINDINGS),
        of_openings=_weights_of(in_openings, data, _OF_OPENINGS),
        repaired=_repaired_things(data),
    )


def _repaired_things(data: TrainingData) -> dict[str, str]:
    """Only where no other cause's fix is done to the same thing."""
    counts: Counter[tuple[str, str]] = Counter()
    for example in data.examples:
        fix = re.fullmatch(_FIX, fold(example.action))
        if fix:
            counts[example.cause, fix["thing"]] += 1
    causes_of_a_thing = Counter(thing for _, thing in counts)
    commonest_last = reversed(counts.most_common())
    return {cause: thing for (cause, thing), _ in commonest_last if causes_of_a_thing[thing] == 1}


def _weights_of(
    held_by_example: list[dict[str, int]], data: TrainingData, prior: _Prior
) -> TermWeights:
    holders = Counter(term for held in held_by_example for term in held)
    terms = sorted(commonest(holders, _MOST_TERMS), key=key_of)
    rows = {term: row for row, term in enumerate(terms)}
    seen = np.zeros((len(terms), len(data.causes)))
    for held, label in zip(held_by_example, data.labels, strict=True):
        kept = [term for term in held if term in rows]
        seen[[rows[term] for term in kept], label] += [held[term] for term in kept]

    usual = np.bincount(data.labels) / len(data.labels)
    total = seen.sum(axis=1, keepdims=True)
    shares = (seen + prior.episodes * usual) / (total + prior.episodes)
    meaning = _chance_of_meaning(seen, usual, prior)[:, None]
    weights = np.log(meaning * shares / usual + 1 - meaning)
    is_kept = meaning.ravel() > 1 / 2
    keys = np.array([key_of(term) for term in terms], np.int64)
    return TermWeights(keys[is_kept], weights[is_kept].astype(np.float32))


def _found_terms(example: Example) -> dict[str, int]:
    """Each with how many episodes it counts as."""
    found = (claim.terms for finding in example.findings for claim in claims_in(finding))
    held = dict.fromkeys(chain.from_iterable(found), 1)
    return held | dict.fromkeys(terms_in(example.detail), _DETAIL_WEIGHT)


def _chance_of_meaning(seen: Floats, usual: Floats, prior: _Prior) -> Floats:
    """By term, from the Bayes factor of a Dirichlet-multinomial against the usual shares."""
    starting = prior.episodes * usual
    with_own_shares = (gammaln(seen + starting) - gammaln(starting)).sum(axis=1)
    with_own_shares += gammaln(prior.episodes) - gammaln(seen.sum(axis=1) + prior.episodes)
    as_chatter = seen @ np.log(usual)
    chance: Floats = expit(with_own_shares - as_chatter + prior.log_odds)
    return chance
