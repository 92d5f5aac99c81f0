"""What `recall` returns."""

from typing import Literal

from casegraph.core.terms import read
from casegraph.core.validation import Model
from casegraph.core.values import ConditionValue
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import as_counted, confirmed_part
from casegraph.index.hits import Hit
from casegraph.recall.questions import Question


class Parts(Model):
    """score = ((1 - text_weight) * conditions + text_weight * text) * recency"""

    conditions: float
    text: float
    text_weight: float
    embedding: float
    keywords: float
    recency: float


class Difference(Model):
    """A condition that the precedent does not share. `precedent` is None where it was unknown."""

    condition: str
    question: ConditionValue
    precedent: ConditionValue | None


class Precedent(Model):
    id: str
    score: float
    cause: str | None
    confirmed: bool
    """Whether the decision point that matched was there when the cause was confirmed."""
    tier: Literal["hot", "cold"]
    scene: str
    decision: str
    """The id of the decision point that matched."""
    parts: Parts
    differences: tuple[Difference, ...]
    episode: Episode


def precedent(hit: Hit, episode: Episode, question: Question) -> Precedent:
    if question.confirmed:
        episode = confirmed_part(episode) or episode
    decision = as_counted(episode).decisions[hit.decision]
    held = {} if decision.retracted else decision.conditions
    # The inner models are given as plain data, as one validation costs far less than one for each.
    return Precedent.model_validate(
        {
            "id": hit.id,
            "score": hit.score,
            "cause": episode.cause,
            "confirmed": decision.confirmed,
            "tier": hit.tier,
            "scene": episode.scene,
            "decision": decision.id,
            "parts": {
                "conditions": hit.conditions,
                "text": hit.text,
                "text_weight": hit.text_weight,
                "embedding": hit.embedding,
                "keywords": hit.keywords,
                "recency": hit.recency,
            },
            "differences": [
                {"condition": name, "question": value, "precedent": held.get(name)}
                for name, value in question.conditions.items()
                if name not in held or differ(held[name], value)
            ],
            "episode": episode,
        }
    )


def differ(held: ConditionValue, asked: ConditionValue) -> bool:
    if type(held) is float and type(asked) is float:
        # The common case, in which nothing has to be read.
        return held != asked
    return read(held) != read(asked)
