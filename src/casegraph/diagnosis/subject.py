"""Whether an incident is about the same sort of thing as another scene's episodes.

"CPU temperature high" matches "Outlet temperature high" well. What tells them apart is that each
has a word that the other lacks. Words that are only added, or only left out, change no subject.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from casegraph.index.grams import is_unspaced, tokens
from casegraph.learning.model.fault_words import FILLERS, LINKS, concept_of

_CHARACTERS_READ = 2000
"""By judgement: a text has named its subject by then, and a long log would take long to read."""
_MOST_NEW_WORDS_EXPECTED = 0.5
"""By judgement. Among very few episodes every word is new, which must not excuse any incident."""
_FEWEST_WORDS_OF_A_SUBJECT = 3
"""By judgement. A shorter precedent, such as "Temperature high", fits into any thing's report."""
_HAS_LETTER = re.compile(r"[^\W\d]").search


def same_subject(text: str, places: Iterable[str], precedents: Sequence[str], lender: str) -> float:
    """From 0 to 1. `places` are names, such as a service's, that say where and not what."""
    of_places = {word for place in places for word in _words_of(place)}
    # A lender may be named after its subject: "lag for checkout" says where, "disk usage" what.
    at_lender = re.compile(rf"\b(?:at|for|in|of|on)\s+{re.escape(lender)}\b", re.IGNORECASE)
    asked, *theirs = [
        _words_of(at_lender.sub(" ", each[:_CHARACTERS_READ])) - of_places
        for each in (text, *precedents)
    ]
    # A code that only one text has, such as a pod's suffix, tells nothing. `5xx` recurs.
    holders = Counter(word for words in (asked, *theirs) for word in words)
    lone_codes = {word for word, count in holders.items() if count == 1 and not word.isalpha()}
    asked -= lone_codes
    if not asked:
        return 1.0
    theirs = [words - lone_codes for words in theirs]
    return max(_share_known(asked, theirs), _share_repeated(asked, theirs))


def _share_known(asked: set[str], precedents: Sequence[set[str]]) -> float:
    """Of the incident's words, beside the share that is to be expected.

    The share of new words to expect is that of the words that only one precedent has (Good, 1953).
    """
    holders = Counter(word for words in precedents for word in words)
    seen_once = list(holders.values()).count(1)
    expected = min(seen_once / max(holders.total(), 1), _MOST_NEW_WORDS_EXPECTED)
    known = len(asked & holders.keys()) / len(asked)
    return min(known / (1 - expected), 1.0)


def _share_repeated(asked: set[str], precedents: Sequence[set[str]]) -> float:
    """Of the words of the precedent that the incident repeats most fully."""
    shares = (
        len(asked & words) / max(len(words), _FEWEST_WORDS_OF_A_SUBJECT) for words in precedents
    )
    return max(shares, default=0.0)


def _words_of(text: str) -> set[str]:
    """In any form. Without numbers, fillers, and scripts whose words are not marked off."""
    words = set(tokens(text[:_CHARACTERS_READ])) - FILLERS - LINKS
    return {
        concept_of(word)
        for word in words
        if len(word) > 1 and _HAS_LETTER(word) and not is_unspaced(word)
    }
