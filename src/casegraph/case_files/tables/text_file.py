"""A text file or a pipe, as lines of bounded length that can be read more than once."""

import io
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from casegraph.case_files.sent_file import File, is_standard_input
from casegraph.core.scratch import writing_scratch
from casegraph.errors import InvalidInputError

MAX_LINE = 64 * 2**20
"""By judgement: far above any real row, and a file with no line ends cannot fill the memory."""
_BYTES_SHOWN_BEFORE = 20
_BYTES_SHOWN_AFTER = 10
TOO_LONG = "is longer than the limit of 64 MB a line."
_ASK_FOR_ENCODING = (
    "Save it as UTF-8, or pass --encoding with the encoding that it was saved in. On Windows that "
    "depends on the language: gb18030 for Chinese, big5 for traditional Chinese, cp932 for "
    "Japanese, cp949 for Korean, cp1251 for Cyrillic, cp1250 for central and cp1252 for western "
    "European languages. PowerShell and Excel's Unicode Text save utf-16. A wrong one garbles the "
    "text, so check it with `casegraph import --dry-run`."
)


class _Pass(io.RawIOBase):
    """Keeps its own position in a shared file, so that a pass may start while another goes on."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class TextFile:
    """A pipe is first copied to a nameless temporary file."""

    def __init__(self, path: File, encoding: str | None) -> None:
        self._path = path
        self._encoding = encoding
        self._copy: IO[bytes] | None = None
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise InvalidInputError(
                f"--encoding {encoding!r} is not known. Try cp1252, utf-16 or gb18030."
            ) from error
        if is_standard_input(path):
            self._copy = self._copy_of(sys.stdin.buffer)
        elif not path.is_file():
            with path.open("rb") as pipe:
                self._copy = self._copy_of(pipe)

    def lines(self) -> Iterator[str | None]:
        """Each physical line with its line end, or None in place of one that is too long."""
        encoding = self._encoding or "utf-8-sig"
        with io.TextIOWrapper(self._open(), encoding=encoding, newline="") as text:
            try:
                for line in iter(partial(text.readline, MAX_LINE + 1), ""):
                    if len(line) <= MAX_LINE:
                        # Files that were joined end to end have a byte-order mark at each seam.
                        yield line.removeprefix("\ufeff")
                        continue
                    part = line
                    while part and not part.endswith(("\n", "\r")):
                        part = text.readline(MAX_LINE)
                    yield None
            except UnicodeError as error:
                expected = self._encoding or "UTF-8"
                raise InvalidInputError(
                    f"this is not {expected} text{_whereabouts(error)}. {_ASK_FOR_ENCODING}"
                ) from error

    def first_line(self) -> str:
        """The first line that is not blank, trimmed."""
        return next((line.strip() for line in self.lines() if line and line.strip()), "")

    def _open(self) -> IO[bytes]:
        return self._path.open("rb") if self._copy is None else io.BufferedReader(_Pass(self._copy))

    def _copy_of(self, pipe: IO[bytes]) -> IO[bytes]:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with writing_scratch():
            shutil.copyfileobj(pipe, copy)
            copy.flush()
        return copy


def _whereabouts(error: UnicodeError) -> str:
    """The bytes around the fault, by which a user can find it."""
    if not isinstance(error, UnicodeDecodeError):
        return ""
    start = max(error.start - _BYTES_SHOWN_BEFORE, 0)
    around = error.object[start : error.end + _BYTES_SHOWN_AFTER]
    return f" (near {repr(around).removeprefix('b')})"
