"""How large a run the disk can hold."""

import shutil
from pathlib import Path

from speed.job import size_of

BYTES_AN_EPISODE = 1_800
"""Parquet and cache together, with a little to spare. Once there are some, they are measured."""
CHUNK = 500_000
"""Cases in one file and one import. An interrupted run starts again from the last whole chunk."""
_SCRATCH_BYTES_A_CASE = 5_500
"""Of the chunk at hand: its file, and the import's own temporary copy."""
_SPARE_BYTES = 2_000_000_000
"""For Neo4j's store and logs, and so as not to fill the disk."""


class NoRoomError(Exception):
    pass


def largest_size(room: float, bytes_an_episode: float) -> int:
    room = max(room - _SPARE_BYTES, 0)
    in_one_chunk = room // (bytes_an_episode + _SCRATCH_BYTES_A_CASE)
    in_several = (room - CHUNK * _SCRATCH_BYTES_A_CASE) // bytes_an_episode
    return int(max(in_one_chunk, in_several))


def require_room(folder: Path, size: int, bytes_an_episode: float = BYTES_AN_EPISODE) -> None:
    """What the run has already written counts as room."""
    room = shutil.disk_usage(folder).free + size_of(folder / "stores")
    largest = largest_size(room, bytes_an_episode)
    if size > largest:
        raise NoRoomError(
            f"{size:,} episodes of {bytes_an_episode:,.0f} bytes do not fit in the "
            f"{room / 1e9:.1f} GB that {folder} has. The largest size that fits is {largest:,}."
        )
