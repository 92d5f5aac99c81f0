"""The import's form, which holds the files and every choice, so that the server keeps nothing."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ConfigDict, TypeAdapter, ValidationError

from casegraph.api.console.paging import whole_number
from casegraph.api.console.visit import Visit
from casegraph.case_files import ReadOptions, SentFile
from casegraph.case_files.options import FORMATS, PROSE_FORMATS, flag
from casegraph.errors import InvalidInputError

_FILES_SHARE_OF_A_REQUEST = 0.7
"""They come back in base64, which is a third longer, beside the form's other fields."""
_CARRIED = TypeAdapter(
    list[tuple[str, bytes]], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


class Setting(NamedTuple):
    """An option of `ReadOptions` that picks no column."""

    name: str
    label: str
    hint: str = ""
    usual: tuple[str, ...] = ()
    """Values to offer. Others may be typed."""

    @property
    def flag(self) -> str:
        return flag(self.name)


SETTINGS = (
    Setting(
        "date_format",
        "Dates",
        "day-first, month-first, or such as %d.%m.%Y",
        ("day-first", "month-first", "unix", "unix-ms", "excel"),
    ),
    Setting("tz", "Time zone", "UTC, or such as Europe/Berlin"),
    Setting("decimal", "Decimal mark", "a dot or a comma", (".", ",")),
    Setting("delimiter", "Between columns", "such as ; or tab", (",", ";", "tab", "|")),
    Setting("encoding", "Encoding", "UTF-8, or such as cp1252", ("cp1252", "utf-16", "gb18030")),
    Setting("sheet", "Sheet", "its name or number"),
    Setting("header_row", "Line of the header", "counted from 1"),
    Setting("format", "Format", "if the name does not say", (*FORMATS, *PROSE_FORMATS)),
    Setting("na", "Means missing", "values, with | between them"),
    Setting("unknown_cause", "Means cause unknown", "values, with | between them"),
    Setting("known_cause", "Is a real cause", "such as None, with | between them"),
)


def most_bytes(visit: Visit) -> int:
    return int(visit.memory.settings.max_body_bytes * _FILES_SHARE_OF_A_REQUEST)


def files_of(visit: Visit) -> list[SentFile]:
    """Those just uploaded, or else those that the form has carried since."""
    try:
        sent = visit.uploads or _CARRIED.validate_json(visit.optional("carried") or "[]")
    except ValidationError:
        raise InvalidInputError("The files did not arrive whole. Choose them again.") from None
    files = [SentFile(name, content) for name, content in sent]
    if not files:
        raise InvalidInputError("Choose a file.")
    if sum(len(file.content) for file in files) > most_bytes(visit):
        raise InvalidInputError(
            f"An upload holds at most {most_bytes(visit):,} bytes. "
            "Split it, or use `casegraph import`, which takes any size."
        )
    return files


def carried(files: Sequence[SentFile]) -> str:
    """The files as the text of a hidden field."""
    return _CARRIED.dump_json([(file.name, file.content) for file in files]).decode()


def settings_of(visit: Visit) -> ReadOptions:
    given: dict[str, Any] = {each.name: visit.optional(each.name) for each in SETTINGS}
    for name in ("na", "unknown_cause", "known_cause"):
        given[name] = given[name] and [value.strip() for value in given[name].split("|")]
    given["header_row"] = whole_number(visit, "header_row")
    return ReadOptions(**given, event_log=True if visit.optional("event_log") else None)


def command_for(
    files: Sequence[SentFile], options: ReadOptions, scene: str | None, update: bool
) -> str:
    """The command line that does the same."""
    words = ["casegraph", "import", *(file.name for file in files)]
    if scene:
        words += ["--scene", scene]
    if update:
        words.append("--update")
    for name in options.given():
        value = getattr(options, name)
        if value is True:
            words.append(flag(name))
            continue
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag(name), str(each)]
    return shlex.join(words)
