"""Markdown, text and HTML as one flat list of headings, paragraphs and tables' rows."""

import re
from html.parser import HTMLParser
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt

from casegraph.errors import InvalidInputError

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_A_KEY = re.compile(r"^[\w\"' -]+:", re.MULTILINE)
_LONGEST_FRONT_MATTER = 100_000
"""Characters. By judgement: YAML is slow to parse."""

_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_NOT_THE_TEXT = frozenset({"script", "style", "nav", "footer", "template", "noscript", "svg"})
_CELLS = frozenset({"td", "th"})
_BLOCKS = frozenset(
    {"p", "div", "li", "tr", "pre", "blockquote", "dt", "dd", "section", "article", "header"}
    | {"main", "body", "table", "ul", "ol", "hr", "title", "summary", "caption", *_HEADING_LEVELS}
)


class Block(NamedTuple):
    text: str
    """A row's cells are parted by tabs, and a paragraph's lines by line feeds."""
    level: int = 0
    """Of a heading, from 1. Anything else has 0."""
    is_code: bool = False
    is_header_row: bool = False


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Its keys, and the rest of the text. Every value is text, so that `1.10` stays as it is."""
    match = _FRONT_MATTER.match(text)
    source = (match[1] or "") if match else ""
    if match is None or not _A_KEY.search(source):
        return {}, text
    if len(source) > _LONGEST_FRONT_MATTER:
        raise InvalidInputError(
            f"its front matter is over {_LONGEST_FRONT_MATTER:,} characters. Shorten it."
        )
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(source)):
            raise InvalidInputError("its front matter has a YAML alias. Write the value out.")
        fields = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())
        raise InvalidInputError(
            f"its front matter is not YAML ({problem}). Put quotes round a value with a colon."
        ) from error
    return (fields, text[match.end() :]) if isinstance(fields, dict) else ({}, text)


def markdown_blocks(text: str, *, is_plain: bool = False) -> list[Block]:
    """Plain text is Markdown in which indenting, asterisks and angle brackets mean nothing."""
    parser = MarkdownIt("commonmark", {"breaks": True, "html": not is_plain}).enable("table")
    if is_plain:
        parser.disable(["code", "emphasis", "escape"])
    return html_blocks(parser.render(text))


def html_blocks(html: str) -> list[Block]:
    reader = _HtmlReader()
    reader.feed(html)
    reader.close()
    reader.end_block()
    has_a_title = any(block.level == 1 for block in reader.blocks)
    if reader.page_title and not has_a_title:
        return [Block(reader.page_title, level=1), *reader.blocks]
    return reader.blocks


class _HtmlReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self.page_title = ""
        self._pieces: list[str] = []
        self._tag = ""
        """That of the block which is being read."""
        self._hidden_depth = 0
        self._cell_tags: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _NOT_THE_TEXT:
            self._hidden_depth += 1
        elif self._hidden_depth:
            return
        elif tag in _CELLS:
            self._pieces.append("\t")
            self._cell_tags.append(tag)
        elif self._is_within_a_cell(tag):
            self._pieces.append(" ")
        elif tag == "br":
            self._pieces.append("\n")
        elif tag in _BLOCKS:
            self.end_block()
            self._tag = tag

    def handle_endtag(self, tag: str) -> None:
        if tag in _NOT_THE_TEXT:
            self._hidden_depth = max(self._hidden_depth - 1, 0)
        elif tag in _BLOCKS and not self._hidden_depth and not self._is_within_a_cell(tag):
            self.end_block()

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth:
            self._pieces.append(data if self._tag == "pre" else re.sub(r"\s+", " ", data))

    def end_block(self) -> None:
        lines = (line.strip() for line in "".join(self._pieces).split("\n"))
        text = "\n".join(filter(None, lines))
        if self._tag == "title":
            self.page_title = text
        elif text:
            block = Block(
                text,
                level=_HEADING_LEVELS.get(self._tag, 0),
                is_code=self._tag == "pre",
                is_header_row=set(self._cell_tags) == {"th"},
            )
            self.blocks.append(block)
        self._pieces = []
        self._cell_tags = []
        self._tag = ""

    def _is_within_a_cell(self, tag: str) -> bool:
        """Whether the tag only breaks up a cell, whose row stays one block."""
        breaks_text = tag == "br" or tag in _BLOCKS
        return bool(self._cell_tags) and breaks_text and tag not in ("tr", "table")
