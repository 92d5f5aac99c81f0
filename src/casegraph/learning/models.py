"""Keeps what each scene has learned, in memory and in a local folder that may be deleted at any time."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
from filelock import FileLock
from threadpoolctl import threadpool_limits

from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import Format, Opened, Origin
from casegraph.core.cache_files.cache_folder import LOCK
from casegraph.index.scene import SceneView
from casegraph.learning.training_set import Cut, Example, cut_of, examples

T = TypeVar("T")

MODEL_FORMAT = 1
"""Raise it whenever the same examples would give another model, so that saved ones are refitted."""
MOST_MODEL_BYTES = 512 << 20
"""For all tenants of a process. A model that makes room is read from its file when next needed."""
_OBJECT_BYTES = 64 << 10
"""Allowed for a model's Python objects, beside the size of its file."""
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


class _Slot(NamedTuple):
    owner: object
    kind: str
    scene: str


class _Held(NamedTuple):
    key: Hashable
    model: Opened[Any]

    @property
    def weight(self) -> int:
        return self.model.size + _OBJECT_BYTES


class _RecentModels:
    """The models that this process used last, up to `MOST_MODEL_BYTES`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[_Slot, _Held] = OrderedDict()
        self._weight = 0

    def get(self, slot: _Slot) -> _Held | None:
        with self._lock:
            if slot in self._held:
                self._held.move_to_end(slot)
            return self._held.get(slot)

    def put(self, slot: _Slot, held: _Held) -> None:
        with self._lock:
            self._drop(slot)
            while self._held and self._weight + held.weight > MOST_MODEL_BYTES:
                self._drop(next(iter(self._held)))
            self._held[slot] = held
            self._weight += held.weight

    def forget(self, owner: object) -> None:
        with self._lock:
            for slot in [slot for slot in self._held if slot.owner is owner]:
                self._drop(slot)

    def _drop(self, slot: _Slot) -> None:
        if slot in self._held:
            self._weight -= self._held.pop(slot).weight


_recent = _RecentModels()


class Learned:
    def __init__(self, folder: Path, after_save: Callable[[Path], None]) -> None:
        """`after_save` lets a save that raced an erasure be undone."""
        self._after_save = after_save
        self._folder = folder
        self._cuts: dict[str, Cut] = {}
        # Not `self`, which would keep a memory that nobody closed alive.
        self._owner = object()

    def syllabus(self, scene: SceneView, ignored: tuple[str, ...], embedder: str) -> Syllabus:
        cut = self._cuts[scene.name] = cut_of(scene, self._cuts.get(scene.name, Cut()))
        return Syllabus(scene, cut, ignored, embedder)

    def get(self, kind: str, syllabus: Syllabus, fit: Callable[[], T]) -> T:
        """The model for this syllabus. The first call that needs a missing one fits it.

        A saved model is read as the class that `fit` is annotated to return.
        """
        slot = _Slot(self._owner, kind, syllabus.scene.name)
        key = (syllabus.cut, syllabus.ignored, syllabus.embedder, syllabus.scene.epoch)
        held = _recent.get(slot)
        if held is None or held.key != key or not held.model.is_intact():
            if syllabus.cut.size:
                path = self._folder / syllabus.scene.epoch / f"{kind}-{_digest(key)}"
                held = _Held(key, self._load_or_fit(path, syllabus, fit))
            else:
                held = _Held(key, Opened(fit()))
            _recent.put(slot, held)
        model: T = held.model.value
        return model

    def forget(self) -> None:
        """Let go of the models in memory. Their files stay."""
        _recent.forget(self._owner)

    def _load_or_fit(self, path: Path, syllabus: Syllabus, fit: Callable[[], T]) -> Opened[T]:
        kind = path.name.partition("-")[0]
        format: Format[T] = Format(MODEL_FORMAT, get_type_hints(fit)["return"])
        with suppress(*array_files.DAMAGED):
            return array_files.load(path, format)
        # The limit on BLAS threads is global to the process. With it, all machines fit alike.
        with _FITTING, ExitStack() as held:
            with suppress(*array_files.DAMAGED):
                array_files.make_folder(path.parent)
                held.enter_context(FileLock(path.parent / f"{kind}{LOCK}"))
                return array_files.load(path, format)
            import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

            with threadpool_limits(1):
                model = Opened(fit())
            # A home that cannot be written to only costs the next process a fit.
            with suppress(*array_files.DAMAGED):
                for outdated in path.parent.glob(f"{kind}-*"):
                    array_files.remove(outdated)
                array_files.save(path, model.value, format, _origin(syllabus))
                # BLAS rounds by how an array lies in memory, so use what other processes will.
                model = array_files.load(path, format)
        self._after_save(path)
        return model


def _origin(syllabus: Syllabus) -> Origin:
    taught = [
        part.segment.catalog.shuffle[syllabus.cut.within(part)] for part in syllabus.scene.parts
    ]
    return Origin(episodes=np.concatenate(taught))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
