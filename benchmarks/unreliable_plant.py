"""A synthetic plant whose fixes are unreliable, shared between causes, and worded in many ways."""

import random
from dataclasses import dataclass

CAUSES = [
    "clogged strainer",
    "sensor drift",
    "air in the line",
    "stuck valve",
    "fouled exchanger",
    "worn bearing",
    "leaking seal",
    "controller fault",
    "low tank level",
    "loose coupling",
    "eroded impeller",
    "weak supply voltage",
]
"""The commonest first. Their frequencies follow Zipf's law."""
ALARMS = ["Pump pressure low", "Flow is unsteady", "Outlet temperature high", "Motor current high"]
GAUGES = [f"gauge_{number}" for number in range(1, 11)]
WORDINGS = [
    ("Restart the pump", "Restarted the pump", "restart pump", "Power-cycle the pump"),
    ("Flush the line", "Flushed the line", "flush line", "Rinse out the piping"),
    ("Clean the strainer", "Cleaned the strainer", "clean strainer", "Wash the strainer basket"),
    ("Recalibrate the sensor", "Recalibrated the sensor", "recalibrate sensor", "Zero the probe"),
    ("Vent the casing", "Vented the casing", "vent casing", "Bleed off the air"),
    ("Stroke the valve", "Stroked the valve", "stroke valve", "Exercise the valve"),
    ("Descale the exchanger", "Descaled the exchanger", "descale exchanger", "Acid wash"),
    ("Grease the bearing", "Greased the bearing", "grease bearing", "Lubricate the bearing"),
    ("Replace the seal", "Replaced the seal", "replace seal", "Fit a new seal"),
    ("Reset the controller", "Reset controller", "Resetting the controller", "Reboot the PLC"),
    ("Refill the tank", "Refilled the tank", "refill tank", "Top up the tank"),
    ("Tighten the bolts", "Tightened the bolts", "tighten bolts", "Retorque the bolts"),
    ("Lower the speed", "Lowered the speed", "lower speed", "Slow the drive down"),
    ("Switch to the spare", "Switched to the spare", "switch to spare", "Use the standby unit"),
]
"""Of each fix: the manual's, two variants of it, and a paraphrase."""
FIXES = [wordings[0] for wordings in WORDINGS]
FIX_BY_WORDING = {each.casefold(): wordings[0] for wordings in WORDINGS for each in wordings}

_CHANCES_OF_THE_CANDIDATES = (0.9, 0.4, 0.1, 0.1)
"""The manual lists four fixes for each cause, and does not say which works how often."""
_GAUGES_OF_A_CAUSE = 2
_SHIFT = 2.5
"""Of a gauge that the cause affects, in standard deviations."""
_USUAL_ALARM = 0.7


@dataclass(frozen=True)
class Fault:
    alarm: str
    shifts: dict[str, float]
    chances: dict[str, float]
    """That each of its candidates works. No other fix does."""


@dataclass(frozen=True)
class Incident:
    cause: str
    alarm: str
    gauges: dict[str, float]
    cures: frozenset[str]
    """The fixes that would work this time. There is at least one."""


class Plant:
    def __init__(self, seed: int) -> None:
        self._draw = random.Random(seed)
        self.faults = {cause: self._fault() for cause in CAUSES}

    def _fault(self) -> Fault:
        draw = self._draw
        shifted = draw.sample(GAUGES, _GAUGES_OF_A_CAUSE)
        candidates = draw.sample(FIXES, len(_CHANCES_OF_THE_CANDIDATES))
        return Fault(
            alarm=draw.choice(ALARMS),
            shifts={gauge: draw.choice((-_SHIFT, _SHIFT)) for gauge in shifted},
            chances=dict(zip(candidates, _CHANCES_OF_THE_CANDIDATES, strict=True)),
        )

    def manual(self, cause: str, draw: random.Random) -> list[str]:
        """A cause's candidate fixes, in an order that says nothing."""
        candidates = list(self.faults[cause].chances)
        return draw.sample(candidates, len(candidates))

    def incident(self) -> Incident:
        draw = self._draw
        (cause,) = draw.choices(CAUSES, [1 / rank for rank in range(1, len(CAUSES) + 1)])
        fault = self.faults[cause]
        cures: frozenset[str] = frozenset()
        while not cures:
            cures = frozenset(
                fix for fix, chance in fault.chances.items() if draw.random() < chance
            )
        return Incident(
            cause=cause,
            alarm=fault.alarm if draw.random() < _USUAL_ALARM else draw.choice(ALARMS),
            gauges={gauge: round(draw.gauss(fault.shifts.get(gauge, 0), 1), 2) for gauge in GAUGES},
            cures=cures,
        )
