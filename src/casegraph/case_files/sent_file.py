"""A file whose contents were sent, such as an upload. It is read from memory, never from a disk."""

import io
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Literal


@dataclass(frozen=True)
class SentFile:
    """It offers as much of `Path` as the readers use. Its name only tells its format and its id."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def exists(self) -> bool:
        return True

    def is_file(self) -> bool:
        return True

    def is_dir(self) -> bool:
        return False

    def open(self, mode: Literal["rb"]) -> IO[bytes]:
        return io.BytesIO(self.content)


File = Path | SentFile


def is_standard_input(file: File) -> bool:
    return file == Path("-")
