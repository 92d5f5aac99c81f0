"""Removes one of a move's two copies, unless that would lose data or undo an erasure."""

from casegraph.errors import ConflictError
from casegraph.facade.parts import WiredParts
from casegraph.facade.transfer_erasures import compare_erasures
from casegraph.facade.transfer_route import Route
from casegraph.facade.transfer_switch import forget_stores
from casegraph.recording.importer import Progress
from casegraph.upkeep.transfer.holding import IN_WORDS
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
    mirror = checked_removal(parts, route, removal, standing, discard_changes, progress)
    if route.shares_folder:
        route.source.handover().leave()
    removed = mirror.remove(removal, discard_changes)
    if "graph" not in route.shared:
        forget_stores(route.source)
    route.source.clear_remnants()
    return removed


def checked_removal(
    parts: WiredParts,
    route: Route,
    removal: Removal,
    standing: Standing,
    discard_changes: bool,
    progress: Progress,
) -> Mirror:
    """The mirror that would remove the copy, unless that is refused. It changes nothing."""
    doomed = route.holdings(route.source)
    if route.shares_folder:
        # They are removed first, while entries still name them. No later erasure would find them.
        doomed.append(route.source.files_unknown_to(route.destination))
    route.census.take("source", doomed)
    route.destination.check_cold_files()
    _refuse_to_remove_the_last_copy(route, removal, discard_changes)
    if standing.stage in ("copying", "verified"):
        compare_erasures(parts, route, removal, discard_changes)
    mirror = Mirror(doomed, (), route.census, route.journal, progress)
    mirror.check_removal(removal, standing, discard_changes)
    return mirror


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
