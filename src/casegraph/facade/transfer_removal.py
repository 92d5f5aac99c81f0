"""Removes one of a move's two copies, unless that would lose data or undo an erasure."""

from casegraph.errors import ConflictError
from casegraph.facade.parts import WiredParts, wire
from casegraph.facade.transfer_route import IN_WORDS, Route
from casegraph.recording.importer import Progress
from casegraph.upkeep.receipts import read_receipts
from casegraph.upkeep.transfer.journal import Standing
from casegraph.upkeep.transfer.mirror import Mirror, MovedPart, Removal


def remove_copy(
    parts: WiredParts,
    route: Route,
    removal: Removal,
    standing: Standing,
    discard_changes: bool,
    progress: Progress,
) -> list[MovedPart]:
    """The route leads from the copy that goes to the one that stays."""
    doomed = route.holdings(route.source)
    if route.shares_folder:
        # They are removed first, while entries still name them. No later erasure would find them.
        doomed.append(route.source.files_unknown_to(route.destination))
    route.census.take("source", doomed)
    route.destination.check_cold_files()
    _refuse_to_remove_the_last_copy(route, removal, discard_changes)
    if standing.stage in ("copying", "verified"):
        _compare_erasures(route, removal, discard_changes)
    if standing.stage == "verified" and "graph" in route.shared:
        _look_for_missed_erasures(parts, route, removal, standing)
    mirror = Mirror(doomed, (), route.census, route.journal, progress)
    mirror.check_removal(removal, standing, discard_changes)
    if route.shares_folder:
        route.source.handover().leave()
    removed = mirror.remove(removal, discard_changes)
    route.source.clear_remnants()
    return removed


def _refuse_to_remove_the_last_copy(route: Route, removal: Removal, discard_changes: bool) -> None:
    """A store may have lost everything since the move, as Redis does without persistence.

    Single items are not looked for, as a destination in use changes and deletes them.
    """
    written = route.census.written("source")
    needed = {each.store for each in route.holdings(route.source) if each.part in written}
    # The home holds only the queue of facts, which empties by itself.
    for store in sorted(needed - {"home"}):
        holdings = [each for each in route.holdings(route.destination) if each.store == store]
        if any(item.mark for holding in holdings for item in holding.scan()):
            continue
        problem = (
            f"The {removal.kept}'s {IN_WORDS[store]} has nothing of this tenant, so the "
            f"{removal.gone} has the only copy, and nothing was removed."
        )
        # No use of a tenant empties its hot store: even an erasure leaves its receipt.
        if store == "graph":
            raise ConflictError(f"{problem} Check the address, or move again.")
        if not discard_changes:
            raise ConflictError(
                f"{problem} If it was all finished or deleted there, add --discard-changes."
            )


def _compare_erasures(route: Route, removal: Removal, discard_changes: bool) -> None:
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
    owed = {(each.kind, each.subject) for each in only_gone if each.kind != "tenant"} - repeated
    if owed:
        raise _erased_on_one_side(removal)


def _look_for_missed_erasures(
    parts: WiredParts, route: Route, removal: Removal, standing: Standing
) -> None:
    """One hot store has both sides' receipts, which do not say whose other stores were purged."""
    is_unchanged = standing.agrees_with(route.census.digest("source"))
    if is_unchanged:
        return
    kept = route.destination
    eraser = wire(
        kept.settings, kept.connections, parts.space.embedder, parts.clock, parts.helpers
    ).eraser
    for receipt in eraser.receipts():
        # The sweep finishes an unfinished one in the copy that stays.
        is_new = receipt.finished and receipt.id not in standing.erasures
        if is_new and receipt.kind in ("owner", "episode") and eraser.has_residue_of(receipt):
            raise _erased_on_one_side(removal)


def _erased_on_one_side(removal: Removal) -> ConflictError:
    return ConflictError(
        f"An owner or an episode was erased from the {removal.gone} after the move, and is "
        f"still at the {removal.kept}, so nothing was removed. {removal.to_keep_erasures}"
    )
