"""Measures diagnosis on sets of incidents with known causes, and prints the figures as Markdown.

CASES_FOLDER holds a folder per set, each with `past.jsonl` and `new.jsonl`.
"""

import argparse
import random
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import case_sets
import numpy as np
from case_sets import Case, CaseSet, ask
from kernels import wait_for_kernels
from scipy.stats import mannwhitneyu
from speed.timing import seconds

from casegraph import Memory
from casegraph.embedding.embedders import Embedder, load_embedder
from casegraph.evaluation import metrics
from casegraph.evaluation.scratch import scratch_memory
from casegraph.settings import load_settings

Figures = dict[str, float]

CHECKS = 5
CHECKED_SET = "chemical-plant"
TIMED_QUESTIONS = 100
VOTERS = 5
LEFT_OUT_ONE_IN = 4
FEW_CASES = 3

# The synthetic scene.
_CAUSES = 12
_SENSORS = 10
_VOCABULARY = 500
_WORDS_A_TEXT = 8
_WORDS_A_CAUSE = 5
_GENERAL_WORDS_SHARE = 0.8
_SHIFT = 2
"""Of a sensor that the cause affects, in standard deviations."""
_WIDTH = 32


@contextmanager
def taught(cases: Iterable[Case], embedder: Embedder) -> Iterator[Memory]:
    with scratch_memory(load_settings(), embedder) as memory:
        memory.import_cases(cases)
        yield memory


def judged(memory: Memory, case: Case) -> metrics.JudgedAnswer:
    found = ask(memory.diagnose, case)
    ranked = [each.cause for each in found.causes]
    probability = found.causes[0].probability if ranked else 0
    return metrics.JudgedAnswer(case["cause"], ranked, probability, found.abstained)


def accuracy(cases: CaseSet) -> Figures:
    """Each new case is diagnosed from the whole past. `recall`'s five best precedents vote."""
    votes = []
    with taught(cases.past, cases.embedder) as memory:
        scores = metrics.scores([judged(memory, case) for case in cases.new], len(cases.past))
        for case in cases.new:
            precedents = ask(memory.recall, case, k=VOTERS)
            votes.append((case["cause"], metrics.vote(each.cause for each in precedents)))
    return {
        "Top-1, %": 100 * scores.top1,
        "Top-3, %": 100 * scores.top3,
        "Calibration error": scores.calibration_error,
        "Five-neighbour vote, %": 100 * metrics.accuracy(votes).top1,
        "Abstained, %": 100 * scores.abstained / scores.asked,
    }


def novelty(cases: CaseSet) -> Figures:
    """Every fourth cause, sorted by name and starting with the first, is left out of the past."""
    left_out = sorted({case["cause"] for case in cases.past})[::LEFT_OUT_ONE_IN]
    past = [case for case in cases.past if case["cause"] not in left_out]
    with taught(past, cases.embedder) as memory:
        diagnoses = [ask(memory.diagnose, case) for case in cases.new]
    novelties = np.array([each.novelty for each in diagnoses])
    abstained = np.array([each.abstained for each in diagnoses])
    seen = np.isin([case["cause"] for case in cases.new], [case["cause"] for case in past])
    pairs_in_order = mannwhitneyu(novelties[~seen], novelties[seen]).statistic
    return {
        "AUROC": pairs_in_order / (seen.sum() * (~seen).sum()),
        "Abstained on seen causes, %": 100 * abstained[seen].mean(),
        "Abstained on left-out causes, %": 100 * abstained[~seen].mean(),
    }


def few(cases: CaseSet) -> Figures:
    """The past is three cases of each cause, drawn with a fixed seed."""
    shuffled = case_sets.sample(cases.past, len(cases.past))
    past = []
    for cause in sorted({case["cause"] for case in shuffled}):
        past += [case for case in shuffled if case["cause"] == cause][:FEW_CASES]
    with taught(past, cases.embedder) as memory:
        scores = metrics.scores([judged(memory, case) for case in cases.new], len(past))
    return {"Top-1, %": 100 * scores.top1, "Calibration error": scores.calibration_error}


def checks(cases: CaseSet) -> Figures:
    """Each new case starts with no conditions, and gets the first of `next_checks` five times."""
    right = np.zeros(CHECKS + 1)
    with taught(cases.past, cases.embedder) as memory:
        for case in cases.new:
            known: Case = {}
            for step in range(CHECKS + 1):
                found = ask(memory.diagnose, case | {"conditions": known})
                right[step] += found.causes[0].cause == case["cause"]
                for check in found.next_checks:
                    if check.condition in case["conditions"]:
                        known[check.condition] = case["conditions"][check.condition]
                        break
    return {
        f"Top-1 after {step}, %": 100 * count / len(cases.new) for step, count in enumerate(right)
    }


def speed(cases: CaseSet) -> Figures:
    """Median times on a learned scene, with each question embedded afresh and without that."""
    wait_for_kernels()
    questions = case_sets.sample(cases.new, TIMED_QUESTIONS)
    figures = {}
    with taught(cases.past, cases.embedder) as cached, Memory(settings=cached.settings) as plain:
        for label, memory in (("", plain), (" without embedding", cached)):
            ask(memory.diagnose, questions[0])
            pairs = [
                (seconds(ask, memory.recall, case), seconds(ask, memory.diagnose, case))
                for case in questions
            ]
            recall, diagnose = np.median(pairs, axis=0)
            figures[f"Recall{label}, ms"] = 1000 * recall
            figures[f"Diagnose{label}, ms"] = 1000 * diagnose
            figures[f"Ratio{label}"] = diagnose / recall
    return figures


def synthetic(count: int) -> Iterator[Case]:
    """Each cause shifts two of the sensors, and favours some words."""
    draw = random.Random(0)

    def word(cause: int) -> str:
        if draw.random() < _GENERAL_WORDS_SHARE:
            return f"w{draw.randrange(_VOCABULARY)}"
        return f"w{cause * _WORDS_A_CAUSE + draw.randrange(_WORDS_A_CAUSE)}"

    for number in range(count):
        cause = draw.randrange(_CAUSES)
        shifted = (cause % _SENSORS, cause // 2)
        sensors = {
            f"s{sensor}": round(draw.gauss(_SHIFT if sensor in shifted else 0, 1), 3)
            for sensor in range(_SENSORS)
        }
        yield {
            "id": f"e{number}",
            "scene": "plant",
            "text": " ".join(word(cause) for _ in range(_WORDS_A_TEXT)),
            "conditions": sensors | {"site": draw.choice("abcdef")},
            "cause": f"cause {cause}",
        }


def hashed_words(texts: list[str]) -> list[Any]:
    return [
        np.bincount([zlib.crc32(word.encode()) % _WIDTH for word in text.split()], minlength=_WIDTH)
        for text in texts
    ]


def fitting(sizes: Sequence[int]) -> Iterator[tuple[str, Figures]]:
    """A synthetic scene's first diagnosis, which waits for a fit, once the index is loaded."""
    wait_for_kernels()
    embedder = load_embedder(hashed_words)
    (question,) = synthetic(1)
    with taught(synthetic(100), embedder) as memory:
        # The first fit also imports the learner's libraries.
        ask(memory.diagnose, question)
    smallest = None
    for size in sizes:
        with taught(synthetic(size), embedder) as memory:
            memory.scenes()
            took = seconds(ask, memory.diagnose, question)
        smallest = smallest or took
        yield f"{size:,}", {"First diagnosis, s": took, "Ratio to the smallest": took / smallest}


def print_row(name: str, figures: Figures) -> None:
    cells = [f"{figure:.{decimals(label)}f}" for label, figure in figures.items()]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def decimals(label: str) -> int:
    if label.endswith(("%", "ms")):
        return 1
    return 2 if "Ratio" in label else 3


def report(
    section: Callable[..., Any], heading: str, rows: Iterable[tuple[str, Figures]], *, mean: bool
) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n## {section.__name__.capitalize()}\n\n{section.__doc__}\n", flush=True)
    done: list[Figures] = []
    for name, figures in rows:
        if not done:
            print(f"| {heading} | {' | '.join(figures)} |\n|---|{'---:|' * len(figures)}")
        print_row(name, figures)
        done.append(figures)
    if mean and len(done) > 1:
        print_row("**mean**", {label: np.mean([row[label] for row in done]) for label in done[0]})


SET_SECTIONS = {each.__name__: each for each in (accuracy, novelty, few, checks, speed)}


def parse_options() -> argparse.Namespace:
    sections = [*SET_SECTIONS, "fitting"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="CASES_FOLDER")
    add("--only", nargs="+", action="extend", choices=sections, help="sections to run")
    add("--sets", nargs="+", help="the sets to use; the default is all")
    add("--limit", type=int, help="use this many past and new cases of each set, for a quick trial")
    add("--sizes", nargs="+", type=int, default=[10_000, 100_000], help="scene sizes for fitting")
    options = parser.parse_args()

    present = case_sets.names_in(options.folder)
    options.only = options.only or sections
    options.sets = options.sets or present
    if not present and set(options.only) != {"fitting"}:
        absent = f"The case sets are absent: {options.folder} has no SET/past.jsonl."
        parser.exit(1, f"{absent} --only fitting needs none.\n")
    unknown = sorted(set(options.sets) - set(present))
    if unknown:
        parser.error(f"no set {', '.join(unknown)}; there are {', '.join(present)}")
    return options


def main() -> None:
    options = parse_options()
    for title, section in SET_SECTIONS.items():
        names = [name for name in options.sets if section is not checks or name == CHECKED_SET]
        if title in options.only and names:
            sets = (case_sets.load(options.folder / name, options.limit) for name in names)
            report(section, "Set", zip(names, map(section, sets), strict=True), mean=True)
    if "fitting" in options.only:
        report(fitting, "Episodes", fitting(options.sizes), mean=False)


if __name__ == "__main__":
    main()
