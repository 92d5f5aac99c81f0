"""Deletes the cold files that no longer count, and then their entries in the manifest."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from casegraph.cold_storage import manifest
from casegraph.cold_storage.folder import reaching
from casegraph.cold_storage.handover import Handover
from casegraph.cold_storage.manifest import ColdFile, file_id_of, tenant_folder
from casegraph.cold_storage.mover import Mover
from casegraph.core.skew import is_from_the_future
from casegraph.recording.draft import Draft
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Wanted

_LONGEST_PAUSE = timedelta(days=1)
"""By judgement. A paused mover may still write a condemned file, which a sweep must then know."""


def sweep(mover: Mover, grace: timedelta) -> int:
    """Delete the files that were replaced or abandoned `grace` ago, and return their count."""
    if handover_of(mover).stands():
        return 0
    now = mover.clock()
    mover.condemn(
        lambda file: file.state in ("pending", "retired") and _has_waited(file, grace, now)
    )
    return delete_dead(mover)


def delete_dead(mover: Mover) -> int:
    """Delete the files that have been condemned, and return their count."""
    mover.tier.require_right_folder()
    folder = mover.tier.files.folder
    # The manifest is read first, so the listing has every dead file that is still there.
    dead = {id: file for id, file in mover.tier.current().files.items() if file.state == "dead"}
    paths = [path for path in mover.listing() if file_id_of(path) in dead]
    if paths:
        handover_of(mover).require_own_folder()
    for path in paths:
        with reaching(folder, path):
            folder.delete(path)
    _drop_empty_folders(mover)
    now = mover.clock()
    done = [file for file in dead.values() if file.final or _has_waited(file, _LONGEST_PAUSE, now)]
    for _ in in_batches([file.key for file in done], partial(_drop_entries, mover)):
        pass
    return len(paths)


def unknown_files(mover: Mover) -> list[str]:
    """The files in the tenant's folder that the manifest does not know. They are never deleted."""
    # A file is registered before it is written, so the manifest is read after the listing.
    paths = mover.listing()
    known = mover.tier.current().files
    unknown = {path for path in paths if file_id_of(path) not in known}
    if unknown:
        # Another sweep may have deleted a file, and its entry, between the two.
        unknown &= set(mover.listing())
    return [mover.tier.files.folder.locate(path) for path in sorted(unknown)]


def handover_of(mover: Mover) -> Handover:
    return Handover(mover.writer.store, mover.writer.tenant, mover.tier.files.folder)


def _has_waited(file: ColdFile, wait: timedelta, now: datetime) -> bool:
    return file.since + wait <= now or is_from_the_future(file.since, now)


def _drop_entries(mover: Mover, keys: Sequence[str]) -> None:
    def change(draft: Draft) -> None:
        draft.unset(*keys)
        manifest.record(draft)

    mover.writer.write(Wanted(entries=keys), change)


def _drop_empty_folders(mover: Mover) -> None:
    """A process that was killed can leave one, and its name would still tell of its scene."""
    folder = mover.tier.files.folder
    if folder.is_remote:
        return
    root = folder.locate(tenant_folder(mover.writer.tenant))
    for path, _, names in os.walk(root, topdown=False):
        if not names:
            with suppress(OSError):
                Path(path).rmdir()
