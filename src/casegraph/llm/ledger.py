"""What the model has been asked, so that no source is asked about for ever. It holds no words."""

from collections.abc import Iterable

from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key, key_of, owner_key
from casegraph.core.validation import Model
from casegraph.stores.store import EpisodeStore

_PREFIX = "llm/"
MOST_TRIES = 3
"""By judgement: a source that has failed in this many runs is at fault itself."""


class Source(Model):
    """Something to ask about. With another `version` it is asked about again."""

    use: str
    key: int
    version: int = 0
    episodes: tuple[int, ...] = ()
    owner: int | None = None

    @classmethod
    def named(
        cls,
        use: str,
        *names: str,
        version: int = 0,
        episodes: Iterable[str] = (),
        owner: str | None = None,
    ) -> "Source":
        return cls(
            use=use,
            key=key_of(*names),
            version=version,
            episodes=tuple(map(id_key, episodes)),
            owner=owner_key(owner) if owner else None,
        )

    @property
    def note_key(self) -> str:
        return f"{_PREFIX}{self.use}/{self.key}"


class Asked(Model):
    source: Source
    answered: bool = False
    failures: int = 0

    @property
    def given_up(self) -> bool:
        return not self.answered and self.failures >= MOST_TRIES


class Ledger:
    part = "LLM's ledger"

    def __init__(self, store: EpisodeStore, tenant: str) -> None:
        self._store = store
        self._tenant = tenant

    def read(self) -> dict[str, Asked]:
        notes = self._store.notes(self._tenant, _PREFIX)
        return {key: Asked.model_validate_json(body) for key, body in notes.items()}

    def write(self, asked: Asked) -> None:
        self._store.put_note(self._tenant, asked.source.note_key, asked.model_dump_json())

    def drop(self, keys: list[str]) -> None:
        if keys:
            self._store.drop_notes(self._tenant, keys)

    def forget_failures(self) -> None:
        self.drop([key for key, asked in self.read().items() if not asked.answered])

    def erase(self, erasure: Erasure) -> None:
        self.drop(self._covered(erasure))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        # A run that was under way may leave a note later. It has only hashes.
        if erasure.kind == "past":
            return None
        return ["The LLM's ledger notes what was erased." for _ in self._covered(erasure)] or None

    def _covered(self, erasure: Erasure) -> list[str]:
        return [key for key, asked in self.read().items() if _covers(erasure, asked.source)]


def _covers(erasure: Erasure, source: Source) -> bool:
    if erasure.kind == "tenant" or erasure.covers_keys(source.episodes).any():
        return True
    return source.owner is not None and source.owner == erasure.owner
