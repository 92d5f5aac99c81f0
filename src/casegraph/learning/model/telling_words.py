"""The words of a text that a reader would take for a reason. No probability rests on them."""

from casegraph.index.grams import is_unspaced
from casegraph.learning.model.fault_words import FILLERS, LINKS
from casegraph.learning.model.features import words_of

# The lists were made by judgement.
_COURTESIES = """
    hi hello hey dear team please pls plz kindly thanks thank thx regards cheers sincerely sorry
    help asap fyi
    你好 您好 谢谢 麻烦 请问 请
"""
_GRAMMAR = """
    am will would shall should may might must cannot cant wont dont doesnt didnt isnt having doing
    get gets getting gotten keep keeps seem seems
    no not nor never yes again now then yet ever even only so but because while until though
    although however about how why me us him your yours mine ours each every other another
    it they itself such same many most someone anyone something anything etc via per
    der die das ein eine und ist nicht het een niet les une est pas los las una que
    我们 这个 那个 一个 没有 不能 可以
"""
_HALVES_OF_CONTRACTIONS = """
    don doesn didn isn aren wasn weren hasn haven hadn won wouldn couldn shouldn ll ve re
"""
_SAYING_NOTHING = FILLERS.union(
    LINKS, _COURTESIES.split(), _GRAMMAR.split(), _HALVES_OF_CONTRACTIONS.split()
)
_PARTICLES = frozenset("的了吗呢吧")
"""A pair of characters that holds one straddles two words."""
_DIGITS_IN_A_CODE = 3
"""As in 502. Fewer are a count, or a piece of a name or a time, as in "P-7" and "10:30"."""


def telling_words(text: str) -> list[str]:
    """Each once, in the order of the text."""
    return list(filter(_is_telling, dict.fromkeys(words_of(text))))


def _is_telling(word: str) -> bool:
    if word in _SAYING_NOTHING:
        return False
    if is_unspaced(word):
        return _PARTICLES.isdisjoint(word)
    return len(word) >= _DIGITS_IN_A_CODE if word.isdigit() else len(word) > 1
