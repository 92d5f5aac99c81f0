"""Reads and writes YAML with 1.2's scalars, so that `on` is a word. Values keep their places."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from casegraph.core.values import MAX_NESTING
from casegraph.errors import InvalidInputError
from casegraph.reflection_rules.faults import Position

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_PLAIN_TAGS = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")
_MAX_VALUES = 200_000
"""By judgement. With aliases, a small file can stand for billions of values."""
_TAG_OF_TYPE = {str: "str", int: "int", float: "float", bool: "bool", type(None): "null"}
TOP = Position(line=1)


class YamlError(InvalidInputError):
    def __init__(self, position: Position, message: str) -> None:
        super().__init__(position, message)
        self.position = position
        self.message = message


class Location(NamedTuple):
    start: Position
    """Of the value's key, if it has one."""
    node: yaml.Node

    def within(self, offset: int) -> Position:
        """Of the character that lies `offset` into a text value, once that is stripped.

        Quoting and folding only add characters and change white space, so the others are
        found in order in the source.
        """
        mark = self.node.start_mark
        source = str(mark.buffer)[mark.pointer : self.node.end_mark.pointer]
        found = -1
        for character in "".join(self.node.value.strip()[: offset + 1].split()):
            found = source.find(character, found + 1)
            if found < 0:
                return self.start
        *earlier_lines, last = source[: max(found, 0)].split("\n")
        indent = 0 if earlier_lines else mark.column
        return Position(mark.line + len(earlier_lines) + 1, indent + len(last) + 1)


Locations = dict[Place, Location]


def documents(text: str | bytes) -> Iterator[tuple[Any, Locations]]:
    """Each document as plain data, with the location of each value. Tags construct nothing."""
    reader = _NodeReader()
    try:
        for node in yaml.compose_all(text, Loader=yaml.BaseLoader):
            locations: Locations = {}
            yield reader.read(node, (), locations), locations
    except yaml.MarkedYAMLError as error:
        start = _position(error.problem_mark) if error.problem_mark else TOP
        hint = "Quote text that holds ': ' or starts with '{'."
        raise YamlError(start, f"not valid YAML: {error.problem}. {hint}") from None
    except yaml.YAMLError:
        message = "not valid YAML: it holds a control character, or is not UTF-8. Save it as UTF-8."
        raise YamlError(TOP, message) from None
    except RecursionError:
        raise YamlError(TOP, "not valid YAML: it is nested too deeply.") from None


class _NodeReader:
    """Counts the values of all the documents in one file."""

    def __init__(self) -> None:
        self._values = 0

    def read(self, node: yaml.Node, place: Place, locations: Locations) -> Any:
        """The node as plain data. Each place in it is added to `locations`."""
        start = _position(node.start_mark)
        locations.setdefault(place, Location(start, node))
        self._values += 1
        if self._values > _MAX_VALUES or len(place) > MAX_NESTING:
            message = f"the file is nested too deeply, or holds more than {_MAX_VALUES:,} values."
            raise YamlError(start, message)
        if node.tag not in _PLAIN_TAGS:
            message = f"the tag {node.tag} is not allowed. Quote text that starts with '!'."
            raise YamlError(start, message)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            items = enumerate(node.value)
            return [self.read(item, (*place, position), locations) for position, item in items]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            start = _position(key.start_mark)
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise YamlError(start, "a key is repeated, or is not plain text.")
            locations[*place, key.value] = Location(start, value)
            mapping[key.value] = self.read(value, (*place, key.value), locations)
        return mapping


def _scalar(node: yaml.ScalarNode) -> Any:
    is_quoted_or_block = bool(node.style)
    return node.value if is_quoted_or_block else _unquoted(node.value)


def _unquoted(text: str) -> Any:
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text.lower(), text)


def _position(mark: Any) -> Position:
    return Position(mark.line + 1, mark.column + 1)


class _Writer(yaml.SafeDumper):
    """Quotes just the texts that `documents` would otherwise read as something else."""

    def resolve(self, kind: type, value: Any, implicit: Any) -> Any:
        is_unquoted = kind is yaml.ScalarNode and implicit[0]
        if is_unquoted:
            return f"tag:yaml.org,2002:{_TAG_OF_TYPE[type(_unquoted(value))]}"
        return super().resolve(kind, value, implicit)


def to_yaml(fields: dict[str, Any]) -> str:
    """A field a line. Lists and maps of plain values stand on one line too."""

    def dumped(name: str, value: Any) -> str:
        return yaml.dump(
            {name: value},
            Dumper=_Writer,
            allow_unicode=True,
            sort_keys=False,
            width=math.inf,
            default_flow_style=None if isinstance(value, list | dict) else False,
        )

    return "".join(dumped(name, value) for name, value in fields.items())
