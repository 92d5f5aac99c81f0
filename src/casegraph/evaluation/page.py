"""An evaluation as one HTML page that needs no script and loads nothing."""

from casegraph.evaluation import charts, summary
from casegraph.evaluation.confusion_matrix import confusion_matrix
from casegraph.evaluation.results import Evaluation
from casegraph.pages.rendering import render


def to_html(evaluation: Evaluation) -> str:
    """The learning curve is on it if the evaluation has one."""
    return render(
        "evaluation/page.html",
        evaluation=evaluation,
        summary=summary,
        charts=charts,
        confusion_matrix=confusion_matrix,
    )
