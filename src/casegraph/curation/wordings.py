"""Suggests which free-text causes are one cause.

Wordings with one normal form are variants. With an embedder, forms that mean the same are joined
as paraphrases. A wrong merge costs more than a missed one, so doubt keeps apart.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casegraph.core.validation import Model
from casegraph.curation.english import Marks, NormalForm, normal_form, tokens_of
from casegraph.curation.misspellings import corrections

_Vectors = Mapping[str, NDArray[Any]]

# The numbers were all chosen by judgement.
_NEAR = 0.8
"""The least cosine between paraphrases."""
_MARGIN_FOR_OVERLAP = 0.1
"""Added to that in proportion to the words that they share, which raise any cosine."""
_MANY_SHARED_WORDS = 3
_MARGIN_FOR_MANY = 0.15
_CANDIDATES = 40
"""Bounds the pairs that are compared within a group."""

_OPPOSING_PREFIXES = [
    "un",
    "in",
    "im",
    "de",
    "dis",
    "mis",
    "over",
    "under",
    "hyper",
    "hypo",
    "pre",
    "post",
]
_LAST_LATIN_LETTER = "\u024f"


class Merge(Model):
    """`wordings` would become `into`. `similarity` is the lowest between `into` and any of them."""

    into: str
    wordings: tuple[str, ...]
    episodes: int
    similarity: float


def suggest_merges(
    counts: Mapping[str, int], vectors: NDArray[Any] | None, reduced: Callable[[str], str] = str
) -> list[Merge]:
    """Groups, largest first, in which every wording matches every other.

    `vectors` are in the order of `counts`. `reduced` gives the words by which a wording is judged.
    """
    vector_of: _Vectors = {}
    if vectors is not None and vectors.size:
        vector_of = dict(zip(counts, vectors, strict=True))
    variants = _variants(counts, reduced)
    forms = sorted(variants, key=lambda form: -sum(counts[each] for each in variants[form]))
    groups = [[form] for form in forms]
    if vector_of:
        groups = _paraphrases({form: vector_of[variants[form][0]] for form in forms})
    merges = []
    for group in groups:
        wordings = [wording for form in group for wording in variants[form]]
        if len(wordings) > 1:
            merges.append(_merge(wordings, counts, vector_of))
    return sorted(merges, key=lambda merge: (-merge.episodes, merge.into))


def _commonest_first(wordings: Iterable[str], counts: Mapping[str, int]) -> list[str]:
    return sorted(wordings, key=lambda wording: (-counts[wording], wording))


def _variants(
    counts: Mapping[str, int], reduced: Callable[[str], str]
) -> dict[NormalForm, list[str]]:
    """The wordings of each form, commonest first."""
    tokens = {each: tokens_of(reduced(each)) for each in _commonest_first(counts, counts)}
    corrected = corrections(tokens, counts)
    variants = defaultdict(list)
    for wording, words in tokens.items():
        right_words = [corrected.get(word, word) for word in words]
        variants[normal_form(right_words or [wording])].append(wording)
    return variants


def _paraphrases(vector_of: Mapping[NormalForm, NDArray[Any]]) -> list[list[NormalForm]]:
    by_marks: dict[Marks, list[NormalForm]] = defaultdict(list)
    for form in vector_of:
        by_marks[form.marks].append(form)
    groups: list[list[NormalForm]] = []
    for forms in by_marks.values():
        vectors = np.array([vector_of[form] for form in forms])
        groups += _cliques(forms, vectors @ vectors.T)
    return groups


def _cliques(forms: Sequence[NormalForm], cosines: NDArray[Any]) -> Iterator[list[NormalForm]]:
    """The commonest form gathers those that match all that it has gathered.

    So A like B, and B like C, never joins A to C.
    """
    is_free = np.ones(len(forms), dtype=bool)
    for seed in range(len(forms)):
        if not is_free[seed]:
            continue
        is_free[seed] = False
        members = [seed]
        near = np.flatnonzero(is_free & (cosines[seed] >= _NEAR))
        nearest_first = near[np.argsort(-cosines[seed, near], kind="stable")]
        for new in nearest_first[:_CANDIDATES].tolist():
            if all(_mean_the_same(forms[new], forms[old], cosines[new, old]) for old in members):
                is_free[new] = False
                members.append(new)
        yield [forms[member] for member in members]


def _mean_the_same(first: NormalForm, second: NormalForm, cosine: float) -> bool:
    if not _are_close(first, second, cosine):
        return False
    # A model that cannot read a script gives all of its words one vector.
    if any(max(word) > _LAST_LATIN_LETTER for word in first.words ^ second.words):
        return False
    words = first.words | second.words
    return not any(prefix + word in words for word in words for prefix in _OPPOSING_PREFIXES)


def _are_close(first: NormalForm, second: NormalForm, cosine: float) -> bool:
    shared = first.words & second.words
    only_first = first.words - shared
    only_second = second.words - shared
    if not only_first and not only_second:
        # The same words. If order matters in both, they are in different orders.
        return len(first.parts) != len(second.parts)
    if not only_first or not only_second:
        # One adds words to the other, which must say more than "pump".
        return sum(word.isalpha() and len(word) > 1 for word in shared) > 1
    # Words swapped one for one name another thing, as in "brake pad wear" and "brake disc wear".
    if len(only_first) == len(only_second) and (shared or len(only_first) == 1):
        return False
    if len(shared) >= _MANY_SHARED_WORDS:
        return cosine >= _NEAR + _MARGIN_FOR_MANY
    return cosine >= _NEAR + _MARGIN_FOR_OVERLAP * len(shared) / len(first.words | second.words)


def _merge(wordings: Sequence[str], counts: Mapping[str, int], vector_of: _Vectors) -> Merge:
    """Into the commonest wording. Of several, that most like the rest, and then the plainest."""
    ranked = _commonest_first(wordings, counts)
    commonest = [wording for wording in ranked if counts[wording] == counts[ranked[0]]]
    likeness = {each: _likeness(each, wordings, vector_of) for each in commonest[:_CANDIDATES]}

    def best_first(wording: str) -> tuple[float, bool, int, str]:
        # Rounded, so that a float's noise does not break a tie.
        return -round(sum(likeness[wording]), 4), wording.isupper(), len(wording), wording

    into = min(likeness, key=best_first)
    return Merge(
        into=into,
        wordings=tuple(wording for wording in ranked if wording != into),
        episodes=sum(counts[wording] for wording in wordings),
        similarity=round(min(1, *likeness[into]), 3),
    )


def _likeness(wording: str, others: Sequence[str], vector_of: _Vectors) -> list[float]:
    """To each of the others: by meaning, or without an embedder by spelling."""
    if vector_of:
        return [float(vector_of[wording] @ vector_of[other]) for other in others]
    own = _in_order(wording)
    return [SequenceMatcher(None, own, _in_order(other)).ratio() for other in others]


def _in_order(wording: str) -> str:
    return " ".join(sorted(tokens_of(wording)))
