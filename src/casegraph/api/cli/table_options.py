"""The options that say how to read a file of cases. A command gets them as one `ReadOptions`."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

_ONE = str | None
_MANY = list[str] | None
# The type and the help of each field of `ReadOptions`.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "id": (_ONE, "The column of ids."),
    "text": (_MANY, "A column of text. Repeat it to join several."),
    "cause": (_ONE, "The column of confirmed causes."),
    "time": (_ONE, "The column of times."),
    "action": (_ONE, "The column that says what fixed it."),
    "detail": (_ONE, "The column of free text about the cause."),
    "owner": (_ONE, "The column of owners."),
    "url": (_ONE, "The column of links."),
    "scene_column": (_ONE, "The column of scenes."),
    "conditions": (_MANY, "Columns to keep as conditions, with wildcards: `temp_*,load`."),
    "tags": (_MANY, "Condition columns that hold lists of tags."),
    "metadata": (_MANY, "Columns to keep as metadata."),
    "leave_out": (_MANY, "Columns not to read, though their names or a wildcard pick them."),
    "vectors": (_ONE, "The Parquet column with each text's vector, from this memory's embedder."),
    "na": (_MANY, "A value that means missing. Repeat it for more."),
    "unknown_cause": (_MANY, "A cause that means not known, as Unknown and TBD do. Repeatable."),
    "known_cause": (_MANY, "A real cause, though it reads like Unknown or None. Repeatable."),
    "date_format": (
        _ONE,
        "How times are written: `%m/%d/%y %H:%M`, day-first, month-first, unix, unix-ms or excel.",
    ),
    "tz": (_ONE, "The zone of times that name none, such as America/Chicago. The default is UTC."),
    "sheet": (_ONE, "The sheet of a workbook."),
    "encoding": (_ONE, "The encoding of a text file. The default is UTF-8."),
    "delimiter": (_ONE, "The character between columns."),
    "decimal": (_ONE, "The decimal mark: a dot or a comma."),
    "format": (
        _ONE,
        "jsonl, csv, xlsx, parquet, markdown, html or text, if the name does not say.",
    ),
    "header_row": (int | None, "The line that holds the column names."),
    "event_log": (bool | None, "Read all rows that share an id as changes to one ticket."),
}


_OF_ANY_TABLE = (
    "na",
    "date_format",
    "tz",
    "sheet",
    "encoding",
    "delimiter",
    "decimal",
    "format",
    "header_row",
)


_OF_QUESTIONS = ("id", "text", "scene_column", "conditions", "tags", *_OF_ANY_TABLE)


def with_question_options(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_read_options`, for a file of questions."""
    return with_read_options(command, _OF_QUESTIONS)


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_read_options`, without those that name a case's columns."""
    return with_read_options(command, _OF_ANY_TABLE)


def with_read_options(
    command: Callable[..., None], names: Collection[str] = _OPTIONS
) -> Callable[..., None]:
    """Replace the command's `options` parameter with one option for each of its fields."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        from casegraph.case_files import ReadOptions

        given = {name: arguments.pop(name) for name in names}
        command(**arguments, options=ReadOptions(**given))

    signature = inspect.signature(command)
    added = [_parameter(name) for name in _OPTIONS if name in names]
    kept = [parameter for parameter in signature.parameters.values() if parameter.name != "options"]
    wrapper.__signature__ = signature.replace(parameters=[*kept, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {
        parameter.name: parameter.annotation for parameter in (*kept, *added)
    }
    return wrapper


def _parameter(name: str) -> inspect.Parameter:
    """The parameter from which Typer makes this option."""
    kind, help = _OPTIONS[name]
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, help=help, rich_help_panel="Reading the file")
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )
