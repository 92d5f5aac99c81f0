"""Finds the misspelled words among a scene's causes, with no dictionary but those causes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from casegraph.curation.english import is_listed, stem

# All by judgement. The shorter a word, the likelier that a slip makes another real one.
_SHORTEST_WORD = 4
_SHORTEST_WITH_A_LOST_LETTER = 5
_SHORTEST_WITH_A_WRONG_VOWEL = 6
_LONGEST_WORD = 39
_TIMES_RARER = 3
"""A word that is used more than once is a slip only of one that is this much commoner."""

_VOWELS = frozenset("aeiouy")


def corrections(tokens: Mapping[str, Sequence[str]], counts: Mapping[str, int]) -> dict[str, str]:
    """For each rare word that is one slip of the hand from a commoner one, that one.

    Both arguments are by wording.
    """
    uses: Counter[str] = Counter()
    for wording, words in tokens.items():
        for word in set(words):
            if word.isascii() and word.isalpha() and len(word) >= _SHORTEST_WORD:
                uses[word] += counts[wording]

    def surest_first(word: str) -> tuple[bool, int, int, str]:
        return not is_listed(word), -uses[word], -len(word), word

    right_words: dict[str, list[str]] = defaultdict(list)
    corrected = {}
    for word in sorted(uses, key=surest_first):
        keys = _keys(word)
        near = [] if is_listed(word) else [other for key in keys for other in right_words[key]]
        commoner = [other for other in near if uses[word] <= max(1, uses[other] / _TIMES_RARER)]
        meant = next((other for other in commoner if is_slip(word, other)), None)
        if meant:
            corrected[word] = meant
        else:
            for key in keys:
                right_words[key].append(word)
    return corrected


def _keys(word: str) -> list[str]:
    """The word, and it less each letter. Two words that are one slip apart share one of these."""
    if len(word) > _LONGEST_WORD:
        return []
    return [word, *(word[:position] + word[position + 1 :] for position in range(len(word)))]


def is_slip(word: str, right: str) -> bool:
    """For words that share a key.

    Changing a first or last letter, or a consonant, too often makes another word: "rotor" of
    "motor", "nodeb" of "nodea", "filler" of "filter".
    """
    if word[0] != right[0] or stem(word) == stem(right):
        return False
    if len(word) != len(right):
        short, long = sorted((word, right), key=len)
        has_another_ending = long.startswith(short) and long[-1] != long[-2]
        return len(long) >= _SHORTEST_WITH_A_LOST_LETTER and not has_another_ending
    first, *further = [
        position for position in range(len(word)) if word[position] != right[position]
    ]
    if further:
        # Only a swap of two neighbours.
        return further == [first + 1] and sorted(word) == sorted(right)
    is_inner_vowel = first < len(word) - 1 and {word[first], right[first]} <= _VOWELS
    return is_inner_vowel and len(word) >= _SHORTEST_WITH_A_WRONG_VOWEL
