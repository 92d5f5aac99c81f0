"""The models behind the embedders. Each is imported and loaded at its first call.

Each runs one text at a time: padding and batch size change the last bits of a vector, and so
could change a ranking. At 8 bits they change more, as a batch is quantised on one scale.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.environment import temporary_environment
from casegraph.embedding.second_core import Run, SecondCore
from casegraph.errors import EmbedderError, MissingExtraError

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FLOAT_FILE = "onnx/model.onnx"
INT8_FILE = "onnx/model_quantized.onnx"
"""Its weights lie within 64 of zero, so its integer sums are exact on every processor.

An x86 without VNNI adds two products in 16 bits, which 2 * 255 * 64 still fits. ARM adds in 32.
"""
_MAX_TOKENS = 256
"""Longer texts are cut. Changing this would change the vectors."""
_ENOUGH_CHARACTERS = 2500
"""By judgement: nearly any text has `_MAX_TOKENS` within so many, at about four to a token."""
_MAX_THREADS = 8
"""By judgement, so that an import leaves a large machine some cores."""

_Vector = NDArray[np.float32]
_Tokenize = Callable[[str], list[int]]


class _Loaded(NamedTuple):
    tokenize: _Tokenize
    run: Run[_Vector]
    run_alone: Run[_Vector]
    """For a lone text, such as a question, which may have a second core."""


class MiniLM:
    """all-MiniLM-L6-v2 on onnxruntime, from one of its repository's files."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._loaded: _Loaded | None = None

    def __call__(self, texts: list[str]) -> list[_Vector]:
        with self._lock:
            self._loaded = loaded = self._loaded or self._load()
        if len(texts) == 1:
            return [loaded.run_alone(loaded.tokenize(texts[0]))]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            return list(pool.map(loaded.run, map(loaded.tokenize, texts)))

    def _load(self) -> _Loaded:
        run = run_alone = load_model(self._file, threads=1)
        # Only integers add up to the same in any order, so the float file keeps to one thread.
        if self._file == INT8_FILE and (os.cpu_count() or 1) > 1:
            on_two = partial(load_model, self._file, threads=2, rests=True)
            run_alone = SecondCore(run, on_two)
        return _Loaded(load_tokenizer(), run, run_alone)


class SentenceTransformersModel:
    """Any sentence-transformers model, by name or folder."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._model: Any = None

    def __call__(self, texts: list[str]) -> _Vector:
        # The lock covers encoding too, because the library reconfigures its tokenizer on each call.
        with self._lock:
            if self._model is None:
                self._model = load_with_sentence_transformers(
                    "SentenceTransformer", self._name, "embedder", _unavailable
                )
            return np.asarray(self._model.encode(texts, batch_size=1, show_progress_bar=False))


def load_tokenizer() -> _Tokenize:
    turn_telemetry_off()
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
    except Exception as error:
        raise _unavailable(_REPOSITORY, error) from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)

    def tokenize(text: str) -> list[int]:
        if len(text) > _ENOUGH_CHARACTERS:
            # No token spans a space, so the start of a text has the first of its tokens.
            start, _, _ = text[:_ENOUGH_CHARACTERS].rpartition(" ")
            ids: list[int] = tokenizer.encode(start).ids
            if len(ids) == _MAX_TOKENS:
                return ids
        return list(tokenizer.encode(text).ids)

    return tokenize


def load_model(file: str, threads: int, *, rests: bool = False) -> Run[_Vector]:
    """With 0 threads, onnxruntime chooses. They spin between texts too, unless it `rests`."""
    turn_telemetry_off()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", str(int(rests)))
    try:
        session = onnxruntime.InferenceSession(_fetch(file), options, ["CPUExecutionProvider"])
    except Exception as error:
        raise _unavailable(_REPOSITORY, error) from error

    def run(tokens: Sequence[int]) -> _Vector:
        ids = np.array([tokens], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (states,) = session.run(["last_hidden_state"], inputs)
        return np.asarray(states[0].mean(axis=0))

    return run


def _fetch(filename: str) -> str:
    """A file's path. The revision is a commit hash, so a cached file needs no request."""
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented, and the downloader takes a tenth of a second to import.
    repository = f"models--{_REPOSITORY.replace('/', '--')}"
    cached = Path(HF_HUB_CACHE, repository, "snapshots", _REVISION, filename)
    if cached.is_file():
        return str(cached)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(_REPOSITORY, filename, revision=_REVISION)


def load_with_sentence_transformers(
    class_name: str, name: str, role: str, unavailable: Callable[[str, Exception], EmbedderError]
) -> Any:
    """A model by its name or folder, as one of that library's classes. Errors call it `role`."""
    turn_telemetry_off()
    try:
        model_class = getattr(import_module("sentence_transformers"), class_name)
    except ImportError as error:
        raise MissingExtraError.naming("sentence-transformers", f"The {role} {name!r}") from error
    try:
        place = str(Path(name).expanduser()) if name.startswith("~") else name
        return model_class(place, trust_remote_code=False)
    except Exception as error:
        raise unavailable(name, error) from error


def turn_telemetry_off() -> None:
    """Each library reads its switch once, as it starts, so the switches need not stay set."""
    with temporary_environment(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1"):
        import_module("huggingface_hub.constants")
        import_module("onnxruntime").disable_telemetry_events()


def _unavailable(name: str, error: Exception) -> EmbedderError:
    cause = str(error).strip().partition("\n")[0]
    return EmbedderError(
        f"The embedding model {name!r} could not be downloaded or loaded "
        f"({type(error).__name__}: {cause})\n"
        "Do one of these:\n"
        "  - connect to the network once, or point HF_HOME at a Hugging Face cache "
        "that holds the model\n"
        "  - set CASEGRAPH_EMBEDDER to a local folder or another model "
        "(needs the 'sentence-transformers' extra)\n"
        "  - pass your own function, as Memory(embedder=function)\n"
        "  - set CASEGRAPH_EMBEDDER=none to match by keywords alone"
    )
