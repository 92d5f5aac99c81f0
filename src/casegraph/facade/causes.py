"""`memory.causes`: the causes that each scene knows, and merging wordings of one cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.upkeep import rename_causes
from casegraph.core.names import spelling_among
from casegraph.core.validation import Model, checked
from casegraph.core.values import CauseName
from casegraph.curation.paraphrases import in_usual_words
from casegraph.curation.wordings import Merge, suggest_merges
from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.inputs import accept
from casegraph.index.browsing import Listing
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index
from casegraph.recording import curating

_SCENES_IN_AN_ERROR = 20


class KnownCause(Model):
    scene: str
    name: str
    episodes: int
    aliases: tuple[str, ...]


class _Merging(Model):
    wordings: Annotated[tuple[CauseName, ...], Field(min_length=1)]
    cause: CauseName


class Causes:
    def __init__(self, index: Index, mover: Mover, scrub_secrets: bool) -> None:
        self._index = index
        self._mover = mover
        self._writer = mover.writer
        self._scrub = scrub_secrets

    def list(self, scene: str | None = None) -> Sequence[KnownCause]:
        """The confirmed causes of one scene or all, commonest first."""
        view = self._index.existing(checked(Listing, {"scene": scene}).scene)
        curation = read_curation(view.entries)
        return [cause for each in view.scenes for cause in _causes_of(each, curation)]

    def suggest(self, scene: str | None = None) -> Sequence[Merge]:
        """Groups of wordings that look like one cause. Nothing is changed."""
        held, _ = one_scene(self._index, scene)
        embedder = self._writer.space.embedder
        usual = [*map(in_usual_words, held.causes)]
        vectors = embedder.embed(usual) if embedder.function and usual else None
        return suggest_merges(held.causes, vectors, reduced=in_usual_words)

    def merge(self, scene: str | None, wordings: Iterable[str], into: str) -> int:
        """Make `wordings` lasting aliases of `into`, and return how many episodes that changed."""
        fields = {"wordings": [wordings] if isinstance(wordings, str) else wordings, "cause": into}
        given = accept(_Merging, fields, scrub_secrets=self._scrub)
        held, curation = one_scene(self._index, scene)
        known = held.causes.keys() | curation.aliases.get(held.name, {}).keys()
        meant = [spelling_among(wording, known) for wording in given.wordings]
        unknown = [wording for wording in meant if wording not in known]
        if unknown:
            hint = did_you_mean(unknown[0], known)
            raise NotFoundError(f"Scene {held.name!r} has no cause {unknown[0]!r}.{hint}")

        target = spelling_among(given.cause, known)
        is_known = target in known
        if target in meant:
            # Merging a cause into another spelling of itself is how it is respelled.
            target = given.cause
        curating.merge_causes(self._writer, held.name, meant, target, exact=is_known)
        return self._rename_episodes(held.name)

    def _rename_episodes(self, scene: str) -> int:
        """Writes already use the aliases, so once no episode has an old wording, none will."""
        changed = 0
        while True:
            held, curation = one_scene(self._index, scene)
            merged = {cause for cause in held.causes if curation.canonical(scene, cause) != cause}
            stale = list(held.listing(causes=merged))
            if not stale:
                return changed
            hot = [episode.id for episode in stale if episode.tier == "hot"]
            cold = [episode.id for episode in stale if episode.tier == "cold"]
            changed += curating.apply_aliases(self._writer, hot)
            changed += rename_causes(self._mover, cold, curation)


def one_scene(index: Index, scene: str | None) -> tuple[SceneView, Curation]:
    """The scene of this name, or else the memory's only one, with the tenant's curation."""
    view = index.existing(checked(Listing, {"scene": scene}).scene)
    if not view.scenes:
        raise InvalidInputError("This memory is empty.")
    if len(view.scenes) > 1:
        names = ", ".join(each.name for each in view.scenes[:_SCENES_IN_AN_ERROR])
        raise InvalidInputError(f"Name a scene: {names}.")
    return view.scenes[0], read_curation(view.entries)


def _causes_of(scene: SceneView, curation: Curation) -> list[KnownCause]:
    aliases = defaultdict(list)
    for alias, cause in sorted(curation.aliases.get(scene.name, {}).items()):
        aliases[cause].append(alias)
    return [
        KnownCause(scene=scene.name, name=cause, episodes=count, aliases=tuple(aliases[cause]))
        for cause, count in scene.causes.items()
    ]
