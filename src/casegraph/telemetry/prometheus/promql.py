"""Queries with placeholders. Whatever a label holds, it stays the text of one matcher.

A matcher's string is decoded, filled in and quoted afresh, so nothing is spliced into source text.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from casegraph.errors import InvalidInputError, QueryError

Labels = Callable[[str], Sequence[str]]
"""A label's values. There are several where an episode's alerts differ, and none if it lacks it."""

_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`)"""
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    | (?P<string>{_STRING})
    | (?P<selector>(?P<metric>[A-Za-z_:][\w:]*)?\s*\{{(?P<matchers>(?:{_STRING}|[^"'`{{}}])*)\}})
    | (?P<grouping>(?i:by|without|on|ignoring|group_left|group_right)\s*\([\w\s,]*\))
    | (?P<function>[A-Za-z_]\w*(?=\s*\(|\s+(?i:by|without)\b))
    | (?P<number>\d[\w.]*|\[[\w\s:.]*\])
    | (?P<word>[A-Za-z_:][\w:]*)
    | (?P<operator>[-+*/%^=!<>(),.@])""",
    re.VERBOSE,
)
_KEYWORDS = frozenset(
    {"and", "or", "unless", "atan2", "bool", "offset", "group_left", "group_right", "inf", "nan"}
)
_MATCHER = re.compile(
    rf"\s*(?P<label>\w+|{_STRING})\s*(?:(?P<operator>=~|!~|!=|=)\s*(?P<text>{_STRING})\s*)?(?:,|$)"
)
_VALID_ESCAPES = re.compile(r"""(?:[^\\]|\\[abfnrtvxuU0-7\\"'])*""")
_PLACEHOLDER = re.compile(r"\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)")
_SPECIAL_IN_A_REGEX = re.compile(r"[\\.+*?()|\[\]{}^$]")
_AS_REGEX = {"=": "=~", "!=": "!~"}
_METRIC_LABEL = "__name__"
_LONGEST_QUOTE = 40
"""Characters of a query that an error repeats."""


class _Matcher(NamedTuple):
    label: str
    """As it is written."""
    operator: str
    text: str
    """Decoded, with its placeholders."""

    def filled(self, labels: Labels) -> str:
        values = {name: _values(name, labels) for name in _placeholders(self.text)}
        is_regex = self.operator not in _AS_REGEX
        if not is_regex and all(len(each) == 1 for each in values.values()):
            text = _PLACEHOLDER.sub(lambda found: values[_name(found)][0], self.text)
            return f"{self.label}{self.operator}{_quoted(text)}"

        pattern, position = "", 0
        as_written = str if is_regex else _literally
        for found in _PLACEHOLDER.finditer(self.text):
            choices = "|".join(map(_literally, values[_name(found)]))
            pattern += f"{as_written(self.text[position : found.start()])}(?:{choices})"
            position = found.end()
        pattern += as_written(self.text[position:])
        return f"{self.label}{_AS_REGEX.get(self.operator, self.operator)}{_quoted(pattern)}"


class _Selector(NamedTuple):
    metric: str
    matchers: list[_Matcher]


class Template:
    """`scope` is added to each selector, where Prometheus requires it beside the other matchers."""

    def __init__(self, query: str, scope: Mapping[str, str]) -> None:
        self.text = query.strip()
        self._scope = [f"{label}={_quoted(value)}" for label, value in scope.items()]
        self._parts = list(_parts(self.text))
        self.metrics = {
            part.metric for part in self._parts if isinstance(part, _Selector) and part.metric
        }

    def filled(self, labels: Labels) -> str:
        """Raises `QueryError` if a label is missing, as leaving it out would select too much."""
        return "".join(
            part if isinstance(part, str) else self._selector(part, labels) for part in self._parts
        )

    def _selector(self, selector: _Selector, labels: Labels) -> str:
        matchers = [*self._scope, *(matcher.filled(labels) for matcher in selector.matchers)]
        return selector.metric + ("{" + ", ".join(matchers) + "}" if matchers else "")


def _parts(query: str) -> Iterator[str | _Selector]:
    """Any word that is not known to be something else is a metric, and so gets the scope."""
    position = 0
    while position < len(query):
        token = _TOKEN.match(query, position)
        if token is None:
            raise _unreadable(query[position:])
        position = token.end()
        if token["selector"]:
            metric = token["metric"] or ""
            if metric.lower() in _KEYWORDS:
                yield f"{metric} "
                metric = ""
            yield _Selector(metric, list(_matchers(token["matchers"].strip())))
        elif token["word"] and token["word"].lower() not in _KEYWORDS:
            yield _Selector(token["word"], [])
        else:
            yield token.group()


def _matchers(text: str) -> Iterator[_Matcher]:
    position = 0
    while position < len(text):
        found = _MATCHER.match(text, position)
        if found is None or (not found["operator"] and found["label"].isidentifier()):
            raise _unreadable(text[position:])
        position = found.end()
        if found["operator"]:
            matcher = _Matcher(found["label"], found["operator"], _decoded(found["text"]))
        else:
            # Since Prometheus 3, a string by itself is a metric's name.
            matcher = _Matcher(_METRIC_LABEL, "=", _decoded(found["label"]))
        if _METRIC_LABEL in matcher.label and _placeholders(matcher.text):
            raise InvalidInputError("a placeholder cannot choose the metric. Name the metric.")
        yield matcher


def _unreadable(rest: str) -> InvalidInputError:
    return InvalidInputError(
        f"it cannot be read from {rest[:_LONGEST_QUOTE]!r} on. Check its quotes and braces. "
        'A placeholder belongs in the quotes of a matcher, as in up{job="${job}"}.'
    )


def _decoded(string: str) -> str:
    """PromQL has Go's escapes, all of which Python has too."""
    if string.startswith("`"):
        return string[1:-1]
    advice = f"{string[:_LONGEST_QUOTE]} has a bad escape. Double the backslash, or use backticks."
    if not _VALID_ESCAPES.fullmatch(string):
        raise InvalidInputError(advice)
    try:
        return str(ast.literal_eval(string))
    except (SyntaxError, ValueError):
        raise InvalidInputError(advice) from None


def _quoted(text: str) -> str:
    """JSON's escapes are among Go's. Prometheus takes a bare U+FFFD for broken UTF-8."""
    return json.dumps(text, ensure_ascii=False).replace("\ufffd", r"\ufffd")


def _literally(text: str) -> str:
    """Not `re.escape`, which also puts a backslash before a space or a hyphen."""
    return _SPECIAL_IN_A_REGEX.sub(r"\\\g<0>", text)


def _placeholders(text: str) -> list[str]:
    return [_name(found) for found in _PLACEHOLDER.finditer(text)]


def _name(placeholder: re.Match[str]) -> str:
    braced, bare = placeholder.groups()
    return str(braced or bare)


def _values(name: str, labels: Labels) -> Sequence[str]:
    values = labels(name)
    if not values:
        raise QueryError(f"It needs the label {name!r}, which the episode lacks.")
    return values
