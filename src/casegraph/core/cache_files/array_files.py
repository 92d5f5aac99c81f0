"""Cache files: nested dataclasses of arrays in one checksummed file. There is no pickle.

A file holds its arrays, their layout, the keys of the episodes that it came from, a label and a
footer. The keys and the label can be read alone, so an erasure need not understand the rest.
"""

import json
import os
import struct
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casegraph.core.cache_files import file_bytes
from casegraph.core.cache_files.array_layout import Classes, classes_within, layout_of, value_of
from casegraph.core.cache_files.file_bytes import ALIGNMENT, Bytes, Identity, identity_of
from casegraph.core.postings import Longs

T = TypeVar("T")

DAMAGED = (OSError, ValueError)
"""What reading raises for a file that is missing, damaged or of another format."""
DRAFT = ".draft"
"""The suffix of a file that is not yet whole."""
CHECKED = ".checked"
"""The suffix of the note that says which identity a large file had when it passed its checksum."""
_CHECKED_AT_A_TIME = 1 << 20
"""Bytes. They stay in the processor's cache between being read and being summed."""
_MAGIC = b"casegraph arrays "
_VERSION = b"3"
_FOOTER = struct.Struct(f"<QQIII{len(_MAGIC)}sc")


class OtherFormatError(ValueError):
    """Another version of casegraph made the file."""


@dataclass(frozen=True)
class Format(Generic[T]):
    """What a kind of file holds. Raise `number` whenever the meaning of a field changes."""

    number: int
    root: type[T]
    others: tuple[type, ...] = ()
    """Dataclasses that it holds, but that no field's annotation names."""

    @property
    def classes(self) -> Classes:
        roots: list[type] = [self.root, *self.others]
        return classes_within(*roots)


@dataclass(frozen=True)
class Origin:
    """A file is deleted when one of these episodes is erased, or one of these cold files goes."""

    episodes: ArrayLike = ()
    """The `id_key` of every episode that anything in the file was derived from."""
    cold_files: Sequence[str] = ()


@dataclass(frozen=True)
class Opened(Generic[T]):
    """A file's value. A mapped one follows later damage to its file, so ask before each use."""

    value: T
    size: int = 0
    mapping: tuple[Path, Identity] | None = None

    def is_intact(self) -> bool:
        """A file that has gone may have been damaged first, so it is not vouched for."""
        if self.mapping is None:
            return True
        path, checked = self.mapping
        return identity_of(path) == checked

    def was_overwritten(self) -> bool:
        """For a reader that is under way, whose file may rightly be deleted meanwhile."""
        if self.mapping is None:
            return False
        path, checked = self.mapping
        now = identity_of(path)
        if now is None or now.inode != checked.inode:
            return False
        return (now.size, now.modified) != (checked.size, checked.modified)


class _Footer(NamedTuple):
    episodes_start: int
    label_start: int
    body_sum: int
    """Of the arrays and their layout."""
    episodes_sum: int
    label_sum: int
    magic: bytes = _MAGIC
    version: bytes = _VERSION


def save(path: Path, value: T, format: Format[T], origin: Origin) -> None:
    with _drafting(path) as file:
        _write(file, path.name, value, format, origin)


def save_bytes(path: Path, content: bytes) -> None:
    """For a copy of a file that was saved elsewhere under the same name."""
    with _drafting(path) as file:
        file.write(content)


@contextmanager
def _drafting(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all. It is closed first, as Windows renames no open file."""
    make_folder(path.parent)
    draft = path.with_name(uuid.uuid4().hex + DRAFT)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(path: Path, format: Format[T], *, mapped: bool = False) -> Opened[T]:
    """No byte is used before it has passed its checksum. `mapped` maps all but the smallest."""
    identity = identity_of(path)
    if identity and file_bytes.should_map(path, identity.size, eagerly=mapped):
        data, mapping = file_bytes.mapped(path), (path, identity)
    else:
        data, mapping = file_bytes.copied(path), None
    footer = _footer(path, data[-_FOOTER.size :].tobytes())
    label = _label(path, footer, data[footer.label_start : -_FOOTER.size].tobytes())
    if label["format"] != format.number:
        raise OtherFormatError(f"{path} has format {label['format']}")
    if mapping and len(data) > file_bytes.LARGE_FILE:
        _check_once(path, data, footer, identity)
    else:
        _check_body(path, data, footer)
    layout = json.loads(data[label["layout_start"] : footer.episodes_start].tobytes())
    return Opened(value_of(layout, format.classes, data), len(data), mapping)


def check(path: Path) -> None:
    """Hold every byte against its checksum, whatever was checked before."""
    with path.open("rb") as file:
        footer = _read_footer(path, file)
        file.seek(0)
        body_sum = 0
        for start in range(0, footer.episodes_start, _CHECKED_AT_A_TIME):
            piece = file.read(min(_CHECKED_AT_A_TIME, footer.episodes_start - start))
            body_sum = zlib.crc32(piece, body_sum)
    _require(path, body_sum == footer.body_sum)
    episodes_of(path)
    cold_files_of(path)


def episodes_of(path: Path) -> Longs:
    with path.open("rb") as file:
        footer = _read_footer(path, file)
        file.seek(footer.episodes_start)
        packed = file.read(footer.label_start - footer.episodes_start)
    _require(path, zlib.crc32(packed) == footer.episodes_sum)
    return np.frombuffer(packed, "<i8")


def cold_files_of(path: Path) -> list[str]:
    with path.open("rb") as file:
        footer = _read_footer(path, file)
        file.seek(footer.label_start)
        return list(_label(path, footer, file.read()[: -_FOOTER.size])["cold_files"])


def remove(path: Path) -> bool:
    """Whether it has gone. Windows refuses while another process is reading it."""
    try:
        path.unlink(missing_ok=True)
        _note_of(path).unlink(missing_ok=True)
    except OSError:
        return False
    return True


def make_folder(folder: Path) -> None:
    """With every new folder on the way private to its owner."""
    for each in reversed([folder, *folder.parents]):
        if not each.exists():
            each.mkdir(mode=0o700, exist_ok=True)


def _write(file: BinaryIO, name: str, value: T, format: Format[T], origin: Origin) -> None:
    body_sum = 0

    def append(data: bytes | memoryview) -> int:
        nonlocal body_sum
        start = file.tell()
        file.write(data)
        body_sum = zlib.crc32(data, body_sum)
        return start

    written: dict[tuple[int, bytes], list[tuple[Bytes, int]]] = defaultdict(list)

    def append_array(array: NDArray[Any]) -> int:
        """Equal arrays share their bytes. Many columns of plain episodes are equal."""
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        alike = written[len(content), content[-ALIGNMENT:].tobytes()]
        for earlier, start in alike:
            if np.array_equal(earlier, content):
                return start
        append(bytes(-file.tell() % ALIGNMENT))
        start = append(content.data)
        alike.append((content, start))
        return start

    layout_start = append(json.dumps(layout_of(value, format.classes, append_array)).encode())
    episodes = np.asarray(origin.episodes, "<i8").tobytes()
    fields = {
        "name": name,
        "format": format.number,
        "layout_start": layout_start,
        "cold_files": list(origin.cold_files),
    }
    label = json.dumps(fields).encode()
    footer = _Footer(
        episodes_start=file.tell(),
        label_start=file.tell() + len(episodes),
        body_sum=body_sum,
        episodes_sum=zlib.crc32(episodes),
        label_sum=zlib.crc32(label),
    )
    file.write(episodes + label + _FOOTER.pack(*footer))


def _read_footer(path: Path, file: BinaryIO) -> _Footer:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _FOOTER.size, 0))
    footer = _footer(path, file.read())
    _require(path, footer.episodes_start <= footer.label_start <= size)
    return footer


def _footer(path: Path, packed: bytes) -> _Footer:
    _require(path, len(packed) == _FOOTER.size)
    footer = _Footer._make(_FOOTER.unpack(packed))
    _require(path, footer.magic == _MAGIC and footer.version.isdigit())
    if footer.version != _VERSION:
        raise OtherFormatError(f"{path} has another version's layout")
    return footer


def _label(path: Path, footer: _Footer, packed: bytes) -> dict[str, Any]:
    _require(path, zlib.crc32(packed) == footer.label_sum)
    label: dict[str, Any] = json.loads(packed)
    # A sound file under another's name would answer for the wrong data.
    _require(path, label["name"] == path.name)
    return label


def _check_body(path: Path, data: Bytes, footer: _Footer) -> None:
    _require(path, zlib.crc32(data[: footer.episodes_start].data) == footer.body_sum)


def _check_once(path: Path, data: Bytes, footer: _Footer, identity: Identity | None) -> None:
    """Reading a large cache would slow every start, so a pass holds until the file changes."""
    passed = f"{identity} {footer}".encode()
    with suppress(OSError):
        if _note_of(path).read_bytes() == passed:
            return
    _check_body(path, data, footer)
    with suppress(OSError):
        _note_of(path).write_bytes(passed)


def _note_of(path: Path) -> Path:
    return path.with_name(path.name + CHECKED)


def _require(path: Path, is_sound: bool) -> None:
    if not is_sound:
        raise ValueError(f"{path} is damaged")
