"""Suggests which free-text causes are one cause. A wrong merge costs more than a missed one, so doubt keeps apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.terms import fold
from casegraph.core.validation import Model

_NEAR = 0.8
"""The least cosine between paraphrases."""
_CANDIDATES = 40
_TOKEN = re.compile(
    r"(?:(?<!\S)-)?\d+(?:[.,:]\d+)*|[^\W\d_]+[+#]*|[<>]|[^\w\x00-\x7f\u2000-\u206f\u3000-\u303f]"
)
_NEGATION = re.compile(
    r"\b(?:\w+n['’]t|cannot|cant|wont|doesnt|didnt|isnt|no|non|never|without|fail\w* to)\b"
)
_FILLERS = "the an of is was were are be been has had have got did does do will would its too very due and with for at"
_LINKS = "in into on to from by before after caused causes causing"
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
_CONTRASTS = """not high low over under internal external inner outer inside outside inlet outlet input output inbound
outbound ingress egress upstream downstream upper lower top bottom left right front rear back north south east west open
closed off up down hot cold fast slow long short large small early late min max minimum maximum read write primary
secondary backup standby main source target client server suction discharge supply return positive negative increase
decrease rise drop start stop full empty wet dry loose tight new old ac dc true false local remote enabled disabled
upload download import export first second third one two three four five ii iii iv prod staging < >"""
_PREFIXES = ("un", "in", "im", "de", "dis", "mis", "over", "under", "hyper", "hypo", "pre", "post")


class Merge(Model):
    """`wordings` would become `into`. `similarity` is the lowest between `into` and any of them."""

    into: str
    wordings: tuple[str, ...]
    episodes: int
    similarity: float


class _Form(NamedTuple):
    """Wordings of one form are variants. Those whose `marks` differ are never one cause."""

    marks: tuple[Any, ...]
    words: frozenset[str]


def suggest_merges(counts: Mapping[str, int], vectors: NDArray[Any] | None) -> list[Merge]:
    """Groups, largest first, in which every wording matches every other. `vectors` are in the order of `counts`."""
    vector = (
        dict(zip(counts, vectors, strict=True)) if vectors is not None and vectors.size else None
    )
    tokens = {
        wording: _tokens(wording)
        for wording in sorted(counts, key=lambda each: (-counts[each], each))
    }
    spelling = _corrections(tokens, counts)
    variants: dict[_Form, list[str]] = defaultdict(list)
    for wording, words in tokens.items():
        variants[_form([spelling.get(word, word) for word in words] or [wording])].append(wording)
    forms = sorted(variants, key=lambda form: -sum(counts[wording] for wording in variants[form]))
    groups = (
        _paraphrases(forms, np.array([vector[variants[f][0]] for f in forms]))
        if vector
        else [[f] for f in forms]
    )
    members = ([wording for form in group for wording in variants[form]] for group in groups)
    merges = [_merge(wordings, counts, vector) for wordings in members if len(wordings) > 1]
    return sorted(merges, key=lambda merge: (-merge.episodes, merge.into))


def _tokens(wording: str) -> list[str]:
    """An opening "a" is an article; any other names an instance, as in "pump A"."""
    text = re.sub(r"^\s*a (?=\w{3})|['’]s\b", "", fold(wording))
    text = re.sub(
        r"\btim(?:e[ds]?|ing)[ -]out\b",
        "timeout",
        re.sub(r"\b(worn|burnt|burned)[ -]out\b", r"\1", text),
    )
    return _TOKEN.findall(_NEGATION.sub(" not ", text))


def _stem(word: str) -> str:
    if len(word) < 4 or not word.isalpha():
        return word
    word = re.sub(r"(?<![sui])s$", "", re.sub(r"ie[sd]$", "y", word))
    word = re.sub(r"(?<=...)(?:ing|ed|(?<=t)ion|e)$", "", word)
    return re.sub(r"(?<=..)([^s])\1$", r"\1", word)


_CANONICAL = {_stem(word): _stem(line.split()[0]) for line in _SYNONYMS for word in line.split()}
_CONTRASTING = frozenset(map(_stem, _CONTRASTS.split()))
_LINKING = frozenset(_LINKS.split())
_SKIPPED = frozenset(_FILLERS.split())


def _corrections(tokens: Mapping[str, Sequence[str]], counts: Mapping[str, int]) -> dict[str, str]:
    """Rare words that are one slip of the hand away from a word at least as common."""
    uses: Counter[str] = Counter()
    for wording, words in tokens.items():
        uses.update(
            {
                word: counts[wording]
                for word in words
                if word.isascii() and word.isalpha() and len(word) > 3
            }
        )
    known = {word for word in uses if _stem(word) in _CONTRASTING or _stem(word) in _CANONICAL}
    near: dict[str, list[str]] = defaultdict(list)
    corrected = {}
    for word in sorted(uses, key=lambda word: (word not in known, -uses[word], -len(word), word)):
        keys = (
            [word, *(word[:at] + word[at + 1 :] for at in range(len(word)))]
            if len(word) < 40
            else []
        )
        others = (
            other for key in keys for other in near[key] if uses[word] <= max(1, uses[other] / 3)
        )
        if word not in known and (
            right := next((other for other in others if _is_slip(word, other)), None)
        ):
            corrected[word] = right
        else:
            for key in keys:
                near[key].append(word)
    return corrected


def _is_slip(word: str, right: str) -> bool:
    """Changing a first or last letter, or one in a short word, too often makes another word: rotor, filler, nodeb."""
    if word[0] != right[0] or _stem(word) == _stem(right):
        return False
    if len(word) != len(right):
        short, long = sorted((word, right), key=len)
        return len(long) > 4 and (not long.startswith(short) or long[-1] == long[-2])
    at = [at for at in range(len(word)) if word[at] != right[at]]
    if len(at) == 1:
        return (
            len(word) > 5 and at[0] < len(word) - 1 and {word[at[0]], right[at[0]]} <= set("aeiouy")
        )
    return len(at) == 2 and at[1] == at[0] + 1 and sorted(word) == sorted(right)


def _form(tokens: Sequence[str]) -> _Form:
    kept = [token for token in tokens if token not in _SKIPPED] or list(tokens)
    # At the end of a wording a link is a state, as in "heater stuck on".
    links = {at for at, token in enumerate(kept[:-1]) if token in _LINKING}
    words = [
        _CANONICAL.get(stem := _stem(token), stem)
        for at, token in enumerate(kept)
        if at not in links
    ]
    codes = [word for word in words if len(word) == 1 or not word.isalpha()]
    contrasts = [word for word in words if word in _CONTRASTING or word in _LINKING]
    negated = [words[at + 1] for at, word in enumerate(words[:-1]) if word == "not"]
    # Order carries meaning in "oil in water", in "high flow, low head" and in "pump 1 valve 2".
    directed = (
        any(kept[at] != "on" for at in links)
        or len(contrasts) > 1
        or sum(not c.isalpha() for c in codes) > 1
    )
    return _Form(
        (tuple(codes), tuple(contrasts), tuple(negated)),
        frozenset([" ".join(words)] if directed else words),
    )


def _paraphrases(forms: Sequence[_Form], vectors: NDArray[Any]) -> list[list[_Form]]:
    """The commonest form gathers those that match all it has gathered, so that A ~ B ~ C never joins A to C."""
    alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for at, form in enumerate(forms):
        alike[form.marks].append(at)
    groups = []
    for places in alike.values():
        own, free = vectors[places], np.ones(len(places), dtype=bool)
        cosines = own @ own.T
        for seed in range(len(places)):
            if not free[seed]:
                continue
            free[seed], group = False, [seed]
            near = np.flatnonzero(free & (cosines[seed] >= _NEAR))
            for at in near[np.argsort(-cosines[seed, near], kind="stable")[:_CANDIDATES]].tolist():
                if all(
                    _same(forms[places[at]], forms[places[other]], cosines[at, other])
                    for other in group
                ):
                    free[at] = False
                    group.append(at)
            groups.append([forms[places[at]] for at in group])
    return groups


def _same(first: _Form, second: _Form, cosine: float) -> bool:
    one, two = ({word for part in form.words for word in part.split()} for form in (first, second))
    ours, theirs, shared = one - two, two - one, one & two
    if ours and theirs:
        # Shared words raise the cosine whatever the others mean, as in "brake pad wear" and "brake disc wear".
        swapped = len(ours) == len(theirs) and (len(shared) > 0 or len(ours) == 1)
        close = not swapped and cosine >= _NEAR + (
            0.1 * len(shared) / len(one | two) if len(shared) < 3 else 0.15
        )
    elif ours or theirs:
        close = sum(word.isalpha() and len(word) > 1 for word in shared) > 1
    else:
        close = len(first.words) != len(second.words)
    # A model that cannot read a script gives all of its words one vector.
    if not close or any(max(word) > "\u024f" for word in ours | theirs):
        return False
    return not any(prefix + word in one | two for word in one | two for prefix in _PREFIXES)


def _merge(
    wordings: Sequence[str], counts: Mapping[str, int], vector: Mapping[str, NDArray[Any]] | None
) -> Merge:
    most = max(counts[wording] for wording in wordings)

    def likeness(wording: str) -> list[float]:
        if vector:
            return [float(vector[wording] @ vector[other]) for other in wordings]
        spelled = [" ".join(sorted(_tokens(each))) for each in (wording, *wordings)]
        return [SequenceMatcher(None, spelled[0], other).ratio() for other in spelled[1:]]

    scores = {
        each: likeness(each)
        for each in sorted(each for each in wordings if counts[each] == most)[:_CANDIDATES]
    }
    into = min(
        scores, key=lambda each: (-round(sum(scores[each]), 4), each.isupper(), len(each), each)
    )
    return Merge(
        into=into,
        wordings=tuple(
            sorted(
                (each for each in wordings if each != into), key=lambda each: (-counts[each], each)
            )
        ),
        episodes=sum(counts[wording] for wording in wordings),
        similarity=round(min(1, *scores[into]), 3),
    )
