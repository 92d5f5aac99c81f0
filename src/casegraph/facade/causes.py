"""`memory.causes`: what each scene knows of its causes, and merging and splitting them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from casegraph.audit.cause_profiles import CauseProfile, Trends, profile_of, trends_of
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.upkeep import rename_causes
from casegraph.core.keys import id_key
from casegraph.core.names import spelling_among
from casegraph.core.validation import Model, checked
from casegraph.core.values import CauseName, Id, several
from casegraph.curation.paraphrases import in_usual_words
from casegraph.curation.wordings import Merge, suggest_merges
from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.graph_model import corrections, steps
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.inputs import GivenCorrection, accept
from casegraph.graph_model.models import Correction, Episode
from casegraph.index.browsing import Limit, Listing
from casegraph.index.hits import Listed
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index
from casegraph.recording import curating
from casegraph.upkeep.corrector import Corrector

_SCENES_IN_AN_ERROR = 20


class KnownCause(Model):
    scene: str
    name: str
    episodes: int
    aliases: tuple[str, ...]


class MergePreview(Model):
    into: str
    episodes: dict[str, int]
    """How many each of the causes that would become one has now."""


class _Profiling(Model):
    cause: CauseName
    limit: Limit
    offset: Annotated[int, Field(ge=0)]


class _Merging(Model):
    wordings: Annotated[tuple[CauseName, ...], Field(min_length=1)]
    cause: CauseName


class _Splitting(GivenCorrection):
    wordings: tuple[CauseName, ...] = ()
    episodes: tuple[Id, ...] = ()
    cause: CauseName | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.wordings) == bool(self.episodes) or bool(self.episodes) != bool(self.cause):
            raise ValueError("give either wordings to split off, or episodes and `into`")
        return self


class Causes:
    def __init__(
        self, index: Index, mover: Mover, corrector: Corrector, scrub_secrets: bool
    ) -> None:
        self._corrector = corrector
        self._index = index
        self._mover = mover
        self._writer = mover.writer
        self._scrub = scrub_secrets

    def list(self, scene: str | None = None) -> Sequence[KnownCause]:
        """The confirmed causes of one scene or all, commonest first."""
        view = self._index.existing(checked(Listing, {"scene": scene}).scene)
        curation = read_curation(view.entries)
        return [cause for each in view.scenes for cause in _causes_of(each, curation)]

    def trends(self, scene: str | None = None) -> Trends:
        """How often each of a scene's causes has come, over up to a year."""
        held, _ = one_scene(self._index, scene)
        return trends_of(held)

    def profile(
        self, scene: str | None, cause: str, *, limit: int = 20, offset: int = 0
    ) -> CauseProfile:
        """Its trend, what fixes it and what does not, its usual path, and its latest episodes."""
        given = checked(_Profiling, {"cause": cause, "limit": limit, "offset": offset})
        held, curation = one_scene(self._index, scene)
        aliases = curation.aliases.get(held.name, {})
        name = curation.canonical(held.name, spelling_among(given.cause, {*aliases, *held.causes}))
        if name not in held.causes:
            hint = did_you_mean(name, held.causes)
            raise NotFoundError(f"Scene {held.name!r} has no cause {name!r}.{hint}")
        merged = sorted(alias for alias in aliases if aliases[alias] == name)
        shown = slice(given.offset, given.offset + given.limit)
        return profile_of(held, name, merged, curation.action_names(held.name), shown)

    def suggest(self, scene: str | None = None) -> Sequence[Merge]:
        """Groups of wordings that look like one cause. Nothing is changed."""
        held, _ = one_scene(self._index, scene)
        embedder = self._writer.space.in_use()
        usual = [*map(in_usual_words, held.causes)]
        vectors = embedder.embed(usual) if embedder.function and usual else None
        return suggest_merges(held.causes, vectors, reduced=in_usual_words)

    def merge(self, scene: str | None, wordings: Iterable[str], into: str) -> int:
        """Make `wordings` lasting aliases of `into`, and return how many episodes that changed."""
        held, curation = one_scene(self._index, scene)
        meant, target, is_known = self._meant_by_merge(held, curation, wordings, into)
        curating.merge_causes(self._writer, held.name, meant, target, exact=is_known)
        return self._rename_episodes(held.name)

    def preview_merge(self, scene: str | None, wordings: Iterable[str], into: str) -> MergePreview:
        """What `merge` would join. Nothing is changed."""
        held, curation = one_scene(self._index, scene)
        meant, target, _ = self._meant_by_merge(held, curation, wordings, into)
        merged = curation.merged(held.name, meant, target)
        result = merged.canonical(held.name, target)
        joined = {
            cause: count
            for cause, count in held.causes.items()
            if merged.canonical(held.name, cause) == result
        }
        return MergePreview(into=result, episodes=joined)

    def preview_split(self, scene: str | None, wordings: Iterable[str]) -> Sequence[str]:
        """The ids of the episodes that `split` would take with these wordings."""
        given = accept(_Splitting, {"wordings": several(wordings)}, scrub_secrets=self._scrub)
        held, curation = one_scene(self._index, scene)
        return _taken_with(held, _merged_wordings(held, curation, given))

    def split(
        self,
        scene: str | None,
        wordings: Iterable[str] = (),
        *,
        episodes: Iterable[str] = (),
        into: str | None = None,
        reason: str | None = None,
        by: str | None = None,
    ) -> int:
        """Make merged `wordings` causes again, or move `episodes` to the cause `into`.

        A wording takes with it the episodes that were last confirmed in those words.
        Returns how many episodes changed.
        """
        fields = dict(
            wordings=several(wordings),
            episodes=several(episodes),
            cause=into,
            reason=reason,
            by=by,
        )
        given = accept(_Splitting, fields, scrub_secrets=self._scrub)
        held, curation = one_scene(self._index, scene)
        if given.cause:
            return self._move(held, given.cause, given)
        return self._split_off(held, curation, given)

    def _meant_by_merge(
        self, held: SceneView, curation: Curation, wordings: Iterable[str], into: str
    ) -> tuple[Sequence[str], str, bool]:
        """The wordings and their target as the scene spells them, and whether it has the target."""
        fields = {"wordings": several(wordings), "cause": into}
        given = accept(_Merging, fields, scrub_secrets=self._scrub)
        known = held.causes.keys() | curation.aliases.get(held.name, {}).keys()
        if not known >= {*given.wordings, given.cause}:
            known |= {cause for _, episode in _with_contributing(held) for cause in episode.also}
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
        return meant, target, is_known

    def _move(self, scene: SceneView, into: str, given: _Splitting) -> int:
        ids = [*dict.fromkeys(given.episodes)]
        causes = {each.id: each.cause for each in scene.find([id_key(id) for id in ids])}
        for id in ids:
            if id not in causes:
                raise NotFoundError(f"Scene {scene.name!r} has no episode {id!r}.")
            if causes[id] is None:
                raise InvalidInputError(f"Episode {id!r} is open. Give it a cause with `resolve`.")
        cause = curating.spelled_cause(self._writer, scene.name, into)
        _, curation = one_scene(self._index, scene.name)
        merged_into = curation.canonical(scene.name, cause)
        if merged_into != cause and merged_into in causes.values():
            raise InvalidInputError(
                f"{cause!r} is merged into {merged_into!r}. Split that wording off first."
            )

        def move(episode: Episode, curation: Curation, correction: Correction) -> Episode:
            return corrections.move(episode, cause, curation, correction)

        return self._corrector.split(scene.name, ids, move, given)

    def _split_off(self, scene: SceneView, curation: Curation, given: _Splitting) -> int:
        wordings = _merged_wordings(scene, curation, given)

        def split_off(episode: Episode, curation: Curation, correction: Correction) -> Episode:
            return corrections.split_off(episode, wordings, curation, correction)

        curating.curate(self._writer, lambda stored: stored.split(scene.name, wordings))
        # Writes no longer use the aliases, so this view has every episode that did.
        scene, _ = one_scene(self._index, scene.name)
        return self._corrector.split(scene.name, _taken_with(scene, wordings), split_off, given)

    def _rename_episodes(self, scene: str) -> int:
        """Writes already use the aliases, so once no episode has an old wording, none will."""
        changed = 0
        while True:
            held, curation = one_scene(self._index, scene)
            merged = {cause for cause in held.causes if curation.canonical(scene, cause) != cause}
            stale = set(held.listing(causes=merged))
            for listed, episode in _with_contributing(held):
                if steps.with_aliases(episode, curation) is not episode:
                    stale.add(listed)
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


def _with_contributing(scene: SceneView) -> Iterator[tuple[Listed, Episode]]:
    """The episodes that may have contributing causes."""
    for listed in scene.with_contributing():
        yield listed, scene.episode(listed.place)


def _merged_wordings(scene: SceneView, curation: Curation, given: _Splitting) -> set[str]:
    aliases = curation.aliases.get(scene.name, {})
    wordings = {spelling_among(each, {*aliases, *scene.causes}) for each in given.wordings}
    # An interrupted split has left episodes behind whose wording is no alias any more.
    left_behind = set(filter(scene.confirmed_as, wordings - aliases.keys()))
    if not wordings <= aliases.keys() | left_behind:
        unknown = min(wordings - aliases.keys() - left_behind)
        merged = ", ".join(repr(alias) for alias in aliases if aliases[alias] == unknown)
        hint = f" Merged into it: {merged}." if merged else did_you_mean(unknown, aliases)
        raise NotFoundError(f"Scene {scene.name!r} has no merged wording {unknown!r}.{hint}")
    return wordings


def _taken_with(scene: SceneView, wordings: Collection[str]) -> list[str]:
    return sorted({id for wording in wordings for id in scene.confirmed_as(wording)})


def _causes_of(scene: SceneView, curation: Curation) -> list[KnownCause]:
    aliases = defaultdict(list)
    for alias, cause in sorted(curation.aliases.get(scene.name, {}).items()):
        aliases[cause].append(alias)
    return [
        KnownCause(scene=scene.name, name=cause, episodes=count, aliases=tuple(aliases[cause]))
        for cause, count in scene.causes.items()
    ]
