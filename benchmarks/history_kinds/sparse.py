"""Interviews, in which only what came up was recorded. Each finding is a check."""

from collections.abc import Iterable, Iterator

from accuracy import taught
from case_sets import Case, ask

from casegraph import Memory
from casegraph.diagnosis.results import Diagnosis
from casegraph.facade.handles import EpisodeHandle
from history_kinds.measuring import Figure, Run, percent

CHECKS = 10
STAGES = ("at the opening", "after ten checks", "with every finding")
TARGETS = {"dxy": (66, 76, 83), "mz4": (66, 73, 74)}


def measure(run: Run) -> Iterator[Figure]:
    for name, targets in TARGETS.items():
        cases = run.load(name)
        with taught([], cases.embedder) as memory:
            record(memory, cases.past)
            reached = top1_by_stage(memory, cases.new)
        for stage, top1, target in zip(STAGES, reached, targets, strict=True):
            yield Figure(f"{name}: top-1 {stage}, %", top1, at_least=target)


def record(memory: Memory, cases: Iterable[Case]) -> None:
    for case in cases:
        # Many openings are equal, and ties break by id. Random ids would make each run differ.
        _with_every_finding(memory, case, id=case["id"]).resolve(case["cause"])


def top1_by_stage(memory: Memory, cases: Iterable[Case]) -> list[float]:
    """In percent, and in the order of `STAGES`."""
    hits = [
        [found.causes[0].cause == case["cause"] for found in _interview(memory, case)]
        for case in cases
    ]
    return [percent(at_one_stage) for at_one_stage in zip(*hits, strict=True)]


def _interview(memory: Memory, case: Case) -> Iterator[Diagnosis]:
    """The diagnosis at each of `STAGES`."""
    episode = ask(memory.start, case)
    found = episode.diagnose()
    yield found
    for _ in range(CHECKS):
        if not found.next_checks:
            break
        condition = found.next_checks[0].condition
        episode.check(condition, case["findings"].get(condition))
        found = episode.diagnose()
    yield found
    yield _with_every_finding(memory, case).diagnose()


def _with_every_finding(memory: Memory, case: Case, **more: str) -> EpisodeHandle:
    episode: EpisodeHandle = ask(memory.start, case, **more)
    for condition, value in case["findings"].items():
        episode.check(condition, value)
    return episode
