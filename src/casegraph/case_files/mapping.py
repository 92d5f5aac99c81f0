"""A table's columns with a role for each, as a form offers them, and the options that say so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from casegraph.case_files.case_file import open_cases
from casegraph.case_files.opening import naming_the_file
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.prose.files import holds_prose
from casegraph.case_files.results import ColumnReport
from casegraph.case_files.roles import (
    FIELDS,
    IGNORED,
    LIST_ROLES,
    OPTION_OF,
    header_hints,
    roles_by_name,
)
from casegraph.case_files.sent_file import File
from casegraph.case_files.table_cases import survey_columns
from casegraph.case_files.tables.json_table import read_json_table
from casegraph.case_files.tables.table import FileTable
from casegraph.case_files.telemetry_columns import FILES
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError

_USUAL_NAMES = {
    "id": ("issue key", "key", "number", "ticket", "ticket id", "incident id", "case id"),
    "time": ("created", "created at", "opened", "opened at", "started", "date", "timestamp"),
    "text": ("summary", "title", "subject", "short description", "description", "body", "symptoms"),
    "cause": ("root cause", "cause code", "failure mode"),
    "action": ("fix", "remedy", "corrective action"),
    "url": ("html url", "link"),
}
"""What ticket systems and spreadsheets call each field, the likeliest first."""


@dataclass(frozen=True)
class Column:
    survey: ColumnReport
    label: str
    """Its name as the file gives it, which other columns may share."""
    role_by_name: str
    """How it is read with no option."""

    @property
    def roles(self) -> list[str]:
        """Those that it can be given. Only its name can make it a column of telemetry."""
        return list(dict.fromkeys([IGNORED, *OPTION_OF, self.role_by_name]))


def columns_of(file: File, options: ReadOptions, *, as_table: bool = False) -> list[Column]:
    """Empty for a document, and for JSON in our own form unless it is wanted `as_table`."""
    if holds_prose(file, options):
        return []
    with naming_the_file(file):
        table = open_cases(file, options)
        if not isinstance(table, FileTable):
            if not as_table:
                return []
            table = read_json_table(table, header_hints(options))
        by_name = roles_by_name(table)
        surveys = survey_columns(table, range(len(table.header)), options)
    return [
        Column(survey, table.labels[index], by_name.get(index, IGNORED))
        for index, survey in surveys.items()
    ]


def guessed_roles(columns: Sequence[Column]) -> list[str]:
    """A table that can be imported with no option is read just so. Others go by usual names."""
    roles = [column.role_by_name for column in columns]
    if not {"text", "condition", *FILES}.isdisjoint(roles):
        return roles
    keys = [_plain(column.label) for column in columns]
    for role, names in _USUAL_NAMES.items():
        if role in roles:
            continue
        found = [keys.index(key) for key in map(_plain, names) if key in keys]
        for index in found if role in LIST_ROLES else found[:1]:
            roles[index] = role
    return roles


def with_other_columns_as_conditions(columns: Sequence[Column], roles: Sequence[str]) -> list[str]:
    """Prose, times and empty columns stay out, as they make no conditions."""
    return [
        "condition"
        if role == IGNORED and column.survey.kind not in ("text", "time", "empty")
        else role
        for column, role in zip(columns, roles, strict=True)
    ]


def options_for(
    columns: Sequence[Column], roles: Sequence[str], options: ReadOptions
) -> ReadOptions:
    """`options`, with those added that give each column its role."""
    given = list(zip(columns, roles, strict=True))
    for column, role in given:
        if role not in column.roles:
            raise InvalidInputError(f"{column.survey.name!r} cannot be read as {role!r}.")
    added: dict[str, Any] = {}
    for role, option in OPTION_OF.items():
        chosen = [column for column, its_role in given if its_role == role]
        by_name = [column for column in columns if column.role_by_name == role]
        if role == IGNORED:
            added[option] = [each.survey.name for each in chosen if each not in by_name]
        elif role not in LIST_ROLES and len(chosen) > 1:
            names = " and ".join(repr(each.survey.name) for each in chosen)
            raise InvalidInputError(f"Only one column can be the {role}. Choose between {names}.")
        elif chosen and (chosen != by_name or (role in FIELDS and len(chosen) > 1)):
            names_of_all = _names(chosen, columns)
            added[option] = names_of_all if role in LIST_ROLES else names_of_all[0]
    return replace(options, **added)


def naming_a_column(
    columns: Sequence[Column], roles: Sequence[str], options: ReadOptions
) -> ReadOptions:
    """The same mapping, for JSON, which is read as a table only if an option names a column."""
    if options.picks_columns:
        return options
    ignored = [each for each, role in zip(columns, roles, strict=True) if role == IGNORED]
    return replace(options, leave_out=[each.survey.name for each in ignored])


def _names(chosen: Sequence[Column], columns: Sequence[Column]) -> list[str]:
    """Columns that share a label and a role are named by the label, which makes them one list."""
    unusable = {"", *(column.label for column in columns if column not in chosen)}
    names = (each.survey.name if each.label in unusable else each.label for each in chosen)
    return list(dict.fromkeys(names))


def _plain(label: str) -> str:
    """Jira nests its JSON under `fields.`, and wraps some names in `Custom field (…)`."""
    last_step = label.rpartition("fields.")[2]
    return name_key(last_step.removeprefix("Custom field (").removesuffix(")").replace("_", " "))
