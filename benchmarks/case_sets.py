"""The public sets of incidents. Each is a folder with `past.jsonl` and `new.jsonl`."""

import hashlib
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from casegraph.evaluation.scratch import remembering
from casegraph.settings import load_settings

try:
    from casegraph.embedding.embedders import Embedder, load_embedder
except ImportError:  # An older commit is being measured.
    from casegraph.recall.embedders import Embedder, load_embedder

Case = dict[str, Any]


@dataclass(frozen=True)
class CaseSet:
    past: list[Case]
    new: list[Case]
    embedder: Embedder
    """It already knows the set's texts."""


def names_in(folder: Path) -> list[str]:
    return sorted(file.parent.name for file in folder.glob("*/past.jsonl"))


def read_cases(file: Path) -> Iterator[Case]:
    with file.open("rb") as lines:
        yield from map(json.loads, lines)


def load(folder: Path, limit: int | None = None) -> CaseSet:
    """With a limit, that many past and new cases are drawn with a fixed seed."""
    past = list(read_cases(folder / "past.jsonl"))
    new = list(read_cases(folder / "new.jsonl"))
    if limit:
        past = sample(past, limit)
        new = sample(new, limit)
    texts = sorted({case["text"] for case in past + new if case.get("text")})
    return CaseSet(past, new, _embedder_that_knows(texts))


def sample(cases: list[Case], most: int) -> list[Case]:
    return random.Random(0).sample(cases, min(most, len(cases)))


def ask(method: Callable[..., Any], case: Case, **more: Any) -> Any:
    """Gives a case, without its cause, to a memory's `start`, `recall` or `diagnose`."""
    text = case.get("text", "")
    return method(text, scene=case.get("scene"), conditions=case.get("conditions"), **more)


def _embedder_that_knows(texts: list[str]) -> Embedder:
    """The vectors are kept in the user's cache folder, for later runs."""
    embedder = load_embedder(load_settings().embedder)
    key = hashlib.sha256(json.dumps([embedder.name, texts]).encode()).hexdigest()[:24]
    file = user_cache_path("casegraph-benchmarks", ensure_exists=True) / f"{key}.npy"
    if not file.exists():
        draft = file.with_suffix(".part.npy")
        np.save(draft, embedder.embed(texts))
        draft.replace(file)
    return remembering(embedder, dict(zip(texts, np.load(file), strict=True)))
