"""How templates word numbers, times and addresses."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from casegraph.core.addresses import path_step
from casegraph.core.wording import counted

_UNITS = (
    ("d", timedelta(days=1)),
    ("h", timedelta(hours=1)),
    ("min", timedelta(minutes=1)),
)


def link(path: str, /, *names: str, **query: object) -> str:
    """An address in the console. Each of `names` is one step of the path, whatever it holds."""
    steps = "".join("/" + path_step(name) for name in names)
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return path + steps + (f"?{urlencode(given, doseq=True)}" if given else "")


def is_web_address(text: str | None) -> bool:
    """Only these may become links, as any other scheme could run a script or open a program."""
    return text is not None and text.lower().startswith(("http://", "https://"))


def percent(share: float) -> str:
    return f"{share:.0%}"


def number(count: float) -> str:
    return f"{count:,}"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def duration(span: timedelta) -> str:
    for unit, length in _UNITS:
        if span >= length:
            return f"{span // length:,} {unit}"
    return f"{max(span.total_seconds(), 0):.0f} s"


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (is_web_address, percent, number, counted, moment, duration)
}
