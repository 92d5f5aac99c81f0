"""Sees to it that the end of a move brings back nothing that was erased since it was made."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from casegraph.cold_storage import sweeper
from casegraph.cold_storage.manifest import file_id_of, sorted_keys, tenant_folder
from casegraph.cold_storage.windows import GONE
from casegraph.core.erasure import among
from casegraph.core.keys import id_key
from casegraph.errors import ConflictError
from casegraph.facade.parts import WiredParts, wire
from casegraph.facade.transfer_route import Route
from casegraph.facade.transfer_switch import left_at, replaced_stores
from casegraph.learning.shared_models import SharedModels
from casegraph.stores.store import hot_episodes
from casegraph.upkeep.eraser import Eraser
from casegraph.upkeep.holders import Holder
from casegraph.upkeep.receipts import read_receipts
from casegraph.upkeep.transfer.mirror import Removal
from casegraph.upkeep.transfer.other_holdings import Files
from casegraph.upkeep.transfer.own_stores import OtherStore

if TYPE_CHECKING:
    from casegraph.facade.transfer_sides import Side


def compare_erasures(
    parts: WiredParts, route: Route, removal: Removal, discard_changes: bool
) -> None:
    """Of those since the move. Both sides have the receipts of the earlier ones."""
    here, there = route.source.entries(), route.destination.entries()
    only_gone = [each for each in read_receipts(here) if each.key not in there]
    only_kept = [each for each in read_receipts(there) if each.key not in here]
    if any(each.kind == "tenant" for each in only_kept):
        if discard_changes:
            return
        raise ConflictError(
            f"The whole {removal.kept} was erased after the move, so the {removal.gone} has the "
            "only copy, and nothing was removed. To delete that too, add --discard-changes."
        )
    repeated = {(each.kind, each.subject) for each in only_kept}
    # Whoever erases the whole of one side after a move means only that copy.
    asked = {(each.kind, each.subject) for each in only_gone if each.kind in ("owner", "episode")}
    if asked - repeated:
        raise ConflictError(
            f"An owner or an episode was erased from the {removal.gone} after the move, and is "
            f"still at the {removal.kept}, so nothing was removed. {removal.to_keep_erasures}"
        )
    retentions = {each.id for each in only_gone if each.kind == "retention"}
    if retentions and _keeps_what_was_retired(parts, route, retentions):
        raise ConflictError(
            f"Retention erased episodes from the {removal.gone} after the move that are still at "
            f"the {removal.kept}, so nothing was removed. Run `casegraph jobs once retention` "
            "there, with the same retention settings."
        )


def repeat_erasures(parts: WiredParts, route: Route, had_by_both: Collection[str]) -> None:
    """With one hot store, only the copy in use was purged. The other is, before it takes over."""
    gone, kept = _both_wired(parts, route)
    stores = replaced_stores(route)
    if "cold" in stores:
        _repeat_deletions_of_files(gone, kept)
    _repeat_in(kept, stores, had_by_both)


def repeat_missed_erasures(parts: WiredParts, side: "Side") -> None:
    """Before a release takes back facts or tasks that the tenant had left.

    A cold folder needs none, as only the manifest's files are read.
    """
    entries = side.entries()
    for store in ("facts", "working"):
        seq = left_at(side, store)
        if seq is not None:
            had = [each.id for each in read_receipts(entries) if entries[each.key].seq <= seq]
            _repeat_in(_wired(parts, side), [store], had)


def _repeat_in(
    kept: WiredParts, stores: Sequence[OtherStore], had_by_both: Collection[str]
) -> None:
    models = SharedModels(kept.connections.folder, kept.settings.tenant, kept.cold)
    holders_in: dict[OtherStore, list[Holder]] = {
        "cold": [kept.window_upkeep, models],
        "facts": [kept.access_log, kept.facts.upkeep, kept.llm_facts],
        "working": [kept.tasks],
    }
    holders = [holder for store in stores for holder in holders_in[store]]
    eraser = Eraser(kept.mover, holders, kept.facts.upkeep, kept.window_upkeep)
    for receipt in eraser.receipts():
        # The sweep finishes an unfinished one in the copy that stays.
        if receipt.finished and receipt.id not in had_by_both:
            eraser.repeat(receipt)
    kept.flush()


def _keeps_what_was_retired(parts: WiredParts, route: Route, retentions: Collection[str]) -> bool:
    """Two runs of retention need not take the same episodes, so their receipts cannot tell."""
    gone, kept = _both_wired(parts, route)
    tombstones = gone.cold.current().tombstones.values()
    keys = sorted_keys(each for each in tombstones if each.erasure in retentions)
    hot = [id_key(stored.id) for stored in hot_episodes(kept.store, kept.settings.tenant)]
    cold = kept.cold.reading(lambda state: list(state.live_rows(keys)))
    return bool(cold or among(hot, keys).any())


def _repeat_deletions_of_files(gone: WiredParts, kept: WiredParts) -> None:
    """The manifest forgets a file that was deleted, so no sweep would find its other copy."""
    still_there = set(gone.mover.listing())
    known = kept.cold.current().files
    deleted = [
        path
        for path in kept.mover.listing()
        if path not in still_there and file_id_of(path) not in known
    ]
    Files("cold files", kept.connections.folder, tenant_folder(kept.settings.tenant)).drop(deleted)
    sweeper.delete_dead(kept.mover)
    for window in gone.windows.listing():
        if window.suffix == GONE:
            kept.windows.give_up(window.episode_key, window.id)


def _both_wired(parts: WiredParts, route: Route) -> list[WiredParts]:
    return [_wired(parts, route.source), _wired(parts, route.destination)]


def _wired(parts: WiredParts, side: "Side") -> WiredParts:
    embedder = parts.space.embedder
    return wire(
        side.settings, side.connections, embedder, parts.clock, parts.helpers, checked=False
    )
