"""Saves nested dataclasses of arrays and plain values in one file, with no pickle."""

import dataclasses
import json
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def save(path: Path, value: Any) -> None:
    """The file appears whole or not at all."""
    arrays: dict[str, Any] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := f"a{len(arrays)}"] = item
            return {"array": name}
        if dataclasses.is_dataclass(item):
            fields = {field.name: encode(getattr(item, field.name)) for field in dataclasses.fields(item) if field.init}
            return {"class": [type(item).__module__, type(item).__name__], "fields": fields}
        if isinstance(item, dict):
            return {"pairs": [[key, encode(each)] for key, each in item.items()]}
        return [encode(each) for each in item] if isinstance(item, list | tuple) else item

    layout = np.frombuffer(json.dumps(encode(value)).encode(), np.uint8)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        np.savez(draft := Path(folder, "draft.npz"), layout=layout, **arrays)
        draft.replace(path)


def load(path: Path) -> Any:
    """Lists and tuples both come back as tuples. The zip's checksums catch a damaged file."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:

        def decode(item: Any) -> Any:
            if isinstance(item, list):
                return tuple(map(decode, item))
            if not isinstance(item, dict):
                return item
            if "array" in item:
                return arrays[item["array"]]
            if "pairs" in item:
                return {key: decode(each) for key, each in item["pairs"]}
            module, name = item["class"]
            kind = getattr(import_module(module), name) if module.startswith("casegraph.") else None
            if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
                raise ValueError(f"{path} names {module}.{name}, which is not one of casegraph's models")
            return kind(**{field: decode(each) for field, each in item["fields"].items()})

        return decode(json.loads(arrays["layout"].tobytes()))
