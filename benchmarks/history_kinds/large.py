"""Tens of thousands of repair notes. To time a fit, synthetic notes are spliced from them."""

import random
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import case_sets
from accuracy import taught
from case_sets import Case

from casegraph import Memory
from casegraph.embedding.embedders import load_embedder
from casegraph.settings import load_settings
from history_kinds.measuring import Figure, Run, scores

SCENE = "appliances"
KEYWORDS_ALONE = load_embedder("none")
TARGET_TOP1 = 48
TARGET_MEGABYTES = 1000
OLD_CASES = 30
LATER_CASES = 4300


class Cost(NamedTuple):
    seconds: float
    megabytes_before: float
    """The process's peak once it has loaded the index, and before it fits."""
    megabytes: float


def measure(run: Run) -> Iterator[Figure]:
    past, new = run.read(SCENE)
    with taught(past, KEYWORDS_ALONE) as memory:
        top1 = 100 * scores(memory, new).top1
    yield Figure("appliances, keywords alone: top-1, %", top1, at_least=TARGET_TOP1)
    if run.embedder:
        with taught(past, run.load(SCENE).embedder) as memory:
            embedded = 100 * scores(memory, new).top1
        yield Figure("appliances, with the embedder: top-1, %", embedded, at_least=top1)
    yield _old_cause(past)
    yield from _costs(past, run)


def _old_cause(past: list[Case]) -> Figure:
    """A cause that only the oldest cases have is asked in their very words."""
    words, cause = "gearbox oil foaming", "water in the oil"
    old = [
        {"scene": SCENE, "time": "2020-01-01", "text": f"{words}, unit {unit}", "cause": cause}
        for unit in range(OLD_CASES)
    ]
    later = case_sets.sample(past, LATER_CASES)
    with taught(old + later, KEYWORDS_ALONE) as memory:
        causes = memory.diagnose(words, scene=SCENE).causes
    probability = sum(each.probability for each in causes if each.cause == cause)
    name = f"Probability of the cause of {OLD_CASES} cases, {len(later):,} others later"
    return Figure(name, probability, at_least=0.5, decimals=3)


def _costs(past: list[Case], run: Run) -> Iterator[Figure]:
    """The first size's time for each episode sets the target of the others."""
    seconds_each = None
    for size in run.sizes:
        # In a new process, so that the peak is the fit's own.
        process = ProcessPoolExecutor(1, get_context("spawn"))
        with process, taught(_spliced(past, size), KEYWORDS_ALONE) as memory:
            cost = process.submit(_fit, memory.settings.home).result()
        in_proportion = seconds_each and seconds_each * size
        yield Figure(f"Fit of {size:,}: seconds", cost.seconds, at_most=in_proportion)
        yield Figure(f"Fit of {size:,}: peak MB before it", cost.megabytes_before, decimals=0)
        yield Figure(
            f"Fit of {size:,}: peak MB", cost.megabytes, at_most=TARGET_MEGABYTES, decimals=0
        )
        seconds_each = seconds_each or cost.seconds / size


def _spliced(past: list[Case], count: int) -> Iterator[Case]:
    """Each text is the first half of one note, and the second half of another with its cause."""
    draw = random.Random(0)
    notes = defaultdict(list)
    for case in past:
        notes[case["cause"]].append(case["text"].split())
    for number, case in enumerate(draw.choices(past, k=count)):
        first, second = draw.choices(notes[case["cause"]], k=2)
        words = first[: len(first) // 2] + second[len(second) // 2 :]
        yield case | {"id": f"spliced-{number}", "text": " ".join(words)}


def _fit(home: Path) -> Cost:
    with Memory(settings=load_settings().scratch(home), embedder="none") as memory:
        memory.scenes()
        before = _peak_megabytes()
        start = time.perf_counter()
        memory.refit(SCENE)
        return Cost(time.perf_counter() - start, before, _peak_megabytes())


def _peak_megabytes() -> float:
    """From Linux's own count, as `getrusage` would include the parent's peak."""
    status = Path("/proc/self/status").read_text()
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", status)
    return int(kibibytes) * 1024 / 1e6
