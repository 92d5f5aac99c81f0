"""What the kinds share: where their cases come from, and the form of their figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import case_sets
from accuracy import judged
from case_sets import Case, CaseSet

from casegraph import Memory
from casegraph.evaluation import Scores, metrics

INCIDENT_SETS = ("chemical-plant", "gaia", "laptops", "pipelines", "sockshop", "vacuums")


class Figure(NamedTuple):
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    decimals: int = 1


@dataclass(frozen=True)
class Run:
    """The command's options."""

    folder: Path
    past_only: bool
    limit: int | None
    draws: int
    embedder: bool
    sizes: Sequence[int]

    def read(self, name: str) -> tuple[list[Case], list[Case]]:
        return case_sets.read(self._folder_of(name), self.limit, self.past_only)

    def load(self, name: str) -> CaseSet:
        return case_sets.load(self._folder_of(name), self.limit, self.past_only)

    def _folder_of(self, name: str) -> Path:
        folder = self.folder / ("cases" if name in INCIDENT_SETS else "histories") / name
        if not folder.is_dir():
            raise SystemExit(f"The set {name} is absent: there is no folder {folder}.")
        return folder


def scores(memory: Memory, asked: Sequence[Case]) -> Scores:
    return metrics.scores([judged(memory, case) for case in asked], past=0)


def percent(hits: Sequence[bool]) -> float:
    return 100 * sum(hits) / len(hits)
