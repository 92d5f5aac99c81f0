"""A diagnosis agent with no LLM, on a synthetic plant. Run it with: python examples/agent.py [SEED]"""

import random
import sys
import tempfile
from statistics import mean
from typing import NamedTuple

from casegraph import Evidence, Memory

GAUGES = (
    "load",
    "vibration",
    "filter_drop",
    "sensor_error",
    "suction_loss",
    "motor_heat",
    "leak_rate",
    "air_heat",
)
# Each fault, and the gauges that it raises. The agent knows the faults' names and how to repair them, but not this.
FAULTS = {
    "sensor drift": ["sensor_error"],
    "cavitation": ["vibration", "suction_loss"],
    "clogged strainer": ["filter_drop", "suction_loss"],
    "worn bearing": ["vibration", "motor_heat"],
    "seal leak": ["leak_rate"],
}
SURE = 0.9


class Plant:
    """Every fault raises the same alarm, so only the gauges tell them apart."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def break_down(self):
        self.fault = self.random.choice(list(FAULTS))
        raised = FAULTS[self.fault]
        self.gauges = {
            name: round(self.random.gauss(7 if name in raised else 3, 0.8), 1) for name in GAUGES
        }
        self.pressure = "low"

    def repair(self, fault):
        if fault == self.fault:
            self.pressure = "normal"


class Report(NamedTuple):
    cause: str
    checks: int
    repairs: int
    lessons: list[str]


def investigate(memory, plant, id):
    episode = memory.start("Pump pressure low", scene="cooling", agent="example", id=id)
    task = memory.task(f"task-{id}", episode=episode, intent="Restore the pressure")
    unread, suspects, lessons = list(GAUGES), list(FAULTS), []

    while True:
        diagnosis = episode.diagnose()
        likely = [each for each in diagnosis.causes if each.cause in suspects]
        # Until the scene is calibrated, its probabilities are only a ranking.
        sure = (
            likely
            and diagnosis.calibrated
            and not diagnosis.abstained
            and likely[0].probability >= SURE
        )
        if unread and not sure:
            # With nothing to go on, it works down the list.
            gauge = diagnosis.next_checks[0].condition if diagnosis.next_checks else unread[0]
            unread.remove(gauge)
            reading = [Evidence(source_type="gauge", source_id=f"{id}/{gauge}")]
            episode.decide(
                f"Read {gauge}", decision_type="check", conditions={gauge: plant.gauges[gauge]}
            )
            task.step(f"{gauge} is {plant.gauges[gauge]}", evidence=reading)
            continue

        suspect = likely[0].cause if likely else suspects[0]
        suspects.remove(suspect)
        task.move("executing")
        action = task.begin_action(
            f"Repair the {suspect}", expect={"pressure": "normal"}, probe="pressure"
        )
        plant.repair(suspect)
        task.move("verifying")
        result = task.confirm_action(action.id)
        lessons += [each.suggestion for each in result.reflections]
        if result.confirmed:
            episode.propose(suspect)
            task.move("completed")
            return Report(suspect, len(GAUGES) - len(unread), len(FAULTS) - len(suspects), lessons)
        task.move("planning")


def run(memory, seed=0, incidents=50, confirm=True):
    plant, reports = Plant(seed), []
    memory.register_probe("pressure", lambda action: {"pressure": plant.pressure})
    for number in range(1, incidents + 1):
        plant.break_down()
        reports.append(investigate(memory, plant, f"inc-{number}"))
        if confirm:
            # The agent only proposes. This stands for the engineer who inspects the pump afterwards.
            memory.episode(f"inc-{number}").resolve(
                plant.fault, action=f"Repair the {plant.fault}", by="engineer"
            )
    return reports


def main(seed=0):
    with tempfile.TemporaryDirectory() as home, Memory(home, embedder="none") as memory:
        reports = run(memory, seed)
    for first in range(0, len(reports), 10):
        ten = reports[first : first + 10]
        checks, repairs = mean(each.checks for each in ten), mean(each.repairs for each in ten)
        print(
            f"Incidents {first + 1:2} to {first + 10}: {checks:.1f} checks and {repairs:.1f} repairs each"
        )
    print(
        "A lesson:",
        next((lesson for each in reports for lesson in each.lessons), "none was needed"),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
