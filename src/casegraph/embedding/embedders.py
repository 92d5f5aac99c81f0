"""Turns a choice of embedder into one object that gives checked unit vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casegraph.embedding.embedding_models import (
    FLOAT_FILE,
    INT8_FILE,
    MiniLM,
    SentenceTransformersModel,
)
from casegraph.errors import CasegraphError, EmbedderError, InvalidInputError

DEFAULT_MODEL = "all-MiniLM-L6-v2-int8"
FLOAT_MODEL = "all-MiniLM-L6-v2"
"""The same model before quantisation. Version 0.1.0 made its memories with it."""
_OWNERS = ("", "Xenova/", "sentence-transformers/")

EmbedFunction = Callable[[list[str]], ArrayLike]


@dataclass(frozen=True)
class Embedder:
    """Maps texts to vectors. Safe to share between threads."""

    name: str
    """The fingerprint that is stored with the vectors."""
    function: EmbedFunction | None = field(repr=False)
    pinned: bool
    """Whether the name alone identifies the vectors."""
    latin_only: bool = False
    """Whether the model is blind to scripts other than Latin."""
    is_model: bool = False
    """A named model can be given any text. A user's function may be a lookup, or cost money."""

    def for_vectors_of(self, name: str) -> "Embedder":
        """The built-in model takes the precision of the stored vectors. Any other stays itself."""
        if self.is_model and self.name in BUILT_IN and name != self.name:
            return BUILT_IN.get(name, self)
        return self

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row per text, of length one or all zeros.

        No texts give the shape (0, 0), and load no model.
        """
        if self.function is None or not texts:
            return np.zeros((len(texts), 0), dtype=np.float32)
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        try:
            result = self.function(list(rows))
        except CasegraphError:
            raise
        except Exception as error:
            raise EmbedderError(
                f"The embedder {self.name!r} failed: {type(error).__name__}: {error}"
            ) from error
        distinct = _unit_rows(self._checked(result, len(rows)))
        return distinct[[rows[text] for text in texts]]

    def _checked(self, result: ArrayLike, count: int) -> NDArray[np.float64]:
        wanted = (
            f"The embedder {self.name!r} must return one vector of finite numbers per text, "
            "all of one width"
        )
        try:
            vectors = np.asarray(result, dtype=np.float64, order="C")
        except Exception as error:
            raise EmbedderError(f"{wanted}, but its result is no such array: {error}") from error
        if vectors.ndim != 2 or len(vectors) != count or vectors.size == 0:
            raise EmbedderError(
                f"{wanted}, but for {count} text(s) it returned the shape {vectors.shape}."
            )
        if not np.isfinite(vectors).all():
            raise EmbedderError(f"{wanted}, but it returned NaN or infinity.")
        return vectors


def _unit_rows(vectors: NDArray[np.float64]) -> NDArray[np.float32]:
    # Scaling by the largest part first keeps the squares from overflowing or vanishing.
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    scaled = vectors / np.where(largest > 0, largest, 1)
    lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
    return np.asarray(scaled / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def load_embedder(choice: str | EmbedFunction | Embedder) -> Embedder:
    """From `none`, a model's name or folder, or a function. Models load at the first `embed`."""
    if isinstance(choice, Embedder):
        return choice
    if callable(choice):
        return _of_function(choice)
    if not isinstance(choice, str) or not choice.strip():
        raise InvalidInputError(
            f"The embedder must be a model's name or folder, a function or 'none', not {choice!r}."
        )
    name = choice.strip()
    if name.casefold() == "none":
        return Embedder("none", None, pinned=True)
    for built_in in BUILT_IN.values():
        if name.casefold() in (f"{owner}{built_in.name}".casefold() for owner in _OWNERS):
            return built_in
    return Embedder(name, SentenceTransformersModel(name), pinned=False, is_model=True)


def _of_function(function: EmbedFunction) -> Embedder:
    fingerprint = getattr(function, "fingerprint", None)
    if fingerprint is None:
        return Embedder("function", function, pinned=False)
    if not isinstance(fingerprint, str) or fingerprint.strip() in {"", "none", "function"}:
        raise InvalidInputError(
            "An embedder's fingerprint must be text that names its model and version, "
            f"not {fingerprint!r}."
        )
    return Embedder(fingerprint, function, pinned=True)


# Shared, so that a process with many memories holds each model once.
BUILT_IN = {
    name: Embedder(name, MiniLM(file), pinned=True, latin_only=True, is_model=True)
    for name, file in ((DEFAULT_MODEL, INT8_FILE), (FLOAT_MODEL, FLOAT_FILE))
}
