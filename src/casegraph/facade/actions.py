"""`memory.actions`: the fixes that each scene has tried, and which wordings are one action."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from casegraph.core.validation import Model, checked
from casegraph.core.values import MAX_TAGS, several
from casegraph.curation.action_wordings import KnownWordings, suggest_action_merges
from casegraph.curation.wordings import Merge
from casegraph.errors import NotFoundError, did_you_mean
from casegraph.facade.causes import one_scene
from casegraph.graph_model.action_names import CuratedActions, Wording
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.inputs import accept
from casegraph.index.attempts import Tried, action_key
from casegraph.index.browsing import Listing
from casegraph.index.scene import SceneView
from casegraph.recording.curating import curate, known_wordings
from casegraph.recording.writer import Writer


class KnownAction(Model):
    """`worked` and `failed` count confirmed episodes."""

    scene: str
    name: str
    worked: int
    failed: int
    causes: tuple[str, ...]
    """Those that it has worked for, most often first."""
    wordings: tuple[str, ...]
    """Commonest first."""


class _Splitting(Model):
    wordings: Annotated[tuple[Wording, ...], Field(min_length=1, max_length=MAX_TAGS)]


class _Merging(_Splitting):
    into: Wording


class Actions:
    def __init__(self, writer: Writer, scrub_secrets: bool) -> None:
        self._writer = writer
        self._index = writer.index
        self._scrub = scrub_secrets

    def list(self, scene: str | None = None) -> Sequence[KnownAction]:
        """The actions in the confirmed episodes of one scene or all, most tried first."""
        view = self._index.existing(checked(Listing, {"scene": scene}).scene)
        curation = read_curation(view.entries)
        return [action for each in view.scenes for action in _actions_of(each, curation).values()]

    def suggest(self, scene: str | None = None) -> Sequence[Merge]:
        """Groups of actions that look like one. Nothing is changed."""
        held, curation = one_scene(self._index, scene)
        actions = _actions_of(held, curation).values()
        tries = {action.name: action.worked + action.failed for action in actions}
        embedder = self._writer.space.in_use()
        embed = embedder.embed if embedder.function else None
        return suggest_action_merges(tries, curation.action_names(held.name), embed)

    def merge(self, scene: str | None, wordings: Iterable[str], into: str) -> KnownAction:
        """Count `wordings` as the action `into` from now on, and return it. No episode changes."""
        fields = {"wordings": several(wordings), "into": into}
        given = accept(_Merging, fields, scrub_secrets=self._scrub)
        held, curation = one_scene(self._index, scene)
        known = known_wordings(held, curation)
        meant = [_meant(wording, known, held.name) for wording in given.wordings]
        name = given.into.strip()
        target = name if known.has(name) else known.like(name)

        def change(old: Curation) -> Curation:
            actions = old.actions.get(held.name, CuratedActions()).with_merge(meant, name)
            if target:
                actions = actions.with_merge([target], actions.merged[meant[0]])
            return old.with_actions(held.name, actions)

        curate(self._writer, change)
        return self._now(held.name, meant)[0]

    def split(self, scene: str | None, wordings: Iterable[str]) -> Sequence[KnownAction]:
        """Make each wording an action of its own, and return those. It also undoes a merge."""
        given = accept(_Splitting, {"wordings": several(wordings)}, scrub_secrets=self._scrub)
        held, curation = one_scene(self._index, scene)
        known = known_wordings(held, curation)
        meant = [*dict.fromkeys(_meant(wording, known, held.name) for wording in given.wordings)]

        def change(old: Curation) -> Curation:
            actions = old.actions.get(held.name, CuratedActions())
            for wording in meant:
                actions = actions.with_split(wording, known.variant_of(wording))
            return old.with_actions(held.name, actions)

        curate(self._writer, change)
        return self._now(held.name, meant)

    def _now(self, scene: str, wordings: Sequence[str]) -> Sequence[KnownAction]:
        held, curation = one_scene(self._index, scene)
        known, actions = known_wordings(held, curation), _actions_of(held, curation)
        keys = (curation.action(scene, _meant(wording, known, scene)) for wording in wordings)
        return [actions[key] for key in dict.fromkeys(keys)]


def _meant(wording: str, known: KnownWordings, scene: str) -> str:
    """An episode's wording for it. A curator's name for an action stands for its commonest."""
    found = known.like(wording) or known.commonest_of(wording)
    if not found:
        hint = did_you_mean(wording, known.action_names())
        raise NotFoundError(f"No confirmed episode of {scene!r} has the action {wording!r}.{hint}")
    return found


def _actions_of(scene: SceneView, curation: Curation) -> dict[str, KnownAction]:
    """By key."""
    known = known_wordings(scene, curation)
    tried = Tried(scene, known.names)
    worked: dict[int, Counter[str]] = defaultdict(Counter)
    failed: Counter[int] = Counter()
    for cause in tried.episodes():
        counts = tried.for_cause(cause)
        columns = counts.action.tolist(), counts.worked.tolist(), counts.failed.tolist()
        for action, successes, failures in zip(*columns, strict=True):
            failed[action] += failures
            if successes:
                worked[action][cause] = successes
    actions = {
        key: KnownAction(
            scene=scene.name,
            name=known.names.name_among(uses),
            worked=worked[action_key(key)].total(),
            failed=failed[action_key(key)],
            causes=tuple(cause for cause, _ in worked[action_key(key)].most_common()),
            wordings=tuple(uses),
        )
        for key, uses in known.by_action.items()
    }

    def most_tried_first(key: str) -> tuple[int, str]:
        return -actions[key].worked - actions[key].failed, actions[key].name

    return {key: actions[key] for key in sorted(actions, key=most_tried_first)}
