"""Reads the exception in a stack trace, and the frame in which it was raised."""

import re
from functools import lru_cache
from typing import NamedTuple

from casegraph.telemetry.logs.joining import LOGGER

HAS_TRACE = r'\n(?:\S+ )?\s*(?:at \S|File ")|\ngoroutine \d'
"""An RE2 pattern that every stack trace holds."""

_LONGEST_NAME = 80
_PYTHON_FRAME = re.compile(r'File "(?P<path>[^"\n]{1,300})", line \d+, in (?P<function>\S{1,80})')
_PYTHON_ERROR = re.compile(rf"^{LOGGER}(?:\w+\.)*(?P<name>[A-Z]\w+)(?::|$)", re.MULTILINE)
_JAVA_FRAME = re.compile(
    r"^[ \t]*at (?:async |new )?(?:[\w.@]+/+)?(?P<name>[\w$.<>]+)", re.MULTILINE
)
_JAVA_ERROR = re.compile(r"(?<![\w$])(?=[A-Z])[\w$]{0,80}(?:Exception|Error|Throwable)\b")
_GO_FRAME = re.compile(r"^(?!panic\(|runtime[./])(?P<name>\S{1,300})\([^()\n]*\)\n\s", re.MULTILINE)
_GENERATED = re.compile(r"\$\$[\w$]*|\$\d+|\d{2,}|(?<=func)\d+")
"""Parts of a name that a compiler or a proxy numbers anew each time."""
_PATHS_REMEMBERED = 4096
_PATH_PARTS = 3
"""As in `shop/cart/views`: enough to tell the package, and too few to hold the machine's part."""
_INSTALLED_UNDER = re.compile(r".*(?:-packages|/python[\d.]+)/")


class Raised(NamedTuple):
    name: str
    frames: tuple[str, ...]
    """The deepest first."""


def raised_in(message: str) -> Raised | None:
    raised = _python(message) or _go(message) or _java(message)
    if raised is None:
        return None
    frames = (_GENERATED.sub("", frame)[-_LONGEST_NAME:] for frame in raised.frames)
    return Raised(raised.name[:_LONGEST_NAME], tuple(dict.fromkeys(frames)))


def _python(message: str) -> Raised | None:
    """Of chained exceptions the first is the cause."""
    first = re.split("During handling of|The above exception", message, maxsplit=1)[0]
    frames = list(_PYTHON_FRAME.finditer(first))
    if not frames:
        return None
    error = _PYTHON_ERROR.search(first, frames[-1].end())
    names = (f"{_module(frame['path'])}.{frame['function']}" for frame in reversed(frames))
    return Raised(error["name"] if error else "an exception", tuple(names))


@lru_cache(maxsize=_PATHS_REMEMBERED)
def _module(path: str) -> str:
    parts = _INSTALLED_UNDER.sub("", path.replace("\\", "/")).removesuffix(".py").split("/")
    return ".".join(filter(None, parts if "-packages" in path else parts[-_PATH_PARTS:]))


def _java(message: str) -> Raised | None:
    """Also JavaScript and .NET. Of chained exceptions the last is the cause."""
    last = message.rpartition("Caused by: ")[-1]
    frames = list(_JAVA_FRAME.finditer(last))
    if not frames:
        return None
    errors = _JAVA_ERROR.findall(last[: frames[0].start()].rstrip().rpartition("\n")[-1])
    errors = errors or _JAVA_ERROR.findall(last)
    return Raised(errors[0] if errors else "an exception", tuple(each["name"] for each in frames))


def _go(message: str) -> Raised | None:
    """The first goroutine is the one that panicked."""
    stacks = message.split("\ngoroutine ", maxsplit=2)
    frames = _GO_FRAME.findall(stacks[1]) if len(stacks) > 1 else []
    return Raised("panic", tuple(name.rpartition("/")[-1] for name in frames)) if frames else None
