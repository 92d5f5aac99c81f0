"""Finds the known action that a wording was meant to be, and suggests which actions are one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from string import ascii_lowercase
from typing import Any

from numpy.typing import NDArray

from casegraph.core.terms import action_name, plain_wording
from casegraph.curation.english import is_contrast, is_listed
from casegraph.curation.misspellings import is_slip
from casegraph.curation.wordings import Merge, suggest_merges
from casegraph.graph_model.action_names import ActionNames

_LONGEST_RESPELLED = 100
"""Characters of a key. Each makes some 30 respellings."""
_SHORTEST_RESPELLED_WORD = 5
"""By judgement. A shorter word is too often another real one, or a name."""
_MOST_COMPARED = 5_000
"""Actions, the most tried. Each is compared with every other."""
_CHANGING_THE_SENSE = frozenset(
    ["not", "no", "never", "without", "except", "and", "or", "to", "from", "in", "on", "all"]
)


class KnownWordings:
    """Those that a scene's confirmed episodes use."""

    def __init__(self, uses: Mapping[str, int], names: ActionNames) -> None:
        self.names = names
        self.by_action: dict[str, Counter[str]] = defaultdict(Counter)
        self._by_plain: dict[str, str] = {}
        self._by_own_key: dict[str, str] = {}
        for wording in sorted(uses, key=lambda each: (-uses[each], each)):
            self.by_action[names.key(wording)][wording] = uses[wording]
            self._by_plain.setdefault(plain_wording(wording), wording)
            self._by_own_key.setdefault(names.own_key(wording), wording)

    def has(self, wording: str) -> bool:
        return plain_wording(wording) in self._by_plain

    def like(self, wording: str) -> str | None:
        """The wording as an episode has it, or else its commonest variant."""
        variant = self._by_own_key.get(self.names.own_key(wording))
        return self._by_plain.get(plain_wording(wording), variant)

    def variant_of(self, wording: str) -> str | None:
        """The commonest other wording that is one with it by itself, with no merge."""
        own_key = self.names.own_key
        others = (
            each
            for each in self.by_action.get(self.names.key(wording), ())
            if own_key(each) == own_key(wording) and plain_wording(each) != plain_wording(wording)
        )
        return next(others, None)

    def commonest_of(self, wording: str) -> str | None:
        """Among all the wordings of its action."""
        return next(iter(self.by_action.get(self.names.key(wording), ())), None)

    def action_names(self) -> list[str]:
        return [self.names.name_among(uses) for uses in self.by_action.values()]

    def name_of(self, wording: str) -> str | None:
        """Of its action."""
        uses = self.by_action.get(self.names.key(wording))
        return self.names.name_among(uses) if uses else None


def suggest_action_merges(
    tries: Mapping[str, int], names: ActionNames, embed: Callable[[list[str]], NDArray[Any]] | None
) -> list[Merge]:
    """`tries` are by each action's name, most first. What was split off is not offered again."""
    unsplit = (name for name in tries if names.own_key(name) not in names.apart)
    counts = {name: tries[name] for name in islice(unsplit, _MOST_COMPARED)}
    vectors = embed([*counts]) if embed and counts else None
    merges = suggest_merges(counts, vectors, action_name)
    return [merge for merge in merges if _do_the_same(merge.into, *merge.wordings)]


def _do_the_same(*wordings: str) -> bool:
    """An embedder finds "drain the tank" close to "fill up the tank", so the verbs must agree."""
    first, *others = (action_name(wording).partition(" ")[0] for wording in wordings)
    return all(verb == first or verb in respellings(first) for verb in others)


def respellings(key: str) -> list[str]:
    """The keys that are one letter away, in one word. `is_respelling` has the last say."""
    if len(key) > _LONGEST_RESPELLED:
        return []
    words, found = key.split(), set()
    for at, word in enumerate(words):
        if _may_be_misspelled(word):
            before, after = words[:at], words[at + 1 :]
            found |= {" ".join([*before, other, *after]) for other in _one_letter_from(word)}
    return sorted(found - {key})


def is_respelling(key: str, known: str) -> bool:
    pairs = zip(key.split(), known.split(), strict=True)
    return all(word == right or is_slip(word, right) for word, right in pairs)


def is_short_for(key: str, known: str) -> bool:
    """As "roll back" or "replace the filter" may be: it leaves out only what describes."""
    (verb, *words), (known_verb, *known_words) = key.split() or [""], known.split() or [""]
    if verb != known_verb or (words and words[-1:] != known_words[-1:]):
        return False
    if [word for word in known_words if word in words] != words:
        return False
    return all(_only_describes(word) for word in known_words if word not in words)


def _only_describes(word: str) -> bool:
    is_plain = word.isascii() and word.isalpha() and len(word) > 1
    return is_plain and word not in _CHANGING_THE_SENSE and not is_contrast(word)


def _may_be_misspelled(word: str) -> bool:
    is_plain = word.isascii() and word.isalpha()
    return is_plain and len(word) >= _SHORTEST_RESPELLED_WORD and not is_listed(word)


def _one_letter_from(word: str) -> Iterator[str]:
    """The first letter stays."""
    for at in range(1, len(word) + 1):
        start, end = word[:at], word[at:]
        yield start + end[1:]
        yield start + end[:2][::-1] + end[2:]
        yield from (start + letter + end for letter in ascii_lowercase)
        yield from (start + vowel + end[1:] for vowel in "aeiouy")
