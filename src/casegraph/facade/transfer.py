"""Moves a whole tenant to other stores, and later removes one of the two copies."""

from contextlib import closing

from casegraph.core.validation import Model
from casegraph.errors import ColdFileError, ConflictError, InvalidInputError, NotFoundError
from casegraph.facade.parts import WiredParts
from casegraph.facade.transfer_erasures import repeat_erasures, repeat_missed_erasures
from casegraph.facade.transfer_removal import checked_removal, remove_copy
from casegraph.facade.transfer_route import Route, opened
from casegraph.facade.transfer_switch import (
    adopt_stores,
    has_switched,
    needs_switching_back,
    require_source_unused,
    require_usable_source,
    switching,
)
from casegraph.recording.importer import Progress
from casegraph.settings import Settings
from casegraph.telemetry.sources import Paths
from casegraph.upkeep.receipts import read_receipts
from casegraph.upkeep.transfer.destination import (
    Destination,
    changed_settings,
    destination_settings,
)
from casegraph.upkeep.transfer.holding import IN_WORDS
from casegraph.upkeep.transfer.hot_holdings import carry_counter
from casegraph.upkeep.transfer.journal import Standing
from casegraph.upkeep.transfer.mirror import OF_THE_DESTINATION, OF_THE_SOURCE, Mirror, MovedPart


class MoveReport(Model):
    tenant: str
    verified: bool
    """Whether the destination was read back and equals the source. Not so in a dry run."""
    parts: tuple[MovedPart, ...]
    shared: tuple[str, ...]
    """The stores that both sides use. What is in them is neither copied nor removed."""
    settings: dict[str, str | None]
    """What to change to use the destination, without passwords. None means to unset it."""


def move(
    parts: WiredParts, to: Destination, paths: Paths | None, dry_run: bool, progress: Progress
) -> MoveReport:
    from casegraph.facade.transfer_sides import MODELS

    settings = _settings_at(parts, to, paths)
    with opened(parts, settings, progress, may_write=not dry_run) as route:
        require_usable_source(route)
        # Without a cold_url models are not published, so no erasure would look for them there.
        left = () if settings.cold_url else (MODELS,)
        source = [each for each in route.holdings(route.source) if each.part not in left]
        destination = [each for each in route.holdings(route.destination) if each.part not in left]
        mirror = Mirror(source, destination, route.census, route.journal, progress)
        route.census.take("source", source)
        if "graph" not in route.shared and not route.census.written("source"):
            raise NotFoundError(
                f"The tenant {settings.tenant!r} has nothing here, so nothing was moved. "
                "The source is the memory that the settings, --home and --tenant name."
            )
        mirror.survey_destination()
        _refuse_to_spread_a_clearing(route)
        route.source.check_cold_files()
        if dry_run:
            return _report(parts, settings, route, mirror.plan(), verified=False)
        route.tie()
        erasures = _finished_erasures(route)
        moved = mirror.run()
        if not has_switched(route):
            with switching(route):
                # What was written since the last comparison. From here on, nothing can be.
                erasures = _finished_erasures(route)
                moved = mirror.run()
                route.source.check_cold_files()
        if "graph" not in route.shared:
            carry_counter(route.source.hot, route.destination.hot, settings.tenant)
            route.destination.handover().come_back()
        route.destination.clear_remnants()
        route.journal.reach("verified", erasures)
        return _report(parts, settings, route, moved, verified=True)


def remove_moved(
    parts: WiredParts,
    to: Destination,
    paths: Paths | None,
    discard_changes: bool,
    progress: Progress,
) -> MoveReport:
    settings = _settings_at(parts, to, paths)
    with opened(parts, settings, progress, may_write=True) as route:
        standing = route.journal.read()
        if standing is None or standing.stage in ("copying", "abandoning"):
            raise ConflictError(
                "No move to this destination has finished, so nothing was removed. Move first."
            )
        if route.source.handover().open_move() and not route.is_tied():
            route.source.handover().require_own_stores()
        require_source_unused(route)
        removed = remove_copy(parts, route, OF_THE_SOURCE, standing, discard_changes, progress)
        route.journal.reach("source removed")
        route.untie()
        return _report(parts, settings, route, removed, verified=True)


def abandon_move(
    parts: WiredParts,
    to: Destination,
    paths: Paths | None,
    discard_changes: bool,
    progress: Progress,
) -> MoveReport:
    settings = _settings_at(parts, to, paths)
    with opened(parts, settings, progress, may_write=True) as route:
        standing = route.journal.read()
        if standing is None and not route.is_tied():
            raise ConflictError(
                "No move to this destination has begun, so nothing was done. If its copy is gone "
                "for good, run `casegraph move --release`."
            )
        if standing and standing.stage in ("removing the source", "source removed"):
            raise ConflictError(
                "The source's removal has begun, so this move cannot be abandoned. Finish it with "
                "--remove-source, and then move back."
            )
        there = route.destination.handover().open_move()
        if there and there.side == "source":
            route.destination.handover().require_own_stores()
        # A move that was killed before its first batch has put nothing there.
        standing = standing or Standing(route="", stage="copying", digest="0")
        back = route.turned_round()
        if needs_switching_back(route):
            _switch_back(parts, back, standing, discard_changes, progress)
        removed = remove_copy(parts, back, OF_THE_DESTINATION, standing, discard_changes, progress)
        route.untie()
        route.journal.discard()
        report = _report(parts, settings, route, removed, verified=True)
        return report.model_copy(update={"settings": {}})


def release_move(parts: WiredParts, paths: Paths | None) -> None:
    from casegraph.facade.transfer_sides import Side

    _require_local(paths)
    with closing(Side(parts.settings)) as side:
        repeat_missed_erasures(parts, side)
        has_adopted = adopt_stores(side)
        if side.handover().open_move():
            side.handover().close()
        elif not has_adopted:
            raise NotFoundError("No move holds this tenant's stores, so nothing was done.")


def _switch_back(
    parts: WiredParts, back: Route, standing: Standing, discard_changes: bool, progress: Progress
) -> None:
    """It checks twice: a refusal must not interrupt the destination, nor a last write be lost."""
    try:
        back.destination.check_cold_files()
    except ColdFileError as error:
        raise ColdFileError(
            "The source lacks a sound copy of a cold file that the tenant now has, so nothing was "
            "done. To return to it, end this move with --remove-source, and then move back."
        ) from error
    checked_removal(parts, back, OF_THE_DESTINATION, standing, discard_changes, progress)
    with switching(back):
        checked_removal(parts, back, OF_THE_DESTINATION, standing, discard_changes, progress)
        if standing.stage == "verified":
            repeat_erasures(parts, back, standing.erasures)


def _finished_erasures(route: Route) -> list[str]:
    return [each.id for each in read_receipts(route.source.entries()) if each.finished]


def _require_local(paths: Paths | None) -> None:
    if paths is None:
        raise InvalidInputError("Only Python and the command line move a tenant.")


def _settings_at(parts: WiredParts, to: Destination, paths: Paths | None) -> Settings:
    _require_local(paths)
    return destination_settings(parts.settings, to)


def _refuse_to_spread_a_clearing(route: Route) -> None:
    """Whoever erases the whole source after a move most likely means only the old copy."""
    standing = route.journal.read()
    if standing is None or standing.stage != "verified":
        return
    known = route.destination.entries()
    receipts = read_receipts(route.source.entries())
    if any(each.kind == "tenant" and each.key not in known for each in receipts):
        raise ConflictError(
            "The whole source was erased after it was moved, so nothing was done. "
            "To erase the destination too, run `casegraph erase --all` there."
        )


def _report(
    parts: WiredParts, settings: Settings, route: Route, moved: list[MovedPart], *, verified: bool
) -> MoveReport:
    return MoveReport(
        tenant=settings.tenant,
        verified=verified,
        parts=tuple(moved),
        shared=tuple(IN_WORDS[store] for store in route.shared),
        settings=changed_settings(parts.settings, settings),
    )
