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
    *("id", "unit", "scene", "source", "owner", "role", "live_source", "metadata"),
)
PREFIX = "metadata."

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
    """Each name's field, or None for metadata. A synonym counts only where the field's own name is absent."""
    own = {_bare(field): field for field in FIELDS}
    found = [own.get(_bare(name)) for name in names]
    synonyms = {_bare(name): field for field, others in _SYNONYMS.items() for name in others}
    for index, (name, field) in enumerate(zip(names, tuple(found), strict=True)):
        if field or name.lower().startswith((PREFIX, "value.")):
            continue
        if meant := synonyms.get(_bare(name)):
            found[index] = None if _bare(meant) in map(_bare, names) else meant
        elif meant := _misspelt(_bare(name)):
            raise InvalidInputError(
                f"the {noun} {name!r} is not known. Did you mean {meant!r}? "
                f"To keep it as metadata, rename it {PREFIX + name!r}."
            )
    for field in FIELDS:
        if found.count(field) > 1:
            listed = ", ".join(
                repr(name) for name, other in zip(names, found, strict=True) if other == field
            )
            raise InvalidInputError(f"several {noun}s give the {field}: {listed}. Keep one.")
    return found


def metadata_key(name: str) -> str:
    return name[len(PREFIX) :] if name.lower().startswith(PREFIX) else name


def choice_of(text: str) -> str:
    return re.sub("[ -]", "_", fold(text))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold(name))


def _misspelt(name: str) -> str | None:
    def likeness(field: str) -> float:
        bare = _bare(field)
        if len(bare) < 4 or abs(len(bare) - len(name)) > (1 if len(bare) < 8 else 2):
            return 0
        return 1 if sorted(bare) == sorted(name) else SequenceMatcher(None, bare, name).ratio()

    nearest = max(FIELDS, key=likeness)
    return nearest if likeness(nearest) >= 0.8 else None
