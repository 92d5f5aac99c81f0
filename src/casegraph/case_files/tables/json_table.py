"""Another program's JSON as a table. A nested field is a column such as `user.login`."""

from collections.abc import Iterable, Iterator
from typing import Any

from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.results import Row
from casegraph.case_files.tables.cells import clean
from casegraph.case_files.tables.table import FileTable, HeaderHints, Record, label_of
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError

MAX_FIELDS = 10_000
"""By judgement. With more, the keys are data such as ids, and every row would have them all."""
_PAGE_KEYS = (
    *("issues", "result", "results", "records", "items", "value", "values", "data"),
    *("incidents", "tickets", "cases", "rows"),
)
"""Where REST APIs put the rows of a page: Jira under `issues`, ServiceNow under `result`."""
_DISPLAY_KEYS = ("display_value", "displayName", "name", "value", "login", "title")
"""The field that stands for a whole object, such as a priority or a user, the best first."""
_INLINE_NODES = ("text", "mention", "emoji", "inlineCard", "status", "date")


def read_json_table(objects: JsonObjects, hints: HeaderHints) -> FileTable:
    filled: dict[str, bool] = {}
    parents: set[str] = set()
    for row in _rows(objects, hints):
        if "trajectory" in row.fields:
            raise InvalidInputError(
                "this is an export, whose trajectories would be lost by picking its fields. "
                "Leave out the options that name columns."
            )
        for path, cell in _cells(row.fields, parents).items():
            filled[path] = filled.get(path, False) or cell is not None
        if len(filled) > MAX_FIELDS:
            raise InvalidInputError(
                f"the objects have over {MAX_FIELDS:,} different fields. Export fewer of them."
            )
    if not filled:
        raise InvalidInputError(_why_there_are_no_fields(objects))
    paths = [path for path in filled if filled[path] or path not in parents]

    def records() -> Iterator[Record]:
        for row in _rows(objects, hints):
            unit, _, number = row.place.rpartition(" ")
            cells = _cells(row.fields, set())
            fault = " ".join(message for _, message in row.problems) or None
            yield Record(unit, int(number), [cells.get(path) for path in paths], fault)

    summaries = frozenset(index for index, path in enumerate(paths) if path in parents)
    return FileTable([label_of(path) for path in paths], records, summaries=summaries)


def _why_there_are_no_fields(objects: JsonObjects) -> str:
    for row in objects.rows():
        if row.problems:
            _, message = row.problems[0]
            return f"{row.place} {message}"
    return "the file holds no rows."


def _rows(objects: JsonObjects, hints: HeaderHints) -> Iterator[Row]:
    for row in objects.rows():
        key = _page_key(row.fields, hints)
        if key is None:
            yield row
            continue
        for number, item in enumerate(row.fields[key], 1):
            yield Row(f"{row.place}, {key} {number}", item)


def _page_key(fields: dict[str, Any], hints: HeaderHints) -> str | None:
    """The key that holds the rows, if this object is a page of them rather than a row itself."""
    for key in _PAGE_KEYS:
        items = fields.get(key)
        if isinstance(items, list) and all(isinstance(item, dict) for item in items):
            beside = {name_key(other) for other in fields if other != key}
            inside = {name_key(inner) for item in items for inner in item}
            is_a_row = (beside - inside) & hints.expected
            return None if is_a_row else key
    return None


def _cells(fields: dict[str, Any], parents: set[str]) -> dict[str, Any]:
    """Each field's cell by its path. The paths of objects are added to `parents`."""
    found: dict[str, list[Any]] = {}
    lists: set[str] = set()

    def visit(path: str, value: Any, in_list: bool) -> None:
        if isinstance(value, list):
            found.setdefault(path, [])
            for item in value:
                visit(path, item, in_list=True)
            return
        if isinstance(value, dict) and value.get("type") == "doc":
            value = _text_of_document(value)
        cell = _display_value(value) if isinstance(value, dict) else value
        found.setdefault(path, []).append(cell)
        if in_list:
            lists.add(path)
        if isinstance(value, dict):
            parents.add(path)
            for key, item in value.items():
                visit(f"{path}.{key}", item, in_list)

    for key, value in fields.items():
        visit(key, value, in_list=False)
    return {
        path: clean(values[0] if len(values) == 1 and path not in lists else values)
        for path, values in found.items()
    }


def _display_value(fields: dict[str, Any]) -> Any:
    values = (fields.get(key) for key in _DISPLAY_KEYS)
    return next((value for value in values if isinstance(value, str | int | float)), None)


def _text_of_document(document: dict[str, Any]) -> str:
    """The plain text of Atlassian's document format, in which Jira Cloud gives descriptions."""
    lines = "".join(_pieces([document])).split("\n")
    return "\n".join(line for line in lines if line)


def _pieces(nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        if not isinstance(node, dict):
            continue
        attributes = node["attrs"] if isinstance(node.get("attrs"), dict) else {}
        yield str(node.get("text") or attributes.get("text") or attributes.get("url") or "")
        if isinstance(node.get("content"), list):
            yield from _pieces(node["content"])
        if node.get("type") not in _INLINE_NODES:
            yield "\n"
