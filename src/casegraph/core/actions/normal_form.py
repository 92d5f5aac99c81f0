"""Reduces the wording of an action to its verb and its other words, in their order.

A wrong merge costs more than a missed one. So numbers, names, negations and prepositions all stay,
and words move only where English allows both orders. Other languages pass nearly unchanged.
"""

import re
import unicodedata
from collections.abc import Iterator

from casegraph.core.actions import lexicon
from casegraph.core.actions.asides import without_asides
from casegraph.core.actions.lexicon import PARTICLES, Verb

AND = " and "
"""Joins the clauses of a normal form."""
_TOKEN = re.compile(
    r"(?<!\S)--?\w\S*"  # An option, or a negative number.
    r"|(?<!\S)[^\s\w(\"'`]*[\w-]*[/\\_=@]\S*"  # A path, an address or an identifier.
    r"|\d*\.?\d+(?:[.,:-]\d+)*"  # A number, a version, a time or a range.
    r"|[^\W\d]+(?:\.[^\W\d]+)*[+#]*"  # A word, a file's name, or a name such as C++.
    r"|->|[^\w\s.:!\"'`()’‘“”。-]"  # A sign.
)
_PHRASES = {
    re.compile(r"['’]s\b"): "",
    re.compile(r"\b(?:do|did|does)(?:n['’]t| not)\b"): "not",
    re.compile(r"\b(re|un|de)-(?=[a-z]{3})"): r"\1",
    re.compile(r"power[ -](?=cycl)"): "power",
    re.compile(r"\bthe a\b"): "a#",  # In "the A valve" it is a name, and no article.
    re.compile("更换"): "换",
    re.compile(r"most recent\b"): "latest",
    re.compile(r"\b(?:perform(?:ed|ing)?|did|do|carried out) (?:an?|the) (?=[a-z]{3})"): "",
    re.compile(r"^(?:an? )?(rolling|graceful|full|hard) (restart|reboot) of\b"): r"\2 \1",
}
_FILLER_WORDS = "the please successfully our my its their was were has have had been"
_PREPOSITION_WORDS = "to from in into on onto of for with without by at before after as via except"
_FILLERS = frozenset(_FILLER_WORDS.split())
PREPOSITIONS = frozenset(_PREPOSITION_WORDS.split())
_JOINING = frozenset([",", ";", "and", "then", "&"])
_NO_NOUNS = PREPOSITIONS | PARTICLES | {"or", "no", "not"}
_CLEARING = frozenset(["clear", "flush", "purge", "invalidate", "empty"])
"""They are one for a cache, and different jobs for a pipe."""


def normal_form(plain: str) -> str:
    """`plain` is in lower case, with single spaces."""
    if not plain.isascii() and any(unicodedata.category(each)[0] == "M" for each in plain):
        return plain  # Its vowels may be marks, which `_TOKEN` would part from their letters.
    clauses = (" ".join(_reduced(clause)) for clause in _clauses(_words(without_asides(plain))))
    return AND.join(clauses) or plain


def begins_with_an_order(plain: str) -> bool:
    """Whether its first word is a listed verb with no ending, as "restart" is."""
    first, *rest = plain.replace("-", " ").split() or [""]
    verb, last = lexicon.verb_of(first), lexicon.verb_of(rest[-1]) if rest else None
    return bool(verb and not verb.is_inflected and not (last and last.is_inflected))


def _words(plain: str) -> list[str]:
    for phrase, instead in _PHRASES.items():
        plain = phrase.sub(instead, plain)
    tokens = _TOKEN.findall(plain)
    return [lexicon.corrected(token) for token in tokens if token not in _FILLERS]


def _clauses(words: list[str]) -> Iterator[list[str]]:
    clause: list[str] = []
    for word in [*words, ","]:
        if word not in _JOINING:
            clause.append(word)
        elif clause:
            yield clause
            clause = []


def _reduced(words: list[str]) -> list[str]:
    first, *rest = _verb_first(words)
    verb = lexicon.verb_of(first)
    action, rest = _with_particle(verb, rest) if verb else (lexicon.root_of(first), rest)
    nouns = [lexicon.noun_of(word) for word in _without_of(_without_articles(rest))]
    if action in _CLEARING and nouns[-1:] == ["cache"]:
        action = "clear"
    if action == "roll_back":
        nouns = ["release" if noun == "deployment" else noun for noun in nouns]
    return [action, *nouns]


def _verb_first(words: list[str]) -> list[str]:
    """For "seal replaced", "release rolled back" and "pod restart"."""
    at = len(words) - (2 if words[-1] in PARTICLES else 1)
    verb = lexicon.verb_of(words[at]) if at > 0 else None
    if verb is None or not _NO_NOUNS.isdisjoint(words[:at]):
        return words
    opening = lexicon.verb_of(words[0])
    if opening:
        # Many a part has a verb's name, as in "drain cleaned".
        is_passive = verb.is_inflected and not opening.is_inflected and words[at].endswith("ed")
    else:
        is_passive = not words[0].endswith("ed") or verb.is_inflected
    return words[at:] + words[:at] if is_passive else words


def _with_particle(verb: Verb, rest: list[str]) -> tuple[str, list[str]]:
    """The verb's meaning, and the words after it without its particle."""
    if not verb.particle:
        # It follows the verb or its object: "scale the workers up to 10".
        ends = (at for at, word in enumerate(rest) if word in _NO_NOUNS)
        at = next(ends, None)
        if at is not None and (at in (0, len(rest) - 1) or rest[at + 1] in PREPOSITIONS):
            meaning = lexicon.meaning_of(verb.base, rest[at])
            if meaning:
                return meaning, rest[:at] + rest[at + 1 :]
    return lexicon.meaning_of(verb.base, verb.particle) or verb.base, rest


def _without_articles(words: list[str]) -> list[str]:
    """An "a" is one only where a noun phrase begins: it names a thing in "pump A" and "to A"."""
    if "a" not in words and "an" not in words:
        return words
    kept = []
    for before, word, after in zip(["of", *words], words, [*words[1:], "of"], strict=False):
        begins_a_phrase = before in PREPOSITIONS and after not in _NO_NOUNS
        if not (word in ("a", "an") and begins_a_phrase and after.isalpha() and len(after) > 1):
            kept.append(word)
    return kept


def _without_of(words: list[str]) -> list[str]:
    """For "a restart of the pods", and "the size of the pool", which is "the pool size"."""
    if words[:1] == ["of"]:
        words = words[1:]
    end = next((at for at, word in enumerate(words) if word in _NO_NOUNS - {"of"}), len(words))
    if words[:end].count("of") != 1 or not all(word.isalpha() for word in words[:end]):
        return words
    at = words.index("of")
    return words[at + 1 : end] + words[:at] + words[end:]
