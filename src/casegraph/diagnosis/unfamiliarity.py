"""Gathers the signs that an incident is unlike a scene's. Every constant here is by judgement."""

from collections.abc import Sequence

from casegraph.index.hits import Hit
from casegraph.index.query import Query
from casegraph.learning.model.novelty import out_of_range, strangeness
from casegraph.learning.model.scene_model import Belief, SceneModel

NOTHING_ASKED = -2.0
"""The strangeness of a question with no text and no conditions, which is unlike nothing."""
_MOSTLY_UNLEARNED = 0.5
_TEXT_THAT_MATTERS = 0.2
"""As a share of the score."""
_TEXT_ALLOWANCE = 0.1
"""The text alone may be this much less close than the whole, as people word things differently."""


def strangeness_of(
    model: SceneModel,
    belief: Belief,
    unlearned: float,
    leading_precedent: Hit,
    neighbours: Sequence[Hit],
    query: Query,
) -> float:
    """`unlearned` is the share of the neighbours' vote that is news to the model."""
    trust = belief.completeness * (1 - unlearned) if model.validated else 0.0
    strange = strangeness(
        doubt=model.doubt(belief),
        trust=trust,
        own=leading_precedent.closeness,
        lead=_lead_over_rivals(leading_precedent, neighbours),
        nearest=_closeness_of_the_nearest(neighbours, query),
    )
    if unlearned >= _MOSTLY_UNLEARNED:
        # The model's ranges do not yet include the episodes that this one is like.
        return strange
    return max(strange, out_of_range(model.beyond_range(belief)))


def _lead_over_rivals(precedent: Hit, neighbours: Sequence[Hit]) -> float:
    """Being close says more where other causes' precedents are not. With no rival it is 0."""
    rivals = [hit.closeness for hit in neighbours if hit.cause != precedent.cause]
    if not rivals:
        return 0.0
    return max(precedent.closeness - max(rivals), 0.0)


def _closeness_of_the_nearest(neighbours: Sequence[Hit], query: Query) -> float:
    """Where text matters, words like no neighbour's are unfamiliar whatever the conditions."""
    overall = neighbours[0].closeness
    if query.text_share < _TEXT_THAT_MATTERS:
        return overall
    of_text = query.text_aspect.closeness(max(hit.text for hit in neighbours))
    return min(overall, of_text + _TEXT_ALLOWANCE)
