"""Reduces an English wording of a cause to what it says. The lists were made by judgement."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from casegraph.core.terms import fold

# Words that say nothing about the cause.
_FILLERS = """
    the an of is was were are be been has had have got did does do will would its too very due
    and with for at
"""
# Words that give a wording a direction, as in "oil in water".
_LINKS = """
    in into on to from by before after caused causes causing
"""
# Words that tell two causes apart, however alike an embedder finds them.
_CONTRASTS = """
    not high low over under internal external inner outer inside outside inlet outlet input
    output inbound outbound ingress egress upstream downstream upper lower top bottom left right
    front rear back north south east west open closed off up down hot cold fast slow long short
    large small early late min max minimum maximum read write primary secondary backup standby
    main source target client server suction discharge supply return positive negative increase
    decrease rise drop start stop full empty wet dry loose tight new old ac dc true false local
    remote enabled disabled upload download import export first second third one two three four
    five ii iii iv prod staging < >
"""
# The words of each line count as its first.
_SYNONYMS = (
    "fail failure fault faulty defect defective broken broke dead bad malfunction",
    "block blockage clog clogged obstructed obstruction",
    "wear worn",
    "leak leakage leaky",
    "corrode corrosion",
    "expire expiry expiration",
    "stuck stick jam jammed",
    "loose loosened",
    "loss lost",
    "wrong incorrect",
    "exhaust exhaustion",
    "cert certificate",
    "config configuration configured",
    "misconfig misconfiguration misconfigured",
    "db database",
    "tls ssl",
    "error mistake",
    "deploy deployment",
)
_SHORTEST_STEMMED = 4

_TOKEN = re.compile(
    r"(?:(?<!\S)-)?\d+(?:[.,:]\d+)*"  # A number, a version or a time.
    r"|[^\W\d_]+[+#]*"  # A word, or a name such as C++.
    r"|[<>]"
    r"|[^\w\x00-\x7f\u2000-\u206f\u3000-\u303f]"  # A sign beyond ASCII, but no punctuation.
)
_NEGATION = re.compile(
    r"\b(?:\w+n['’]t|cannot|cant|wont|doesnt|didnt|isnt|no|non|never|without|fail\w* to)\b"
)
_ARTICLE_OR_POSSESSIVE = re.compile(r"^\s*a (?=\w{3})|['’]s\b")
"""An opening "a" is an article; any other names an instance, as in "pump A"."""
_WORN_OUT = re.compile(r"\b(worn|burnt|burned)[ -]out\b")
_TIMED_OUT = re.compile(r"\btim(?:e[ds]?|ing)[ -]out\b")


class Marks(NamedTuple):
    """Wordings whose marks differ are never one cause."""

    codes: tuple[str, ...]
    contrasts: tuple[str, ...]
    negated: tuple[str, ...]


class NormalForm(NamedTuple):
    """Wordings of one form are variants of each other."""

    marks: Marks
    parts: frozenset[str]
    """Its words, or one phrase of them all where their order matters."""

    @property
    def words(self) -> set[str]:
        return {word for part in self.parts for word in part.split()}


def tokens_of(wording: str) -> list[str]:
    text = _ARTICLE_OR_POSSESSIVE.sub("", fold(wording))
    text = _WORN_OUT.sub(r"\1", text)
    text = _TIMED_OUT.sub("timeout", text)
    text = _NEGATION.sub(" not ", text)
    return _TOKEN.findall(text)


def stem(word: str) -> str:
    if len(word) < _SHORTEST_STEMMED or not word.isalpha():
        return word
    word = re.sub(r"ie[sd]$", "y", word)  # "dried"
    word = re.sub(r"(?<![sui])s$", "", word)  # "leaks", but not "loss" or "bus"
    word = re.sub(r"(?<=...)(?:ing|ed|(?<=t)ion|e)$", "", word)
    return re.sub(r"(?<=..)([^s])\1$", r"\1", word)  # What is left of "clogged"


def _first_synonyms() -> dict[str, str]:
    first_of = {}
    for line in _SYNONYMS:
        stems = [stem(word) for word in line.split()]
        first_of.update(dict.fromkeys(stems, stems[0]))
    return first_of


_FIRST_SYNONYM = _first_synonyms()
_CONTRASTING = frozenset(map(stem, _CONTRASTS.split()))
_LINKING = frozenset(_LINKS.split())
_FILLING = frozenset(_FILLERS.split())


def is_contrast(word: str) -> bool:
    return stem(word) in _CONTRASTING


def is_listed(word: str) -> bool:
    """Whether it is among the contrasts or the synonyms, and so surely no typo."""
    return is_contrast(word) or stem(word) in _FIRST_SYNONYM


def normal_form(tokens: Sequence[str]) -> NormalForm:
    *leading, last = [token for token in tokens if token not in _FILLING] or tokens
    # At the end of a wording a link is a state, as in "heater stuck on".
    links = [token for token in leading if token in _LINKING]
    stems = [stem(token) for token in leading if token not in _LINKING] + [stem(last)]
    words = [_FIRST_SYNONYM.get(each, each) for each in stems]

    numbers = [word for word in words if not word.isalpha()]
    marks = Marks(
        codes=tuple(word for word in words if len(word) == 1 or not word.isalpha()),
        contrasts=tuple(word for word in words if word in _CONTRASTING or word in _LINKING),
        negated=tuple(word for before, word in pairwise(words) if before == "not"),
    )
    # Order carries meaning in "oil in water", in "high flow, low head" and in "pump 1 valve 2".
    has_direction = any(link != "on" for link in links)
    order_matters = has_direction or len(marks.contrasts) > 1 or len(numbers) > 1
    return NormalForm(marks, frozenset([" ".join(words)] if order_matters else words))
