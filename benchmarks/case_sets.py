"""The public sets of incidents. Each is a folder with `past.jsonl` and `new.jsonl`."""

import hashlib
import json
import random
from collections import defaultdict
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

# Both are by judgement.
_HELD_OUT_SHARE = 0.3
_MOST_HELD_OUT = 1000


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


def read(
    folder: Path, limit: int | None = None, past_only: bool = False
) -> tuple[list[Case], list[Case]]:
    """The past and the new cases. With a limit, that many of each are drawn with a fixed seed.

    With `past_only`, some of the past cases stand in for the new, whose file is not opened.
    """
    past = list(read_cases(folder / "past.jsonl"))
    if past_only:
        past, new = _held_out(past)
    else:
        new = list(read_cases(folder / "new.jsonl"))
    if limit:
        return sample(past, limit), sample(new, limit)
    return past, new


def load(folder: Path, limit: int | None = None, past_only: bool = False) -> CaseSet:
    past, new = read(folder, limit, past_only)
    texts = sorted({case["text"] for case in past + new if case.get("text")})
    return CaseSet(past, new, _embedder_that_knows(texts))


def _held_out(cases: list[Case]) -> tuple[list[Case], list[Case]]:
    """The last cases of each cause are held out, as a file may be sorted by cause."""
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(cases))
    ids_by_cause = defaultdict(list)
    for case in cases:
        ids_by_cause[case["cause"]].append(case["id"])
    held = {id for ids in ids_by_cause.values() for id in ids[round((1 - share) * len(ids)) :]}
    kept = [case for case in cases if case["id"] not in held]
    return kept, [case for case in cases if case["id"] in held]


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
