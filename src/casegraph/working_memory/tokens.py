"""Counts tokens without a model, erring on the high side."""

import re
from collections.abc import Callable

TokenCounter = Callable[[str], int]
_TOKEN = re.compile(rb"[A-Za-z][a-z]{0,2}|[^ ]| (?![A-Za-z])")
_MOST_CHARACTERS_IN_A_TOKEN = 16
"""A generous average, by judgement. It spares counting all of a huge text."""
_ELLIPSIS = "..."


def estimate_tokens(text: str) -> int:
    """One for up to three letters, and one for each other byte but a space before a word."""
    return len(_TOKEN.findall(text.encode()))


def clipped(text: str, limit: int, count: TokenCounter) -> str:
    """The text, or its longest start that fits with an ellipsis; empty if none does."""
    longest = _MOST_CHARACTERS_IN_A_TOKEN * limit
    if len(text) <= longest and count(text) <= limit:
        return text
    # The count need not rise with every character, but the search ends on a start that fits.
    fits = 0
    may_fit = min(len(text), longest)
    while fits < may_fit:
        middle = (fits + may_fit + 1) // 2
        if count(text[:middle] + _ELLIPSIS) <= limit:
            fits = middle
        else:
            may_fit = middle - 1
    return text[:fits] + _ELLIPSIS if fits else ""
