"""Ridge regression on one-hot causes, for a history that is too long for the other members.

It is linear, so fitting it takes time in proportion to the history, and it can be taught it all.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import ClassVar
from zlib import crc32

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import fold
from casegraph.learning.model.features import Encoded, Matrix, Readings, keys_of_terms, or_zero
from casegraph.learning.model.member import Finish, Logits, Member, PartialPicture
from casegraph.learning.model.members.kernel_ridge import for_each, logged

HASHED_COLUMNS = 1 << 21
"""Grams and terms are hashed into this many, so that no vocabulary has to be held."""
_GRAM_LENGTHS = (2, 3, 4, 5)
"""Within a word. The longer ones find the parts of compounds, which trigrams blur."""
_MOST_LETTERS = 24
"""Of a word. A longer one is a code or a path."""
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class HashedColumns:
    """The weights of the hashed grams, or terms, that recur."""

    keys: Longs
    """In order."""
    rarity: Matrix
    weights: Matrix
    """By key and cause."""

    def total(self, held: Longs) -> Floats:
        """What was held is weighed by rarity, and scaled to a length of 1."""
        rows = self.keys.searchsorted(held)
        is_within = rows < len(self.keys)
        rows, held = rows[is_within], held[is_within]
        rows = rows[self.keys[rows] == held]
        rarity = self.rarity[rows]
        total: Floats = rarity @ self.weights.take(rows, axis=0) / (np.linalg.norm(rarity) or 1)
        return total


@dataclass(frozen=True)
class WholeHistory(Member):
    name: ClassVar[str] = "whole_history"
    reads_its_opinions: ClassVar[bool] = True

    most_words: int
    """Of a text. The rest was not learned from, and is not read."""
    grams: HashedColumns
    terms: HashedColumns
    embedding_weights: Matrix
    number_weights: Matrix
    """For the first of the scaled numbers, which are the commonest."""
    intercept: Floats

    def opinions(self, incidents: Encoded) -> Logits:
        return self.begin(incidents)(incidents)

    def begin(self, incidents: Encoded) -> Finish:
        texts = incidents.texts[incidents.distinct_texts]
        of_grams = [self.grams.total(hashed_grams(text, self.most_words)) for text in texts]
        of_terms = [self.terms.total(hashed_terms(readings)) for readings in incidents.readings]
        numbers = or_zero(incidents.numbers[:, : len(self.number_weights)])
        of_numbers = numbers @ self.number_weights

        def finish(embedded: Encoded) -> Logits:
            of_embeddings = embedded.embeddings[embedded.distinct_texts] @ self.embedding_weights
            of_text = for_each(len(numbers), self.intercept + of_grams + of_embeddings)
            both = of_text + of_terms + of_numbers
            return {"history text": of_text, "history": both, "log history": logged(both)}

        return finish

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        if not picture.has_text:
            return {}
        text, prior = picture.opinions["history text"], np.exp(log_prior)
        return {"history text": text - prior, "log history": logged(text) - logged(prior)}


def hashed_grams(text: str, most_words: int) -> Longs:
    words = islice(dict.fromkeys(_WORD.findall(fold(text))), most_words)
    grams = np.frombuffer(b"".join(map(_grams_of, words)), np.int32)
    # For so few, sorting is several times quicker than `np.unique`'s hashing.
    grams = np.sort(grams)
    is_first = np.ones(len(grams), bool)
    is_first[1:] = grams[1:] != grams[:-1]
    return grams[is_first].astype(np.int64)


def hashed_terms(readings: Readings) -> Longs:
    return np.fromiter(set(map(_hashed, keys_of_terms(readings))), np.int64)


@lru_cache(maxsize=1 << 15)
def _grams_of(word: str) -> bytes:
    """Packed, as that takes a tenth of the cache's room."""
    padded = f" {word[:_MOST_LETTERS]} "
    grams = [padded[at : at + n] for n in _GRAM_LENGTHS for at in range(len(padded) - n + 1)]
    return np.fromiter(map(_hashed, [word, *grams]), np.int32).tobytes()


def _hashed(text: str) -> int:
    return crc32(text.encode()) % HASHED_COLUMNS
