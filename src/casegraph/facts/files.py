"""Reads facts from JSON Lines, CSV, xlsx and Parquet files, and documents from Markdown and text files."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from casegraph.case_files import ReadOptions, Row
from casegraph.case_files.fact_names import (
    CHOICES,
    HINTS,
    NUMBERS,
    TIMES,
    choice_of,
    fields_of,
    metadata_key,
)
from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.opening import check_is_file, format_of, naming_the_file, open_table
from casegraph.case_files.options import flag
from casegraph.case_files.table_facts import TableFacts
from casegraph.case_files.tables.cells import CellError, ValueSet
from casegraph.case_files.tables.text_file import TextFile
from casegraph.case_files.tables.times import TimeReader
from casegraph.errors import InvalidInputError
from casegraph.facts.models import DOCUMENT, MAX_VALUE
from casegraph.reflection_rules.yaml_files import YamlError, documents

_DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")
_FOR_DOCUMENTS = ("encoding", "date_format", "tz", "na")
_FOR_FACTS = (*_FOR_DOCUMENTS, "format", "sheet", "delimiter", "decimal", "header_row")
# A text may also open with a horizontal rule, so front matter must start with a key.
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*[\w\"'][\w .\"'-]*:\s)")
_FRONT_MATTER_END = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n*", re.MULTILINE)


@dataclass(frozen=True)
class FactFile:
    """Each row's fields are arguments for `GivenFact`, not yet validated. The notes are for the user."""

    rows: list[Row]
    notes: list[str]
    is_document: bool = False


def read_facts(path: Path | str, options: ReadOptions | None = None) -> FactFile:
    """The path `-` is standard input. A fault of the whole file raises `InvalidInputError`."""
    path, options = Path(path), options or ReadOptions()
    with naming_the_file(path):
        _refuse_all_but(_FOR_FACTS, options, "facts, whose columns are found by their names")
        if options.format is None and path.suffix.lower() in _DOCUMENT_SUFFIXES:
            _refuse_all_but(_FOR_DOCUMENTS, options, "a document, as this file is without --format")
            return _document(path, options)
        file_format = format_of(path, options)
        if file_format == "jsonl":
            times, na = TimeReader(options.date_format, options.tz), ValueSet(options.na)
            objects = JsonObjects(TextFile(path, options.encoding), "subject")
            return FactFile([_with_times(row, times, na) for row in objects.rows()], [])
        table = TableFacts(open_table(path, file_format, options, HINTS), options)
        rows = table.rows()
        return FactFile(rows, table.notes())


def _refuse_all_but(allowed: tuple[str, ...], options: ReadOptions, what: str) -> None:
    given = [
        field.name for field in fields(options) if getattr(options, field.name) not in (None, ())
    ]
    if unfit := [flag(name) for name in given if name not in allowed]:
        raise InvalidInputError(
            f"{', '.join(unfit)} cannot be used with {what}. Leave {'it' if len(unfit) == 1 else 'them'} out."
        )


def _with_times(row: Row, times: TimeReader, na: ValueSet) -> Row:
    given, problems = dict(row.fields), list(row.problems)
    for name in TIMES:
        cell = given.pop(name, None)
        if cell not in (None, "") and cell not in na:
            try:
                given[name] = times.read(cell)
            except CellError as error:
                problems.append((name, str(error)))
    return Row(row.place, given, tuple(problems))


def _document(path: Path, options: ReadOptions) -> FactFile:
    check_is_file(path)
    front, text = _split(_text_of(TextFile(path, options.encoding)))
    given: dict[str, Any] = {
        "kind": DOCUMENT,
        "subject": path.name,
        "predicate": DOCUMENT,
        "value": text,
    }
    metadata: dict[str, Any] = {}
    unknown: list[str] = []
    for (key, value), field in zip(
        front.items(), fields_of(list(front), "front matter key"), strict=True
    ):
        if field == "value" or (field == "metadata" and not isinstance(value, dict | None)):
            raise InvalidInputError(
                f"the front matter key {key!r} cannot be used so. Rename it 'metadata.{key}'."
            )
        if value is None:
            continue
        if field == "metadata":
            metadata |= value
        elif field is None:
            metadata[metadata_key(key)] = value
            unknown += [repr(key)] * (metadata_key(key) == key)
        else:
            given[field] = (
                choice_of(value) if field in CHOICES and isinstance(value, str) else value
            )
    row = Row("document", given | ({"metadata": metadata} if metadata else {}))
    notes = (
        [f"Kept as metadata, since facts have no such field: {', '.join(unknown)}."]
        if unknown
        else []
    )
    row = _with_times(row, TimeReader(options.date_format, options.tz), ValueSet(options.na))
    return FactFile([row], notes, is_document=True)


def _text_of(file: TextFile) -> str:
    lines, size = [], 0
    for line in file.lines():
        size += len(line or "")
        if line is None or size > 2 * MAX_VALUE:
            raise InvalidInputError(
                f"a document may hold {MAX_VALUE:,} characters at most. Split it."
            )
        if "\x00" in line:
            raise InvalidInputError(
                "this holds NUL bytes. If it is text, pass --encoding utf-16-le."
            )
        lines.append(line.rstrip("\r\n") + "\n")
    return "".join(lines)


def _split(text: str) -> tuple[dict[str, Any], str]:
    """The front matter, and the text after it."""
    if not (opening := _FRONT_MATTER.match(text)):
        return {}, text
    if not (closing := _FRONT_MATTER_END.search(text, opening.end())):
        raise InvalidInputError(
            "the front matter is never closed. End it with a line of three dashes."
        )
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    try:
        front, places = next(documents(source))
    except YamlError as error:
        raise InvalidInputError(f"the front matter, line {error.line}: {error.message}") from error
    if not isinstance(front, dict):
        return {}, text
    lines = source.split("\n")
    for key, value in front.items():
        if isinstance(value, float) and choice_of(key) not in NUMBERS:
            # `version: 2.10` is not 2.1.
            written = lines[places[key,] - 1].partition(":")[2].partition("#")[0].strip()
            front[key] = written if written and written != str(value) else value
    return front, text[closing.end() :]
