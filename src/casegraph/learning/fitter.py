"""Fits models and publishes them, once for all processes. It is the helper process's work."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from casegraph.embedding.embedders import Embedder
from casegraph.errors import StoreError
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model_files import Fitted, ModelFiles, ModelKind
from casegraph.learning.publications import Publications, publication
from casegraph.learning.training_set import TrainingSet
from casegraph.recall.statistics import SceneStatistics

T = TypeVar("T")

SIMILARITY = ModelKind("similarity", SceneStatistics)
DIAGNOSIS = ModelKind("diagnosis", SceneModel)

_SCENES_AT_A_TIME = 200
"""They share a lease and a transaction."""
_POLL_SECONDS = 0.1
_ONE_BLAS_THREAD = threading.RLock()


class Fitter:
    def __init__(self, files: ModelFiles, publications: Publications, embedder: Embedder) -> None:
        self._files = files
        self._publications = publications
        self._embedder = embedder

    def publish(self, kind: ModelKind[Any], sets: Sequence[TrainingSet], seq: int) -> None:
        """Where another process is fitting a scene, this waits, and fits only what is still due."""
        for start in range(0, len(sets), _SCENES_AT_A_TIME):
            due = sets[start : start + _SCENES_AT_A_TIME]
            while due := self._still_due(kind, due, seq):
                ours = self._publications.lease(kind.name, due)
                if ours:
                    self._fit_and_publish(kind, ours, seq)
                else:
                    time.sleep(_POLL_SECONDS)
                due = [each for each in due if not any(each is mine for mine in ours)]

    def fitted(self, kind: ModelKind[T], training_set: TrainingSet) -> Fitted[T]:
        """The model of exactly this training set, from its file or else fitted here and now."""
        scene = training_set.scene.name
        found = self._files.load(kind, scene, training_set.name)
        if found is None:
            fit: Callable[[TrainingSet], Any] = (
                fit_similarity if kind is SIMILARITY else self._fit_diagnosis
            )
            with _one_blas_thread():
                model = fit(training_set)
            found = self._files.save(kind, scene, fitted_on(kind, training_set, model))
        return found

    def _still_due(
        self, kind: ModelKind[Any], sets: Sequence[TrainingSet], seq: int
    ) -> list[TrainingSet]:
        entries = self._publications.read(kind.name, [each.scene.name for each in sets])
        due = []
        for each in sets:
            published = publication(entries, kind.name, each.scene.name)
            is_recent = published.current == each.name or published.seq > seq
            name = published.current
            is_at_hand = is_recent and name and self._files.load(kind, each.scene.name, name)
            needs_sharing = published.is_unshared and name == each.name
            if needs_sharing or not is_at_hand:
                due.append(each)
        return due

    def _fit_and_publish(self, kind: ModelKind[Any], sets: list[TrainingSet], seq: int) -> None:
        unshared = set()
        try:
            with _one_blas_thread():
                for each in sets:
                    fitted = self.fitted(kind, each)
                    try:
                        self._files.share(kind, each.scene.name, fitted)
                    except (StoreError, OSError):  # It serves here, and other machines fit theirs.
                        unshared.add(each.scene.name)
        except BaseException:
            with suppress(StoreError):
                self._publications.give_up(kind.name, sets)
            raise
        replaced = self._publications.publish(kind.name, sets, seq, unshared)
        for each in sets:
            scene = each.scene.name
            if scene in replaced:
                self._files.drop_others(kind, scene, each.name)
            outdated = replaced.get(scene)
            if outdated and outdated != each.name:
                with suppress(StoreError):  # An erasure still finds a copy that is left.
                    self._files.unshare(kind, scene, outdated)

    def _fit_diagnosis(self, training_set: TrainingSet) -> SceneModel:
        from casegraph.learning.fitting.scene import fit_scene

        statistics = self.fitted(SIMILARITY, training_set).model
        embedder = self._embedder.for_vectors_of(training_set.setting.embedder_name)
        embed_names = embedder.embed if embedder.is_model else None
        return fit_scene(training_set.examples, statistics, embed_names, training_set.older())


def fit_similarity(training_set: TrainingSet) -> SceneStatistics:
    from casegraph.learning.similarity import fit_statistics

    return fit_statistics(training_set.examples, training_set.setting.latin_only)


def fitted_on(kind: ModelKind[T], training_set: TrainingSet, model: T) -> Fitted[T]:
    chosen = training_set.sample if kind is SIMILARITY else training_set.history
    return Fitted(training_set.name, training_set.setting.digest, chosen.taught, model)


_limited = threading.local()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """It keeps a fit the same on any machine. The limit is the whole process's, and slow to set."""
    if getattr(_limited, "is_on", False):
        yield
        return
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    with _ONE_BLAS_THREAD, threadpool_limits(1):
        _limited.is_on = True
        try:
            yield
        finally:
            _limited.is_on = False
