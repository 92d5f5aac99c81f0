"""One way in which text carries a secret, and how to find its instances in linear time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from casegraph.core.secrets.names import Holds, what_it_holds
from casegraph.core.secrets.values import is_literal

Match = re.Match[str]
Span = tuple[int, int]
"""The start and the end of a stretch of text."""

_LONGEST_RESEARCHED = 200
"""A harmless value may hold a secret, as in `secret: password=x`. Searching long ones again
would take quadratic time."""

QUOTE = r"""\\{0,3}+["'`]"""
"""It is escaped where JSON is quoted in JSON."""

_QUOTED = (
    r"""(?![\s,;)])(?:(?<=\\")(?:[^\\\n]|\\++(?!"))++"""
    r"""|(?<=")(?:[^"\\\n]|\\.)++"""
    r"""|(?<=')(?:[^'\\\n]|\\.|'')++"""
    r"""|(?<=`)[^`\n]++)"""
)
# Punctuation belongs to a bare value unless a gap, a quote or the next `name=` follows it.
_BARE = (
    r"""(?:[^\s"'`\\&;,)}<，。]|<(?!/)|\\(?![nr"'\\])"""
    r"""|[&;,)}]++(?![\s"']|$|[\w. -]{1,40}=))++"""
)
QUOTED_VALUE = rf"(?P<quote>{QUOTE})(?P<secret>{_QUOTED})"
VALUE = rf"(?:[bN]?(?P<quote>{QUOTE}))?+(?P<secret>(?(quote){_QUOTED}|{_BARE}))"
"""A quoted value may lack its closing quote, as logs cut long lines short."""


class PossibleSecret(NamedTuple):
    """A value that stands where a secret would."""

    lead: Match
    match: Match
    holds: Holds
    """What its name says. A form that has no name in it counts as a password's."""

    @property
    def value(self) -> str:
        return self.match["secret"]

    @property
    def span(self) -> Span:
        return self.match.span("secret")

    @property
    def is_named(self) -> bool:
        return "name" in self.lead.re.groupindex


Judge = Callable[[PossibleSecret], bool]


@dataclass(frozen=True, kw_only=True)
class SecretForm:
    """Patterns ignore letter case, except inside `(?-i:...)`.

    Each repeat in them is bounded, or possessive and followed by nothing that can fail, or stops
    where the next attempt would start. That keeps the time linear in the length of the text.
    """

    name: str
    example: str
    """With the secret between « and »."""
    hint: str
    """An RE2 pattern that every instance holds. Text without it is never searched."""
    lead: str
    """What comes before the secret. If it has a group `name`, that must name a secret."""
    value: str = VALUE
    """What follows the lead, with the secret in the group `secret`."""
    judge: Judge = lambda candidate: is_literal(candidate.value)
    within: Callable[[str], Iterator[Span]] | None = None
    """Gives the start and end of each part of a text to search. Without it, all is searched."""

    def find(self, text: str, also: Judge | None = None) -> Iterator[PossibleSecret]:
        """The secrets, and the harmless values in their place that `also` asks for."""
        for start, end in self.within(text) if self.within else [(0, len(text))]:
            yield from self._find_between(text, start, end, also)

    def _find_between(
        self, text: str, start: int, end: int, also: Judge | None
    ) -> Iterator[PossibleSecret]:
        value_pattern, searched_to = compiled(self.value), start
        for lead in compiled(self.lead).finditer(text, start, end):
            if lead.end() < searched_to:
                continue
            named = "name" in lead.re.groupindex
            holds = what_it_holds(lead["name"]) if named else Holds.PASSWORD
            if holds is None:
                continue
            match = value_pattern.match(text, lead.end(), end)
            if match is None:
                continue
            candidate = PossibleSecret(lead, match, holds)
            if self.judge(candidate) or (also is not None and also(candidate)):
                searched_to = match.end()
                yield candidate
            elif match.end() - match.start() > _LONGEST_RESEARCHED:
                searched_to = match.end()


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Most processes never need most patterns, so none is compiled before its first use."""
    return re.compile(pattern, re.IGNORECASE | re.ASCII | re.MULTILINE)
