"""What a look at a list of tags may show, sampled from the examples that were held out.

A list has too many possible values to tabulate, and one tag says far less than the whole does.
"""

from collections.abc import Sequence

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.softmax import softmax
from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.fitting.folds import Fold
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.member import Logits, PartialPicture
from casegraph.learning.model.stack import Stack, Weights, of_incident

# By judgement. Together they bound the table, all of which a question reads.
_MOST_LISTS = 8
_SAMPLED_FROM_A_FOLD = 30

ByList = dict[str, list[Logits]]
"""For each list, the evidence that it gave alone in each sampled example."""


def evidence_of_lists(data: TrainingData, fold: Fold, stack: Stack, opinions: Logits) -> ByList:
    """`stack` was not taught the fold's asked examples, and gave these `opinions` on them."""
    count = min(len(fold.asked), _SAMPLED_FROM_A_FOLD)
    sampled = [number * len(fold.asked) // count for number in range(count)]

    def alone(name: str, at: int) -> Logits:
        known = data.readings[fold.asked[at]]
        picture = PartialPicture(
            has_text=False,
            numbers=np.full(len(data.features.scales), np.nan),
            readings={name: known[name]} if name in known else {},
            empty=() if name in known else (name,),
            opinions=of_incident(opinions, at),
            hides_conditions=True,
        )
        return stack.evidence(picture).evidence

    lists = list(stack.profile.tags)[:_MOST_LISTS]
    return {name: [alone(name, at) for at in sampled] for name in lists}


def list_outcomes(
    folds: Sequence[ByList], weights: Weights, log_prior: Floats
) -> dict[str, Matrix]:
    """For each list, the chance of each sampled value by cause: Bayes' rule, run backwards."""
    outcomes = {}
    for name in folds[0]:
        evidence = [weights.total(each) for fold in folds for each in fold[name]]
        beliefs = softmax(log_prior + np.array(evidence)).T + np.finfo(np.float32).tiny
        outcomes[name] = (beliefs / beliefs.sum(axis=1, keepdims=True)).astype(np.float32)
    return outcomes
