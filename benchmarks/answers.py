"""One commit's full answers on the public sets, and how two commits' answers differ."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import case_sets
from case_sets import ask
from pydantic_core import to_jsonable_python

from casegraph import Memory

TOLERANCE = 1e-9
"""Sums that are taken in another order differ by less. By judgement, a real change is larger."""
_RECALLED = 10


@dataclass
class Differences:
    numbers: int = 0
    """How many were compared."""
    largest: float = 0.0
    largest_at: str = ""
    mismatches: list[str] = field(default_factory=list)
    """The places where anything but a number's value differs, such as an id or a length."""

    @property
    def are_negligible(self) -> bool:
        return self.largest <= TOLERANCE and not self.mismatches

    def add(self, old: Any, new: Any, place: str = "") -> None:
        """Compares two JSON values."""
        if isinstance(old, float) and isinstance(new, float):
            self.numbers += 1
            if abs(new - old) > self.largest:
                self.largest = abs(new - old)
                self.largest_at = place
        elif isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            for key in old:
                self.add(old[key], new[key], f"{place}.{key}")
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            for position, pair in enumerate(zip(old, new, strict=True)):
                self.add(*pair, f"{place}[{position}]")
        elif old != new:
            self.mismatches.append(f"{place}: {old!r:.60} became {new!r:.60}")


def differences_between(old: Path, new: Path) -> Differences:
    found = Differences()
    for before, after in zip(case_sets.read_cases(old), case_sets.read_cases(new), strict=True):
        found.add(before, after, before["id"])
    return found


def answers(folder: Path, limit: int | None) -> Iterator[dict[str, Any]]:
    """Each new case's diagnosis and precedents, without what differs from run to run."""
    cases = case_sets.load(folder)
    with tempfile.TemporaryDirectory() as home, Memory(home, embedder=cases.embedder) as memory:
        # A case without a time would be given that of the import.
        memory.import_cases({"time": "2020-01-01T00:00:00Z"} | case for case in cases.past)
        for scene in memory.scenes():
            memory.refit(scene.name)
        for case in cases.new[:limit]:
            diagnosis = ask(memory.diagnose, case, k=None)
            precedents = ask(memory.recall, case, k=_RECALLED)
            yield {
                "id": case["id"],
                "diagnosis": to_jsonable_python(diagnosis, exclude={"query_id"}),
                "recall": [to_jsonable_python(each) for each in precedents],
            }


if __name__ == "__main__":
    set_folder, most = sys.argv[1:]
    for answer in answers(Path(set_folder), int(most) or None):
        print(json.dumps(answer))
