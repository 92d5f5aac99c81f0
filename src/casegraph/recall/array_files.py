"""Saves nested dataclasses of arrays and plain values in one file that can be memory-mapped. There is no pickle."""

import dataclasses
import json
import mmap
import os
import struct
import tempfile
import zlib
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

DAMAGED = (OSError, ValueError)
"""What `load` raises for a file that is missing, damaged or of another format."""
_MAGIC = b"casegraph arrays 1"
_FOOTER = struct.Struct(f"<QII{len(_MAGIC)}s")
_CHECKED_UP_TO = 1 << 26
"""A larger file's arrays are not checksummed when it is opened, as that would read them all."""


def save(path: Path, value: Any) -> None:
    """The file appears whole or not at all."""
    make_folder(path.parent)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, Path(folder, "draft").open("wb") as file:
        checksum = 0

        def encode(item: Any) -> Any:
            nonlocal checksum
            if isinstance(item, np.ndarray):
                padding, data = bytes(-file.tell() % 64), np.ascontiguousarray(item).reshape(-1).view(np.uint8).data
                checksum = zlib.crc32(data, zlib.crc32(padding, checksum))
                start = file.tell() + file.write(padding)
                file.write(data)
                return {"array": [start, item.dtype.str, item.shape]}
            if dataclasses.is_dataclass(item):
                fields = {each.name: encode(getattr(item, each.name)) for each in dataclasses.fields(item)}
                return {"class": [type(item).__module__, type(item).__name__], "fields": fields}
            if isinstance(item, dict):
                return {"pairs": [[key, encode(each)] for key, each in item.items()]}
            return [encode(each) for each in item] if isinstance(item, list | tuple) else item

        layout = json.dumps(encode(value)).encode()
        file.write(layout + _FOOTER.pack(file.tell(), checksum, zlib.crc32(layout), _MAGIC))
        file.flush()
        os.fsync(file.fileno())
        Path(file.name).replace(path)


def make_folder(folder: Path) -> None:
    """With every new folder on the way private to its owner."""
    for each in reversed([folder, *folder.parents]):
        if not each.exists():
            each.mkdir(mode=0o700, exist_ok=True)


def load(path: Path) -> Any:
    """Arrays come back read-only and mapped, and lists as tuples."""
    with path.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    end, arrays_sum, layout_sum, magic = _FOOTER.unpack(bytes(data[-_FOOTER.size :]).rjust(_FOOTER.size))
    layout = bytes(data[end : -_FOOTER.size])
    if (
        magic != _MAGIC
        or zlib.crc32(layout) != layout_sum
        or (end <= _CHECKED_UP_TO and zlib.crc32(data[:end]) != arrays_sum)
    ):
        raise ValueError(f"{path} is damaged")

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(decode, item))
        if not isinstance(item, dict):
            return item
        if "array" in item:
            start, kind, shape = item["array"]
            return np.frombuffer(data, kind, int(np.prod(shape)), start).reshape(shape)
        if "pairs" in item:
            return {key: decode(each) for key, each in item["pairs"]}
        return _model(*item["class"])(**{field: decode(each) for field, each in item["fields"].items()})

    return decode(json.loads(layout))


@cache
def source_stamp(*patterns: str) -> str:
    """A format stamp for cached files: it changes with the code that writes and reads them."""
    package = Path(__file__).parents[1]
    sources = sorted(source for pattern in patterns for source in package.glob(pattern))
    return f"{zlib.crc32(b''.join(source.read_bytes() for source in sources)):08x}"


def _model(module: str, name: str) -> Any:
    kind = getattr(import_module(module), name, None) if module.startswith("casegraph.") else None
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise ValueError(f"{module}.{name} is not one of casegraph's models")
    return kind
