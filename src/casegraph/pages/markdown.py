"""The structure of a runbook's Markdown, for a template to draw."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt("zero").enable(["heading", "list", "fence", "backticks"])
"""All else stays as it was written: HTML and links, and the stars and backslashes of commands."""


def markdown_blocks(text: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(_PARSER.parse(text)).children
