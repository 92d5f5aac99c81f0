"""A history of real text: notes that are each recorded five times, under different loads.

It needs only NumPy, so every system's environment can import it.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import workload

from speed.job import Job

COPIES = 5
FILTERS = {
    "No filter": None,
    "10%": workload.FILTERS["10%"],
    "0.1%": workload.FILTERS["0.1%"],
}


def distinct_notes(source: Path) -> list[dict]:
    """Texts that differ only in case or spacing have one vector, so they count as one."""
    notes: dict[str, dict] = {}
    with (source / "past.jsonl").open("rb") as lines:
        for case in map(json.loads, lines):
            key = " ".join(case["text"].lower().split())
            notes.setdefault(key, {"text": case["text"], "cause": case["cause"]})
    return list(notes.values())


def with_our_embedder(figure: str) -> str:
    """The name of a peer's figure where casegraph's embedder stands in for the float model."""
    return f"{figure}, with our embedder"


def file_of(folder: Path, cases: int, name: str) -> Path:
    return folder / f"notes-{cases}" / name


class NotesJob(Job):
    """Its files are made by `from_text.prepare`."""

    @classmethod
    def of(cls, job: Job) -> "NotesJob":
        return cls(**vars(job))

    @cached_property
    def notes(self) -> list[dict]:
        return self._texts["notes"]

    @cached_property
    def note_vectors(self) -> np.ndarray:
        return np.load(file_of(self.folder, self.cases, "notes.npy"))

    @cached_property
    def questions(self) -> list[dict]:
        return [{"text": text, "conditions": {}} for text in self._texts["questions"]]

    @cached_property
    def asked(self) -> np.ndarray:
        return np.load(file_of(self.folder, self.cases, "questions.npy"))

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.note_vectors[np.arange(self.cases) % len(self.notes)]

    def history(self, start: int, stop: int) -> Iterator[dict]:
        loads = np.random.default_rng(0).random(self.cases).tolist()
        for number in range(start, stop):
            yield {
                "id": f"case-{number:08}",
                "scene": workload.SCENE,
                "conditions": {"load": loads[number]},
                **self.notes[number % len(self.notes)],
            }

    @cached_property
    def _texts(self) -> dict[str, list]:
        return json.loads(file_of(self.folder, self.cases, "texts.json").read_text())
