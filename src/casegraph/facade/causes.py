"""`memory.causes`: the causes that each scene knows, and merging those that are one cause in several wordings."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.upkeep import rename_causes
from casegraph.core.names import spelling_among
from casegraph.core.validation import Model, checked
from casegraph.core.values import CauseName, Name
from casegraph.curation.wordings import Merge, suggest_merges
from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.inputs import accept
from casegraph.index.browsing import Listing
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index, View
from casegraph.recording import curating


class KnownCause(Model):
    scene: str
    name: str
    episodes: int
    aliases: tuple[str, ...]


class _Merging(Model):
    wordings: Annotated[tuple[CauseName, ...], Field(min_length=1)]
    cause: CauseName


class _Names(Model):
    names: tuple[Name, ...]


class Causes:
    def __init__(self, index: Index, mover: Mover, scrub_secrets: bool) -> None:
        self._index = index
        self._mover, self._writer = mover, mover.writer
        self._scrub = scrub_secrets

    def list(self, scene: str | None = None) -> Sequence[KnownCause]:
        """The confirmed causes of one scene or all, commonest first."""
        view = self._index.existing(checked(Listing, {"scene": scene}).scene)
        known = []
        for each in view.scenes:
            aliases: dict[str, tuple[str, ...]] = {}
            for alias, name in sorted(
                read_curation(view.entries).aliases.get(each.name, {}).items()
            ):
                aliases[name] = (*aliases.get(name, ()), alias)
            for name, count in each.causes.items():
                known.append(
                    KnownCause(
                        scene=each.name, name=name, episodes=count, aliases=aliases.get(name, ())
                    )
                )
        return known

    def suggest(self, scene: str | None = None) -> Sequence[Merge]:
        """Groups of wordings that look like one cause. Nothing is changed."""
        counts, embedder = self._one(scene)[1].causes, self._writer.space.embedder
        vectors = embedder.embed([*counts]) if embedder.function and counts else None
        return suggest_merges(counts, vectors)

    def merge(self, scene: str | None, wordings: Iterable[str], into: str) -> int:
        """Make `wordings` lasting aliases of `into`, and return how many episodes that changed."""
        fields = {"wordings": [wordings] if isinstance(wordings, str) else wordings, "cause": into}
        given = accept(_Merging, fields, scrub_secrets=self._scrub)
        view, held = self._one(scene)
        known = held.causes.keys() | read_curation(view.entries).aliases.get(held.name, {}).keys()
        meant = [spelling_among(wording, known) for wording in given.wordings]
        # Merging a cause into another spelling of itself is how it is respelled.
        is_respelling = spelling_among(given.cause, known) in meant
        target = given.cause if is_respelling else spelling_among(given.cause, known)
        for wording in meant:
            if wording not in known:
                raise NotFoundError(
                    f"Scene {held.name!r} has no cause {wording!r}.{did_you_mean(wording, known)}"
                )
        curation = curating.curate(self._writer, lambda old: old.merged(held.name, meant, target))
        # From here on writes use the alias, so these views hold every episode that still has an old wording.
        changed = 0
        while True:
            scene_now = self._one(held.name)[1]
            merged = {c for c in scene_now.causes if curation.canonical(held.name, c) != c}
            stale: dict[str, list[str]] = {"hot": [], "cold": []}
            for listed in scene_now.listing(causes=merged):
                stale[listed.tier].append(listed.id)
            if not any(stale.values()):
                return changed
            changed += curating.apply_aliases(self._writer, stale["hot"]) + rename_causes(
                self._mover, stale["cold"], curation
            )
            curation = read_curation(self._index.view(held.name).entries)

    def _ignore(self, scene: str | None, names: Iterable[str], undo: bool) -> tuple[str, ...]:
        given = set(
            checked(_Names, {"names": [names] if isinstance(names, str) else [*names]}).names
        )
        view, held = self._one(scene)
        known = held.names | set(read_curation(view.entries).ignored.get(held.name, ()))
        given = {spelling_among(name, known) for name in given}
        if unknown := given - known:
            name = min(unknown)
            raise NotFoundError(
                f"Scene {held.name!r} has no condition {name!r}.{did_you_mean(name, known)}"
            )

        def change(old: Curation) -> Curation:
            before = set(old.ignored.get(held.name, ()))
            return (
                old.ignoring(held.name, before - given if undo else before | given)
                if given
                else old
            )

        return curating.curate(self._writer, change).ignored.get(held.name, ())

    def _one(self, scene: str | None) -> tuple[View, SceneView]:
        view = self._index.existing(checked(Listing, {"scene": scene}).scene)
        if len(view.scenes) != 1:
            names = ", ".join(each.name for each in view.scenes[:20])
            raise InvalidInputError(f"Name a scene: {names}." if names else "This memory is empty.")
        return view, view.scenes[0]
