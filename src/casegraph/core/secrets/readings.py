"""Other ways to read a text, in which a secret that was disguised has one of the usual forms.

`password%3DX` reads as `password=X`, and the list `[--token, X]` as the command `--token X`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from casegraph.core.secrets.matching import Match, Span, compiled

_PERCENT_ESCAPE = r"%(?P<code>[0-7][0-9a-f])|(?<=%3A|%2C)\+"
"""In a form's encoding, the space after a colon or a comma is a plus."""
_CONTINUATION = r"(?<![ \t])[ \t]*+\\\r?\n[ \t]*+"

_QUOTED_ITEM = r"""\\"[^"\n]*+"|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_FLOW_ITEM = rf"""(?P<item>{_QUOTED_ITEM}|[^\s,\[\]()"']++)"""
_BLOCK_ITEM = rf"[ \t]*+- ++(?P<item>{_QUOTED_ITEM}|\S++)(?=[ \t]*+(?:#|\r?$))"
_SIMPLE_ITEM = r"""\\?["'](?P<word>[\w./:=@+-]++)\\?["']"""
"""One that needs no quotes on a command line."""
_OPTION = r"--?[a-z]"


class Replacement(NamedTuple):
    """A stretch of text that reads as one character."""

    start: int
    end: int
    character: str


class DecodedText(NamedTuple):
    text: str
    origins: Sequence[int]
    """Where each character, and then the end, lies in the text as it was written."""

    @classmethod
    def literal(cls, text: str) -> "DecodedText":
        return cls(text, range(len(text) + 1))

    def as_written(self, span: Span) -> Span:
        start, end = span
        return self.origins[start], self.origins[end]

    def edited(self, edits: Iterable[Replacement]) -> "DecodedText":
        """The edits must be in order, and must not overlap."""
        pieces: list[str] = []
        origins: list[int] = []
        copied_to = 0
        for edit in edits:
            pieces += [self.text[copied_to : edit.start], edit.character]
            origins += self.origins[copied_to : edit.start + 1]
            copied_to = edit.end
        pieces.append(self.text[copied_to:])
        origins += self.origins[copied_to:]
        return DecodedText("".join(pieces), origins)


class Disguise(NamedTuple):
    hint: str
    """An RE2 pattern that every instance holds."""
    undo: Callable[[str], Iterator[Replacement]]


def _decode_percent_escapes(text: str) -> Iterator[Replacement]:
    for escape in compiled(_PERCENT_ESCAPE).finditer(text):
        character = chr(int(escape["code"], 16)) if escape["code"] else " "
        yield Replacement(escape.start(), escape.end(), character)


def _join_continued_lines(text: str) -> Iterator[Replacement]:
    for continuation in compiled(_CONTINUATION).finditer(text):
        yield Replacement(continuation.start(), continuation.end(), " ")


def _join_flow_lists(text: str) -> Iterator[Replacement]:
    """As in JSON, Python and YAML's `[a, b]`."""
    return _join_lists(text, first=rf"[\[(]\s*+{_FLOW_ITEM}", following=rf"\s*+,\s*+{_FLOW_ITEM}")


def _join_block_lists(text: str) -> Iterator[Replacement]:
    """As in YAML, with a dash before each item. Comments may lie between the items."""
    return _join_lists(text, first=f"^{_BLOCK_ITEM}", following=rf"(?:\s*+#.*+)*+\s*+{_BLOCK_ITEM}")


def _join_lists(text: str, first: str, following: str) -> Iterator[Replacement]:
    """Each list that holds an option becomes one command line."""
    position = 0
    while (item := compiled(first).search(text, position)) is not None:
        gap_start, words = item.start(), []
        while item is not None:
            words.append(_without_needless_quotes(item))
            position = item.end()
            item = compiled(following).match(text, position)
        if any(compiled(_OPTION).match(text, start) for start, _ in words):
            for start, end in words:
                yield Replacement(gap_start, start, " ")
                gap_start = end
            yield Replacement(gap_start, position, "\n")


def _without_needless_quotes(item: Match) -> Span:
    simple = compiled(_SIMPLE_ITEM).fullmatch(item.string, *item.span("item"))
    return simple.span("word") if simple else item.span("item")


DISGUISES = (
    Disguise(r"%[0-7][0-9a-f]", _decode_percent_escapes),
    Disguise(r"\\\r?\n", _join_continued_lines),
    Disguise(rf"""[\[(,]\s*\\?["']?{_OPTION}""", _join_flow_lists),
    Disguise(rf"""- +["']?{_OPTION}""", _join_block_lists),
)
