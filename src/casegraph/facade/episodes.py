"""Stored episodes: finding them, and moving them in and out in bulk.

A read first lands the tasks that have been left idle, so that it shows their steps.
"""

from collections.abc import Iterator
from typing import Any

from casegraph.cold_storage.upkeep import warm
from casegraph.facade.handles import EpisodeHandle
from casegraph.facade.parts import WiredParts
from casegraph.facade.telemetry import with_raw_windows
from casegraph.facts.queue import queued_tenants
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.exchange import export_lines
from casegraph.graph_model.models import Episode
from casegraph.index import browsing
from casegraph.index.browsing import Listing, Page
from casegraph.recording.importer import ImportReport, Progress
from casegraph.stores.store import Wanted
from casegraph.telemetry.sources import Paths


def handle(parts: WiredParts, id: str, paths: Paths | None = None) -> EpisodeHandle:
    parts.tasks.land_idle()
    return parts.episode_handle(parts.recorder.existing_id(id), paths)


def get(parts: WiredParts, id: str) -> Episode:
    parts.tasks.land_idle()
    episode = parts.recorder.get(id)
    parts.references.add([episode.id])
    return episode


def page(parts: WiredParts, listing: Listing) -> Page:
    parts.tasks.land_idle()
    return browsing.page(parts.index.view(listing.scene), listing)


def export(parts: WiredParts, scene: str | None) -> Iterator[dict[str, Any]]:
    parts.tasks.land_idle()
    view = parts.index.existing(scene)
    lines = export_lines(browsing.everything(view), read_curation(view.entries))
    return with_raw_windows(parts, lines)


def curation(parts: WiredParts) -> Curation:
    snapshot = parts.store.read(parts.settings.tenant, Wanted(entries=[CURATION_KEY]))
    return read_curation(snapshot.entries)


def tenants(parts: WiredParts) -> list[str]:
    names = {*parts.store.tenants(), *queued_tenants(parts.settings)}
    if parts.sql.in_use:
        names.update(parts.sql.facts.tenants())
    return sorted(names)


def index_imported(parts: WiredParts, report: ImportReport, cold: bool, progress: Progress) -> None:
    """An import indexes what it wrote, so that the next question does not have to."""
    parts.index.save_after_writing(report.added + report.updated)
    if cold:
        warm(parts.mover, sorted(parts.cold.current().scenes), progress)
