"""Measures what recorded attempts are worth, on a synthetic plant, and prints it as Markdown.

One memory is taught an engineer's trajectories, and another the same history without any action.
An agent follows each one's `next_step` through the same new incidents.
"""

import argparse
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from accuracy import taught
from unreliable_plant import CAUSES, FIX_BY_WORDING, FIXES, GAUGES, WORDINGS, Incident, Plant

from casegraph import Memory
from casegraph.diagnosis.results import Diagnosis
from casegraph.embedding.embedders import load_embedder
from casegraph.evaluation.repairs import CHECK_COST, REPAIRS, WRONG_FIX_COST

SCENE = "plant"
TRAJECTORIES = 200

# The engineer.
_GAUGES_READ = (4, 10)
"""The fewest and the most."""
_RIGHT_GUESS = 0.6
_RESTARTS_FIRST = 0.3


class Trajectory(NamedTuple):
    incident: Incident
    read: list[str]
    attempts: list[str]
    """As they were written down. Only the last worked."""


def by_an_engineer(plant: Plant, draw: random.Random) -> Trajectory:
    """Reads some gauges, guesses a cause, and works through the manual, often after a restart."""
    incident = plant.incident()
    read = draw.sample(GAUGES, draw.randint(*_GAUGES_READ))
    fixes = [FIXES[0]] if draw.random() < _RESTARTS_FIRST else []
    while not incident.cures.intersection(fixes):
        guess = incident.cause if draw.random() < _RIGHT_GUESS else draw.choice(CAUSES)
        fixes += [fix for fix in plant.manual(guess, draw) if fix not in fixes]
    last = min(fixes.index(fix) for fix in incident.cures if fix in fixes)
    attempts = [draw.choice(WORDINGS[FIXES.index(fix)]) for fix in fixes[: last + 1]]
    return Trajectory(incident, read, attempts)


def record(memory: Memory, history: Iterable[Trajectory], *, with_attempts: bool) -> None:
    for incident, read, attempts in history:
        episode = memory.start(incident.alarm, scene=SCENE)
        for gauge in read:
            episode.check(gauge, incident.gauges[gauge])
        if with_attempts:
            for number, action in enumerate(attempts, start=1):
                episode.attempt(action, worked=number == len(attempts))
        episode.resolve(incident.cause)
    memory.refit(SCENE)


@dataclass
class Agent:
    """Where a step names only a cause, it tries that cause's fixes from the manual."""

    memory: Memory
    plant: Plant
    incident: Incident
    draw: random.Random
    read: dict[str, float] = field(default_factory=dict)
    failed_steps: list[str] = field(default_factory=list)
    failed_fixes: list[str] = field(default_factory=list)

    def wasted_cost(self) -> int:
        for fix in self._fixes():
            if fix in self.incident.cures:
                break
            self.failed_fixes.append(fix)
        return CHECK_COST * len(self.read) + WRONG_FIX_COST * len(self.failed_fixes)

    def _fixes(self) -> Iterator[str]:
        """A recorded action is taken at its word, even if it has failed under another wording."""
        found = self._diagnose()
        while found.next_step and found.next_step.kind != "escalate":
            step = found.next_step
            if step.kind == "check":
                self.read[step.name] = self.incident.gauges[step.name]
            else:
                fix = FIX_BY_WORDING.get(step.name.casefold())
                yield from [fix] if fix else self._from_the_manual([str(step.cause)])
                self.failed_steps.append(step.name)
            found = self._diagnose()
        yield from self._from_the_manual([*(each.cause for each in found.causes), *CAUSES])

    def _from_the_manual(self, causes: Sequence[str]) -> Iterator[str]:
        for cause in causes:
            for fix in self.plant.manual(cause, self.draw):
                if fix not in self.failed_fixes:
                    yield fix

    def _diagnose(self) -> Diagnosis:
        return self.memory.diagnose(
            self.incident.alarm,
            scene=SCENE,
            conditions=self.read,
            failed=self.failed_steps,
            k=len(CAUSES),
        )


class Waste(NamedTuple):
    bare: float
    recorded: float
    merged: float
    """After a curator has merged each fix's paraphrase into it."""


def measure(seed: int, trajectories: int = TRAJECTORIES, repairs: int = REPAIRS) -> Waste:
    plant, draw = Plant(seed), random.Random(f"engineer {seed}")
    history = [by_an_engineer(plant, draw) for _ in range(trajectories)]
    incidents = [plant.incident() for _ in range(repairs)]

    def mean_waste(memory: Memory) -> float:
        return fmean(Agent(memory, plant, each, draw).wasted_cost() for each in incidents)

    # Four alarms in fixed words need no embedder.
    with taught([], load_embedder("none")) as memory:
        record(memory, history, with_attempts=False)
        bare = mean_waste(memory)
    with taught([], load_embedder("none")) as memory:
        record(memory, history, with_attempts=True)
        recorded = mean_waste(memory)
        merge_wordings(memory, history)
        return Waste(bare, recorded, merged=mean_waste(memory))


def merge_wordings(memory: Memory, history: Iterable[Trajectory]) -> None:
    used = {action for trajectory in history for action in trajectory.attempts}
    for wordings in WORDINGS:
        if held := [each for each in wordings if each in used]:
            memory.actions.merge(SCENE, held, into=wordings[0])


def print_row(name: object, waste: Waste) -> None:
    cells = [f"{each:.1f} ({each / waste.bare:.2f})" for each in (waste.recorded, waste.merged)]
    print(f"| {name} | {waste.bare:.1f} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5), help="a plant for each")
    print("| Seed | Bare causes | Trajectories (ratio) | With paraphrases merged |")
    print("|---|---:|---:|---:|")
    rows = []
    for seed in parser.parse_args().seeds:
        rows.append(measure(seed))
        print_row(seed, rows[-1])
    print_row("**mean**", Waste(*map(fmean, zip(*rows, strict=True))))


if __name__ == "__main__":
    main()
