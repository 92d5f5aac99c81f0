"""Notes that are filed under the hash of an episode's id, and go when it does."""

from itertools import compress

from casegraph.core.erasure import Erasure
from casegraph.stores.store import EpisodeStore


class EpisodeNotes:
    """A holder. A subclass names its `part` and `prefix`, and writes only hashes and numbers."""

    part: str
    prefix: str

    def __init__(self, store: EpisodeStore, tenant: str) -> None:
        self._store = store
        self._tenant = tenant

    def erase(self, erasure: Erasure) -> None:
        self._drop(self._covered(erasure))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        # A diagnosis that was under way may leave a note later. The next sweeps drop it.
        if erasure.kind == "past":
            return None
        return [f"The {self.part} has a note on an erased episode." for _ in self._covered(erasure)]

    def _covered(self, erasure: Erasure) -> list[int]:
        keys = list(self._bodies())
        return list(compress(keys, erasure.covers_keys(keys)))

    def _put(self, key: int, body: str) -> None:
        self._store.put_note(self._tenant, self._name(key), body)

    def _body(self, key: int) -> str | None:
        name = self._name(key)
        return self._store.notes(self._tenant, name).get(name)

    def _bodies(self) -> dict[int, str]:
        notes = self._store.notes(self._tenant, self.prefix)
        return {int(name.removeprefix(self.prefix)): body for name, body in notes.items()}

    def _drop(self, keys: list[int]) -> None:
        if keys:
            self._store.drop_notes(self._tenant, [self._name(key) for key in keys])

    def _name(self, key: int) -> str:
        return f"{self.prefix}{key}"
