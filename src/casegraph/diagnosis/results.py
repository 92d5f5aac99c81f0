"""What `diagnose` returns."""

from datetime import datetime
from typing import Literal

from casegraph.core.validation import Model
from casegraph.graph_model.signals import Signal, Source
from casegraph.graph_model.signals import Suspect as Suspect
from casegraph.index.hits import CRITICAL
from casegraph.learning.results import Clue as Clue
from casegraph.learning.results import NextCheck as NextCheck


class Action(Model):
    """Something that was done about a cause, with the episodes in which it worked or failed."""

    action: str
    worked: tuple[str, ...]
    failed: tuple[str, ...]
    """Each holds the ids of the latest 100, in order of time."""
    times_worked: int = 0
    times_failed: int = 0
    """Each counts all the episodes."""
    chance: float = 0.0
    """That it works if this is the cause, under the incident's conditions."""
    when: str | None = None
    """The condition under which it works, such as "load < 0.8", where the history shows one."""


class LikelyCause(Model):
    cause: str
    probability: float
    precedents: tuple[str, ...]
    """The ids of the nearest stored episodes that had this cause."""
    actions: tuple[Action, ...]
    supporting: tuple[Clue, ...]
    opposing: tuple[Clue, ...]
    borrowed_from: str | None = None
    """The other scene that its precedents are from, where this one is too young to know."""


class Lesson(Model):
    """A reflection from similar episodes, in the words of the nearest."""

    tag_type: str
    suggestion: str
    rule_id: str
    severity: float
    episodes: tuple[str, ...]
    score: float
    """It grows with nearness, recurrence, severity and the probability of the cause."""
    cause: str | None = None
    """The confirmed cause of its episodes. None if they are open."""
    confirmed: bool
    """False if it comes from open episodes, or from steps added after a confirmation."""

    @property
    def critical(self) -> bool:
        return self.severity >= CRITICAL

    @property
    def in_words(self) -> str:
        """The suggestion, with the cause that it was learned for."""
        return f"When it was {self.cause}: {self.suggestion}" if self.cause else self.suggestion


class Step(Model):
    """Something to do, or to leave undone, and why."""

    kind: Literal["check", "fix", "escalate"]
    name: str
    """The condition to look at, or the action to take."""
    how: str | None = None
    """How this check was made before."""
    attach: Source | None = None
    """The kind of telemetry to attach, for a check that only a reading of it can answer."""
    reason: str
    chance: float
    """That a fix works; that a check changes what to try; or that nothing known would work."""
    cost: float = 0.0
    cause: str | None = None
    """The cause that a fix is most likely to cure."""
    episodes: tuple[str, ...] = ()
    """The ids of the stored episodes that it rests on."""

    @property
    def headline(self) -> str:
        if self.attach:
            return f"Attach the {self.attach}"
        return f"Check {self.name}" if self.kind == "check" else self.name


class NearEpisode(Model):
    """An episode like this incident. It has a cause and an action only if it is confirmed."""

    id: str
    score: float
    confirmed: bool
    cause: str | None
    text: str
    """The start of its opening."""
    action: str | None
    time: datetime


class Diagnosis(Model):
    scene: str | None
    causes: tuple[LikelyCause, ...] = ()
    suspects: tuple[Suspect, ...] = ()
    """The components in which the fault may lie, the likeliest first. They need telemetry."""
    signals: tuple[Signal, ...] = ()
    """Clear ones that no suspect accounts for, as those of a log that names no service."""
    nothing_stands_out: bool = False
    """True if there is telemetry, and nothing has clearly changed in it."""
    abstained: bool = True
    novelty: float = 1.0
    unseen: float = 1.0
    """The probability that the cause is none that this scene has confirmed or borrowed."""
    calibrated: bool = False
    """False while the scene has too few cases to check its probabilities against."""
    next_step: Step | None = None
    """What makes the whole repair cheapest. None once a known fix has worked, or in an outage."""
    plan: tuple[Step, ...] = ()
    """The steps after it, should it not settle the matter."""
    avoid: tuple[Step, ...] = ()
    """The fixes that failed here, or that mostly fail in incidents like this."""
    precedents: tuple[NearEpisode, ...] = ()
    """The nearest episodes. Confirmed ones come first."""
    next_checks: tuple[NextCheck, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    warnings: tuple[str, ...] = ()
    """What in the question could not be used, each with a suggestion."""
    degraded: bool = False
    """True if a store was down, so that no cause could be named. `reason` says which."""
    reason: str | None = None
    advice: str | None = None
    query_id: str = ""
