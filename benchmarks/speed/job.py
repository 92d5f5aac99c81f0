"""What a measurement is given."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import workload

K = 10
# Question numbers. They are apart, so that nothing is warmed up or tuned on a timed question.
TIMED = range(200)
SPARE = range(1500, 1900)
WARM_UP = range(1900, 2000)

Figures = Iterator[tuple[str, Any]]


def prepare_questions(folder: Path) -> None:
    """Saved, so that making them adds nothing to the time and memory of a measured process."""
    folder.mkdir(parents=True, exist_ok=True)
    cases, vectors = workload.questions(WARM_UP.stop)
    questions = [{"text": case["text"], "conditions": case["conditions"]} for case in cases]
    (folder / "questions.json").write_text(json.dumps(questions))
    np.save(folder / "questions.npy", vectors)


@dataclass
class Job:
    folder: Path
    cases: int = 0
    home: str = "scratch"
    options: dict[str, Any] = field(default_factory=dict)
    spawned: float = 0.0
    timed: range = TIMED

    @cached_property
    def questions(self) -> list[dict]:
        return json.loads((self.folder / "questions.json").read_text())

    @cached_property
    def asked(self) -> np.ndarray:
        return np.load(self.folder / "questions.npy")

    @cached_property
    def vectors(self) -> np.ndarray:
        return np.asarray(workload.stored_vectors(self.folder, self.cases))

    def history(self, start: int, stop: int) -> Iterator[dict]:
        return workload.cases(start, stop)

    @property
    def lookup(self) -> workload.Lookup:
        return workload.Lookup(self.vectors, self.asked)

    @property
    def path(self) -> Path:
        return self.folder / "stores" / self.home

    def emptied(self) -> Path:
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        return self.path


def size_of(folder: Path, pattern: str = "**/*") -> int:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file())


def cache_size(cache: Path) -> int:
    """Without the fitted models, which do not grow with the history."""
    return size_of(cache) - size_of(cache / "models")


def own_memory(process: int | str = "self") -> float | None:
    """In MB, without mapped files. Only Linux tells it."""
    status = Path(f"/proc/{process}/status")
    if not status.exists():
        return None
    (kibibytes,) = re.findall(r"RssAnon:\s*(\d+)", status.read_text())
    return int(kibibytes) * 1024 / 1e6
