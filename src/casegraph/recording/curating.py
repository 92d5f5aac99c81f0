"""Writes a tenant's curation, and brings stored episodes into line with it."""

from collections.abc import Callable, Sequence

from casegraph.curation.action_wordings import KnownWordings
from casegraph.graph_model import steps
from casegraph.graph_model.curation import CURATION_KEY, Curation
from casegraph.graph_model.renames import with_renamed_conditions
from casegraph.graph_model.spellings import ALL_KEYS, Spellings, entry_keys
from casegraph.index.attempts import Tried
from casegraph.index.scene import SceneView
from casegraph.recording.draft import Draft
from casegraph.recording.naming import Naming, spelled_in
from casegraph.recording.writer import Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Wanted

_EPISODES_IN_A_TRANSACTION = 500
"""By judgement: few enough that other writers do not wait long."""


def curate(writer: Writer, change: Callable[[Curation], Curation]) -> Curation:
    def apply(draft: Draft) -> Curation:
        return _set(draft, change(draft.curation))

    return writer.write(Wanted(entries=[CURATION_KEY]), apply)


def known_wordings(scene: SceneView, curation: Curation) -> KnownWordings:
    """Of its actions."""
    names = curation.action_names(scene.name)
    return KnownWordings(Tried(scene, names).all_wordings(), names)


def merge_causes(
    writer: Writer, scene: str, wordings: Sequence[str], into: str, *, exact: bool
) -> Curation:
    """Unless it is `exact`, `into` takes the spelling that a confirmation of it would take."""

    def merge(draft: Draft) -> Curation:
        with spelled_in(draft) as spellings:
            target = into if exact else spellings.known("cause", into, scene)
            spellings.hold("cause", [target], scene)
        return _set(draft, draft.curation.merged(scene, wordings, target))

    Naming(writer).prepare()
    return writer.write(Wanted(entries=[CURATION_KEY, *entry_keys(cause=into)]), merge)


def spelled_cause(writer: Writer, scene: str, cause: str) -> str:
    """The spelling that a confirmation of it would take. A new one is remembered."""

    def spell(draft: Draft) -> str:
        with spelled_in(draft) as spellings:
            return spellings.one("cause", cause, scene)

    Naming(writer).prepare()
    return writer.write(Wanted(entries=entry_keys(cause=cause)), spell)


def join_curation(writer: Writer, carried: Curation) -> Curation:
    """Add the curation that an export carried, spelled as its episodes are in this memory."""

    def join(draft: Draft) -> Curation:
        with spelled_in(draft) as spellings:
            respelled = _respelled(carried, spellings)
        return _set(draft, draft.curation.joined(respelled))

    return writer.write(Wanted(entries=[CURATION_KEY, *ALL_KEYS]), join)


def _respelled(carried: Curation, spellings: Spellings) -> Curation:
    respelled = Curation(actions=carried.actions, costs=carried.costs)
    for scene, aliases in carried.aliases.items():
        for alias, cause in aliases.items():
            into = spellings.one("cause", cause, scene)
            wording = spellings.one("cause", alias, scene)
            # An alias that only respells its cause is kept as it was written.
            respelled = respelled.merged(scene, [alias if wording == into else wording], into)
    for scene, names in carried.ignored.items():
        spelled = [spellings.known("condition", name, scene) for name in names]
        respelled = respelled.ignoring(scene, spelled)
    for scene in carried.costs:
        respelled = with_renamed_conditions(respelled, scene, spellings.renames)
    return respelled


def _set(draft: Draft, curation: Curation) -> Curation:
    if curation != draft.curation:
        draft.set(CURATION_KEY, curation.model_dump_json())
    return curation


def apply_aliases(writer: Writer, ids: Sequence[str]) -> int:
    """Give these episodes their causes' present names. Confirmations keep the first wording."""

    def change(draft: Draft) -> int:
        changed = 0
        for id in draft.snapshot.episodes:
            episode = draft.episode(id)
            if episode is None:
                continue
            renamed = steps.with_aliases(episode, draft.curation)
            if renamed is not episode:
                draft.put(steps.revised(renamed))
                changed += 1
        return changed

    def write(batch: Sequence[str]) -> int:
        return writer.write(Wanted(episodes=batch, entries=[CURATION_KEY]), change)

    return sum(in_batches(ids, write, _EPISODES_IN_A_TRANSACTION))
