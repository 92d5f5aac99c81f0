"""Reads YAML with the line of every value, and with YAML 1.2's scalars, so that `on` is a word."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from casegraph.core.values import MAX_NESTING
from casegraph.errors import InvalidInputError

Place = tuple[str | int, ...]
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_MAX_VALUES = 200_000


class YamlError(InvalidInputError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line, self.message = line, message


def documents(text: str | bytes) -> Iterator[tuple[Any, dict[Place, int]]]:
    """Each document as plain data, with the line of each place in it. Tags construct nothing."""
    budget = _MAX_VALUES

    def plain(node: yaml.Node, place: Place, lines: dict[Place, int]) -> Any:
        nonlocal budget
        line, budget = node.start_mark.line + 1, budget - 1
        lines.setdefault(place, line)
        if budget < 0 or len(place) > MAX_NESTING:
            raise YamlError(
                line, f"the file is nested too deeply, or holds more than {_MAX_VALUES:,} values."
            )
        if node.tag not in (
            "tag:yaml.org,2002:str",
            "tag:yaml.org,2002:seq",
            "tag:yaml.org,2002:map",
        ):
            raise YamlError(
                line, f"the tag {node.tag} is not allowed. Quote text that starts with '!'."
            )
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, (*place, at), lines) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            if node.style is None and _NUMBER.fullmatch(node.value):
                return int(node.value) if node.value.lstrip("+-").isdigit() else float(node.value)
            return node.value if node.style else _WORDS.get(node.value.lower(), node.value)
        found: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in found:
                raise YamlError(key.start_mark.line + 1, "a key is repeated, or is not plain text.")
            lines[*place, key.value] = key.start_mark.line + 1
            found[key.value] = plain(value, (*place, key.value), lines)
        return found

    try:
        for node in yaml.compose_all(text, Loader=yaml.BaseLoader):
            lines: dict[Place, int] = {}
            yield plain(node, (), lines), lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise YamlError(
            line,
            f"not valid YAML: {error.problem}. Quote text that holds ': ' or starts with '{{'.",
        ) from None
    except yaml.YAMLError:
        message = "not valid YAML: it holds a control character, or is not UTF-8. Save it as UTF-8."
        raise YamlError(1, message) from None
    except RecursionError:
        raise YamlError(1, "not valid YAML: it is nested too deeply.") from None
