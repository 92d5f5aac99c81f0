"""The workload as a memory in use: a year of tickets, investigations and open incidents."""

import re
import shutil
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import workload

from casegraph import Memory

_INVESTIGATED_ONE_IN = 20
_OPEN_ONE_IN = 100
_TODAY = datetime(2026, 1, 1, tzinfo=UTC)
_SPAN = timedelta(days=365)
"""The same at every size, so that any period holds the same share of the history."""
_STEP = timedelta(minutes=5)
_CHECKED = ("vibration", "errors")
_FACTS = 50
_SPARE_VECTORS = 1000
_RULE = {"id": "busy", "when": "success == false and conditions.load > 0.9", "suggestion": "Wait."}


class _Embedder(workload.Lookup):
    """Tickets have their own vectors. Any other text takes one of the spare ones."""

    def __call__(self, texts: list[str]) -> list[np.ndarray]:
        look_up = super().__call__
        return [look_up([text])[0] if _is_a_ticket(text) else _spare(text) for text in texts]


def _is_a_ticket(text: str) -> bool:
    return re.search(r"\. Ticket \d+$", text) is not None


@cache
def _spare_vectors() -> np.ndarray:
    return workload.questions(_SPARE_VECTORS)[1]


def _spare(text: str) -> np.ndarray:
    return _spare_vectors()[zlib.crc32(text.encode()) % _SPARE_VECTORS]


@dataclass(frozen=True)
class History:
    FEWEST = 2 * _OPEN_ONE_IN

    folder: Path
    size: int
    cold: bool = False

    investigated_id = f"case-{_INVESTIGATED_ONE_IN:08}"
    open_id = f"case-{_OPEN_ONE_IN + 1:08}"

    def open(self, home: Path, *, background: bool = True) -> Memory:
        embedder = _Embedder(workload.stored_vectors(self.folder, self.size), _spare_vectors())
        return Memory(home, embedder=embedder, clock=lambda: _TODAY, background=background)

    def home(self) -> Path:
        """It is made once."""
        home = self.folder / f"console-{self.size}{'-cold' if self.cold else ''}"
        if not home.exists():
            print(f"Making {home}", file=sys.stderr)
            draft = home.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            with self.open(draft, background=False) as memory:
                self._fill(memory)
            draft.rename(home)
        return home

    def writer(self, memory: Memory) -> Callable[[], None]:
        """Each call investigates and confirms one more incident."""
        cases = iter(workload.questions(_SPARE_VECTORS)[0])
        return lambda: _investigate(memory, {**next(cases), "time": _TODAY - timedelta(hours=1)})

    def _fill(self, memory: Memory) -> None:
        tickets, investigated, left_open = [], [], []
        for number, case in enumerate(workload.cases(0, self.size)):
            case["time"] = _TODAY - timedelta(days=1) - _SPAN * (1 - number / self.size)
            if number % _INVESTIGATED_ONE_IN == 0:
                investigated.append(case)
            elif number % _OPEN_ONE_IN == 1:
                left_open.append(case)
            else:
                tickets.append(case)
        memory.import_cases(tickets)
        memory.rules.apply(_RULE)
        memory.parts.models.refits_stale = False
        for case in investigated:
            _investigate(memory, case)
        for case in left_open:
            _open(memory, case)
        for number in range(_FACTS):
            memory.facts.add(f"pump {number}", "pressure limit", number, scene=workload.SCENE)
        if self.cold:
            memory.tiers.rebalance()
        memory.refit(workload.SCENE)


def _open(memory: Memory, case: dict) -> None:
    known = {name: value for name, value in case["conditions"].items() if name not in _CHECKED}
    episode = memory.start(
        case["text"], scene=case["scene"], conditions=known, time=case["time"], id=case["id"]
    )
    episode.diagnose()


def _investigate(memory: Memory, case: dict) -> None:
    _open(memory, case)
    episode = memory.episode(case["id"])
    time = case["time"]
    for name in _CHECKED:
        time += _STEP
        episode.check(name, case["conditions"][name], time=time)
    episode.attempt("restart", worked=False, time=time + _STEP)
    episode.attempt(case["action"], worked=True, time=time + 2 * _STEP)
    episode.resolve(case["cause"], action=case["action"], time=time + 2 * _STEP)
