"""Whether a passage is about a question at all. Ranking says only which passage is nearest."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from casegraph.curation.english import stem
from casegraph.index.grams import is_unspaced, tokens

# The thresholds were chosen on the tuning questions in tests/facts/relevance.
# Shares of a question's words that a passage holds:
_HALF = 0.5
_SOME = 0.3
# Counts of them, for long questions:
_MANY_WORDS = 3
_SEVERAL_WORDS = 2
# Cosines. The less that the words say, the higher the cosine must be.
_NEAR = 0.3
_CLOSE = 0.4
_VERY_CLOSE = 0.5
_ALMOST_THE_SAME = 0.65

_CHARACTER = 0.5
"""A Chinese word has about two characters."""
_PREFIX = 5
"""Words that begin with the same letters, as "replica" and "replication" do, count as one."""
_TEXTS_REMEMBERED = 4096

_STOP_WORD_LIST = """
    a about after again all allowed also am an and any anyone anything are as at be been before
    being but by can could current currently d did do does doing done for from get give go got had
    happen happens has have he her here his how i if in into is it its just know let ll long m many
    may me might much must my need needs no not now of often on one or our out please re s said say
    set shall she should show so some t tell than that the their them then there these they this
    those to too up us use used uses using ve very want was we were what when where whether which
    while who whom whose why will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_PASSED_OVER_LIST = """
    - max maximum min minimum highest lowest normal usual default recommended safe best
"""
_PASSED_OVER = frozenset(_PASSED_OVER_LIST.split())
"""These neither end a phrase nor say whose it is."""
_DETERMINERS = ("the", "our", "my")
"""These end a phrase, as in "grease the seals", unless they follow "of"."""
_CHINESE_STOP_WORDS = re.compile(
    "为什么|什么时候|是什么|什么|怎么办|怎么样|怎么|怎样|如何|多长时间|多少|多久|多大|多长|多高|哪里|哪个|哪些"
    "|请问|我们|你们|应该|可以|需要|是否|有没有|一下|一次|这个|那个|告诉|最[大小高低]|[了吗呢吧啊是在有和与我你谁哪几要该能会把被]"
)
_SENTENCE_END = re.compile(r"(?<=[\n?!。？！])|(?<=\.)\s")
_ASKS = re.compile(r"^\s*(?:what|who|when|where|which|how)\b|[?？]$", re.IGNORECASE)
_ADDRESS = re.compile(r"^\s*(?i:hi|hello|hey|dear|thanks)(?: \w+)?,(?= *\w)")
"""A greeting before the question, such as "Hi Bob,"."""
_DATE_LIST = """
    Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April May June
    July August September October November December
"""
_DATES = frozenset(_DATE_LIST.split())
"""These have capitals, but name nothing that a question is about."""
_LATIN_WORD = re.compile(r"[A-Za-z0-9]+(?:\.\d+)*")


class _Sentence(NamedTuple):
    phrases: list[list[str]]
    """The stretches between its stop words, as English words and Chinese characters."""
    names: frozenset[str]
    """The words that it marks as names, such as `Kafka`."""
    is_question: bool

    @property
    def size(self) -> float:
        """In words."""
        return sum(_weight(unit) for phrase in self.phrases for unit in phrase)

    def shared(self, held: frozenset[str]) -> float:
        """In words. A character that is found without its neighbours counts by half."""
        total = 0.0
        for phrase in self.phrases:
            for unit, is_found in zip(phrase, _found(phrase, held), strict=True):
                if is_found:
                    total += _weight(unit)
                elif unit in held:
                    total += _weight(unit) / 2
        return total

    def is_about_another_name(self, held: frozenset[str], titled: frozenset[str]) -> bool:
        """A name that the passage lacks may be a stray one, as "PSI" is in "pump pressure in PSI".

        It takes more to pass over one that qualifies a known word, as in "Kafka retention".
        """
        if not self.names or self.names & held:
            return False
        names_the_title = self.shared(titled) >= 1
        shares_several = self.shared(held) >= _SEVERAL_WORDS
        for phrase in self.phrases:
            found = _found(phrase, held)
            if any(found) and self.names.intersection(phrase[: found.index(True)]):
                return not (names_the_title and shares_several)
        return not (names_the_title or shares_several)

    def asks_of_another(self, held: frozenset[str]) -> bool:
        """Whether an unknown word qualifies a known one, as "boiler" does in "boiler pressure"."""
        for phrase in self.phrases:
            found = _found(phrase, held)
            if any(found) and sum(map(_weight, phrase[: found.index(True)])) >= 1:
                return True
        return False


class Relevance:
    def __init__(self, question: str, *, broad: bool) -> None:
        """With `broad`, its statements describe a situation, any part of which is worth a match."""
        sentences = map(_sentence, _SENTENCE_END.split(question))
        self._sentences = [each for each in sentences if each.phrases]
        self._literal = " ".join(tokens(question))
        self._broad = broad

    def admits(self, passage: str, title: str, cosine: float) -> bool:
        """`title` is what the passage is about. `cosine` is 0 if no embedder reads the text."""
        if not self._sentences:
            # It is all stop words, which may yet be a name, such as "IT".
            return f" {self._literal} " in f" {' '.join(tokens(passage))} "
        held, titled = _terms(passage), _terms(title)
        return any(self._matches(each, held, titled, cosine) for each in self._sentences)

    def _matches(
        self, sentence: _Sentence, held: frozenset[str], titled: frozenset[str], cosine: float
    ) -> bool:
        shared = sentence.shared(held)
        if self._broad and not sentence.is_question:
            return shared >= 1 or cosine >= _NEAR
        share = shared / sentence.size
        if shared >= _MANY_WORDS and share >= _HALF:
            return True
        if sentence.is_about_another_name(held, titled):
            return False
        if sentence.shared(titled) >= 1:
            return share >= _SOME or shared >= _SEVERAL_WORDS or cosine >= _NEAR
        if sentence.asks_of_another(held):
            return cosine >= _ALMOST_THE_SAME
        if share >= _HALF or shared >= _MANY_WORDS:
            return True
        return cosine >= (_CLOSE if share >= _SOME else _VERY_CLOSE)


def _sentence(text: str) -> _Sentence:
    text = _ADDRESS.sub("", text)
    phrases = _phrases(text)
    units = {unit for phrase in phrases for unit in phrase}
    written = _LATIN_WORD.findall(unicodedata.normalize("NFKC", text))
    if any(map(is_unspaced, units)):
        names = [word for word in written if word[0].isalpha()]
    elif any(word.islower() for word in written):
        names = [word for word in written[1:] if word[0].isupper()]
    else:
        # Capitals mark nothing where every word has them.
        names = []
    keys = units.intersection(_key(name.lower()) for name in names if name not in _DATES)
    return _Sentence(phrases, frozenset(keys), is_question=bool(_ASKS.search(text)))


def _phrases(text: str) -> list[list[str]]:
    """In each, what qualifies comes first: "the vendor of the pump" gives "pump vendor"."""
    phrases: list[list[str]] = [[]]
    at = 0
    for token in tokens(_CHINESE_STOP_WORDS.sub(",", text.replace("的", " "))):
        if token == "of":
            at = 0
        elif token in _PASSED_OVER or (token in _DETERMINERS and at == 0):
            continue
        elif token in _STOP_WORDS or not token[0].isalnum():
            phrases.append([])
            at = 0
        else:
            units = list(token) if is_unspaced(token) else [_key(token)]
            phrases[-1][at:at] = units
            at += len(units)
    return [phrase for phrase in phrases if phrase]


def _weight(unit: str) -> float:
    return _CHARACTER if is_unspaced(unit) else 1


def _found(phrase: list[str], held: frozenset[str]) -> list[bool]:
    """Whether each unit is held. A character must be held together with a neighbour."""
    found = [unit in held and (len(phrase) == 1 or not is_unspaced(unit)) for unit in phrase]
    for at, (first, second) in enumerate(pairwise(phrase)):
        if is_unspaced(first) and first + second in held:
            found[at] = found[at + 1] = True
    return found


@lru_cache(maxsize=_TEXTS_REMEMBERED)
def _terms(passage: str) -> frozenset[str]:
    terms = set()
    for token in tokens(passage):
        if is_unspaced(token):
            terms |= {*token, *map("".join, pairwise(token))}
        else:
            terms.add(_key(token))
    return frozenset(terms)


def _key(word: str) -> str:
    return stem(word)[:_PREFIX] if word.isalpha() else word
