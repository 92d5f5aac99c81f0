"""Tells the mending of a typo in a cause from a change of mind."""

import re

from casegraph.core.terms import fold

# Both by judgement. A shorter word is a label, as in "pump A", where one letter is the meaning.
_LETTERS_FOR_ONE_SLIP = 3
_LETTERS_FOR_TWO_SLIPS = 7

_WORD = re.compile(r"[^\W_]+")


def is_respelling(old: str, new: str) -> bool:
    """Whether two wordings differ, but only in punctuation or by slips of the hand."""
    if old == new:
        return False
    old_words = _WORD.findall(fold(old))
    new_words = _WORD.findall(fold(new))
    if "".join(old_words) == "".join(new_words):
        return True
    return len(old_words) == len(new_words) and all(map(_is_same_word, old_words, new_words))


def _is_same_word(one: str, other: str) -> bool:
    both = one + other
    letters = max(len(one), len(other))
    # A digit is never a slip. Nor is a character of a script without case, which may be a word.
    if not (both.isalpha() and both.islower()) or letters < _LETTERS_FOR_ONE_SLIP:
        return one == other
    # Two letters at the start are more often a prefix, as in "unstable".
    may_slip_twice = letters >= _LETTERS_FOR_TWO_SLIPS and one[0] == other[0]
    return _within(one, other, slips=2 if may_slip_twice else 1)


def _within(one: str, other: str, slips: int) -> bool:
    """A slip drops, adds or changes a letter, or swaps two neighbours."""
    if one == other or slips == 0:
        return one == other
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    remainders = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        remainders.append((one[2:], other[2:]))
    return any(_within(ours, theirs, slips - 1) for ours, theirs in remainders)
