"""Where a caller's telemetry comes from. This is the one place that turns text into a path.

It is light to import, as every case is asked whether it has telemetry.
"""

import base64
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casegraph.errors import InvalidInputError

KINDS = ("series", "logs", "traces", "topology")

_LIKE_A_PATH = re.compile(r"[^\s{\[]+|(?:[.~]*/|[A-Za-z]:\\).*")
"""One word, or a line that starts at a folder."""
_LIKE_CONTENTS = re.compile(r"[{\[].*[}\]]$|.*?\d\d:\d\d:\d\d\S* ")
"""JSON, or a log line with its time."""
_LONGEST_PATH = 4096


@dataclass(frozen=True)
class Paths:
    """Leave to read files. Whoever holds none can only give contents."""

    folder: Path = Path()
    """Where a relative path starts."""


def split_telemetry(fields: Any) -> tuple[Any, dict[str, Any]]:
    """A caller's other fields, and the telemetry among them. Blank text and `[]` give none."""
    if not isinstance(fields, Mapping) or fields.keys().isdisjoint(KINDS):
        return fields, {}
    others = {name: value for name, value in fields.items() if name not in KINDS}
    return others, {kind: fields[kind] for kind in KINDS if _is_given(fields.get(kind))}


def source_of(given: Any, paths: Paths | None) -> Any:
    """What a reader takes, which is never a `str`, and a `Path` only with `paths`."""
    if isinstance(given, list | tuple):
        if _are_lines(given, paths):
            return "\n".join(line.rstrip("\n") for line in given).encode(errors="replace")
        return [source_of(each, paths) for each in given]
    if isinstance(given, Mapping) and given.keys() == {"base64"}:
        return decoded(given["base64"])
    if not isinstance(given, str | os.PathLike):
        return given
    if isinstance(given, str) and _is_contents(given, paths):
        return given.encode(errors="replace")
    if paths is None:
        raise InvalidInputError(
            "looks like a path, and only Python and the command line read files. Send the "
            'contents: as text, or as {"base64": "..."} if they are compressed or Parquet.'
        )
    return _file_at(paths.folder / os.path.expanduser(given))  # noqa: PTH111


def decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except (ValueError, TypeError):
        raise InvalidInputError("is not valid base64, on one line.") from None


def _is_contents(text: str, paths: Paths | None) -> bool:
    """A mistyped path must be an error, and never pass for a log of one line."""
    if "\n" in text or len(text) > _LONGEST_PATH:
        return True
    if paths is None:
        return not _LIKE_A_PATH.fullmatch(text)
    return bool(_LIKE_CONTENTS.match(text)) and not os.path.exists(paths.folder / text)  # noqa: PTH110


def _are_lines(items: Sequence[Any], paths: Paths | None) -> bool:
    """Whether a list is the lines of one file, and not several files."""
    if not all(isinstance(each, str) and "\n" not in each.rstrip("\n") for each in items):
        return False
    return any(_is_contents(each, paths) for each in items)


def _file_at(path: Path) -> Path:
    if os.path.isdir(path):  # noqa: PTH112
        raise InvalidInputError(f"{path} is a folder. Name the files in it.")
    if not os.path.exists(path):  # noqa: PTH110
        raise InvalidInputError(f"there is no file {str(path)[:500]}. Check the path.")
    return path


def _is_given(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip())
    if isinstance(value, list | tuple):
        return bool(value)
    return value is not None and not (isinstance(value, float) and math.isnan(value))
