"""What a note claims: each clause's words, and which of them it denies.

A negation reaches forward to the end of its phrase, as in NegEx (Chapman and others, 2001).
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from casegraph.core.clauses import LONGEST_NOTE, Clause, Mood, clauses_of
from casegraph.index.grams import is_unspaced, tokens
from casegraph.learning.model import fault_words as words
from casegraph.learning.model.plain_words import (
    HARMLESS,
    UNSETTLING,
    describes_a_fault,
    is_about_elsewhere,
    without_asides,
)

_REMEMBERED_NOTES = 2048
_REMEMBERED_TOKENS = 1 << 15

_PHRASE = re.compile("|".join(f"({pattern})" for pattern in words.PHRASES))
_PARAPHRASES = dict(enumerate(words.PHRASES.values(), start=1))
_UNSPACED_WORDS = sorted(filter(is_unspaced, words.LISTED), key=len)
_UNSPACED_WORD = re.compile(f"({'|'.join(reversed(_UNSPACED_WORDS))})")
_LINK = "|"
_MARKERS = frozenset(
    {words.NOT, words.YES, words.SEEN, words.SINCE_CHANGED, words.BARELY, words.IT, _LINK}
)
_PLURALS = frozenset({"are", "were", "look", "both"})
_PAST = frozenset({"was", "were"})
_SHORT_REMARK = 3
"""Words. By judgement, a sentence of so few is a remark on the one before."""
_POINTS_BACK = re.compile(r"(?:it|that|this|they|is|was|has|are|were)\b")
_OPENS_WITH_A_STATE = re.compile(r"(?:\w+ly )?\w+ed with ")
_AGREES = re.compile(r"(?:i |we )?(?:expected|suspected|asked)\b|.*\b(?:explain|looks like)")
_STATES = words.FAULTS | words.SOUND


class Claim(NamedTuple):
    """Words are stems, or the concepts of `fault_words`."""

    affirmed: tuple[str, ...]
    denied: tuple[str, ...]
    markers: frozenset[str] = frozenset()
    text: str = ""
    """The clause that makes it."""
    unexplained: frozenset[str] = frozenset()
    """The words that are not known to be harmless. A name must account for them all."""
    is_qualified: bool = False
    """Whether a clause beside it may take it back, as in "memory leak, going by the wiki"."""

    @property
    def things(self) -> list[str]:
        """What it is about: all its words but those for a state."""
        return [word for word in self.affirmed + self.denied if word not in _STATES]

    @property
    def is_empty(self) -> bool:
        return not self.affirmed and not self.denied

    @property
    def has_state(self) -> bool:
        return not _STATES.isdisjoint(self.affirmed + self.denied)

    @property
    def faults(self) -> set[str]:
        """Those that it reports. To be "not clean" is to be clogged."""
        faults = set(words.FAULTS.intersection(self.affirmed))
        for word in words.SOUND.intersection(self.denied):
            faults |= words.DENIES.get(word, {words.ANY_FAULT})
        return faults

    @property
    def absent_faults(self) -> set[str]:
        """Those that it rules out. `ANY_FAULT` stands for all."""
        absent = set(words.FAULTS.intersection(self.denied))
        for word in self.affirmed:
            absent |= words.DENIES.get(word, set())
        if words.ALL_IS_WELL in self.affirmed:
            absent.add(words.ANY_FAULT)
        return absent - self.faults

    @property
    def is_all_clear(self) -> bool:
        return bool(self.absent_faults) and not self.faults

    @property
    def terms(self) -> set[str]:
        """What a scene learns from. All that is said to be sound counts as denied."""
        denied = self.denied + self.affirmed if self.is_all_clear else self.denied
        return {*map(negated, denied), *(word for word in self.affirmed if word not in denied)}


_NO_CLAIM = Claim((), ())


def negated(word: str) -> str:
    return f"{words.NOT} {word}"


def claims_in(note: str) -> tuple[Claim, ...]:
    """Of the clauses that report something, in order."""
    return _claims_in(note[:LONGEST_NOTE])


def terms_in(note: str) -> set[str]:
    """Of all its clauses, whatever their mood."""
    return {term for clause in clauses_of(note) for term in _bare_claim(clause.text).terms}


def claim_of(text: str) -> Claim:
    """Of one clause in lower case."""
    return _bare_claim(text)._replace(unexplained=_unexplained_in(text))


def _bare_claim(text: str) -> Claim:
    """Without its unexplained words, which take as long again to find."""
    sequence = [word for token in tokens(_paraphrased(text)) for word in _words_of(token)]
    affirmed: list[str] = []
    denied: list[str] = []
    is_denying = has_denied = False
    for word in sequence:
        if word == words.NOT:
            is_denying, has_denied = True, False
        elif word == _LINK:
            is_denying = is_denying and not has_denied
        elif word not in _MARKERS:
            (denied if is_denying else affirmed).append(word)
            has_denied = is_denying
    markers = _MARKERS.intersection(sequence)
    claim = Claim(tuple(affirmed), tuple(denied), markers, text)
    # As in "a leak was not found", where the negation looks back.
    return _opposite(claim) if is_denying and not has_denied else claim


def _paraphrased(text: str) -> str:
    said = _PHRASE.sub(lambda found: _PARAPHRASES[found.lastindex or 0], text)
    return " ".join(said.split())


def _unexplained_in(text: str) -> frozenset[str]:
    said = tokens(without_asides(_paraphrased(text)))
    unlisted = {word for token in said for word in _words_of(token)} - HARMLESS - _MARKERS - _STATES
    if describes_a_fault(text):
        unlisted = set()
    return frozenset(unlisted | {f"'{token}'" for token in UNSETTLING.intersection(said)})


def _is_qualified(read: Sequence[tuple[Clause, Claim]], at: int) -> bool:
    """By the clause before it or the one after it."""
    clause, claim = read[at]
    is_firm = describes_a_fault(clause.text)
    if at > 0:
        before, its_claim = read[at - 1]
        may_be_a_subject = before.is_label or before.mood is Mood.REPORT
        is_its_subject = may_be_a_subject and not claim.things
        if not (
            before.ends_sentence or is_its_subject or _stands_apart(before, its_claim, is_firm)
        ):
            return True
    if at + 1 == len(read):
        return False
    after, its_claim = read[at + 1]
    if clause.ends_sentence and (clause.has_verb or len(after.text.split()) > _SHORT_REMARK):
        return False
    is_all_clear = its_claim.is_all_clear or (its_claim.is_empty and words.NOT in its_claim.markers)
    if is_all_clear and (not its_claim.things or clause.is_label):
        return True
    return not _stands_apart(after, its_claim, is_firm)


def _stands_apart(clause: Clause, claim: Claim, from_a_description: bool) -> bool:
    """Whether it is known to say something of its own, or nothing that matters.

    It takes more to undo the description of a fault than its mere mention.
    """
    if clause.mood is Mood.WORK:
        return True
    if clause.mood is not Mood.REPORT:
        return clause.speaks_of_a_repair or bool(_AGREES.match(clause.text))
    if not claim.unexplained:
        return True
    if _POINTS_BACK.match(clause.text):
        return False
    is_beside_the_point = not claim.is_all_clear and not is_about_elsewhere(clause.text)
    return claim.has_state or (from_a_description and is_beside_the_point)


@lru_cache(maxsize=_REMEMBERED_NOTES)
def _claims_in(note: str) -> tuple[Claim, ...]:
    claims: list[Claim] = []
    topic, is_labelled, is_repaired = _NO_CLAIM, False, False
    read = list(_with_lists_joined(clauses_of(note)))
    following = [claim for _, claim in read[1:]]
    for at, ((clause, claim), answer) in enumerate(zip_longest(read, following)):
        # Such a label claims nothing before its answer does: "strainer clogged: no".
        is_a_subject = not claim.has_state and not claim.denied
        is_answered = answer is not None and (is_a_subject or not answer.things)
        is_heading = clause.is_label and not clause.has_verb and is_answered
        if clause.mood is Mood.REPORT and not is_heading:
            # "Replaced the motor. It still fails" says nothing against the motor.
            is_aftermath = is_repaired and not _tells_what_was_wrong(clause, claim)
            whole = claim if is_aftermath else _about(topic, claim, is_labelled=is_labelled)
            claims.append(whole._replace(is_qualified=_is_qualified(read, at)))
        if claim.things or clause.is_label or clause.mood is Mood.QUESTION:
            topic, is_repaired = claim, clause.is_repair
        is_labelled = clause.is_label
    return tuple(claim for claim in claims if not claim.is_empty)


def _tells_what_was_wrong(clause: Clause, claim: Claim) -> bool:
    is_past = clause.tells_of_a_discovery or not _PAST.isdisjoint(clause.text.split())
    return is_past and "still" not in clause.text and bool(claim.faults - {words.ANY_FAULT})


def _with_lists_joined(clauses: Sequence[Clause]) -> Iterator[tuple[Clause, Claim]]:
    """A bare subject joins the next clause, as in "the seal and the bearing are fine"."""
    waiting = ""
    for clause, following in zip_longest(clauses, clauses[1:]):
        claim = claim_of(waiting + clause.text)
        is_bare = clause.mood is Mood.REPORT and not (claim.has_state or claim.denied)
        if is_bare and clause.is_joined and not clause.has_verb and _is_plural(following):
            waiting += f"{clause.text} "
        else:
            waiting = ""
            yield clause, claim


def _is_plural(clause: Clause | None) -> bool:
    return clause is not None and not _PLURALS.isdisjoint(clause.text.split())


def _about(topic: Claim, claim: Claim, *, is_labelled: bool) -> Claim:
    """A clause may take its subject from the last: "Opened the strainer. It is clogged"."""
    unexplained = topic.unexplained | claim.unexplained
    if describes_a_fault(claim.text) and not is_about_elsewhere(topic.text):
        unexplained = claim.unexplained
    if claim.is_empty:
        if words.NOT in claim.markers:
            return _opposite(topic)
        if claim.markers & {words.YES, words.SEEN}:
            return topic._replace(markers=topic.markers | {words.SEEN}, unexplained=unexplained)
        return claim
    lacks_a_subject = not claim.things or bool(_OPENS_WITH_A_STATE.match(claim.text))
    points_back = lacks_a_subject or words.IT in claim.markers
    if (claim.has_state and points_back) or (is_labelled and not topic.has_state):
        return claim._replace(affirmed=(*topic.things, *claim.affirmed), unexplained=unexplained)
    return claim


def _opposite(claim: Claim) -> Claim:
    """Its states are turned round. With none, the things themselves are denied."""
    if not claim.has_state:
        return claim._replace(affirmed=claim.denied, denied=claim.affirmed)
    affirmed = [word for word in claim.denied if word in _STATES]
    denied = [word for word in claim.affirmed if word in _STATES]
    return claim._replace(affirmed=(*claim.things, *affirmed), denied=tuple(denied))


@lru_cache(maxsize=_REMEMBERED_TOKENS)
def _words_of(token: str) -> tuple[str, ...]:
    if is_unspaced(token):
        return tuple(word for piece in _UNSPACED_WORD.split(token) for word in _unspaced(piece))
    if token in words.LINKS:
        return (_LINK,)
    if token in words.FILLERS or not token[0].isalnum():
        return ()
    return (words.concept_of(token),)


def _unspaced(piece: str) -> list[str]:
    """Where spaces do not mark words, pairs of characters stand in for any that are not listed."""
    if not piece or piece in words.FILLERS:
        return []
    if piece in words.LISTED:
        return [words.concept_of(piece)]
    return list(map("".join, pairwise(piece))) or [piece]
