"""What people and the embedder have settled for a scene, beside its episodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from casegraph.core.keys import hash_of
from casegraph.core.lazy import lazy_property
from casegraph.embedding.embedders import BUILT_IN
from casegraph.embedding.vector_space import EMBEDDER_KEY, name_in, read_embedder_id
from casegraph.graph_model.curation import read_curation
from casegraph.stores.store import Entry

T = TypeVar("T")


@dataclass(frozen=True)
class SceneSetting:
    """A model that was fitted under another setting is of no use."""

    ignored: tuple[str, ...]
    aliases: Mapping[str, str]
    embedder: str
    """The fingerprint of the stored vectors' embedder."""

    @classmethod
    def of(cls, scene: str, entries: Mapping[str, Entry]) -> "SceneSetting":
        curation, stored = read_curation(entries), read_embedder_id(entries.get(EMBEDDER_KEY))
        return cls(
            ignored=curation.ignored.get(scene, ()),
            aliases=curation.aliases.get(scene, {}),
            embedder=stored.fingerprint if stored else "",
        )

    @lazy_property
    def digest(self) -> int:
        return hash_of(repr((self.ignored, sorted(self.aliases.items()), self.embedder)).encode())

    @property
    def embedder_name(self) -> str:
        return name_in(self.embedder)

    @property
    def latin_only(self) -> bool:
        """By the stored vectors, since a process that only records may have another embedder."""
        return self.embedder_name in BUILT_IN

    def without_ignored(self, conditions: dict[str, T]) -> dict[str, T]:
        if not self.ignored:
            return conditions
        return {name: value for name, value in conditions.items() if name not in self.ignored}
