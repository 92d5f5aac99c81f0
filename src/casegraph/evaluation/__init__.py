"""Measures diagnosis on a history of cases, in a scratch memory."""

from casegraph.evaluation.page import to_html
from casegraph.evaluation.results import Evaluation, SceneEvaluation, Scores
from casegraph.evaluation.trial import evaluate

__all__ = ["Evaluation", "SceneEvaluation", "Scores", "evaluate", "to_html"]
