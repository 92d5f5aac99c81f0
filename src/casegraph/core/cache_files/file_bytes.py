"""A cache file's bytes, held without a file handle and within the process's budget of memory."""

import os
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

ALIGNMENT = 64
"""BLAS rounds by how an array lies in memory, so a copy is aligned as a mapping is."""
LARGE_FILE = 16 << 20
"""Up to this size, copying and checking a file is quicker than importing Arrow to map it."""
_SMALL_FILE = 4 << 20
"""One of many that a process keeps for long is mapped from this size on."""
MOST_COPIED = 256 << 20
"""Past this total in one process, files are mapped, and the system can take their pages back."""

_copied: dict[int, int] = {}
"""The size of each copy that is still in use."""


class Identity(NamedTuple):
    """It changes with any write to the file, even one that puts the time of modification back."""

    inode: int
    size: int
    modified: int
    changed: int


def identity_of(path: Path) -> Identity | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return Identity(found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def should_map(path: Path, size: int, *, eagerly: bool = False) -> bool:
    is_large = size > (_SMALL_FILE if eagerly else LARGE_FILE)
    over_budget = sum(_copied.copy().values()) + size > MOST_COPIED
    return (is_large or over_budget) and _can_delete_files_in_use(path.parent)


def copied(path: Path) -> Bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        space = np.zeros(size + ALIGNMENT, np.uint8)
        start = -space.ctypes.data % ALIGNMENT
        data = space[start : start + size]
        file.readinto(data.data)
    _copied[id(space)] = size
    weakref.finalize(space, _copied.pop, id(space))
    data.flags.writeable = False
    return data


def mapped(path: Path) -> Bytes:
    """Arrow's mapping outlives its handle, whereas Python's own keeps one open."""
    import pyarrow

    with pyarrow.memory_map(str(path)) as file:
        data = np.frombuffer(file.read_buffer(), np.uint8)
    data.flags.writeable = False
    return data


def _can_delete_files_in_use(folder: Path) -> bool:
    """Windows and its shares cannot, so there one process's mapping would block every erasure."""
    try:
        handle, name = tempfile.mkstemp(suffix=".draft", dir=folder)
    except OSError:
        return os.name == "posix"
    probe = Path(name)
    try:
        probe.unlink(missing_ok=True)
    except OSError:
        return False
    else:
        return True
    finally:
        os.close(handle)
        with suppress(OSError):
            probe.unlink(missing_ok=True)
