"""A cross-encoder reads a question and a text together, and so ranks better than vectors do."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from casegraph.embedding.embedding_models import load_with_sentence_transformers
from casegraph.errors import EmbedderError

Reranker = Callable[[str, Sequence[str]], list[float]]
_SUGGESTED = "cross-encoder/ms-marco-MiniLM-L6-v2"
_SCORING_ARCHITECTURES = ("ForSequenceClassification", "ForCausalLM", "ForRanking")


@cache
def load_reranker(name: str) -> Reranker:
    """Scores each text against a query, from 0 to 1.

    The model, a name or a folder, is loaded at the first call.
    """
    return _CrossEncoder(name)


class _CrossEncoder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._model: Any = None

    def __call__(self, query: str, texts: Sequence[str]) -> list[float]:
        if not texts:
            return []
        # The lock covers scoring too, because the library reconfigures its tokenizer on each call.
        with self._lock:
            if self._model is None:
                self._model = _load(self._name)
            try:
                # One pair at a time: padding changes a score's last bits, and so maybe a ranking.
                pairs = [(query, text) for text in texts]
                raw = self._model.predict(pairs, batch_size=1, show_progress_bar=False)
            except Exception as error:
                raise EmbedderError(
                    f"The reranker {self._name!r} failed ({_cause(error)})"
                ) from error
        logits = np.asarray(raw, dtype=np.float64)
        if logits.shape != (len(texts),) or not np.isfinite(logits).all():
            raise EmbedderError(
                f"The reranker {self._name!r} does not give one score a text. "
                f"Choose a ranking model, such as {_SUGGESTED}."
            )
        # The logistic function, in a form that cannot overflow.
        scores = np.exp(-np.logaddexp(0, -logits))
        return [float(score) for score in scores]


def _load(name: str) -> Any:
    model = load_with_sentence_transformers("CrossEncoder", name, "reranker", _unavailable)
    # The library would give an embedding model a random scoring layer, and only log a warning.
    kinds = model.config.architectures or []
    if kinds and not any(kind.endswith(_SCORING_ARCHITECTURES) for kind in kinds):
        raise EmbedderError(
            f"The reranker {name!r} is not a cross-encoder. Choose one such as {_SUGGESTED}."
        )
    # Some models are set to give logits and some probabilities; this makes all of them give logits.
    from torch.nn import Identity  # type: ignore[import-not-found, unused-ignore]

    model.activation_fn = Identity()
    return model


def _unavailable(name: str, error: Exception) -> EmbedderError:
    return EmbedderError(
        f"The reranker {name!r} could not be downloaded or loaded ({_cause(error)})\n"
        "Do one of these:\n"
        "  - connect to the network once, "
        "or point HF_HOME at a Hugging Face cache that holds the model\n"
        "  - set CASEGRAPH_RERANKER to a local folder or another cross-encoder\n"
        "  - unset CASEGRAPH_RERANKER to search without one"
    )


def _cause(error: Exception) -> str:
    first_line, _, _ = str(error).strip().partition("\n")
    return f"{type(error).__name__}: {first_line}"
