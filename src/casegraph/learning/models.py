"""Gives each question its scene's models, without waiting for a fit wherever it can.

The published model serves until the helper has published the next. A question waits only where
there is none, or where half of what the scene now teaches is news to it.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from casegraph.core.background import Background, Chore
from casegraph.core.cache_files.array_files import Opened
from casegraph.core.erasure import among
from casegraph.errors import StoreError
from casegraph.index.grams import reading_long_texts_once
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index, View
from casegraph.learning.fitter import DIAGNOSIS, SIMILARITY, Fitter, fit_similarity, fitted_on
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model_files import Fitted, ModelFiles, ModelKind
from casegraph.learning.publications import Publication, Publications, publication
from casegraph.learning.training_set import TrainingSet
from casegraph.recall.statistics import FEWEST_QUESTIONS, SceneStatistics
from casegraph.stores.store import Entry

T = TypeVar("T")

_MOST_SCENES_NAMED = 20
"""In a chore. One that names none is for all of the tenant's scenes."""
_UNLEARNED = SceneStatistics()

log = logging.getLogger("casegraph.learning")


class Models:
    def __init__(
        self,
        index: Index,
        files: ModelFiles,
        publications: Publications,
        fitter: Fitter,
        background: Background,
    ) -> None:
        self._index = index
        self._files = files
        self._publications = publications
        self._fitter = fitter
        self._background = background
        self.refits_stale = True
        """Off, a stale model serves until `refit` is called or its scene has doubled."""
        self._has_warned_of_sharing = False

    def statistics(self, view: View) -> list[SceneStatistics]:
        """What each of the view's scenes has learned about similarity."""
        sets = _training_sets(view)
        published = self._current(SIMILARITY, view, [each for each in sets if _needs_a_fit(each)])
        return [
            published[each.scene.name].model if _needs_a_fit(each) else self._counted(each)
            for each in sets
        ]

    def diagnosis(self, view: View, scene: SceneView) -> Fitted[SceneModel]:
        """For a scene with at least one episode that teaches."""
        sets = [TrainingSet.of(scene, view.entries)]
        return self._current(DIAGNOSIS, view, sets)[scene.name]

    def refit(self, scene: str | None) -> None:
        """Bring a scene's models up to date, and wait for that."""
        view = self._index.view(scene)
        sets = _training_sets(view)
        for kind in (SIMILARITY, DIAGNOSIS):
            if not all(self._is_up_to_date(kind, view, each) for each in _to_fit(kind, sets)):
                self._wait_for(_chore(DIAGNOSIS, view.scenes))
                return

    def fit_ahead(self) -> None:
        """Have the helper bring the models up to date before a question needs them.

        In a tenant of many scenes, most may never be asked about, so each waits for its question.
        """
        names = self._index.scene_names()
        if 0 < len(names) <= _MOST_SCENES_NAMED:
            self._background.start(Chore("fit models", tuple(names)))

    def fit(self, chore: Chore) -> None:
        """Do a chore in this process."""
        for name in chore.scenes or [None]:
            view = self._index.view(name)
            # Both kinds are given the same sets, so that their examples are read once.
            sets = _training_sets(view)
            kinds = (SIMILARITY, DIAGNOSIS) if chore.kind == "fit models" else (SIMILARITY,)
            with reading_long_texts_once():
                for kind in kinds:
                    self._fitter.publish(kind, _to_fit(kind, sets), view.seq)

    def discard(self, scene: str) -> None:
        """For a scene that has lost episodes which no erasure could name any longer."""
        for kind in (SIMILARITY, DIAGNOSIS):
            withdrawn = self._publications.withdraw(kind.name, scene)
            if withdrawn:
                self._files.unshare(kind, scene, withdrawn)
            self._files.drop_others(kind, scene, name="")

    def forget(self) -> None:
        self._files.forget()

    def _current(
        self, kind: ModelKind[T], view: View, sets: Sequence[TrainingSet]
    ) -> dict[str, Fitted[T]]:
        found = self._serviceable(kind, view, view.entries, sets)
        stale = [each.scene for each in sets if _is_stale(found.get(each.scene.name), each)]
        missing = [each for each in sets if each.scene.name not in found]
        if stale and self.refits_stale and not self._background.start(_chore(kind, stale)):
            missing = [each for each in sets if each.scene in stale] + missing
        elif missing:
            # The model that the view names may just have been replaced.
            found |= self._latest(kind, view, missing)
            missing = [each for each in missing if each.scene.name not in found]
        if missing:
            with suppress(StoreError):  # The question can be answered without publishing.
                self._wait_for(_chore(kind, [each.scene for each in missing]))
                found |= self._latest(kind, view, missing)
        for each in missing:
            if each.scene.name not in found:
                found[each.scene.name] = self._fitter.fitted(kind, each)
        return found

    def _is_up_to_date(self, kind: ModelKind[Any], view: View, wanted: TrainingSet) -> bool:
        published = publication(view.entries, kind.name, wanted.scene.name)
        if published.current != wanted.name or published.is_unshared:
            return False
        return self._files.load(kind, wanted.scene.name, wanted.name) is not None

    def _wait_for(self, chore: Chore) -> None:
        if not self._background.run(chore):
            self.fit(chore)

    def _latest(
        self, kind: ModelKind[T], view: View, sets: Sequence[TrainingSet]
    ) -> dict[str, Fitted[T]]:
        entries = self._publications.read(kind.name, [each.scene.name for each in sets])
        return self._serviceable(kind, view, entries, sets)

    def _serviceable(
        self,
        kind: ModelKind[T],
        view: View,
        entries: Mapping[str, Entry],
        sets: Sequence[TrainingSet],
    ) -> dict[str, Fitted[T]]:
        found = {}
        for each in sets:
            fitted = self._published(kind, view, entries, each)
            if fitted and (fitted.name == each.name or not _has_doubled(each.scene, fitted)):
                found[each.scene.name] = fitted
        return found

    def _published(
        self, kind: ModelKind[T], view: View, entries: Mapping[str, Entry], wanted: TrainingSet
    ) -> Fitted[T] | None:
        scene = wanted.scene.name
        published = publication(entries, kind.name, scene)
        if published.is_unshared:
            self._warn_of_sharing()
        fitted = self._latest_at_hand(kind, scene, published)
        if fitted is None or fitted.setting != wanted.setting.digest:
            return None
        if fitted.name == wanted.name:
            return fitted
        if _holds_erased(fitted, view) or _holds_deleted(fitted, view, wanted.scene):
            return None
        return fitted

    def _latest_at_hand(
        self, kind: ModelKind[T], scene: str, published: Publication
    ) -> Fitted[T] | None:
        """Where another home fitted the current model and shared no copy, an earlier one serves."""
        if published.current is None:
            return None
        current = self._files.load(kind, scene, published.current)
        if current:
            return current
        earlier = (self._files.cached(kind, scene, name) for name in published.earlier)
        return next((fitted for fitted in earlier if fitted), None)

    def _warn_of_sharing(self) -> None:
        if not self._has_warned_of_sharing:
            self._has_warned_of_sharing = True
            log.warning(
                "A model could not be written to models/ under CASEGRAPH_COLD_URL, so each machine "
                "fits its own. Make that folder writable, and the next refit will share it."
            )

    def _counted(self, training_set: TrainingSet) -> SceneStatistics:
        """A few episodes' statistics are only counts, which are quicker to make than to fetch."""
        if not training_set.cut.size:
            return _UNLEARNED
        scene = training_set.scene.name
        fitted = self._files.last_used(SIMILARITY, scene)
        if fitted is None or fitted.name != training_set.name:
            fitted = fitted_on(SIMILARITY, training_set, fit_similarity(training_set))
            self._files.hold(SIMILARITY, scene, Opened(fitted))
        return fitted.model


def _training_sets(view: View) -> list[TrainingSet]:
    return [TrainingSet.of(scene, view.entries) for scene in view.scenes]


def _to_fit(kind: ModelKind[Any], sets: Sequence[TrainingSet]) -> list[TrainingSet]:
    if kind is SIMILARITY:
        return [each for each in sets if _needs_a_fit(each)]
    return [each for each in sets if each.cut.size]


def _needs_a_fit(training_set: TrainingSet) -> bool:
    return training_set.cut.size >= FEWEST_QUESTIONS


def _is_stale(fitted: Fitted[Any] | None, wanted: TrainingSet) -> bool:
    return fitted is not None and fitted.name != wanted.name


def _holds_erased(fitted: Fitted[Any], view: View) -> bool:
    """Both are sorted, and either may be long."""
    fewer, more = sorted([fitted.taught.keys, view.erased_keys], key=len)
    return bool(among(fewer, more).any())


def _holds_deleted(fitted: Fitted[Any], view: View, scene: SceneView) -> bool:
    """One that has been imported again counts as corrected, and not as deleted."""
    deleted = view.deleted_keys[among(view.deleted_keys, fitted.taught.keys)]
    return bool(len(deleted)) and not scene.teachers.includes(deleted)


def _has_doubled(scene: SceneView, fitted: Fitted[Any]) -> bool:
    return scene.teachers.are_half_news(fitted.taught)


def _chore(kind: ModelKind[Any], scenes: Sequence[SceneView]) -> Chore:
    names = tuple(scene.name for scene in scenes) if len(scenes) <= _MOST_SCENES_NAMED else ()
    return Chore("fit statistics" if kind is SIMILARITY else "fit models", names)
