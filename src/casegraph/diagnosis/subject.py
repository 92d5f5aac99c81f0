"""Whether an incident is about the same sort of thing as another scene's episodes.

"CPU temperature high" matches "Outlet temperature high" well. What tells them apart is a word that
no episode there has, in a scene whose episodes seldom bring a word of their own.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from casegraph.index.grams import is_unspaced, tokens
from casegraph.learning.model.fault_words import FILLERS, LINKS

_CHARACTERS_READ = 2000
"""By judgement: a text has named its subject by then, and a long log would take long to read."""
_MOST_NEW_WORDS_EXPECTED = 0.5
"""By judgement. Among very few episodes every word is new, which must not excuse any incident."""


def same_subject(text: str, places: Iterable[str], precedents: Sequence[str]) -> float:
    """From 0 to 1. `places` are names, such as a service's, that say where and not what.

    The share of new words to expect is that of the words that only one precedent has (Good, 1953).
    """
    asked = _words_of(text).difference(*map(_words_of, places))
    if not asked:
        return 1.0
    holders = Counter(word for precedent in precedents for word in _words_of(precedent))
    seen_once = list(holders.values()).count(1)
    expected = min(seen_once / max(holders.total(), 1), _MOST_NEW_WORDS_EXPECTED)
    known = len(asked & holders.keys()) / len(asked)
    return min(known / (1 - expected), 1.0)


def _words_of(text: str) -> set[str]:
    """Without codes, fillers, and scripts whose words are not marked off."""
    words = (token for token in tokens(text[:_CHARACTERS_READ]) if token.isalpha())
    return {word for word in words if len(word) > 1 and not is_unspaced(word)} - FILLERS - LINKS
