"""Counts tokens without a model, erring on the high side."""

import re
from collections.abc import Callable

TokenCounter = Callable[[str], int]
_TOKEN = re.compile(rb"[A-Za-z][a-z]{0,2}|[^ ]| (?![A-Za-z])")


def estimate_tokens(text: str) -> int:
    """One for up to three letters, and one for each other byte but a space before a word."""
    return len(_TOKEN.findall(text.encode()))


def clipped(text: str, limit: int, count: TokenCounter) -> str:
    """The text, or its longest start that fits with an ellipsis; empty if none does."""
    if len(text) <= 16 * limit and count(text) <= limit:
        return text
    low, high = 0, min(len(text), 16 * limit)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if count(text[:middle] + "...") <= limit else (low, middle - 1)
    return text[:low] + "..." if low else ""
