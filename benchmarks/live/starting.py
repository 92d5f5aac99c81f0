"""What a process pays for a large memory: the time to its first answer, and its own memory."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from case_sets import ask
from kernels import wait_for_kernels
from speed.job import own_memory

from casegraph import Memory
from live import appliances
from live.measuring import Finding, in_new_process

_PROCESSES = 3
"""The median of these is taken, as one start is at the mercy of the machine."""
_QUESTIONS_BEFORE_WEIGHING = 100

_MOST_TIMES_THE_SMALL = 2
_MOST_MEGABYTES = 250
_MOST_TIMES_ONE_SCENE = 3


class Megabytes(NamedTuple):
    after_recalls: float
    after_diagnoses: float


class Imported(NamedTuple):
    home: Path
    importer: Megabytes


def first_answer(options: Namespace) -> Iterator[Finding]:
    small = _imported(options.data, options.scratch, options.small).home
    large = _imported(options.data, options.scratch, options.large).home
    for call in ("recall", "diagnose"):
        at_small = _seconds_from_launch(options.data, small, call)
        at_large = _seconds_from_launch(options.data, large, call)
        yield Finding(
            f"A new process's first `{call}` at {options.large:,} hot, against {options.small:,}",
            at_large / at_small,
            _MOST_TIMES_THE_SMALL,
            f"{at_large:.2f} s against {at_small:.2f} s, from its launch",
        )


def memory_use(options: Namespace) -> Iterator[Finding]:
    imported = _imported(options.data, options.scratch, options.large)
    newcomer = in_new_process(_open_and_weigh, options.data, imported.home)
    for process, used in (("the importing", imported.importer), ("a new", newcomer)):
        yield Finding(
            f"MB other than mapped files at {options.large:,} hot, in {process} process",
            max(used),
            _MOST_MEGABYTES,
            f"{used.after_recalls:.0f} after recalls, {used.after_diagnoses:.0f} after diagnoses",
        )


def many_scenes(options: Namespace) -> Iterator[Finding]:
    homes = {count: options.scratch / f"scenes-{count}" for count in (options.scenes, 1)}
    for count, home in homes.items():
        in_new_process(_import_into_scenes, options.data, home, options.scene_cases, count)
    for process in ("first", "second"):
        in_many = in_new_process(_recall_in_every_scene, options.data, homes[options.scenes])
        in_one = in_new_process(_recall_in_every_scene, options.data, homes[1])
        yield Finding(
            f"First recall over {options.scenes:,} scenes against one, "
            f"in the {process} process after the import",
            in_many / in_one,
            _MOST_TIMES_ONE_SCENE,
            f"{in_many:.3f} s against {in_one:.3f} s from opening, "
            f"at {options.scene_cases:,} cases",
        )


@cache
def _imported(data: Path, scratch: Path, size: int) -> Imported:
    """A memory that has been asked, and so has a model. Two parts share it."""
    in_new_process(wait_for_kernels)  # Compiling them, once an installation, takes much memory.
    home = scratch / f"hot-{size}"
    return Imported(home, in_new_process(_import_and_weigh, data, home, size))


def _import_and_weigh(data: Path, home: Path, size: int) -> Megabytes:
    with appliances.open_memory(home) as memory:
        memory.import_cases(appliances.history(data, 0, size))
        return _weigh(data, memory)


def _open_and_weigh(data: Path, home: Path) -> Megabytes:
    with appliances.open_memory(home) as memory:
        return _weigh(data, memory)


def _weigh(data: Path, memory: Memory) -> Megabytes:
    wait_for_kernels()
    questions = appliances.questions(data, _QUESTIONS_BEFORE_WEIGHING)
    for question in questions:
        ask(memory.recall, question)
    after_recalls = own_memory()
    for question in questions:
        ask(memory.diagnose, question)
    return Megabytes(after_recalls, after_diagnoses=own_memory())


def _seconds_from_launch(data: Path, home: Path, call: str) -> float:
    times = []
    for _ in range(_PROCESSES):
        launched = time.time()
        answered = in_new_process(_time_of_first_answer, data, home, call)
        times.append(answered - launched)
    return median(times)


def _time_of_first_answer(data: Path, home: Path, call: str) -> float:
    (question,) = appliances.questions(data, 1)
    with appliances.open_memory(home) as memory:
        ask(getattr(memory, call), question)
        return time.time()


def _import_into_scenes(data: Path, home: Path, size: int, scenes: int) -> None:
    with appliances.open_memory(home) as memory:
        memory.import_cases(
            case | {"scene": f"workshop-{number % scenes}"}
            for number, case in enumerate(appliances.history(data, 0, size))
        )


def _recall_in_every_scene(data: Path, home: Path) -> float:
    (question,) = appliances.questions(data, 1)
    began = time.perf_counter()
    with appliances.open_memory(home) as memory:
        memory.recall(question["text"])
        return time.perf_counter() - began
