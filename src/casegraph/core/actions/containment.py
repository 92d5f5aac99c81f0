"""Which simpler actions are done by doing one. All wordings here are in their normal form."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice, product

from casegraph.core.actions import lexicon
from casegraph.core.actions.normal_form import AND, PREPOSITIONS

_MOST_WORDS = 60
_MOST_CLAUSES = 5
_MOST_READINGS = 64
"""These three bound the work for one wording. By judgement."""
_WORDINGS_REMEMBERED = 1024
_DENIALS = frozenset(
    ["not", "no", "never", "except", "but", "instead", "or", "non", "other", "wrong", "if"]
)
_MANNERS = frozenset(["manually", "gracefully", "completely", "fully", "too", "everywhere"])


@lru_cache(maxsize=_WORDINGS_REMEMBERED)
def contained_in(action: str) -> frozenset[str]:
    """For "restart checkout pod and clear cache": "restart pod", "clear cache" and so on.

    The thing that is acted on stays, so "replace pump seal" does not contain "replace pump".
    """
    if len(action.split()) > _MOST_WORDS:
        return frozenset()
    clauses = action.split(AND)[:_MOST_CLAUSES]
    readings = [list(islice(_readings(clause.split()), _MOST_READINGS)) for clause in clauses]
    found: set[str] = set()
    for size in range(1, len(readings) + 1):
        for chosen in combinations(readings, size):
            found.update(map(AND.join, islice(product(*chosen), _MOST_READINGS)))
    return frozenset(found - {action})


def _readings(clause: list[str]) -> Iterator[str]:
    """The clause itself, and then with less and less of what only describes."""
    if not clause:
        return
    yield " ".join(clause)
    if not _DENIALS.isdisjoint(clause):
        return
    verb, *words = _from_its_verb(clause)
    phrases: list[list[str]] = [[]]
    for word in words:
        if word in PREPOSITIONS:
            phrases.append([])
        if word not in _MANNERS:
            phrases[-1].append(word)
    thing, *circumstances = phrases
    choices = [_shortened(thing)]
    for preposition, *nouns in circumstances:
        choices.append([*([preposition, *each] for each in _shortened(nouns)), []])
    for chosen in product(*choices):
        rest = [word for phrase in chosen for word in phrase]
        if rest:
            yield " ".join([verb, *rest])


def _from_its_verb(clause: list[str]) -> list[str]:
    """Without whoever did it, as in "alice restarted pod"."""
    if lexicon.meaning_of(clause[0]):
        return clause
    for at, word in enumerate(clause[1:-1], start=1):
        verb = lexicon.verb_of(word)
        if verb and word.endswith("ed"):
            return [lexicon.meaning_of(verb.base) or verb.base, *clause[at + 1 :]]
    return clause


def _shortened(nouns: list[str]) -> list[list[str]]:
    """Words go from the front, as far as the last real word. Numbers and letters after it stay."""
    last = max((at for at, word in enumerate(nouns) if word.isalpha() and len(word) > 1), default=0)
    return [nouns[start:] for start in range(last + 1)]
