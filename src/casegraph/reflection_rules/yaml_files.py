"""Reads YAML with the line of every value, and with YAML 1.2's scalars, so that `on` is a word."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from casegraph.core.values import MAX_NESTING
from casegraph.errors import InvalidInputError

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_PLAIN_TAGS = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")
_MAX_VALUES = 200_000
"""By judgement. With aliases, a small file can stand for billions of values."""


class YamlError(InvalidInputError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line = line
        self.message = message


def documents(text: str | bytes) -> Iterator[tuple[Any, dict[Place, int]]]:
    """Each document as plain data, with the line of each place in it. Tags construct nothing."""
    reader = _NodeReader()
    try:
        for node in yaml.compose_all(text, Loader=yaml.BaseLoader):
            lines: dict[Place, int] = {}
            yield reader.read(node, (), lines), lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Quote text that holds ': ' or starts with '{'."
        raise YamlError(line, f"not valid YAML: {error.problem}. {hint}") from None
    except yaml.YAMLError:
        message = "not valid YAML: it holds a control character, or is not UTF-8. Save it as UTF-8."
        raise YamlError(1, message) from None
    except RecursionError:
        raise YamlError(1, "not valid YAML: it is nested too deeply.") from None


class _NodeReader:
    """Counts the values of all the documents in one file."""

    def __init__(self) -> None:
        self._values = 0

    def read(self, node: yaml.Node, place: Place, lines: dict[Place, int]) -> Any:
        """The node as plain data. The line of each place in it is added to `lines`."""
        line = _line_of(node)
        lines.setdefault(place, line)
        self._values += 1
        if self._values > _MAX_VALUES or len(place) > MAX_NESTING:
            message = f"the file is nested too deeply, or holds more than {_MAX_VALUES:,} values."
            raise YamlError(line, message)
        if node.tag not in _PLAIN_TAGS:
            message = f"the tag {node.tag} is not allowed. Quote text that starts with '!'."
            raise YamlError(line, message)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            items = enumerate(node.value)
            return [self.read(item, (*place, position), lines) for position, item in items]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise YamlError(_line_of(key), "a key is repeated, or is not plain text.")
            lines[*place, key.value] = _line_of(key)
            mapping[key.value] = self.read(value, (*place, key.value), lines)
        return mapping


def _scalar(node: yaml.ScalarNode) -> Any:
    text = node.value
    is_quoted_or_block = bool(node.style)
    if is_quoted_or_block:
        return text
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text.lower(), text)


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
