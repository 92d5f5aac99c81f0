"""A diagnosis agent with no LLM, on a synthetic plant.

Run it with: python examples/agent.py [SEED]
"""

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
# Each fault, and the gauges that it raises. The agent knows the faults' names and how to repair
# them, but not this.
FAULTS = {
    "sensor drift": ["sensor_error"],
    "cavitation": ["vibration", "suction_loss"],
    "clogged strainer": ["filter_drop", "suction_loss"],
    "worn bearing": ["vibration", "motor_heat"],
    "seal leak": ["leak_rate"],
}
# A gauge's mean reading, and the noise on it. They are made up, and far enough apart to tell.
NORMAL_READING = 3
RAISED_READING = 7
NOISE = 0.8
SURE = 0.9
"""The probability at which the agent stops reading gauges and tries a repair."""
INCIDENTS_A_LINE = 10


class Plant:
    """Every fault raises the same alarm, so only the gauges tell them apart."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def break_down(self):
        self.fault = self.random.choice(list(FAULTS))
        raised = FAULTS[self.fault]
        self.gauges = {}
        for name in GAUGES:
            level = RAISED_READING if name in raised else NORMAL_READING
            self.gauges[name] = round(self.random.gauss(level, NOISE), 1)
        self.pressure = "low"

    def repair(self, fault):
        if fault == self.fault:
            self.pressure = "normal"


class Report(NamedTuple):
    cause: str
    checks: int
    repairs: int
    lessons: list[str]


def is_sure(diagnosis, likely):
    # Until the scene is calibrated, its probabilities are only a ranking.
    if not likely or diagnosis.abstained or not diagnosis.calibrated:
        return False
    return likely[0].probability >= SURE


def investigate(memory, plant, id):
    episode = memory.start("Pump pressure low", scene="cooling", agent="example", id=id)
    task = memory.task(f"task-{id}", episode=episode, intent="Restore the pressure")
    unread = list(GAUGES)
    suspects = list(FAULTS)
    lessons = []

    while True:
        diagnosis = episode.diagnose()
        likely = [each for each in diagnosis.causes if each.cause in suspects]
        if unread and not is_sure(diagnosis, likely):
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
            checks = len(GAUGES) - len(unread)
            repairs = len(FAULTS) - len(suspects)
            return Report(suspect, checks, repairs, lessons)
        task.move("planning")


def run(memory, seed=0, incidents=50, confirm=True):
    plant, reports = Plant(seed), []
    memory.register_probe("pressure", lambda action: {"pressure": plant.pressure})
    for number in range(1, incidents + 1):
        plant.break_down()
        reports.append(investigate(memory, plant, f"inc-{number}"))
        if confirm:
            # The agent only proposes. This stands for the engineer who inspects the pump later.
            memory.episode(f"inc-{number}").resolve(
                plant.fault, action=f"Repair the {plant.fault}", by="engineer"
            )
    return reports


def main(seed=0):
    with tempfile.TemporaryDirectory() as home, Memory(home, embedder="none") as memory:
        reports = run(memory, seed)
    for first in range(0, len(reports), INCIDENTS_A_LINE):
        batch = reports[first : first + INCIDENTS_A_LINE]
        checks = mean(each.checks for each in batch)
        repairs = mean(each.repairs for each in batch)
        incidents = f"Incidents {first + 1:2} to {first + len(batch)}"
        print(f"{incidents}: {checks:.1f} checks and {repairs:.1f} repairs each")
    lessons = [lesson for each in reports for lesson in each.lessons]
    print("A lesson:", lessons[0] if lessons else "none was needed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
