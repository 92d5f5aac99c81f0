"""Kernel ridge regression (Saunders, Gammerman and Vovk, 1998) on one-hot causes.

It is fitted twice: on the text alone, and on both the text and the conditions.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats
from casegraph.learning.model.features import Encoded, Matrix
from casegraph.learning.model.member import Finish, Logits, Member, PartialPicture

_EMBEDDING_FOCUS = 1.5
"""How fast the kernel falls as two embeddings' cosine does. By judgement."""
_SMOOTHING = 0.03
"""Added before a log, as a ridge's output can be 0. By judgement."""


@dataclass(frozen=True)
class EmbeddingKernel:
    """A Gaussian kernel on unit vectors, which makes it a function of their cosine."""

    examples: Matrix
    scale: float = 1.0

    def of(self, embeddings: Matrix) -> Matrix:
        """By incident and example."""
        kernel: Matrix = np.exp(_EMBEDDING_FOCUS * (embeddings @ self.examples.T - 1))
        kernel *= self.scale
        return kernel


@dataclass(frozen=True)
class ConditionKernel:
    """A Gaussian kernel on the first columns, which are the commonest conditions."""

    examples: Matrix
    squared_lengths: Matrix
    bandwidth: float
    scale: float = 1.0

    def of(self, rows: Matrix) -> Matrix:
        """By incident and example."""
        known = rows[:, : self.examples.shape[1]]
        squared_distance = (known * known).sum(axis=1, keepdims=True) + self.squared_lengths
        squared_distance -= 2 * known @ self.examples.T
        kernel: Matrix = self.scale * np.exp(-squared_distance / self.bandwidth)
        return kernel


@dataclass(frozen=True)
class KernelRidge(Member):
    """The two fits lie side by side: a column for each cause on text alone, then one on both."""

    name: ClassVar[str] = "kernel_ridge"
    reads_its_opinions: ClassVar[bool] = True

    embedding_kernel: EmbeddingKernel
    condition_kernel: ConditionKernel
    dual: Matrix
    """The coefficients, by example."""
    keyword_weights: Matrix
    """By gram. The keywords' kernel is linear, so it needs no examples."""
    intercept: Floats

    def opinions(self, incidents: Encoded) -> Logits:
        return self.begin(incidents)(incidents)

    def begin(self, incidents: Encoded) -> Finish:
        from_keywords = self._from_keywords(incidents.keywords[incidents.distinct_texts])
        from_conditions = self._from_conditions(self.condition_kernel.of(incidents.rows))

        def finish(embedded: Encoded) -> Logits:
            by_embedding = self.embedding_kernel.of(embedded.embeddings[embedded.distinct_texts])
            return self._summed(from_keywords, by_embedding, from_conditions)

        return finish

    def opinions_from(
        self, keywords: Matrix, by_embedding: Matrix, by_conditions: Matrix
    ) -> Logits:
        from_conditions = self._from_conditions(by_conditions)
        return self._summed(self._from_keywords(keywords), by_embedding, from_conditions)

    def _from_keywords(self, keywords: Matrix) -> Matrix:
        used = np.flatnonzero(keywords.any(axis=0))
        return keywords[:, used] @ self.keyword_weights[used]

    def _from_conditions(self, by_conditions: Matrix) -> Matrix:
        return by_conditions @ self.dual[:, len(self.intercept) // 2 :]

    def _summed(
        self, from_keywords: Matrix, by_embedding: Matrix, from_conditions: Matrix
    ) -> Logits:
        causes = len(self.intercept) // 2
        from_text = from_keywords + by_embedding @ self.dual + self.intercept
        both = from_text[:, causes:] + from_conditions
        text = for_each(len(both), from_text[:, :causes])
        return {"text": text, "both": both, "log both": logged(both)}

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        if not picture.has_text:
            return {}
        text, prior = picture.opinions["text"], np.exp(log_prior)
        return {"text": text - prior, "log text": logged(text) - logged(prior)}


def for_each(incidents: int, of_texts: Floats) -> Floats:
    """From a row for each of `Encoded.distinct_texts` to one for each incident."""
    return of_texts if len(of_texts) == incidents else of_texts.repeat(incidents, axis=0)


def logged(outputs: NDArray[np.floating[Any]]) -> Floats:
    """Outputs are rough probabilities, and their log tells the small ones apart."""
    logs: Floats = np.log(np.maximum(outputs, 0) + _SMOOTHING)
    return logs
