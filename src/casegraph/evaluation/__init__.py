"""Measures diagnosis on a history of cases, in a scratch memory."""

from casegraph.evaluation.page import to_html
from casegraph.evaluation.results import (
    Evaluation,
    NearTwins,
    Period,
    SceneEvaluation,
    Scores,
    WastedCost,
)
from casegraph.evaluation.trial import evaluate

__all__ = [
    "Evaluation",
    "NearTwins",
    "Period",
    "SceneEvaluation",
    "Scores",
    "WastedCost",
    "evaluate",
    "to_html",
]
