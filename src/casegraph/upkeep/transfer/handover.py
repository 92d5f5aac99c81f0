"""The note in a hot store that its tenant has moved away, and has taken the cold folder along.

To the emptied store every window in that folder looks like an orphan. Without the note, one job
left running with the old settings would sweep away all of the tenant's raw telemetry.
"""

from casegraph.cold_storage.folder import Folder
from casegraph.cold_storage.windows import windows_folder
from casegraph.stores.store import EpisodeStore
from casegraph.upkeep.transfer.holding import hash_of

_HANDOVERS = "\x1fhandovers"
"""No tenant can have this name, so the note is neither moved nor removed. It is only a hash."""


class Handover:
    def __init__(self, hot: EpisodeStore, tenant: str, folder: Folder) -> None:
        self._hot = hot
        self._key = hash_of(folder.locate(windows_folder(tenant)))

    def stands(self) -> bool:
        return bool(self._hot.notes(_HANDOVERS, self._key))

    def record(self) -> None:
        self._hot.put_note(_HANDOVERS, self._key, "{}")

    def withdraw(self) -> None:
        self._hot.drop_notes(_HANDOVERS, [self._key])
