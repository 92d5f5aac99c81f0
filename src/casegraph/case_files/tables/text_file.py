"""A text file or a pipe, as lines of bounded length that can be read more than once."""

import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from casegraph.errors import InvalidInputError

MAX_LINE = 64 * 2**20
TOO_LONG = "is longer than the limit of 64 MB a line."


class TextFile:
    """A pipe is first copied to a nameless temporary file, whose passes must follow one another."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path = path
        self._encoding = encoding
        self._copy: IO[bytes] | None = None
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise InvalidInputError(f"--encoding {encoding!r} is not known. Try cp1252, utf-16 or gb18030.") from error
        if str(path) == "-":
            self._copy = self._copy_of(sys.stdin.buffer)
        elif not path.is_file():
            with path.open("rb") as pipe:
                self._copy = self._copy_of(pipe)

    def lines(self) -> Iterator[str | None]:
        """Each physical line with its line end, or None in place of one that is too long."""
        with io.TextIOWrapper(self._open(), encoding=self._encoding or "utf-8-sig", newline="") as text:
            try:
                while line := text.readline(MAX_LINE + 1):
                    if len(line) <= MAX_LINE:
                        # Files that were joined end to end have a byte-order mark at each seam.
                        yield line.removeprefix("\ufeff")
                        continue
                    while line and not line.endswith(("\n", "\r")):
                        line = text.readline(MAX_LINE)
                    yield None
            except UnicodeError as error:
                near = ""
                if isinstance(error, UnicodeDecodeError):
                    near = f" (near {repr(error.object[max(error.start - 20, 0) : error.end + 10])[1:]})"
                raise InvalidInputError(
                    f"this is not {self._encoding or 'UTF-8'} text{near}. Pass --encoding with the file's encoding, "
                    "such as cp1252 for CSV from Excel on Windows, or utf-16."
                ) from error

    def first_line(self) -> str:
        """The first line that is not blank, trimmed."""
        return next((line.strip() for line in self.lines() if line and line.strip()), "")

    def _open(self) -> IO[bytes]:
        if self._copy is None:
            return self._path.open("rb")
        os.lseek(self._copy.fileno(), 0, os.SEEK_SET)
        return os.fdopen(os.dup(self._copy.fileno()), "rb")

    def _copy_of(self, pipe: IO[bytes]) -> IO[bytes]:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        return copy
