"""Whether a claim says that a cause is there, or that it is not, going by the cause's own name.

A name is read as the things that it is about and the faults that it gives them. "Clogged strainer"
has one of each, "battery" only a thing, and "cavitation" only a fault.
A claim states a cause only if it is understood as a whole, as a miss costs less than a reversal.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from casegraph.core.terms import fold
from casegraph.curation.english import is_listed
from casegraph.index.grams import is_unspaced
from casegraph.learning.model import fault_words as words
from casegraph.learning.model.claims import Claim, claim_of

IN_FULL = 1.0
IN_PART = 0.5
"""The strength of a claim that has only some of a name, or is vague about the fault."""
_SHORT_CLAIM = 5
"""By judgement. Among more other things than this, the fault may well be another's."""
_REMEMBERED_SCENES = 64

Pairs = tuple[tuple[str, str], ...]


class _Name(NamedTuple):
    cause: str
    things: tuple[str, ...]
    faults: frozenset[str]
    is_negative: bool = False
    """As "no memory limit" is."""
    is_guessed: bool = False
    """From a fix. Pods may be restarted for a memory leak, and yet be healthy."""
    small_words: frozenset[str] = frozenset()
    """Those of its own that would unsettle a claim about another name."""

    @property
    def wording(self) -> frozenset[str]:
        return self.small_words.union(self.things)


class CauseNames:
    def __init__(self, names: Iterable[_Name]) -> None:
        self._holding: dict[str, list[_Name]] = defaultdict(list)
        for name in names:
            for word in {*name.things, *name.faults}:
                self._holding[word].append(name)

    def judged_by(self, claim: Claim) -> dict[str, float]:
        """From -1 to 1, how firmly the claim denies or states each cause that it is about."""
        said = _Said.of(claim)
        matches = [each for each in self._mentions(said) if self._is_understood(said, *each)]
        if any(abs(strength) == IN_FULL for _, strength in matches):
            # The claim is accounted for, so its likeness to other names is chance.
            matches = [(name, strength) for name, strength in matches if abs(strength) > IN_PART]
        verdicts: dict[str, float] = {}
        for name, strength in matches:
            if not any(_is_better(other, name, said) for other, _ in matches):
                verdicts[name.cause] = max(verdicts.get(name.cause, 0), strength, key=abs)
        return verdicts

    def is_obscure(self, claim: Claim) -> bool:
        """Whether it names a cause, and what it says of it is not understood."""
        mentions = self._mentions(_Said.of(claim))
        return any(strength > IN_PART for _, strength in mentions) and not self.judged_by(claim)

    def _mentions(self, said: "_Said") -> list[tuple[_Name, float]]:
        mentioned = said.things | said.faults | said.absent
        names = dict.fromkeys(
            name for word in sorted(mentioned) for name in self._holding.get(word, ())
        )
        strengths = ((name, said.strength(name)) for name in names)
        return [(name, strength) for name, strength in strengths if strength]

    def _is_understood(self, said: "_Said", name: _Name, strength: float) -> bool:
        if strength > 0:
            return said.says_no_more_than(name)
        # "No fix for the memory leak" denies the fix. A list of causes is denied as a whole.
        denied = said.claim.unexplained.intersection(said.claim.denied)
        return all(word in self._holding for word in denied)


@lru_cache(maxsize=_REMEMBERED_SCENES)
def cause_names(causes: tuple[str, ...], aliases: Pairs, repaired: Pairs) -> CauseNames:
    """`aliases` each come with their cause, and `repaired` are causes with what their fix mends."""
    names = [name for cause in causes for name in _names(cause, cause)]
    names += [name for alias, cause in aliases if cause in causes for name in _names(alias, cause)]
    named_things = {thing for name in names for thing in name.things}
    faults = {name.cause: name.faults for name in reversed(names)}
    for cause, wording in repaired:
        things = tuple(claim_of(wording).things)
        if things and faults.get(cause) and named_things.isdisjoint(things):
            names.append(_Name(cause, things, faults[cause], is_guessed=True))
    return CauseNames(names)


class _Said(NamedTuple):
    claim: Claim
    things: set[str]
    faults: set[str]
    absent: set[str]

    @classmethod
    def of(cls, claim: Claim) -> "_Said":
        return cls(claim, set(claim.things), claim.faults, claim.absent_faults)

    def strength(self, name: _Name) -> float:
        strength = self._share_of(name) * self._verdict(name)
        if strength < 0 and words.SINCE_CHANGED in self.claim.markers:
            # "It is clean now" tells of a repair, and not of what was wrong.
            return 0.0
        is_loose = name.is_guessed and name.faults.isdisjoint(self.faults | self.absent)
        if is_loose or words.BARELY in self.claim.markers:
            strength *= IN_PART
        return strength * _SHORT_CLAIM / max(len(self.things.difference(name.things)), _SHORT_CLAIM)

    def says_no_more_than(self, name: _Name) -> bool:
        """Whether its every word is the name's own, or is known to be harmless."""
        if self.claim.is_qualified or not self.claim.unexplained <= name.wording:
            return False
        if not words.SOUND.isdisjoint(set(self.claim.affirmed) - name.wording):
            return False
        other_faults = words.FAULTS.intersection(self.claim.affirmed) - name.faults
        if name.faults & self.faults - {words.ANY_FAULT}:
            return not other_faults  # "The memory leak test failed."
        # A low battery is a fault, and a low replication lag is none.
        return len(name.things) == 1 or other_faults.isdisjoint({"low", "down"})

    def _share_of(self, name: _Name) -> float:
        """How surely the claim is about the name's things."""
        missing = [thing for thing in name.things if thing not in self.things]
        if not missing:
            return IN_FULL
        if not self.things:
            # As in "no leaks", which is about whatever can leak.
            is_named = (name.faults - {words.ANY_FAULT}) & (self.faults | self.absent)
            return IN_PART if is_named else 0.0
        others = self.things.difference(name.things)
        if any(map(_tells_apart, missing)) and any(map(_tells_apart, others)):
            return 0.0
        has_half = len(missing) * 2 <= len(name.things)
        if not has_half or all(map(_tells_apart, self.things.intersection(name.things))):
            return 0.0
        # "The exchanger" is the heat exchanger, but "the heat" is not.
        return (IN_FULL + IN_PART) / 2 if name.things[-1] in self.things else IN_PART

    def _verdict(self, name: _Name) -> float:
        is_denied = any(thing in self.claim.denied for thing in name.things)
        if name.is_negative:
            if is_denied or "missing" in self.faults or name.faults & self.faults:
                return IN_FULL
            return -IN_FULL if self.things.issuperset(name.things) else 0.0
        specific = name.faults - {words.ANY_FAULT}
        if specific & self.absent:
            return -IN_FULL
        if specific & self.faults:
            return -IN_FULL if is_denied else IN_FULL
        if not name.things:
            return 0.0
        if words.ANY_FAULT in self.absent and not self.faults:
            return -IN_FULL
        if specific:
            if is_denied and self.things.issubset(name.things):
                return -IN_FULL  # "It is not the strainer."
            return IN_PART if words.ANY_FAULT in self.faults and not is_denied else 0.0
        return self._verdict_on_a_thing(name, is_denied=is_denied)

    def _verdict_on_a_thing(self, name: _Name, *, is_denied: bool) -> float:
        """For a name that does not say what is wrong, or says so in words that are not listed."""
        is_whole = self.things.issuperset(name.things)
        if is_denied and words.ANY_FAULT not in self.faults:
            return -IN_FULL if is_whole else 0.0
        if self.faults:
            return IN_FULL
        if self.absent:
            return -IN_PART
        if not is_whole or name.faults:
            return 0.0
        is_all_it_says = self.things.issubset(name.things)
        if is_all_it_says or words.SEEN in self.claim.markers:
            return IN_FULL if len(name.things) > 1 else IN_PART
        is_one_word = len(name.things) == 1 or is_unspaced(name.things[0])
        return 0.0 if is_one_word else IN_PART


def _names(wording: str, cause: str) -> Iterator[_Name]:
    """The whole wording, and its last part, as in "cart/memory leak" or "power/battery"."""
    for text in dict.fromkeys([wording, wording.rpartition("/")[-1]]):
        claim = claim_of(fold(text).replace("_", " "))
        things = tuple(dict.fromkeys(claim.things))
        is_negative = any(thing in claim.denied for thing in things)
        faults = frozenset(claim.faults)
        yield _Name(cause, things, faults, is_negative, small_words=claim.unexplained)


def _is_better(other: _Name, name: _Name, said: _Said) -> bool:
    """Whether the claim is about the other instead: "the cart has a leak" is not about any leak."""
    covered = said.things.intersection(name.things)
    return covered < said.things.intersection(other.things) and other.faults == name.faults


def _tells_apart(word: str) -> bool:
    """As "2" and "inlet" do."""
    return not is_unspaced(word) and (len(word) == 1 or not word.isalpha() or is_listed(word))
