"""What recall, rules and learning see of a log: tags that are the same in every incident."""

from collections.abc import Iterable

import numpy as np

from casegraph.core.values import Conditions
from casegraph.telemetry.logs.changes import Change, Trait
from casegraph.telemetry.logs.events import Kind
from casegraph.telemetry.logs.rates import Counts

_MOST_TAGS = 50
_MOST_ROUTINE_TAGS = 150
"""By judgement: all the tags together stay under 600. The earliest are kept."""
_ROUTINE_CHARACTERS = 60
"""The start of a routine line says which step ran, and the rest is mostly data."""
_DEEP_FRAMES = 3
"""The deepest frame is often a library's, and the fault a frame or two above."""
_PACKAGE_DEPTHS = (2, 3)
"""As in `shop/cart` and `com/shop/cart`. Faults recur in a package more than in a function."""


def conditions_of(kinds: list[Kind], counts: Counts, clear: list[Change]) -> Conditions:
    """They tell of what is unusual, or of everything where the window shows nothing normal."""
    unusual = _unusual(kinds, counts, clear)
    errors = [kind for kind in unusual if kind.level == "error"]
    raised = [kind.raised for kind in unusual if kind.raised]
    tags = {
        "logs.errors_in": (kind.component for kind in errors),
        "logs.errors": (kind.template for kind in errors),
        "logs.warnings": (kind.template for kind in unusual if kind.level == "warning"),
        "logs.exceptions": (each.name for each in raised),
        "logs.raised_in": (each.frames[0] for each in raised),
        "logs.raised_under": (
            _package(frame, depth)
            for each in raised
            for frame in each.frames[:_DEEP_FRAMES]
            for depth in _PACKAGE_DEPTHS
        ),
        "logs.called_through": (
            _package(frame, min(_PACKAGE_DEPTHS)) for each in raised for frame in each.frames
        ),
        "logs.stopped": (each.kind.template for each in clear if each.trait is Trait.STOPPED),
        "logs.silent": (each.kind.component for each in clear if each.trait is Trait.SILENT),
    }
    lists = {name: _earliest(values, _MOST_TAGS) for name, values in tags.items()}
    routine = (kind.template[:_ROUTINE_CHARACTERS] for kind in unusual if kind.level == "info")
    lists["logs.lines"] = _earliest(routine, _MOST_ROUTINE_TAGS)
    return {name: [*values] for name, values in lists.items() if values}


def _unusual(kinds: list[Kind], counts: Counts, clear: list[Change]) -> list[Kind]:
    """The earliest first. A new routine line must be clear of chance, if that can be judged."""
    more_frequent = {change.kind for change in clear if change.trait is not Trait.STOPPED}
    is_new = counts.before == 0
    has_normal = counts.stretches.has_normal
    found = [
        (int(counts.first[number]), kinds[number])
        for number in np.flatnonzero(counts.after)
        if kinds[number] in more_frequent
        or (is_new[number] and not (has_normal and kinds[number].level == "info"))
    ]
    return [kind for _, kind in sorted(found, key=_time_and_template)]


def _time_and_template(timed: tuple[int, Kind]) -> tuple[int, str]:
    time, kind = timed
    return time, kind.template


def _package(frame: str, depth: int) -> str:
    """With slashes, so that each part is a word of its own to the learner."""
    return "/".join(frame.split(".")[:depth])


def _earliest(tags: Iterable[str], most: int) -> list[str]:
    return sorted(list(dict.fromkeys(filter(None, tags)))[:most])
