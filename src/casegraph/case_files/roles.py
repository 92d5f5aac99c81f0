"""Decides which column of a table feeds which field of a case."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from casegraph.case_files.options import ReadOptions, flag
from casegraph.case_files.tables.cells import fold
from casegraph.case_files.tables.table import FileTable, HeaderHints
from casegraph.case_files.telemetry_columns import FILES, ROLES, telemetry_columns
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError, did_you_mean

FIELDS = ("id", "scene", "time", "owner", "text", "cause", "detail", "action", "url")
IGNORED = "ignored"
OPTION_OF = {
    **{field: field for field in FIELDS},
    "scene": "scene_column",
    "condition": "conditions",
    "tags": "tags",
    "metadata": "metadata",
    IGNORED: "leave_out",
}
LIST_ROLES = ("text", "condition", "tags", "metadata", IGNORED)
"""The roles that several columns may have."""
_PREFIXES = {"condition": "conditions.", "metadata": "metadata."}

# How much of a header an error lists. All are by judgement.
_COLUMNS_LISTED = 12
_ALL_OF_A_WIDE_EXPORT = 300
"""For someone who has yet to pick any column."""
_NAME_LENGTH = 60

_Chosen = dict[str, list[int]]
"""The indexes of the columns that have each role."""


@dataclass(frozen=True)
class Use:
    """One use of a column. `key` is its name among the conditions or the metadata."""

    index: int
    role: str
    key: str
    tags: bool = False
    shared_key: str | None = None
    """The name that it shares with other used columns, as Jira repeats `Labels` for each label."""


def header_hints(options: ReadOptions) -> HeaderHints:
    given = [value for role in OPTION_OF for value in _given(options, role)]
    named = {name_key(part) for value in given for part in (value, *value.split(","))}
    return HeaderHints(named=frozenset(named - {""}), usual=frozenset(FIELDS))


def assign_roles(
    table: FileTable, options: ReadOptions, known_conditions: Collection[str] = ()
) -> list[Use]:
    """Columns named in options come first, then those named like a field, then wildcards."""
    chosen, picked_singly, wildcards = _picked_in(options, table)
    taken = _used(chosen)
    for field in FIELDS:
        if not _given(options, field):
            chosen[field] = _by_default(field, table, taken)
    chosen.update(telemetry_columns(table, taken))
    for role, prefix in _PREFIXES.items():
        chosen[role] += _prefixed(prefix, table, taken)
    for wildcard in sorted(wildcards, key=_Wildcard.narrowness, reverse=True):
        chosen[wildcard.role] += _matching(wildcard.pattern, wildcard.role, table, chosen)
    if options.event_log and not chosen["id"]:
        raise InvalidInputError(
            f"--event-log needs --id, the tickets' ids. {listing(table.header)}"
        )
    if not (options.conditions or options.tags):
        chosen["condition"] += _unused_among(known_conditions, table, chosen)
    if not any(chosen[role] for role in ("text", "condition", "tags", *FILES)):
        raise InvalidInputError(
            "no column holds the text or a condition. Name them with --text and --conditions. "
            + listing(table.header, most=_ALL_OF_A_WIDE_EXPORT)
        )
    return _uses(chosen, table, picked_singly)


def roles_by_name(table: FileTable) -> dict[int, str]:
    """The role of each column that needs no option, by its index."""
    keys = enumerate(map(name_key, table.labels))
    roles = {index: key for index, key in keys if key in FIELDS}
    for role, indexes in telemetry_columns(table, taken=()).items():
        roles.update(dict.fromkeys(indexes, role))
    for role, prefix in _PREFIXES.items():
        roles.update(dict.fromkeys(_prefixed(prefix, table, taken=set()), role))
    return roles


class _Wildcard(NamedTuple):
    role: str
    pattern: str

    def narrowness(self) -> int:
        return len(self.pattern.replace("*", ""))


class _Picked(NamedTuple):
    chosen: _Chosen
    singly: set[int]
    """Columns that were named one by one, and so are not merged with others of their label."""
    wildcards: list[_Wildcard]


def _picked_in(options: ReadOptions, table: FileTable) -> _Picked:
    picked = _Picked({role: [] for role in OPTION_OF}, set(), [])
    for role in OPTION_OF:
        names = (name for value in _given(options, role) for name in _names_in(value, role, table))
        for name in names:
            found = _named(name, role, table)
            if found:
                picked.chosen[role] += found
                if len(found) == 1:
                    picked.singly.update(found)
            elif role in LIST_ROLES and ("*" in name or "?" in name):
                picked.wildcards.append(_Wildcard(role, name))
            else:
                raise _no_column(role, name, table.header)
    return picked


def _used(chosen: _Chosen) -> set[int]:
    return {index for indexes in chosen.values() for index in indexes}


def _prefixed(prefix: str, table: FileTable, taken: set[int]) -> list[int]:
    unavailable = taken | table.summaries
    return [
        index
        for index, name in enumerate(table.header)
        if name.lower().startswith(prefix) and index not in unavailable
    ]


def _given(options: ReadOptions, role: str) -> Sequence[str]:
    value = getattr(options, OPTION_OF[role])
    return (value,) if isinstance(value, str) else value or ()


def _names_in(value: str, role: str, table: FileTable) -> list[str]:
    """Commas separate names, unless a column has that very name."""
    if role not in LIST_ROLES or _named(value, role, table):
        return [value]
    return [part.strip() for part in value.split(",") if part.strip()] or [value]


def _named(name: str, role: str, table: FileTable) -> list[int]:
    """The columns with this name. The exact spelling wins, which keeps `Load` and `load` apart."""
    if name in table.header:
        return [table.header.index(name)]
    found = [index for index, label in enumerate(table.labels) if label and label == name]
    if not found:
        key = name_key(name)
        found = [index for index in range(len(table.labels)) if key in _keys(index, role, table)]
    is_repeated_column = len({table.labels[index] for index in found}) == 1
    if len(found) > 1 and not (is_repeated_column and role in LIST_ROLES):
        raise _several(role, name, [table.header[index] for index in found])
    return found


def _keys(index: int, role: str, table: FileTable) -> set[str]:
    """The key of each name that the column goes by."""
    names = (table.header[index], table.labels[index])
    return {name_key(form) for name in names if name for form in (name, _key(name, role))}


def _unused_among(names: Collection[str], table: FileTable, chosen: _Chosen) -> list[int]:
    keys = {name_key(name) for name in names}
    used = _used(chosen)
    unused = (index for index in range(len(table.labels)) if index not in used)
    return [index for index in unused if keys & _keys(index, "condition", table)]


def _by_default(field: str, table: FileTable, taken: set[int]) -> list[int]:
    """The free column that is named like this field, if there is one."""
    found = [
        index
        for index, label in enumerate(table.labels)
        if name_key(label) == field and index not in taken
    ]
    if len(found) > 1:
        raise _several(field, field, [table.header[index] for index in found])
    return found


def _matching(pattern: str, role: str, table: FileTable, chosen: _Chosen) -> list[int]:
    # Only * and ? are special, since brackets are common in column names: "temp [C]".
    escaped = re.escape(fold(pattern))
    with_stars = re.sub(r"(\\\*)+", ".*", escaped)
    wildcard = re.compile(with_stars.replace(r"\?", "."))

    def matches(index: int) -> bool:
        column = table.header[index]
        spellings = {fold(column), fold(_key(column, role)), *_keys(index, role, table)}
        return any(map(wildcard.fullmatch, spellings))

    named = (i for i, label in enumerate(table.labels) if label and i not in table.summaries)
    found = [index for index in named if matches(index)]
    if not found:
        raise _no_column(role, pattern, table.header)
    own = ("condition", "tags") if role in ("condition", "tags") else (role,)
    with_other_roles = _used({other: chosen[other] for other in chosen if other not in own})
    free = [index for index in found if index not in with_other_roles]
    if free:
        return free
    raise InvalidInputError(
        f"{flag(OPTION_OF[role])} {pattern!r} matches only columns that have another role. "
        f"Name a column in full to use it here. {listing(table.header)}"
    )


def _uses(chosen: _Chosen, table: FileTable, picked_singly: set[int]) -> list[Use]:
    header = table.header
    tags = set(chosen["tags"])
    groups = {role: list(dict.fromkeys(chosen[role])) for role in (*FIELDS, *ROLES)}
    groups["condition"] = sorted({*chosen["condition"], *tags})
    groups["metadata"] = sorted(set(chosen["metadata"]))
    uses = []
    for role, indexes in groups.items():
        names = {header[index] for index in indexes}
        labels = Counter(table.labels[index] for index in indexes if index not in picked_singly)
        for index in indexes:
            # `conditions.load` keeps its prefix beside a column `load`: neither replaces the other.
            key = _key(header[index], role)
            if key in names:
                key = header[index]
            label = table.labels[index]
            is_repeated = role in _PREFIXES and labels[label] > 1 and index not in picked_singly
            shared_key = _key(label, role) if is_repeated else None
            holds_tags = role == "condition" and index in tags
            uses.append(Use(index, role, key, holds_tags, shared_key))
    return uses


def _key(column: str, role: str) -> str:
    prefix = _PREFIXES.get("condition" if role == "tags" else role, "")
    return column[len(prefix) :] if column.lower().startswith(prefix) else column


def _several(role: str, name: str, columns: Sequence[str]) -> InvalidInputError:
    listed = ", ".join(map(repr, columns))
    return InvalidInputError(
        f"several columns are named {name!r}: {listed}. Pick one with {flag(OPTION_OF[role])}."
    )


def _no_column(role: str, name: str, header: Sequence[str]) -> InvalidInputError:
    hint = did_you_mean(name.replace("*", ""), header)
    return InvalidInputError(
        f"{flag(OPTION_OF[role])} {name!r} matches no column.{hint} {listing(header)}"
    )


def spelled_alike(names: Collection[str]) -> list[str]:
    """Those that differ from another only in case or spacing."""
    keys = Counter(map(name_key, names))
    return [name for name in names if keys[name_key(name)] > 1]


def listing(header: Sequence[str], most: int = _COLUMNS_LISTED) -> str:
    listed = ", ".join(repr(name[:_NAME_LENGTH]) for name in header[:most])
    if len(header) > most:
        listed += f" and {len(header) - most} more"
    return (
        f"The columns are {listed}. "
        "If these are not the column names, pass --header-row or --delimiter."
    )
