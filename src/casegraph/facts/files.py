"""Reads facts from JSON Lines, CSV, xlsx and Parquet, and documents from Markdown and text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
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
    kept_as_metadata,
    metadata_key,
)
from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.opening import check_is_file, format_of, naming_the_file, open_table
from casegraph.case_files.options import leave_out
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
_MOST_CHARACTERS_READ = 2 * MAX_VALUE
"""Leaves room for front matter and line ends. Validation holds the text to its exact limit."""


@dataclass(frozen=True)
class FactFile:
    rows: list[Row]
    """Their fields are arguments for `GivenFact`, not yet validated."""
    notes: list[str]
    is_document: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """In a table, the column of each field."""

    def column_of(self, name: str) -> str:
        return self.columns.get(name, name)


def read_facts(path: Path | str, options: ReadOptions | None = None) -> FactFile:
    """The path `-` is standard input. A fault of the whole file raises `InvalidInputError`."""
    path = Path(path)
    options = options or ReadOptions()
    with naming_the_file(path):
        _refuse_all_but(_FOR_FACTS, options, "facts, whose columns are found by their names")
        if options.format is None and path.suffix.lower() in _DOCUMENT_SUFFIXES:
            _refuse_all_but(_FOR_DOCUMENTS, options, "a document, as this file is without --format")
            return _document(path, options)
        file_format = format_of(path, options)
        if file_format == "jsonl":
            times = TimeReader(options.date_format, options.tz)
            na = ValueSet(options.na)
            objects = JsonObjects(TextFile(path, options.encoding), "subject")
            return FactFile([_with_times(row, times, na) for row in objects.rows()], [])
        table = TableFacts(open_table(path, file_format, options, HINTS), options)
        rows = table.rows()
        return FactFile(rows, table.notes(), columns=table.columns())


def _refuse_all_but(allowed: tuple[str, ...], options: ReadOptions, what: str) -> None:
    unfit = [name for name in options.given() if name not in allowed]
    if unfit:
        raise InvalidInputError(f"{leave_out(unfit, what)}.")


def _with_times(row: Row, times: TimeReader, na: ValueSet) -> Row:
    given = dict(row.fields)
    problems = list(row.problems)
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
    front_matter, text = _split(_text_of(TextFile(path, options.encoding)))
    given, unknown_keys = _fields_in(front_matter)
    defaults = {"kind": DOCUMENT, "subject": path.name, "predicate": DOCUMENT, "value": text}
    times = TimeReader(options.date_format, options.tz)
    row = _with_times(Row("document", defaults | given), times, ValueSet(options.na))
    return FactFile([row], kept_as_metadata(unknown_keys), is_document=True)


def _fields_in(front_matter: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The fact's fields, and the keys that became metadata without asking for that."""
    given: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    unknown_keys = []
    names = fields_of(list(front_matter), "front matter key")
    for (key, value), name in zip(front_matter.items(), names, strict=True):
        if name == "value" or (name == "metadata" and not isinstance(value, dict | None)):
            raise InvalidInputError(
                f"the front matter key {key!r} cannot be used so. Rename it 'metadata.{key}'."
            )
        if value is None:
            continue
        if name == "metadata":
            metadata.update(value)
        elif name is None:
            metadata[metadata_key(key)] = value
            if metadata_key(key) == key:
                unknown_keys.append(key)
        elif name in CHOICES and isinstance(value, str):
            given[name] = choice_of(value)
        else:
            given[name] = value
    if metadata:
        given["metadata"] = metadata
    return given, unknown_keys


def _text_of(file: TextFile) -> str:
    lines = []
    size = 0
    for line in file.lines():
        size += len(line or "")
        if line is None or size > _MOST_CHARACTERS_READ:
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
    opening = _FRONT_MATTER.match(text)
    if opening is None:
        return {}, text
    closing = _FRONT_MATTER_END.search(text, opening.end())
    if closing is None:
        raise InvalidInputError(
            "the front matter is never closed. End it with a line of three dashes."
        )
    # Blank lines stand in for the opening, so that an error gives the line of the file.
    padding = "\n" * opening.group().count("\n")
    source = padding + text[opening.end() : closing.start()]
    try:
        front, places = next(documents(source))
    except YamlError as error:
        raise InvalidInputError(
            f"the front matter, line {error.position.line}: {error.message}"
        ) from error
    if not isinstance(front, dict):
        return {}, text
    lines = source.split("\n")
    for key, value in front.items():
        if isinstance(value, float) and choice_of(key) not in NUMBERS:
            # `version: 2.10` is not 2.1.
            line_number = places[(key,)].start.line
            written = _value_as_written(lines[line_number - 1])
            if written and written != str(value):
                front[key] = written
    return front, text[closing.end() :]


def _value_as_written(line: str) -> str:
    _, _, after_key = line.partition(":")
    value, _, _comment = after_key.partition("#")
    return value.strip()
