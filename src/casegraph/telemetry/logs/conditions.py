"""What recall, rules and learning see of a log: tags that are the same in every incident."""

import os
import re
from collections.abc import Iterable, Iterator

import numpy as np

from casegraph.core.values import Conditions
from casegraph.telemetry.logs.changes import Change, Trait
from casegraph.telemetry.logs.events import Kind
from casegraph.telemetry.logs.rates import Counts

_MOST_TAGS = 60
_MOST_WORDS = 300
_WORD = re.compile(r"[^\W\d]{2,30}")


def conditions_of(kinds: list[Kind], counts: Counts, clear: list[Change]) -> Conditions:
    present = [kinds[n] for n in np.argsort(counts.first, kind="stable") if counts.after[n]]
    errors = [kind for kind in present if kind.level == "error"]
    warnings = [kind for kind in present if kind.level == "warning"]
    raised = [kind.raised for kind in present if kind.raised]
    tags = {
        "logs.errors_in": (kind.component for kind in errors),
        "logs.errors": (kind.template for kind in errors),
        "logs.warnings": (kind.template for kind in warnings),
        "logs.exceptions": (each.name for each in raised),
        "logs.raised_in": (each.frames[0] for each in raised),
    }
    conditions: Conditions = {name: _first(values, _MOST_TAGS) for name, values in tags.items()}
    return {name: value for name, value in conditions.items() if value}


def _first(tags: Iterable[str], most: int) -> list[str]:
    return sorted(list(dict.fromkeys(filter(None, tags)))[:most])
