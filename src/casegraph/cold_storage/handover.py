"""The notes by which a hot store knows that another one's episodes rely on its cold folder.

A move that leaves the folder where it is gives two hot stores one set of files. Each would take
the other's files for rubbish, so neither deletes any until one of the two copies is gone.

Whoever deletes chooses its files first, and then looks for a note. A move writes its notes before
it copies anything. So a file that is deleted was already given up in all that the move copies.
"""

from typing import Literal

from casegraph.cold_storage.folder import Folder
from casegraph.core.keys import key_of
from casegraph.core.validation import Model
from casegraph.errors import ConflictError, StoreUnavailableError
from casegraph.stores.store import EpisodeStore

_HANDOVERS = "\x1fhandovers"
"""No tenant can have this name, so the notes are neither moved nor removed. They hold no names."""
HOW_TO_END = (
    "End the move with the old settings: `casegraph move --to DESTINATION` with --remove-source "
    "or --abandon. If the other copy is gone for good, run `casegraph move --release` here."
)
_HAS_LEFT = "This tenant has moved to other stores, which now use its cold folder"


class FolderHeldError(StoreUnavailableError):
    """As with a store that is down, an erasure does all else, and is finished later."""


class OpenMove(Model):
    """A move whose two copies both exist, and share a store."""

    id: str
    """Random, and the same on both sides."""
    side: Literal["source", "destination"]
    shares_folder: bool


class Handover:
    def __init__(self, hot: EpisodeStore, tenant: str, folder: Folder) -> None:
        self._hot = hot
        self._move_key = f"move/{key_of('tenant', tenant):016x}"
        # With another folder, the tenant's name may be used here afresh.
        self._left_key = f"left/{key_of('folder', tenant, folder.locate('')):016x}"

    def open_move(self) -> OpenMove | None:
        body = self._hot.notes(_HANDOVERS, self._move_key).get(self._move_key)
        return OpenMove.model_validate_json(body) if body else None

    def open(self, move: OpenMove) -> None:
        self._hot.put_note(_HANDOVERS, self._move_key, move.model_dump_json())

    def close(self) -> None:
        self._hot.drop_notes(_HANDOVERS, [self._move_key])

    def leave(self) -> None:
        """From now on the folder is the other side's alone. It is noted before `close`."""
        self._hot.put_note(_HANDOVERS, self._left_key, "{}")

    def come_back(self) -> None:
        self._hot.drop_notes(_HANDOVERS, [self._left_key])

    def has_left(self) -> bool:
        return bool(self._hot.notes(_HANDOVERS, self._left_key))

    def is_folder_shared(self) -> bool:
        move = self.open_move()
        return move is not None and move.shares_folder

    def stands(self) -> bool:
        """Whether another hot store's episodes may rely on the folder."""
        return self.is_folder_shared() or self.has_left()

    def require_own_folder(self) -> None:
        if self.is_folder_shared():
            raise FolderHeldError(
                "Both sides of a move use this cold folder, so its files are kept until the move "
                f"ends. {HOW_TO_END}"
            )
        if self.has_left():
            raise FolderHeldError(f"{_HAS_LEFT}, so its files are kept. Use the new settings.")

    def require_own_stores(self) -> None:
        """Before anything that takes the whole tenant."""
        if self.open_move():
            raise ConflictError(
                "This tenant shares stores with the other side of a move, so nothing was done. "
                f"{HOW_TO_END}"
            )
        if self.has_left():
            raise ConflictError(f"{_HAS_LEFT}, so nothing was done. Use the new settings.")
