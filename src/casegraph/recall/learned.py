"""Keeps what each scene has learned, in memory and in a local folder that may be deleted at any time."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from threadpoolctl import threadpool_limits

from casegraph.recall import array_files
from casegraph.recall.scene_index import SceneView
from casegraph.recall.teaching import Cut, Example, cut_of, examples

T = TypeVar("T")
_FITTING = threading.RLock()


@dataclass(frozen=True)
class Syllabus:
    """All that a scene's models are a function of."""

    scene: SceneView
    cut: Cut
    ignored: tuple[str, ...]
    embedder: str

    def examples(self) -> list[Example]:
        return examples(self.scene, self.cut, self.ignored)


class Learned:
    def __init__(self, folder: Path, after_save: Callable[[], None]) -> None:
        """`after_save` lets a save that raced an erasure be undone."""
        self._after_save = after_save
        self._folder = folder
        self._cuts: dict[str, Cut] = {}
        self._models: dict[tuple[str, str], tuple[object, Any]] = {}

    def syllabus(self, scene: SceneView, ignored: tuple[str, ...], embedder: str) -> Syllabus:
        cut = self._cuts[scene.name] = cut_of(scene, self._cuts.get(scene.name, Cut()))
        return Syllabus(scene, cut, ignored, embedder)

    def get(self, kind: str, syllabus: Syllabus, fit: Callable[[], T]) -> T:
        """The model for this syllabus. The first call that needs a missing one fits it."""
        slot, key = (
            (kind, syllabus.scene.name),
            (syllabus.cut, syllabus.ignored, syllabus.embedder, syllabus.scene.epoch),
        )
        held = self._models.get(slot)
        if held is None or held[0] != key:
            method = array_files.source_stamp("recall/*.py", "diagnosis/**/*.py")
            path = self._folder / syllabus.scene.epoch / f"{kind}-{_digest((key, method))}"
            held = self._models[slot] = key, self._load_or_fit(path, fit) if syllabus.cut.size else fit()
        model: T = held[1]
        return model

    def _load_or_fit(self, path: Path, fit: Callable[[], T]) -> T:
        slot = path.name.partition("-")[0]
        with suppress(*array_files.DAMAGED):
            return array_files.load(path)  # type: ignore[no-any-return]
        # The limit on BLAS threads is global to the process, and it keeps a fit the same on any number of cores.
        with _FITTING, ExitStack() as held:
            with suppress(*array_files.DAMAGED):
                array_files.make_folder(path.parent)
                held.enter_context(FileLock(path.parent / f"{slot}.lock"))
                return array_files.load(path)  # type: ignore[no-any-return]
            import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

            with threadpool_limits(1):
                model = fit()
            # A home that cannot be written to only costs the next process a fit.
            with suppress(OSError):
                for outdated in path.parent.glob(f"{slot}-*"):
                    outdated.unlink()
                array_files.save(path, model)
                # BLAS rounds by how an array lies in memory, so this process must use what the others will.
                model = array_files.load(path)
            self._after_save()
            return model


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
