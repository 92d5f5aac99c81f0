"""Copies of the published models beside the cold files, from where every machine reads them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from casegraph.cold_storage.folder import Folder, partial_path, reaching
from casegraph.core.erasure import Erasure, among
from casegraph.core.keys import key_of
from casegraph.core.postings import Longs
from casegraph.errors import ColdFileError
from casegraph.index.tenant import ColdSource

_EPISODES = "-episodes"
"""Ends the name of the file that lists a model's episodes. It is written first and deleted last."""


def models_folder(tenant: str) -> str:
    return f"models/{key_of('tenant', tenant)}"


class SharedModels:
    part = "published models"

    def __init__(self, folder: Folder, tenant: str, cold: ColdSource) -> None:
        self._folder = folder
        self._prefix = models_folder(tenant)
        self._cold = cold

    def put(self, name: str, model: bytes, episodes: Longs) -> None:
        self._write(name + _EPISODES, episodes.astype("<i8").tobytes())
        self._write(name, model)
        # An erasure that began meanwhile may have looked before the files were there.
        if among(episodes, self._cold.current().erased_keys).any():
            self.delete(name)

    def get(self, name: str) -> bytes:
        path = f"{self._prefix}/{name}"
        with reaching(self._folder, path), self._folder.open(path) as file:
            return bytes(file.read())

    def delete(self, name: str) -> None:
        model = f"{self._prefix}/{name}"
        for path in (partial_path(model), model, model + _EPISODES):
            with reaching(self._folder, path):
                self._folder.delete(path)

    def erase(self, erasure: Erasure) -> None:
        for name in list(self._covered(erasure)):
            self.delete(name)

    def inspect(self, erasure: Erasure) -> list[str]:
        # A list that was never finished has only keys, and no model was written after it.
        names = [name for name in self._covered(erasure) if _EPISODES not in name]
        return [f"The published model {name} remains." for name in names]

    def _write(self, name: str, content: bytes) -> None:
        path = f"{self._prefix}/{name}"
        with reaching(self._folder, path):
            self._folder.put(path, content)

    def _covered(self, erasure: Erasure) -> Iterator[str]:
        """The models that hold an erased episode, or cannot show that they do not."""
        with reaching(self._folder, self._prefix):
            files = {path.rpartition("/")[2] for path in self._folder.list(self._prefix)}
        for name in sorted({file.removesuffix(_EPISODES) for file in files}):
            if erasure.kind == "tenant" or self._may_hold(name, erasure):
                yield name

    def _may_hold(self, name: str, erasure: Erasure) -> bool:
        # An unfinished copy has the model's name, with a suffix.
        listing = name.partition(".")[0].removesuffix(_EPISODES) + _EPISODES
        with suppress(ColdFileError, ValueError):
            return bool(erasure.covers_keys(np.frombuffer(self.get(listing), "<i8")).any())
        return bool(len(erasure.keys))
