"""Decides which column of a table feeds which field of a case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from casegraph.case_files.options import ReadOptions, flag
from casegraph.case_files.tables.cells import fold
from casegraph.case_files.tables.table import HeaderHints, Table
from casegraph.errors import InvalidInputError, did_you_mean

FIELDS = ("id", "scene", "time", "owner", "text", "cause", "detail", "action", "url")
_OPTION_OF = {**{field: field for field in FIELDS}, "scene": "scene_column", "condition": "conditions"}
_OPTION_OF |= {"tags": "tags", "metadata": "metadata"}
_LISTS = ("text", "condition", "tags", "metadata")
_PREFIXES = {"condition": "conditions.", "metadata": "metadata."}


@dataclass(frozen=True)
class Use:
    """One use of a column. `key` is its name among the conditions or the metadata."""

    index: int
    role: str
    key: str
    tags: bool = False


def header_hints(options: ReadOptions) -> HeaderHints:
    given = [value for role in _OPTION_OF for value in _given(options, role)]
    named = {fold(part) for value in given for part in (value, *value.split(","))}
    return HeaderHints(named=frozenset(named - {""}), usual=frozenset(FIELDS))


def assign_roles(table: Table, options: ReadOptions) -> list[Use]:
    """Columns named in options come first, then those named like a field, then wildcards, the narrowest first."""
    header = table.header
    chosen: dict[str, list[int]] = {role: [] for role in _OPTION_OF}
    wildcards: list[tuple[str, str]] = []
    for role in _OPTION_OF:
        for value in _given(options, role):
            for name in _names_in(value, role, header):
                if found := _named(name, role, header):
                    chosen[role] += found
                elif role in _LISTS and ("*" in name or "?" in name):
                    wildcards.append((role, name))
                else:
                    raise _no_column(role, name, header)
    taken = {index for indexes in chosen.values() for index in indexes}
    for field in FIELDS:
        if not _given(options, field):
            chosen[field] = _by_default(field, table, taken)
    for role, prefix in _PREFIXES.items():
        chosen[role] += [i for i, name in enumerate(header) if name.lower().startswith(prefix) and i not in taken]
    for role, pattern in sorted(wildcards, key=lambda pair: -len(pair[1].replace("*", ""))):
        chosen[role] += _matching(pattern, role, table, chosen)
    if not (chosen["text"] or chosen["condition"] or chosen["tags"]):
        raise InvalidInputError(
            f"no column holds the text or a condition. Name them with --text and --conditions. {listing(header)}"
        )
    return _uses(chosen, header)


def _given(options: ReadOptions, role: str) -> Sequence[str]:
    value = getattr(options, _OPTION_OF[role])
    return (value,) if isinstance(value, str) else value or ()


def _names_in(value: str, role: str, header: Sequence[str]) -> list[str]:
    if role not in _LISTS or _named(value, role, header):
        return [value]
    return [part.strip() for part in value.split(",") if part.strip()] or [value]


def _named(name: str, role: str, header: Sequence[str]) -> list[int]:
    if name in header:
        return [header.index(name)]
    found = [i for i, column in enumerate(header) if fold(name) in (fold(column), fold(_key(column, role)))]
    if len(found) > 1:
        raise _several(role, name, [header[i] for i in found])
    return found


def _by_default(field: str, table: Table, taken: set[int]) -> list[int]:
    found = [i for i, label in enumerate(table.labels) if fold(label) == field and i not in taken]
    if len(found) > 1:
        raise _several(field, field, [table.header[i] for i in found])
    return found


def _matching(pattern: str, role: str, table: Table, chosen: dict[str, list[int]]) -> list[int]:
    # Only * and ? are special, since brackets are common in column names: "temp [C]".
    wildcard = re.compile(re.sub(r"(\\\*)+", ".*", re.escape(fold(pattern))).replace(r"\?", "."))
    found = [
        i
        for i, column in enumerate(table.header)
        if table.labels[i] and (wildcard.fullmatch(fold(column)) or wildcard.fullmatch(fold(_key(column, role))))
    ]
    if not found:
        raise _no_column(role, pattern, table.header)
    own = ("condition", "tags") if role in ("condition", "tags") else (role,)
    others = {index for other, indexes in chosen.items() if other not in own for index in indexes}
    if free := [index for index in found if index not in others]:
        return free
    raise InvalidInputError(
        f"{flag(_OPTION_OF[role])} {pattern!r} matches only columns that have another role. "
        f"Name a column in full to use it here. {listing(table.header)}"
    )


def _uses(chosen: dict[str, list[int]], header: Sequence[str]) -> list[Use]:
    tags = set(chosen["tags"])
    groups = {role: list(dict.fromkeys(chosen[role])) for role in FIELDS}
    groups |= {"condition": sorted({*chosen["condition"], *tags}), "metadata": sorted(set(chosen["metadata"]))}
    names = set(header)
    uses = []
    for role, indexes in groups.items():
        for index in indexes:
            # `conditions.load` keeps its prefix beside a column `load`, so that neither overwrites the other.
            key = _key(header[index], role)
            clashes = key in names and header.index(key) in indexes
            uses.append(Use(index, role, header[index] if clashes else key, role == "condition" and index in tags))
    return uses


def _key(column: str, role: str) -> str:
    prefix = _PREFIXES.get("condition" if role == "tags" else role, "")
    return column[len(prefix) :] if column.lower().startswith(prefix) else column


def _several(role: str, name: str, columns: Sequence[str]) -> InvalidInputError:
    listed = ", ".join(map(repr, columns))
    return InvalidInputError(f"several columns are named {name!r}: {listed}. Pick one with {flag(_OPTION_OF[role])}.")


def _no_column(role: str, name: str, header: Sequence[str]) -> InvalidInputError:
    hint = did_you_mean(name.replace("*", ""), header)
    return InvalidInputError(f"{flag(_OPTION_OF[role])} {name!r} matches no column.{hint} {listing(header)}")


def listing(header: Sequence[str]) -> str:
    more = f" and {len(header) - 12} more" if len(header) > 12 else ""
    listed = ", ".join(repr(name[:60]) for name in header[:12])
    return f"The columns are {listed}{more}. If these are not the column names, pass --header-row or --delimiter."
