"""When two spellings are one name."""

import re
import unicodedata
from functools import lru_cache

_SPACING = re.compile(r"(?<!\d) | (?!\d)")
"""Any space but one between digits, where "rack 1 12" and "rack 11 2" are two things."""


@lru_cache(maxsize=1 << 14)
def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or spacing."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return _SPACING.sub("", " ".join(folded.split()))
