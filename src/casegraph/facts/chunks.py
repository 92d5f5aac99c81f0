"""Cuts a Markdown or plain text into passages that are short enough to search and to quote."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Lengths in characters, chosen by judgement. A chunk is about one long paragraph.
MAX_CHUNK = 800
_MIN_CHUNK = 200
_MAX_TITLE = 100

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HEADING = re.compile(r" {0,3}(?P<hashes>#{1,6})(?:[ \t\u3000]|$)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})")
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)]) +)?(?P<fence>`{3,}(?=[^`]*$)|~{3,})")
_NOT_A_TITLE = re.compile(r"[-*+>|] |-{3}|={3}|\d+[.)] | {4}")
_VISIBLE = re.compile(r"\S")
_BREAKS = (
    re.compile(r"\n[ \t\r]*\n"),  # a paragraph
    re.compile(r"""[.!?]["')\]”’]?\s|[。！？]+[”’」』）]*"""),  # a sentence
    re.compile(r"\n"),  # a line
    re.compile(r"[；，、]|[;,]\s"),  # a clause
    re.compile(r"\s"),  # a word
)
"""Where a text may be cut, best first."""


class Chunk(NamedTuple):
    heading: str
    """The path of headings above it, such as `Pumps > Limits`."""
    text: str
    line: int
    """Where it starts, counted from 1."""


class _Heading(NamedTuple):
    level: int
    title: str
    start: int
    end: int


class _Section(NamedTuple):
    heading: str
    start: int
    end: int


def chunks(text: str) -> list[Chunk]:
    """Slices of the text, in order. Only the white space between them is left out."""
    found = []
    line = 1
    counted_until = 0
    for section in _sections(text):
        for start, end in _pieces(text, section):
            line += text.count("\n", counted_until, start)
            counted_until = start
            found.append(Chunk(section.heading, text[start:end].rstrip(), line))
    return found


def _sections(text: str) -> Iterator[_Section]:
    above: list[_Heading] = []
    start = 0
    previous = _Heading(level=0, title="", start=0, end=0)
    for heading in _headings(text):
        # A heading with nothing under it but a deeper one says nothing alone, so they are joined.
        has_body = _VISIBLE.search(text, previous.end, heading.start)
        if has_body or heading.level <= previous.level:
            yield _Section(_path(above), start, heading.start)
            start = heading.start
        above = [outer for outer in above if outer.level < heading.level]
        above.append(heading)
        previous = heading
    yield _Section(_path(above), start, len(text))


def _path(headings: list[_Heading]) -> str:
    return " > ".join(heading.title[:_MAX_TITLE] for heading in headings if heading.title)


def _headings(text: str) -> Iterator[_Heading]:
    """Those marked with # and those that are underlined, outside fenced code."""
    fence = ""
    paragraph: list[re.Match[str]] = []
    for match in _LINE.finditer(text):
        line = _content(match)
        if fence:
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
            continue
        opening = _FENCE.match(line)
        marks = _HEADING.match(line)
        if opening:
            fence = opening["fence"]
        elif marks:
            title = _without_closing_marks(line[marks.end() :])
            yield _Heading(len(marks["hashes"]), title, match.start(), match.end())
        elif _could_be_a_title(paragraph) and _UNDERLINE.fullmatch(line):
            [above] = paragraph
            level = 1 if "=" in line else 2
            yield _Heading(level, above.group().strip(), above.start(), match.end())
        elif line:
            paragraph.append(match)
            continue
        paragraph = []


def _content(line: re.Match[str]) -> str:
    return line.group().rstrip().removeprefix("\ufeff")


def _could_be_a_title(paragraph: list[re.Match[str]]) -> bool:
    return len(paragraph) == 1 and not _NOT_A_TITLE.match(_content(paragraph[0]))


def _without_closing_marks(title: str) -> str:
    """`Pumps ##` is `Pumps`, but `C#` stays."""
    bare = title.rstrip("#")
    marks_touch_a_word = bool(bare[-1:].strip())
    return title.strip() if marks_touch_a_word else bare.strip()


def _pieces(text: str, section: _Section) -> Iterator[tuple[int, int]]:
    """The start and end of each of a section's chunks."""
    visible = _VISIBLE.search(text, section.start, section.end)
    while visible:
        start = visible.start()
        end = section.end if section.end - start <= MAX_CHUNK else _cut(text, start)
        yield start, end
        visible = _VISIBLE.search(text, end, section.end)


def _cut(text: str, start: int) -> int:
    """Where a chunk that would be too long ends: at the last of the best breaks."""
    for pattern in _BREAKS:
        breaks = list(pattern.finditer(text, start + _MIN_CHUNK, start + MAX_CHUNK))
        if breaks:
            return breaks[-1].end()
    return start + MAX_CHUNK
