"""Times `diagnose`, with its plan, against `recall`, and prints the ratios as Markdown.

The two take turns on each question, with the default model embedding it and with its vector given.
A figure is the median over the questions.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import case_sets
import numpy as np
import workload
from accuracy import taught
from case_sets import Case
from kernels import wait_for_kernels
from speed.job import K
from speed.timing import seconds

from casegraph import Memory
from casegraph.embedding.embedders import Embedder, load_embedder
from casegraph.settings import load_settings

QUESTIONS = 50
"""With embedding, and as many others without."""
WARM_UP = 20
SIZES = (1000, 20_000, 100_000)
STAGES = {"text alone": 0, "every condition": None}
"""How many of a case's conditions are known. The rest leave checks to be planned."""
_TICKET = (
    "The cooling pump on line two lost pressure after the night shift restarted it, "
    "and the outlet valve reported high temperature"
)
"""Embedded in place of a synthetic question, whose made-up words would take far more tokens."""


@dataclass
class Vectors:
    """It gives the known vectors, and may first take the time that the model does."""

    known: Embedder
    model: Embedder
    stand_in: str | None = None
    is_embedding: bool = False

    def __call__(self, texts: list[str]) -> np.ndarray:
        if self.is_embedding:
            self.model.embed([self.stand_in] if self.stand_in else texts)
        return self.known.embed(texts)


@dataclass
class History:
    name: str
    past: list[Case]
    questions: list[Case]
    vectors: Vectors


def histories(sizes: list[int], folder: Path | None) -> Iterator[History]:
    model = load_embedder(load_settings().embedder)
    count = WARM_UP + 2 * QUESTIONS
    for size in sizes:
        questions, asked = workload.questions(count)
        known = load_embedder(workload.Lookup(workload.vectors(0, size), asked))
        known = replace(known, name=model.name)
        past = list(workload.cases(0, size))
        yield History("synthetic", past, questions, Vectors(known, model, _TICKET))
    for name in case_sets.names_in(folder) if folder else ():
        cases = case_sets.load(folder / name)
        questions = case_sets.sample(cases.new, count)
        yield History(name, cases.past, questions, Vectors(cases.embedder, model))


def cells(memory: Memory, questions: list[Case]) -> str:
    """Each goes first on every other question, as the second finds its words in the caches."""
    calls: dict[str, Callable] = {"recall": memory.recall, "diagnose": memory.diagnose}
    times: dict[str, list[float]] = {name: [] for name in calls}
    order = list(calls)
    for case in questions:
        for name in order:
            times[name].append(seconds(case_sets.ask, calls[name], case, k=K))
        order.reverse()
    recall, diagnose = 1000 * median(times["recall"]), 1000 * median(times["diagnose"])
    return f"{recall:.1f} | {diagnose:.1f} | {diagnose / recall:.2f}"


def print_rows(history: History) -> None:
    vectors = history.vectors
    embedder = replace(vectors.known, function=vectors)
    with (
        taught(history.past, embedder) as memory,
        # Only beside a built-in model does other work go on during embedding.
        Memory(settings=memory.settings, embedder=replace(embedder, is_model=True)) as from_text,
        Memory(settings=memory.settings, embedder=replace(embedder, is_model=False)) as looking_up,
    ):
        for scene in memory.scenes():
            memory.refit(scene.name)
        for stage, known in STAGES.items():
            asked = [
                case | {"conditions": dict(list(case.get("conditions", {}).items())[:known])}
                for case in history.questions
            ]
            vectors.is_embedding = True
            cells(from_text, asked[:WARM_UP])
            embedded = cells(from_text, asked[WARM_UP::2])
            vectors.is_embedding = False
            cells(looking_up, asked[:WARM_UP])
            given = cells(looking_up, asked[WARM_UP + 1 :: 2])
            names = f"{history.name} | {len(history.past):,} | {stage}"
            print(f"| {names} | {embedded} | {given} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, nargs="?", metavar="CASES_FOLDER", help="also time the public sets")
    add("--sizes", type=int, nargs="*", default=SIZES, help="of the synthetic histories")
    options = parser.parse_args()
    wait_for_kernels()
    print(
        "| History | Cases | Known | `recall` from text, ms | `diagnose` | Ratio "
        "| `recall` with the vector given, ms | `diagnose` | Ratio |"
    )
    print("|---|---:|---|---:|---:|---:|---:|---:|---:|")
    for history in histories(options.sizes, options.folder):
        print_rows(history)


if __name__ == "__main__":
    main()
