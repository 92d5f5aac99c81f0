"""How old the scenes' diagnosis models are, and whether they are up to date. It loads none."""

from typing import NamedTuple

from casegraph.index.tenant import View
from casegraph.learning.fitter import DIAGNOSIS
from casegraph.learning.publications import Publication, publication
from casegraph.learning.training_set import TrainingSet


class Ages(NamedTuple):
    scenes: int
    oldest: float | None
    """When the oldest of their models was published, in seconds since the epoch."""


def model_ages(view: View) -> dict[str, Ages]:
    """By state. A scene with nothing to learn from needs no model, and is left out."""
    by_state: dict[str, list[Publication]] = {"current": [], "stale": [], "missing": []}
    for scene in view.scenes:
        if scene.teachers.count:
            published = publication(view.entries, DIAGNOSIS.name, scene.name)
            by_state[_state(published, TrainingSet.of(scene, view.entries))].append(published)
    return {state: _ages(publications) for state, publications in by_state.items()}


def _state(published: Publication, wanted: TrainingSet) -> str:
    if published.current is None:
        return "missing"
    return "current" if published.current == wanted.name else "stale"


def _ages(publications: list[Publication]) -> Ages:
    times = [each.published_at for each in publications if each.published_at]
    return Ages(len(publications), min(times, default=None))
