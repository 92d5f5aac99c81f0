"""When two spellings are one name."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

_SPACING = re.compile(r"(?<!\d) | (?!\d)")
"""Any space but one between digits, where "rack 1 12" and "rack 11 2" are two things."""
_NAMES_REMEMBERED = 16_384
"""By judgement, more than a tenant's causes and conditions."""


@lru_cache(maxsize=_NAMES_REMEMBERED)
def name_key(name: str) -> str:
    """Equal for names that differ only in letter case or spacing."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return _SPACING.sub("", " ".join(folded.split()))


def spelling_among(name: str, known: Collection[str]) -> str:
    """The known spelling of this name: the very same if that is known, and `name` if none is."""
    if name in known:
        return name
    return min((each for each in known if name_key(each) == name_key(name)), default=name)
