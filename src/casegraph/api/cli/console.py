"""Output. Stored text is never read as markup, and no control character reaches the terminal."""

import codecs
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

# Control characters, marks that reverse the direction of text, and lone surrogates.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPED_WIDTH = 140
"""A pipe has no width, and Rich's guess of 80 folds most tables. Chosen by eye."""
_ELLIPSIS = "..."


def safe(value: object, style: str = "") -> Text:
    return Text(_CONTROL.sub("\ufffd", str(value).replace("\r\n", "\n")), style)


def shortened(text: str, limit: int = 100) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= limit else flat[: limit - len(_ELLIPSIS)] + _ELLIPSIS


def show(renderable: RenderableType) -> None:
    Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH).print(renderable)


def say(message: object = "", style: str = "") -> None:
    Console().print(safe(message, style), soft_wrap=True)


def complain(message: object) -> None:
    Console(stderr=True).print(safe(message), soft_wrap=True)


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, drop_empty: bool = False
) -> None:
    """`drop_empty` leaves out the columns that hold nothing."""
    rows = list(rows)
    columns = list(range(len(headers)))
    if drop_empty:
        columns = [column for column in columns if any(row[column] for row in rows)]
        rows = [[row[column] for column in columns] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(safe(headers[column]), overflow="fold")
    for row in rows:
        table.add_row(*(safe("" if cell is None else cell) for cell in row))
    show(table)


def emit(value: Any) -> None:
    """One line of JSON. It is ASCII, so it survives any terminal or pipe encoding."""
    print(json.dumps(value, default=lambda model: model.model_dump(mode="json")))


def write_json_lines(lines: Iterable[Any]) -> None:
    """To standard output. Where that is not UTF-8, escapes keep every character."""
    escaped = codecs.lookup(sys.stdout.encoding).name != "utf-8"
    for line in lines:
        sys.stdout.buffer.write(json.dumps(line, ensure_ascii=escaped).encode() + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A function of the stage, the count done and the total. It draws only on a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=None)

        def report(stage: str, done: int, total: int | None) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        yield report
