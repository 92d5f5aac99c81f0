"""Keeps fitted models: in memory, in the cache, and where other machines read them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import Format, Opened, Origin
from casegraph.core.keys import scene_key
from casegraph.errors import StoreError
from casegraph.index.teachers import Taught
from casegraph.learning.shared_models import SharedModels

T = TypeVar("T")

MODEL_FORMAT = 16
"""Raise it whenever the same examples would give another model, so that saved ones are refitted."""
MOST_MODEL_BYTES = 512 << 20
"""For all tenants of a process. A model that makes room is read from its file when next needed."""
_OBJECT_BYTES = 64 << 10
"""Allowed for a model's Python objects, beside the size of its file."""


@dataclass(frozen=True)
class Fitted(Generic[T]):
    name: str
    """That of its training set."""
    setting: int
    taught: Taught
    model: T


@dataclass(frozen=True)
class ModelKind(Generic[T]):
    name: str
    model_class: type[T]

    @property
    def format(self) -> Format[Fitted[T]]:
        return Format(MODEL_FORMAT, Fitted, others=(self.model_class,))


class _RecentModels:
    """The models that this process used last, up to `MOST_MODEL_BYTES`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[tuple[object, Hashable], Opened[Any]] = OrderedDict()
        self._bytes = 0

    def get(self, owner: object, slot: Hashable) -> Opened[Any] | None:
        with self._lock:
            if (owner, slot) in self._held:
                self._held.move_to_end((owner, slot))
            return self._held.get((owner, slot))

    def put(self, owner: object, slot: Hashable, model: Opened[Any]) -> None:
        with self._lock:
            self._drop((owner, slot))
            self._bytes += model.size + _OBJECT_BYTES
            while self._held and self._bytes > MOST_MODEL_BYTES:
                self._drop(next(iter(self._held)))
            self._held[owner, slot] = model

    def forget(self, owner: object) -> None:
        with self._lock:
            for key in [key for key in self._held if key[0] is owner]:
                self._drop(key)

    def _drop(self, key: tuple[object, Hashable]) -> None:
        if key in self._held:
            self._bytes -= self._held.pop(key).size + _OBJECT_BYTES


_recent = _RecentModels()


class ModelFiles:
    """`after_save` deletes a new file again if an erasure has overtaken it."""

    def __init__(
        self, folder: Path, shared: SharedModels | None, after_save: Callable[[Path], None]
    ) -> None:
        self._folder = folder
        self._shared = shared
        self._after_save = after_save
        # Not `self`, which would keep a memory that nobody closed alive.
        self._owner = object()

    def last_used(self, kind: ModelKind[T], scene: str) -> Fitted[T] | None:
        held = _recent.get(self._owner, (kind.name, scene))
        return held.value if held and held.is_intact() else None

    def cached(self, kind: ModelKind[T], scene: str, name: str) -> Fitted[T] | None:
        """From memory or from this home's cache."""
        held = self.last_used(kind, scene)
        if held and held.name == name:
            return held
        path = self._path(kind, scene, name)
        with suppress(*array_files.DAMAGED):
            return self.hold(kind, scene, array_files.load(path, kind.format))
        return None

    def load(self, kind: ModelKind[T], scene: str, name: str) -> Fitted[T] | None:
        """None if no sound file of it can be had."""
        cached = self.cached(kind, scene, name)
        if cached:
            return cached
        path = self._path(kind, scene, name)
        with suppress(*array_files.DAMAGED, StoreError):
            if self._shared:
                array_files.save_bytes(path, self._shared.get(path.name))
                self._after_save(path)
                self.drop_others(kind, scene, name)
                return self.hold(kind, scene, array_files.load(path, kind.format))
        return None

    def hold(self, kind: ModelKind[T], scene: str, opened: Opened[Fitted[T]]) -> Fitted[T]:
        _recent.put(self._owner, (kind.name, scene), opened)
        return opened.value

    def save(self, kind: ModelKind[T], scene: str, fitted: Fitted[T]) -> Fitted[T]:
        """A cache that cannot be written only costs the next process a fit."""
        path, opened = self._path(kind, scene, fitted.name), Opened(fitted)
        with suppress(*array_files.DAMAGED):
            array_files.save(path, fitted, kind.format, Origin(fitted.taught.keys))
            # BLAS rounds by how an array lies in memory, so use what other processes will.
            opened = array_files.load(path, kind.format)
        self._after_save(path)
        return self.hold(kind, scene, opened)

    def share(self, kind: ModelKind[T], scene: str, fitted: Fitted[T]) -> None:
        if self._shared:
            path = self._path(kind, scene, fitted.name)
            with suppress(FileNotFoundError):  # An erasure has taken it.
                self._shared.put(path.name, path.read_bytes(), fitted.taught.keys)

    def drop_others(self, kind: ModelKind[Any], scene: str, name: str) -> None:
        kept = self._path(kind, scene, name)
        for path in kept.parent.glob(f"{kind.name}-*"):
            if path.stem != kept.name:
                array_files.remove(path)

    def unshare(self, kind: ModelKind[Any], scene: str, name: str) -> None:
        if self._shared:
            self._shared.delete(self._path(kind, scene, name).name)

    def forget(self) -> None:
        """Let go of the models in memory. Their files stay."""
        _recent.forget(self._owner)

    def _path(self, kind: ModelKind[Any], scene: str, name: str) -> Path:
        return self._folder / str(scene_key(scene)) / f"{kind.name}-{MODEL_FORMAT}-{name}"
