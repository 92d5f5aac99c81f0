"""What `diagnose` returns."""

from datetime import datetime
from typing import Literal

from casegraph.core.validation import Model
from casegraph.graph_model.signals import Signal, Source
from casegraph.graph_model.signals import Suspect as Suspect
from casegraph.index.hits import CRITICAL
from casegraph.learning.results import Clue as Clue
from casegraph.learning.results import NextCheck as NextCheck

_TELLING_LEAD = 0.1
"""By judgement: a smaller lead over the likeliest cause changes nobody's mind."""
_MOST_TELLING = 2
"""By judgement: room for a wide group and a narrower one."""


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
    also: tuple[str, ...] = ()
    """The causes that contributed to it in its precedents, the commonest first."""


class CauseGroup(Model):
    """The causes under one name, as `cart/memory leak` and `cart/bad deploy` are under `cart`."""

    name: str
    probability: float
    """That the cause is one of these."""
    causes: tuple[str, ...]
    """The likeliest first."""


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
    proposed_cause: str | None = None
    proposed_fix: str | None = None
    """While it is open: what its author took for the cause, and did about it."""
    url: str | None = None


class Diagnosis(Model):
    scene: str | None
    causes: tuple[LikelyCause, ...] = ()
    groups: tuple[CauseGroup, ...] = ()
    """What slashes in the causes' names make of them, the likeliest first."""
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

    @property
    def unconfirmed_guides(self) -> list[NearEpisode]:
        """The open precedents that say what was wrong, where no confirmed cause is a guide."""
        if self.causes and not self.abstained:
            return []
        return [each for each in self.precedents if each.proposed_cause or each.proposed_fix]

    @property
    def telling_groups(self) -> list[CauseGroup]:
        """Those that are clearly likelier than any one cause, and so say more than the causes."""
        if self.abstained or not self.causes:
            return []
        least = self.causes[0].probability + _TELLING_LEAD
        return [group for group in self.groups if group.probability >= least][:_MOST_TELLING]
