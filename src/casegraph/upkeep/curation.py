"""Curation in an erasure: each decision stays only while an episode has its words.

What an erased episode once said cannot be told from its last version, so nothing rests on that.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from casegraph.core.erasure import Erasure
from casegraph.core.names import name_key
from casegraph.curation.costs import CostNames
from casegraph.graph_model.action_names import CuratedActions
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.models import Episode
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index
from casegraph.recording.curating import curate, known_wordings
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
            curate(self._writer, self._rewording(self._stored()))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        # Between erasures, an ordinary update may leave an alias unused.
        if erasure.kind == "past" or not len(erasure.keys):
            return None
        curation = self._stored()
        if self._unused(curation).removed_from(curation) != curation:
            return ["An alias or an ignored condition has words that no episode has."]
        if self._rewording(curation)(curation) != curation:
            return ["A merged action or a cost has words that no episode has."]
        return []

    def _stored(self) -> Curation:
        return read_curation(self._index.entries())

    def _rewording(self, stored: Curation) -> Callable[[Curation], Curation]:
        """A change that puts actions and costs in words that are left. It reads no store."""
        scenes = {
            name: next(iter(self._index.view(name).scenes), None)
            for name in stored.actions.keys() | stored.costs.keys()
        }

        def change(curation: Curation) -> Curation:
            for name, scene in scenes.items():
                if scene:
                    curation = _in_remaining_words(curation, scene)
                else:
                    curation = curation.with_actions(name, CuratedActions()).with_costs(name, {})
            return curation

        return change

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


def _in_remaining_words(curation: Curation, scene: SceneView) -> Curation:
    """A decision about an action lasts as long as any variant of its wording does."""
    before = known_wordings(scene, curation)

    def survivor(wording: str) -> str | None:
        return wording if before.has(wording) else before.like(wording)

    actions = curation.actions.get(scene.name, CuratedActions()).reworded(survivor)
    reworded = curation.with_actions(scene.name, actions)
    names = CostNames(scene, known_wordings(scene, reworded))
    costs: dict[str, float] = {}
    for name, cost in curation.costs.get(scene.name, {}).items():
        spelling = names.spelling(name) or before.commonest_of(name)
        if spelling:
            costs[spelling] = max(cost, costs.get(spelling, 0))
    return reworded.with_costs(scene.name, costs)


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
