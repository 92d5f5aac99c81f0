"""Which field of a fact a column's or a front matter key's name stands for."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from casegraph.case_files.tables.cells import fold
from casegraph.case_files.tables.table import HeaderHints
from casegraph.errors import InvalidInputError

REQUIRED = ("subject", "predicate", "value")
CHOICES = ("kind", "trust", "policy")
TIMES = ("valid_from", "valid_until")
NUMBERS = ("confidence", "importance", "scene_priority", "fresh_for")
FIELDS = (
    *(*REQUIRED, *CHOICES, *TIMES, *NUMBERS),
    *("id", "unit", "scene", "source", "owner", "role", "live_source", "metadata", "multiple"),
)
PREFIX = "metadata."
VALUE_PREFIX = "value."
"""Parquet's struct and map columns arrive spread, one column a key, as in `value.min`."""

# When a name counts as a misspelt field. All three are by judgement.
_SHORTEST_MISSPELT = 4
_LONG_FIELD = 8
"""From this length on two letters may be lost or added, and below it one."""
_LEAST_LIKENESS = 0.8

_SYNONYMS = {
    "subject": ("entity",),
    "predicate": ("attribute", "property"),
    "value": ("object",),
    "unit": ("units", "uom", "unit of measure"),
    "trust": ("trust level",),
    "role": ("required role",),
    "valid_from": ("valid since", "effective from", "effective date"),
    "valid_until": (
        "valid to",
        "valid till",
        "valid through",
        "effective until",
        "expires",
        "expiry",
        "expiry date",
    ),
}
_SPELLINGS = [*FIELDS, *(name for names in _SYNONYMS.values() for name in names)]
HINTS = HeaderHints(
    usual=frozenset(re.sub("[ _]", gap, name) for name in _SPELLINGS for gap in (" ", "_", "-", ""))
)


def fields_of(names: Sequence[str], noun: str) -> list[str | None]:
    """Each name's field, or None for metadata. `noun` says what the names are, for messages."""
    present = {_bare(name) for name in names}
    found = [_field_of(name, present, noun) for name in names]
    for field in FIELDS:
        givers = [name for name, given in zip(names, found, strict=True) if given == field]
        if len(givers) > 1:
            listed = ", ".join(map(repr, givers))
            raise InvalidInputError(f"several {noun}s give the {field}: {listed}. Keep one.")
    return found


def _field_of(name: str, present: set[str], noun: str) -> str | None:
    bare = _bare(name)
    for field in FIELDS:
        if bare == _bare(field):
            return field
    if name.lower().startswith((PREFIX, VALUE_PREFIX)):
        return None
    for field, synonyms in _SYNONYMS.items():
        if bare in map(_bare, synonyms):
            # A synonym counts only where the field's own name is absent.
            return None if _bare(field) in present else field
    nearest = max(FIELDS, key=lambda field: _likeness(_bare(field), bare))
    if _likeness(_bare(nearest), bare) >= _LEAST_LIKENESS:
        raise InvalidInputError(
            f"the {noun} {name!r} is not known. Did you mean {nearest!r}? "
            f"To keep it as metadata, rename it {PREFIX + name!r}."
        )
    return None


def kept_as_metadata(names: Sequence[str]) -> list[str]:
    """The note on names that stand for no field, if there are any."""
    if not names:
        return []
    return [f"Kept as metadata, since facts have no such field: {', '.join(map(repr, names))}."]


def metadata_key(name: str) -> str:
    return name[len(PREFIX) :] if name.lower().startswith(PREFIX) else name


def choice_of(text: str) -> str:
    return re.sub("[ -]", "_", fold(text))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold(name))


def _likeness(field: str, name: str) -> float:
    """From 0 to 1. The same letters in another order are surely a slip."""
    length_tolerance = 1 if len(field) < _LONG_FIELD else 2
    if len(field) < _SHORTEST_MISSPELT or abs(len(field) - len(name)) > length_tolerance:
        return 0
    if sorted(field) == sorted(name):
        return 1
    return SequenceMatcher(None, field, name).ratio()
