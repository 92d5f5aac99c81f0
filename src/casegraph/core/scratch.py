"""The system's temporary folder, which can fill up like any other."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from casegraph.errors import StoreError


def unwritable_scratch(error: Exception) -> StoreError:
    """Says where the trouble is, as the user has named no such folder."""
    return StoreError(
        f"A temporary file cannot be written: {error}. "
        "Make room in the temporary folder, or set TMPDIR to another."
    )


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable_scratch(error) from error


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """It has no name. Write and flush it within `writing_scratch`."""
    with writing_scratch():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        # Closing tries a failed write again, and its error would hide the first.
        with suppress(OSError):
            file.close()
