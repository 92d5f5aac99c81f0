"""Reads the questions of `facts evaluate` from a file or from rows."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from casegraph.case_files import ReadOptions, Row
from casegraph.case_files.intake import Intake
from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.opening import format_of, naming_the_file, open_table
from casegraph.case_files.results import given_row, unreadable_row
from casegraph.case_files.tables.cells import ValueSet, fold, text_of
from casegraph.case_files.tables.table import FileTable, HeaderHints
from casegraph.case_files.tables.text_file import TextFile
from casegraph.errors import InvalidInputError
from casegraph.facts.evaluation import LabelledQuestion
from casegraph.facts.models import spelled_scene
from casegraph.graph_model.inputs import accept
from casegraph.settings import Settings

Questions = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
_REQUIRED = ("question", "expected")
_FIELD_OF = {
    **dict.fromkeys(("question", "query", "问题"), "question"),
    **dict.fromkeys(("expected", "expected answer", "answer", "答案"), "expected"),
    **dict.fromkeys(("scene", "scenes"), "scenes"),
    **dict.fromkeys(("role", "roles"), "roles"),
    "owner": "owner",
    "task": "task",
}
_HINTS = HeaderHints(usual=frozenset(_FIELD_OF))


def read_questions(
    source: Questions, options: ReadOptions | None, settings: Settings
) -> list[LabelledQuestion]:
    """A bad row stops it, as a gate that passed over a question would pass too easily."""
    if isinstance(source, str | os.PathLike):
        with naming_the_file(Path(source)):
            rows = list(_file_rows(Path(source), options or ReadOptions()))
    else:
        rows = [given_row(number, fields) for number, fields in enumerate(source, 1)]
    intake = Intake()
    questions = list(intake.good_rows(rows, lambda row: _question(row.fields, settings)))
    intake.raise_if_any_is_bad()
    if not questions:
        raise InvalidInputError("There are no questions. Give rows with `question` and `expected`.")
    return questions


def _file_rows(path: Path, options: ReadOptions) -> Iterator[Row]:
    file_format = format_of(path, options)
    if file_format == "jsonl":
        return JsonObjects(TextFile(path, options.encoding), "question").rows()
    return _table_rows(open_table(path, file_format, options, _HINTS), ValueSet(options.na))


def _table_rows(table: FileTable, na: ValueSet) -> Iterator[Row]:
    _check_names(table.labels)
    for record in table.records():
        if record.fault:
            yield unreadable_row(record.place, record.fault)
        elif not record.is_blank:
            cells = [None if cell in na else cell for cell in record.cells]
            yield Row(record.place, dict(zip(table.header, cells, strict=True)))


def _field_of(name: object) -> str | None:
    return _FIELD_OF.get(fold(str(name).replace("_", " ")))


def _check_names(names: Iterable[object]) -> None:
    fields = [field for field in map(_field_of, names) if field]
    for field in _REQUIRED:
        if field not in fields:
            raise InvalidInputError(
                f"`{field}` is missing. Give `question` and `expected`, "
                "which is empty where nothing should be found."
            )
    for field in fields:
        if fields.count(field) > 1:
            raise InvalidInputError(f"`{field}` is given twice. Keep one.")


def _question(given: Any, settings: Settings) -> LabelledQuestion:
    """Other fields, such as a note, are passed over."""
    if not isinstance(given, Mapping):
        raise InvalidInputError("A question is an object with `question` and `expected`.")
    _check_names(given)
    fields: dict[str, Any] = {}
    for name, cell in given.items():
        field = _field_of(name)
        if field in ("expected", "scenes", "roles"):
            fields[field] = _texts(cell)
        elif field and cell is not None:
            fields[field] = text_of(cell) if isinstance(cell, int | float) else cell
    question = accept(LabelledQuestion, fields, scrub_secrets=settings.scrub_secrets)
    scenes = tuple(spelled_scene(scene, settings) for scene in question.scenes)
    return question.model_copy(update={"scenes": scenes})


def _texts(cell: Any) -> list[str]:
    """One value, or a list, which a table's cell holds as JSON."""
    if isinstance(cell, str) and cell.strip().startswith(('["', "[]")):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            raise InvalidInputError(f'{cell!r} is not a JSON list, such as ["a", "b"].') from None
    items = cell if isinstance(cell, list | tuple) else [cell]
    texts = (text_of(item).strip() for item in items if item is not None)
    return [text for text in texts if text]
