"""Aliases and ignored conditions in an erasure: each stays only while an episode has its words.

What an erased episode once said cannot be told from its last version, so nothing rests on that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from casegraph.core.erasure import Erasure
from casegraph.core.names import name_key
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.models import Episode
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index
from casegraph.recording.curating import curate
from casegraph.recording.writer import Writer


@dataclass
class _Unused:
    """Pairs of a scene and a name."""

    aliases: set[tuple[str, str]] = field(default_factory=set)
    ignored: set[tuple[str, str]] = field(default_factory=set)

    def removed_from(self, curation: Curation) -> Curation:
        """A scene that is left with nothing goes too, as its name may be the erased episode's."""
        aliases = {
            scene: {alias: to for alias, to in known.items() if (scene, alias) not in self.aliases}
            for scene, known in curation.aliases.items()
        }
        ignored = {
            scene: tuple(name for name in names if (scene, name) not in self.ignored)
            for scene, names in curation.ignored.items()
        }
        kept = {
            "aliases": {scene: known for scene, known in aliases.items() if known},
            "ignored": {scene: names for scene, names in ignored.items() if names},
        }
        return curation.model_copy(update=kept)


class CurationHolder:
    part = "aliases and ignored conditions"

    def __init__(self, writer: Writer, index: Index) -> None:
        self._writer = writer
        self._index = index

    def erase(self, erasure: Erasure) -> None:
        if len(erasure.keys):
            curate(self._writer, self._unused(self._stored()).removed_from)

    def inspect(self, erasure: Erasure) -> list[str] | None:
        # Between erasures, an ordinary update may leave an alias unused.
        if erasure.kind == "past" or not len(erasure.keys):
            return None
        curation = self._stored()
        if self._unused(curation).removed_from(curation) != curation:
            return ["An alias or an ignored condition has words that no episode has."]
        return []

    def _stored(self) -> Curation:
        return read_curation(self._index.entries())

    def _unused(self, curation: Curation) -> _Unused:
        unused = _Unused()
        for name in curation.aliases.keys() | curation.ignored.keys():
            scene = next(iter(self._index.view(name).scenes), None)
            held = curation.aliases.get(name, {})
            aliases = _unused_aliases(scene, held) if scene else list(held)
            unused.aliases |= {(name, alias) for alias in aliases}
            conditions = set(map(name_key, scene.names if scene else ()))
            for condition in curation.ignored.get(name, ()):
                if name_key(condition) not in conditions:
                    unused.ignored.add((name, condition))
        return unused


def _unused_aliases(scene: SceneView, aliases: Mapping[str, str]) -> list[str]:
    """Those whose own wording, or whose cause's, no episode has."""
    causes = set(map(name_key, scene.causes))
    missing = set(map(name_key, [*aliases, *aliases.values()])) - causes
    if not missing:
        return []
    for episode in _episodes(scene, likely=set(aliases.values())):
        missing -= {name_key(wording) for _, wording in episode.wordings}
        if not missing:
            break
    # An alias that is still a cause is being merged now: its new name is yet to be written.
    return [
        alias
        for alias, cause in aliases.items()
        if name_key(alias) not in causes and missing & {name_key(alias), name_key(cause)}
    ]


def _episodes(scene: SceneView, likely: set[str]) -> Iterator[Episode]:
    """Those with a likely cause come first, so that a search can mostly stop early."""
    for listed in scene.listing(causes=likely):
        yield scene.episode(listed.place)
    for listed in scene.listing():
        if listed.cause not in likely:
            yield scene.episode(listed.place)
