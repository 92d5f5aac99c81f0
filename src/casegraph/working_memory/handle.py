"""A handle on a task. It holds only ids, so any process can make one and carry on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from casegraph.core.ids import new_id
from casegraph.core.measuring import measured
from casegraph.core.secrets import MASK
from casegraph.errors import (
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    ProbeError,
    StoreUnavailableError,
)
from casegraph.graph_model.inputs import G, accept
from casegraph.graph_model.models import Evidence, Reflection
from casegraph.graph_model.steps import position_of
from casegraph.working_memory import changes, conversation
from casegraph.working_memory.conversation import Summariser
from casegraph.working_memory.expectations import shown
from casegraph.working_memory.keeper import Change, Tasks
from casegraph.working_memory.models import (
    FINAL_STATES,
    GivenAction,
    GivenTaskStep,
    GivenTurn,
    GivenValue,
    Move,
    Observation,
    State,
    Task,
    TaskAction,
    Turn,
)
from casegraph.working_memory.tokens import TokenCounter

EvidenceList = Sequence[Evidence | Mapping[str, Any]]
Probe = Callable[[TaskAction], Any]
_LATEST_EVIDENCE = 20
"""How much of the task's evidence an action cites by default. Chosen by judgement."""


class CheckedAction(TaskAction):
    reflections: tuple[Reflection, ...] = ()


@dataclass
class Helpers:
    """The user's functions, which belong to one process."""

    count_tokens: TokenCounter
    summariser: Summariser | None = None
    probes: dict[str, Probe] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskHandle:
    id: str
    episode_id: str
    _keeper: Tasks = field(repr=False, compare=False)
    _helpers: Helpers = field(repr=False, compare=False)

    @property
    def state(self) -> State:
        return self.snapshot().state

    @property
    def confidence(self) -> float:
        return self.snapshot().confidence

    @measured("working", "read")
    def snapshot(self) -> Task:
        """All of the task, as plain data."""
        task, _ = self._keeper.read(self.id, self.episode_id)
        return task

    def move(self, state: State) -> None:
        """Change the state. `completed` and `aborted` land the task in its episode."""
        state = self._accept(Move, state=state).state
        finishes = state in FINAL_STATES
        self._update(lambda task, now: changes.move(task, state, now), deliver=finishes)

    def set(
        self,
        name: str,
        value: Any,
        *,
        ttl: float | None = None,
        confirmed: bool = False,
        lasting: bool = False,
    ) -> None:
        """Keep a value for `ttl` seconds. A value of None removes it.

        By default it is kept for 120 seconds, or for the task's life if it is confirmed.
        `lasting` keeps it as long, without vouching for it.
        """
        given = self._accept(
            GivenValue, name=name, value=value, ttl=ttl, confirmed=confirmed, lasting=lasting
        )
        usual = self._keeper.settings.value_seconds
        self._update(lambda task, now: changes.set_value(task, given, usual, now))

    def get(self, name: str, default: Any = None) -> Any:
        """The value, or the default once it or the task has expired."""
        name = self._accept(GivenValue, name=name).name
        try:
            held = self.snapshot().values.get(name)
        except NotFoundError:
            return default
        return held.value if held else default

    def step(self, text: str, *, evidence: EvidenceList = (), id: str | None = None) -> float:
        """Record a step of reasoning, and return the confidence.

        Only a new source of evidence raises the confidence.
        """
        given = self._accept(GivenTaskStep, text=text, evidence=evidence, id=id)
        step_id = given.id or new_id("s")
        return self._update(lambda task, now: changes.step(task, given, step_id, now)).confidence

    def begin_action(
        self,
        text: str,
        *,
        expect: Any,
        timeout: float = 60,
        ack_required: bool = True,
        probe: str | None = None,
        conditions: Mapping[str, Any] | None = None,
        evidence: EvidenceList = (),
        id: str | None = None,
    ) -> TaskAction:
        """Record an action as a decision, before doing it.

        Its evidence is by default the task's latest.
        """
        given = self._accept(
            GivenAction,
            text=text,
            expect=expect,
            timeout=timeout,
            ack_required=ack_required,
            probe=probe,
            conditions=conditions,
            evidence=evidence,
            id=id,
        )
        _require_checkable(given.expect)
        action_id = given.id or new_id("a")

        def begin(task: Task, now: datetime) -> Task:
            return changes.begin_action(task, given, action_id, now)

        # A trial first, so that the episode gets no decision that the task has or would refuse.
        task, now = self._keeper.read(self.id, self.episode_id)
        if begin(task, now) is not task:
            decision = {
                "id": action_id,
                "text": given.text,
                "conditions": given.conditions,
                "evidence": given.evidence or task.evidence[-_LATEST_EVIDENCE:],
            }
            self._keeper.recorder.decide(task.episode, decision)
        try:
            return changes.action_of(self._update(begin), action_id)
        except StoreUnavailableError as error:
            raise OutcomeUnknownError(
                f"The episode has the decision, but the task may not: {error} "
                f"Before acting, repeat the call with id={action_id!r}."
            ) from error

    def confirm_action(self, id: str, *, observed: Any = None) -> CheckedAction:
        """Compare the observed state, or the probe's reading, with the expected one.

        See `confirmed` on the result.
        """
        given = self._accept(Observation, id=id, observed=observed)
        if given.observed is None:
            task, now = self._keeper.read(self.id, self.episode_id)
            action = changes.action_of(task, given.id)
            if changes.can_be_checked(action, now):
                given = self._accept(Observation, id=id, observed=self._probe(action))
        task = self._update(
            lambda task, now: changes.confirm(task, given.id, given.observed, now), deliver=True
        )
        action = changes.action_of(task, given.id)
        return CheckedAction(**dict(action), reflections=self._reflections(task, action))

    def add_turn(self, role: str, text: str, *, id: str | None = None) -> None:
        """Add to the conversation."""
        self.add_turns([{"role": role, "text": text, "id": id}])

    def add_turns(self, turns: Sequence[Mapping[str, Any]]) -> None:
        """Add several turns side by side, or none of them.

        Each has the arguments of `add_turn`, and may have any JSON as its `metadata`.
        """
        scrub_secrets = self._keeper.settings.scrub_secrets
        given = [accept(GivenTurn, turn, scrub_secrets=scrub_secrets) for turn in turns]
        task = conversation.add_turns(
            self._keeper, self.id, self.episode_id, given, self._helpers.count_tokens
        )
        if self._helpers.summariser:
            conversation.summarise(self._keeper, task, self._helpers.summariser)

    def turns(self, *, all: bool = False) -> list[Turn]:
        """The latest turns, within their token budget; or with `all`, every turn in full."""
        if all:
            return conversation.whole(self._keeper, self.id, self.episode_id)
        return conversation.in_view(
            self.snapshot(), self._keeper.settings.conversation_tokens, self._helpers.count_tokens
        )

    def clear_turns(self) -> None:
        """Delete the conversation and its summaries. The rest of the task stays."""
        self._update(lambda task, _: conversation.cleared(task))

    def _update(self, change: Change, *, deliver: bool = False) -> Task:
        return self._keeper.update(self.id, self.episode_id, change, deliver=deliver)

    def _reflections(self, task: Task, action: TaskAction) -> tuple[Reflection, ...]:
        """Those that the action's latest check raised in the episode."""
        episode = self._keeper.recorder.get(task.episode)
        decision = episode.decisions[position_of(episode, action.id)]
        for outcome in decision.outcomes:
            if outcome.id == changes.outcome_id(task, action):
                return outcome.reflections
        return ()

    def _probe(self, action: TaskAction) -> Any:
        if action.probe is None:
            raise InvalidInputError("Pass the observed state, or name a probe in begin_action.")
        probe = self._helpers.probes.get(action.probe)
        if probe is None:
            raise InvalidInputError(
                f"Pass the observed state, or register the probe {action.probe!r}."
            )
        try:
            reading = probe(action)
        except Exception as error:
            raise ProbeError(
                f"The probe {action.probe!r} failed: {type(error).__name__}: {error}"
            ) from error
        if reading is None:
            raise ProbeError(f"The probe {action.probe!r} returned no state.")
        return reading

    def _accept(self, model: type[G], /, **fields: Any) -> G:
        return accept(model, fields, scrub_secrets=self._keeper.settings.scrub_secrets)


def _require_checkable(expect: Any) -> None:
    if expect == {}:
        raise InvalidInputError(
            "expect must say what the action will bring about, such as {'valve': 'closed'}."
        )
    if MASK in shown(expect):
        raise InvalidInputError(
            "expect holds a secret, which is never stored. Expect its version or hash instead."
        )
