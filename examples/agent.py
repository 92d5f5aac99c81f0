"""A diagnosis agent with no LLM, on a synthetic plant.

Run it with: python examples/agent.py [SEED]
"""

import random
import sys
import tempfile
from collections import Counter
from typing import NamedTuple

from casegraph import Memory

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


class Fault(NamedTuple):
    raises: tuple[str, ...]
    repair: str


# The agent knows none of this.
FAULTS = {
    "sensor drift": Fault(("sensor_error",), "Recalibrate the transmitter"),
    "cavitation": Fault(("vibration", "suction_loss"), "Raise the suction head"),
    "clogged strainer": Fault(("filter_drop", "suction_loss"), "Clean the strainer"),
    "worn bearing": Fault(("vibration", "motor_heat"), "Replace the bearing"),
    "seal leak": Fault(("leak_rate",), "Renew the seal"),
}
# A gauge's mean reading, and the noise on it. They are made up, and far enough apart to tell.
NORMAL_READING = 3
RAISED_READING = 7
NOISE = 0.8
INCIDENTS_A_LINE = 10


class Plant:
    """Every fault raises the same alarm, so only the gauges tell them apart."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def break_down(self):
        self.fault = self.random.choice(list(FAULTS))
        raised = FAULTS[self.fault].raises
        self.gauges = {}
        for name in GAUGES:
            level = RAISED_READING if name in raised else NORMAL_READING
            self.gauges[name] = round(self.random.gauss(level, NOISE), 1)

    def repair(self, action):
        """Whether the pressure came back."""
        return action == FAULTS[self.fault].repair


def investigate(episode, plant):
    """The whole agent. Returns the steps that it took."""
    taken = []
    while True:
        step = episode.diagnose().next_step
        taken.append(step)
        if step.kind == "escalate":
            return taken
        if step.kind == "check":
            episode.check(step.name, plant.gauges[step.name])
            continue
        worked = plant.repair(step.name)
        episode.attempt(step.name, worked=worked)
        if worked:
            return taken


def call_an_engineer(episode, plant):
    """Reads every gauge and makes the right repair. This is how an empty memory learns."""
    for name, reading in plant.gauges.items():
        episode.check(name, reading, how=f"Read the {name} gauge", agent="engineer")
    episode.attempt(FAULTS[plant.fault].repair, worked=True, agent="engineer")


def run(memory, seed=0, incidents=50, confirm=True):
    """Counts each kind of step that the agent took, for each incident."""
    plant = Plant(seed)
    counts = []
    for number in range(1, incidents + 1):
        plant.break_down()
        episode = memory.start("Pump pressure low", scene="cooling", id=f"inc-{number}")
        taken = investigate(episode, plant)
        if taken[-1].kind == "escalate":
            call_an_engineer(episode, plant)
        if confirm:
            # Only a confirmed episode teaches. This stands for whoever inspects the pump later.
            episode.resolve(plant.fault, by="engineer")
            # A real plant leaves the background fit time to finish. Here it is waited for.
            memory.refit("cooling")
        counts.append(Counter(step.kind for step in taken))
    return counts


def main(seed=0):
    with tempfile.TemporaryDirectory() as home, Memory(home, embedder="none") as memory:
        counts = run(memory, seed)
    for first in range(0, len(counts), INCIDENTS_A_LINE):
        batch = counts[first : first + INCIDENTS_A_LINE]
        total = sum(batch, Counter())
        print(
            f"Incidents {first + 1:2} to {first + len(batch)}: {total['check']:2} checks, "
            f"{total['fix']:2} repairs, {total['escalate']} handed to an engineer"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
