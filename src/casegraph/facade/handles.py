"""Handles on an investigation. They hold only ids, so any process can make one and carry on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeVar, runtime_checkable

from casegraph.core.validation import checked
from casegraph.diagnosis.diagnoser import Diagnoser
from casegraph.diagnosis.incident import incident_of
from casegraph.diagnosis.results import Diagnosis
from casegraph.graph_model.inputs import GivenCheck
from casegraph.graph_model.models import CHECK, OPENING, Episode, Evidence, Reflection
from casegraph.recording.actor import is_trusted
from casegraph.recording.recorder import Recorder
from casegraph.telemetry.sources import Paths
from casegraph.upkeep.corrector import Corrector
from casegraph.working_memory.handle import TaskHandle

EvidenceList = Sequence[Evidence | Mapping[str, Any]]
Handle = TypeVar("Handle", covariant=True)


@runtime_checkable
class Wrapping(Protocol[Handle]):
    """A handle that `AsyncMemory` gave out."""

    @property
    def sync(self) -> Handle: ...


@dataclass(frozen=True)
class DecisionHandle:
    id: str
    episode_id: str
    _recorder: Recorder = field(repr=False, compare=False)

    def observe(
        self,
        metric: str,
        value: float | str | bool,
        *,
        unit: str | None = None,
        success: bool | None = None,
        impact: float = 1.0,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> list[Reflection]:
        """Record what happened after this decision, and return the reflections it triggered."""
        fields = dict(
            metric=metric, value=value, unit=unit, success=success, impact=impact, time=time, id=id
        )
        return list(self._recorder.observe(self.episode_id, self.id, fields).reflections)


@dataclass(frozen=True)
class EpisodeHandle:
    id: str
    _recorder: Recorder = field(repr=False, compare=False)
    _diagnoser: Diagnoser = field(repr=False, compare=False)
    _corrector: Corrector = field(repr=False, compare=False)
    _paths: Paths | None = field(default=None, repr=False, compare=False)

    def get(self) -> Episode:
        """The trajectory so far, as plain data."""
        return self._recorder.get(self.id)

    def diagnose(
        self,
        *,
        where: Mapping[str, Any] | None = None,
        k: int = 10,
        costs: Mapping[str, float] | None = None,
    ) -> Diagnosis:
        """Diagnose from the opening text and every condition known so far.

        The episode is not its own precedent.
        """
        return self._diagnoser.diagnose(
            lambda: incident_of(
                self._recorder.get_surviving(self.id), where=where, k=k, costs=costs
            )
        )

    def decide(
        self,
        text: str,
        *,
        decision_type: str = "action",
        expected: float | str | bool | None = None,
        conditions: Mapping[str, Any] | None = None,
        evidence: EvidenceList = (),
        agent: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> DecisionHandle:
        """Record a decision. `conditions` are added to those known so far."""
        fields = dict(
            text=text,
            decision_type=decision_type,
            expected=expected,
            conditions=conditions,
            evidence=evidence,
            agent=agent,
            time=time,
            id=id,
        )
        decision_id = self._recorder.decide(self.id, fields)
        return DecisionHandle(decision_id, self.id, self._recorder)

    def check(
        self,
        condition: str,
        value: Any,
        *,
        how: str | None = None,
        evidence: EvidenceList = (),
        agent: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> DecisionHandle:
        """Record what a look at one condition found.

        None, NaN, blank text, an empty list and "nothing found" all say that nothing was found.
        """
        condition = checked(GivenCheck, {"condition": condition}).condition
        return self.decide(
            how if how and how.strip() else f"Check {condition}",
            decision_type=CHECK,
            conditions={condition: value},
            evidence=evidence,
            agent=agent,
            time=time,
            id=id,
        )

    def attach(
        self,
        *,
        series: Any = None,
        logs: Any = None,
        traces: Any = None,
        topology: Any = None,
        agent: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> DecisionHandle:
        """Add telemetry, which is read together with what the episode already has.

        `time` is the step's own. The onset is sought from the episode's.
        """
        fields = dict(
            series=series,
            logs=logs,
            traces=traces,
            topology=topology,
            agent=agent,
            time=time,
            id=id,
        )
        decision_id = self._recorder.attach(self.id, fields, self._paths)
        return DecisionHandle(decision_id, self.id, self._recorder)

    def attempt(
        self,
        action: str,
        *,
        worked: bool,
        evidence: EvidenceList = (),
        agent: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> list[Reflection]:
        """Record a fix that was tried and whether it worked, and return the reflections."""
        fields = dict(
            action=action, worked=worked, evidence=evidence, agent=agent, time=time, id=id
        )
        return list(self._recorder.attempt(self.id, fields).outcomes[0].reflections)

    def rule_out(
        self,
        cause: str,
        *,
        reason: str | None = None,
        evidence: EvidenceList = (),
        agent: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> DecisionHandle:
        """Take a cause out of this episode's diagnosis, until the step is retracted."""
        fields = dict(cause=cause, reason=reason, evidence=evidence, agent=agent, time=time, id=id)
        return DecisionHandle(self._recorder.rule_out(self.id, fields), self.id, self._recorder)

    def retract(
        self,
        decision_id: str,
        *,
        reason: str | None = None,
        evidence: EvidenceList = (),
        agent: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
        by: str | None = None,
        as_curator: bool | None = None,
    ) -> DecisionHandle:
        """Cancel an earlier step. It stays in the trajectory, and nothing of it counts any more.

        Only a curator's retraction changes what is confirmed. Unless `as_curator` says
        otherwise, a call is a curator's if it gives `by`, or names no `agent`.
        """
        fields = dict(
            decision_id=decision_id, reason=reason, evidence=evidence, agent=agent, time=time, id=id
        )
        if as_curator is None:
            as_curator = is_trusted() and (by is not None or agent is None)
        if as_curator:
            retraction_id = self._corrector.retract(self.id, fields, by)
        else:
            retraction_id = self._recorder.retract(self.id, fields)
        return DecisionHandle(retraction_id, self.id, self._recorder)

    def edit(
        self,
        decision_id: str | None = None,
        *,
        text: str | None = None,
        conditions: Mapping[str, Any] | None = None,
        remove: Sequence[str] = (),
        success: bool | None = None,
        outcome: str | None = None,
        reason: str | None = None,
        by: str | None = None,
    ) -> Episode:
        """Correct a step, by default the opening. What is replaced is not kept.

        `conditions` are set, and those named in `remove` are taken out. `success` is the right
        verdict of the step's outcome. Of several, `outcome` names one by its id or metric.
        """
        fields = dict(
            decision_id=self.id + OPENING if decision_id is None else decision_id,
            text=text,
            conditions=conditions,
            remove=remove,
            success=success,
            outcome=outcome,
            reason=reason,
            by=by,
        )
        return self._corrector.edit(self.id, fields)

    def reopen(self, *, reason: str | None = None, by: str | None = None) -> Episode:
        """Withdraw the confirmed cause. It teaches nothing until it is resolved again."""
        return self._corrector.reopen(self.id, dict(reason=reason, by=by))

    def merge(self, duplicate: str, *, reason: str | None = None, by: str | None = None) -> Episode:
        """Take in every step of the episode with this id, of which only a marker is left."""
        return self._corrector.merge(self.id, duplicate, dict(reason=reason, by=by))

    def propose(
        self, cause: str, *, detail: str | None = None, by: str | None = None, id: str | None = None
    ) -> None:
        """Record a guess. It is kept, but it teaches nothing."""
        self._recorder.propose(self.id, dict(cause=cause, detail=detail, by=by, id=id))

    def resolve(
        self,
        cause: str,
        *,
        also: Sequence[str] | None = None,
        component: str | None = None,
        action: str | None = None,
        detail: str | None = None,
        by: str | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
        clear: Sequence[str] = (),
    ) -> list[Reflection]:
        """Confirm or correct the cause, and return the reflections that it triggered.

        `also` names the causes that contributed to it. `clear` names which of "component",
        "action" and "detail" to remove, as a correction keeps those that it does not give.
        """
        fields = dict(
            cause=cause,
            also=also,
            component=component,
            action=action,
            detail=detail,
            by=by,
            time=time,
            id=id,
        )
        return list(self._recorder.resolve(self.id, fields, clear).reflections)


EpisodeReference = str | EpisodeHandle | Wrapping[EpisodeHandle]
"""An episode's id, or a handle on it."""
WorkReference = str | TaskHandle | EpisodeHandle | Wrapping[TaskHandle | EpisodeHandle]
"""A task's id, or a handle on a task or an episode."""


def ids_of(work: WorkReference) -> dict[str, str]:
    """The ids of the task and of the episode, as far as they are known."""
    if isinstance(work, Wrapping):
        work = work.sync
    if isinstance(work, EpisodeHandle):
        return {"episode": work.id}
    if isinstance(work, TaskHandle):
        return {"task": work.id, "episode": work.episode_id}
    # An empty id would pass for none at all. A blank one is looked up, and is not found.
    return {"task": work or " "}
