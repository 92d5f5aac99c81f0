"""Nested dataclasses, arrays and plain values as a JSON layout that points into a run of bytes."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from casegraph.core.cache_files.file_bytes import Bytes

Classes = Mapping[str, type]


@cache
def classes_within(*roots: type) -> Classes:
    """These dataclasses and all that their fields name. A file can make no other object."""
    found: dict[str, type] = {}
    waiting: list[Any] = list(roots)
    while waiting:
        hint = waiting.pop()
        waiting += get_args(hint)
        if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
            continue
        if hint.__name__ not in found:
            found[hint.__name__] = hint
            waiting += get_type_hints(hint).values()
        elif found[hint.__name__] is not hint:
            raise TypeError(f"Two classes in one cache file are named {hint.__name__}.")
    return found


def layout_of(value: Any, classes: Classes, write: Callable[[NDArray[Any]], int]) -> Any:
    """`write` stores an array, and returns where it starts. An array of zeros is not stored."""

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            if item.size and not np.ascontiguousarray(item).reshape(-1).view(np.uint8).any():
                return {"zeros": [item.dtype.str, item.shape]}
            return {"array": [write(item), item.dtype.str, item.shape]}
        if dataclasses.is_dataclass(item):
            name = type(item).__name__
            if classes.get(name) is not type(item):
                raise TypeError(f"{name} is not among the classes of this cache file's format.")
            names = [field.name for field in dataclasses.fields(item)]
            return {"class": name, "fields": {each: encode(getattr(item, each)) for each in names}}
        if isinstance(item, dict):
            return {"pairs": [[key, encode(each)] for key, each in item.items()]}
        if isinstance(item, list | tuple):
            return [encode(each) for each in item]
        return item

    return encode(value)


def value_of(layout: Any, classes: Classes, data: Bytes) -> Any:
    """Arrays come back read-only and lists as tuples. A class that has changed is a ValueError."""

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(decode, item))
        if not isinstance(item, dict):
            return item
        if "array" in item:
            start, dtype, shape = item["array"]
            return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)
        if "zeros" in item:
            dtype, shape = item["zeros"]
            return _zeros(np.dtype(dtype), shape)
        if "pairs" in item:
            return {key: decode(each) for key, each in item["pairs"]}
        kind, fields = classes.get(item["class"]), item["fields"]
        if kind is None or fields.keys() != {field.name for field in dataclasses.fields(kind)}:
            raise ValueError(f"The class {item['class']} has changed since the file was saved.")
        return kind(**{name: decode(each) for name, each in fields.items()})

    return decode(layout)


def _zeros(dtype: np.dtype[Any], shape: Sequence[int]) -> NDArray[Any]:
    """They share their memory, as each of hundreds of segments has a dozen such columns."""
    count = math.prod(shape)
    shared = _zero_bytes(2 ** (count * dtype.itemsize).bit_length())
    return np.frombuffer(shared, dtype, count).reshape(shape)


@cache
def _zero_bytes(size: int) -> bytes:
    return bytes(size)
