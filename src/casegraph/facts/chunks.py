"""Cuts a Markdown or plain text into passages that are short enough to search and to quote."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHUNK = 800
_MIN_CHUNK = 200
_MAX_TITLE = 100

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t\u3000]|$)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})")
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})")
_NOT_A_TITLE = re.compile(r"[-*+>|] |-{3}|={3}|\d+[.)] | {4}")
_VISIBLE = re.compile(r"\S")
# The best place to cut comes first: a paragraph, a sentence, a line, a clause, a word.
_BREAKS = tuple(
    map(
        re.compile,
        (
            r"\n[ \t\r]*\n",
            r"""[.!?]["')\]”’]?\s|[。！？]+[”’」』）]*""",
            r"\n",
            r"[；，、]|[;,]\s",
            r"\s",
        ),
    )
)


class Chunk(NamedTuple):
    heading: str
    """The path of headings above it, such as `Pumps > Limits`."""
    text: str
    line: int
    """Where it starts, counted from 1."""


def chunks(text: str) -> list[Chunk]:
    """Slices of the text, in order. Only the white space between them is left out."""
    found = []
    line, counted = 1, 0
    for heading, first, last in _sections(text):
        for start, end in _pieces(text, first, last):
            line += text.count("\n", counted, start)
            counted = start
            found.append(Chunk(heading, text[start:end].rstrip(), line))
    return found


def _sections(text: str) -> Iterator[tuple[str, int, int]]:
    path: dict[int, str] = {}
    heading, start, body, depth = "", 0, 0, 0
    for level, title, first, last in _headings(text):
        # A heading with nothing under it but a deeper one would be a chunk that says nothing, so the two are joined.
        if level <= depth or _VISIBLE.search(text, body, first):
            yield heading, start, first
            start = first
        path = {above: name for above, name in path.items() if above < level} | {
            level: title[:_MAX_TITLE]
        }
        heading, body, depth = " > ".join(filter(None, path.values())), last, level
    yield heading, start, len(text)


def _headings(text: str) -> Iterator[tuple[int, str, int, int]]:
    """Each heading's level, title, start and end."""
    fence = ""
    lone: re.Match[str] | None = None
    in_paragraph = False
    for match in _LINE.finditer(text):
        line = match[0].rstrip().removeprefix("\ufeff")
        above, lone = lone, None
        continues, in_paragraph = in_paragraph, False
        if fence:
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif marks := _HEADING.match(line):
            title = line[marks.end() :]
            bare = title.rstrip("#")
            yield (
                len(marks[1]),
                (title if bare[-1:].strip() else bare).strip(),
                match.start(),
                match.end(),
            )
        elif above and _UNDERLINE.fullmatch(line):
            yield 1 if "=" in line else 2, above[0].strip(), above.start(), match.end()
        elif line:
            in_paragraph = True
            lone = None if continues or _NOT_A_TITLE.match(line) else match


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while visible := _VISIBLE.search(text, start, end):
        first = visible.start()
        start = end if end - first <= MAX_CHUNK else _cut(text, first)
        yield first, start


def _cut(text: str, start: int) -> int:
    for pattern in _BREAKS:
        if ends := [
            match.end() for match in pattern.finditer(text, start + _MIN_CHUNK, start + MAX_CHUNK)
        ]:
            return ends[-1]
    return start + MAX_CHUNK
