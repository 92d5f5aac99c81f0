"""An investigation as plain data: decisions, evidence, outcomes, reflections and the cause."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationError, computed_field

from casegraph.core.names import name_key
from casegraph.core.validation import Model, field_error
from casegraph.core.values import (
    MAX_DECISIONS,
    MAX_EPISODE_BYTES,
    MAX_WORD,
    CauseName,
    Conditions,
    GivenScalar,
    Id,
    Name,
    Text,
    Time,
    Weight,
)
from casegraph.errors import InvalidInputError
from casegraph.graph_model.known import Known, known_at_first
from casegraph.graph_model.signals import Telemetry, WindowRef

if TYPE_CHECKING:
    import networkx

OPENING = "#0"
"""An episode's id followed by this is the id of its first decision point."""

ACTION = "action"
"""The type of a decision, unless another is given."""
CHECK = "check"
"""The type of a decision that looks at conditions."""
RULE_OUT = "rule_out"
RETRACTION = "retraction"
TASK_NOTE = "task"
"""The type of the decision that a task leaves when it ends."""
ALERT_UPDATE = "alert_update"
EPISODE_PREFIX = "am-"
"""Starts the id of an episode of alerts. Other episodes may cite an alert, but do not hold it."""
FIRED = "alert"
RESOLVED = "alert_resolved"
"""The source types of the evidence that a firing began, and that it ended."""
ATTACHMENT = "attachment"
"""The type of a decision that brings telemetry."""
SIGNAL = "signal"
"""The type of source of the evidence that was read in telemetry."""
_REPAIR_NOTHING = frozenset(
    map(name_key, ["opening", CHECK, RULE_OUT, RETRACTION, TASK_NOTE, ALERT_UPDATE, ATTACHMENT])
)
WORKED = "worked"
"""The metric, and the id, of the outcome that is recorded with an attempt."""
CONFIRMATION = "action_confirmation"
"""The metric of an outcome that says whether a task's action took effect."""

RULE_VERSION_LIMIT = 2**31
"""So that it fits a signed 32-bit integer."""
_VERSION_LIMIT = 2**62
"""Leaves an imported version room to grow within a store's 64-bit integer."""
_MAX_DECISION_ID = 300
"""Room for the longest id of an episode, followed by `OPENING`."""

DecisionId = Annotated[str, Field(min_length=1, max_length=_MAX_DECISION_ID)]
Status = Literal["open", "resolved"]
CorrectionKind = Literal["edit", "retraction", "reopening", "split", "merge"]


class Evidence(Model):
    """Something that a decision was based on. An API call has `source_type="api"`."""

    source_type: Name
    source_id: Annotated[str, Field(min_length=1, max_length=MAX_WORD)]
    relevance: Weight = 1.0
    status: Literal["ok", "failed"] = "ok"
    summary: Text | None = None

    if not TYPE_CHECKING:

        def __init__(self, /, **fields):
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise field_error(Evidence, error) from None


class Reflection(Model):
    """A lesson that a rule drew from an outcome or a resolution."""

    tag_type: Name
    suggestion: Text
    severity: Weight
    rule_id: Name
    rule_version: Annotated[int, Field(ge=1, lt=RULE_VERSION_LIMIT)]
    values: dict[str, Any] = Field(default_factory=dict)
    """The values that made the rule fire."""


class Outcome(Model):
    """What was measured after a decision."""

    id: Id
    metric: Name
    value: GivenScalar
    unit: Name | None = None
    success: bool | None = None
    impact: Weight = 1.0
    time: Time
    after: int
    """How many decision points the episode had by then."""
    version: int
    """The version of the episode that it made."""
    reflections: tuple[Reflection, ...] = ()
    recorded_by: Name | None = None
    confirmed: bool = False
    write_hash: Name


class Decision(Model):
    """A decision point."""

    id: DecisionId
    text: Text = ""
    decision_type: Name
    time: Time
    agent: Name | None = None
    conditions: Conditions = Field(default_factory=dict)
    """All that were known by then."""
    added: tuple[Name, ...] = ()
    """The names of the conditions that were given with this step."""
    empty: tuple[Name, ...] = ()
    """The names of those that this step looked at, and found nothing."""
    rules_out: CauseName | None = None
    """As it was worded then. Merges of causes apply when it is read."""
    retracts: DecisionId | None = None
    """The id of the earlier step that this one cancels."""
    retracted: bool = False
    """Whether a later step cancels it. This follows from `retracts`, and is not written down."""
    expected: GivenScalar | None = None
    evidence: tuple[Evidence, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    window: WindowRef | None = None
    """The raw telemetry that this step brought."""
    telemetry: Telemetry | None = None
    """What was read in the episode's telemetry, if this step brought any."""
    recorded_by: Name | None = None
    """The name of the token that recorded it, whoever `agent` says made it."""
    confirmed: bool = False
    """Whether it was there when the cause was confirmed. Each outcome says so for itself."""
    upheld: bool = False
    """Whether it is a late retraction of a confirmed step, which a curator has made count."""
    write_hash: Name | None = None

    @property
    def is_settled(self) -> bool:
        """Whether a curator stands behind it."""
        return self.confirmed or self.upheld

    @property
    def added_conditions(self) -> Conditions:
        return {name: self.conditions[name] for name in self.added}

    @property
    def succeeded(self) -> bool | None:
        """Whether the latest verdict on every metric was a success.

        None if there is no verdict, or the step was retracted.
        """
        if self.retracted:
            return None
        judged = [outcome for outcome in self.outcomes if outcome.success is not None]
        verdicts = {name_key(outcome.metric): outcome.success for outcome in judged}
        return all(verdicts.values()) if verdicts else None

    @property
    def is_action(self) -> bool:
        """Whether it may have been meant as a fix. A check repairs nothing, however it went."""
        return bool(self.text) and name_key(self.decision_type) not in _REPAIR_NOTHING


class Finding(Model):
    """A cause that someone proposed or confirmed, when the episode had `after` decision points."""

    id: Id | None = None
    cause: CauseName
    also: tuple[CauseName, ...] = ()
    """The contributing causes, as they were worded."""
    component: Name | None = None
    detail: Text | None = None
    action: Text | None = None
    by: Name | None = None
    time: Time
    after: Annotated[int, Field(ge=1)]
    late: bool = False
    """Whether it was proposed after the cause was confirmed."""
    write_hash: Name | None = None


class Correction(Model):
    """Who corrected an episode, and when. What an edit replaced is not kept."""

    kind: CorrectionKind
    by: Name
    time: Time
    reason: Text | None = None
    decision_id: DecisionId | None = None
    """The step that was edited or retracted."""
    changed: tuple[Name, ...] = ()
    """The fields of the step that an edit changed."""
    episode: Id | None = None
    """The other episode of a merge."""
    confirmations: tuple[Finding, ...] = ()
    """Those that a reopening withdrew, or that a merged duplicate had."""


class Findings(NamedTuple):
    """What the steps up to the first confirmation found out, each with the step's position."""

    found_at: dict[str, int]
    """The conditions that the opening lacked."""
    empty: dict[str, int]
    """Those that were looked at, and never found."""


class Episode(Model):
    """One investigation. `decisions[0]` is its opening. It has a `cause` once that is confirmed."""

    id: Id
    scene: Name
    time: Time
    owner: Name | None = None
    agent: Name | None = None
    cause: CauseName | None = None
    also: tuple[CauseName, ...] = ()
    """The causes that contributed to the confirmed one."""
    component: Name | None = None
    """Where the confirmed cause lay, if that was said."""
    detail: Text | None = None
    action: Text | None = None
    url: Text | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    decisions: Annotated[tuple[Decision, ...], Field(min_length=1, max_length=MAX_DECISIONS)]
    proposals: tuple[Finding, ...] = ()
    confirmations: tuple[Finding, ...] = ()
    reflections: tuple[Reflection, ...] = ()
    corrections: tuple[Correction, ...] = ()
    duplicate_of: Id | None = None
    """The episode that it was merged into. That has its steps, and this is only a marker."""
    repeat: bool = False
    """Whether it was imported as one more copy of a row. It is kept, and teaches nothing."""
    version: Annotated[int, Field(ge=1, lt=_VERSION_LIMIT)] = 1
    write_hash: Name

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return self.decisions[0].text

    @computed_field  # type: ignore[prop-decorator]
    @property
    def conditions(self) -> Conditions:
        """The opening conditions. The latest are `decisions[-1].conditions`."""
        return self.decisions[0].conditions

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        return "open" if self.cause is None else "resolved"

    @property
    def telemetry(self) -> Telemetry | None:
        """The latest reading that stands."""
        return _latest_reading([self.decisions[0], *self.standing_steps])

    @property
    def telemetry_when_confirmed(self) -> Telemetry | None:
        """The reading that teaches. Later telemetry may show the fix, or give the cause away."""
        return _latest_reading([self.decisions[0], *self.steps_when_confirmed().values()])

    @property
    def windows(self) -> tuple[WindowRef, ...]:
        """All that its steps brought, retracted or not."""
        return tuple(dict.fromkeys(step.window for step in self.decisions if step.window))

    @property
    def conditions_when_confirmed(self) -> Conditions:
        """What was known at the first confirmation. Later conditions may give the cause away."""
        if len(self.decisions) == 1:
            return self.conditions
        return _found_by(self.steps_when_confirmed().values(), self.decisions[0]).conditions

    @property
    def standing_steps(self) -> list[Decision]:
        """The steps after the opening, without retractions and the steps that they cancel."""
        return [step for step in self.decisions[1:] if not step.retracted and not step.retracts]

    @property
    def empty_checks(self) -> tuple[str, ...]:
        """The conditions that have been looked at, and of which nothing is known."""
        known = self.decisions[-1].conditions
        looked_at = (name for step in self.standing_steps for name in step.empty)
        return tuple(dict.fromkeys(name for name in looked_at if name not in known))

    def findings_when_confirmed(self) -> "Findings":
        found_at: dict[str, int] = {}
        empty: dict[str, int] = {}
        known = self.conditions_when_confirmed
        for position, step in self.steps_when_confirmed().items():
            for name in step.added:
                if name in known and name not in self.conditions:
                    found_at.setdefault(name, position)
            for name in step.empty:
                if name not in known:
                    empty.setdefault(name, position)
        return Findings(found_at, empty)

    def steps_when_confirmed(self) -> dict[int, Decision]:
        """The later steps up to the first confirmation, by position, less the retracted ones.

        A retraction that came after the confirmation counts once a curator stands behind it.
        """
        cancelled = {step.retracts for step in self.decisions if step.is_settled or not self.cause}
        steps = self.decisions[1 : self.confirmations[0].after if self.confirmations else None]
        numbered = enumerate(steps, start=1)
        return {position: step for position, step in numbered if step.id not in cancelled}

    @property
    def all_reflections(self) -> list[Reflection]:
        """Those on its outcomes, then those on its resolution. A retracted step has none."""
        steps = (step for step in self.decisions if not step.retracted)
        outcomes = (outcome for step in steps for outcome in step.outcomes)
        on_outcomes = [reflection for outcome in outcomes for reflection in outcome.reflections]
        return [*on_outcomes, *self.reflections]

    @property
    def all_confirmations(self) -> list[Finding]:
        """Those that reopenings withdrew, and then those that stand."""
        reopenings = (each for each in self.corrections if each.kind == "reopening")
        withdrawn = [finding for each in reopenings for finding in each.confirmations]
        return [*withdrawn, *self.confirmations]

    @property
    def wordings(self) -> set[tuple[str, str]]:
        """Each cause that it names, with its scene."""
        findings = (*self.proposals, *self.all_confirmations)
        found = [cause for finding in findings for cause in (finding.cause, *finding.also)]
        ruled_out = [step.rules_out for step in self.decisions if step.rules_out]
        return {(self.scene, cause) for cause in (*found, *self.also, *ruled_out)}

    @property
    def texts(self) -> list[str]:
        """The texts that have a vector, in the order of the vectors."""
        return [decision.text for decision in self.decisions if decision.text]

    def to_record(self) -> bytes:
        """The JSON that stores keep, in which each step holds only the conditions that it adds."""
        record = self.__pydantic_serializer__.to_json(
            self.with_added_conditions(), exclude_defaults=True, exclude_computed_fields=True
        )
        if len(record) > MAX_EPISODE_BYTES:
            megabytes = MAX_EPISODE_BYTES // 10**6
            raise InvalidInputError(
                f"Episode {self.id!r} would pass {megabytes} MB. Start a new one."
            )
        return record

    @classmethod
    def from_record(cls, record: bytes) -> "Episode":
        """Reads a record of any released format."""
        episode = cls.model_validate_json(record).with_known_conditions()
        if episode.cause and not episode.decisions[0].confirmed:
            from casegraph.graph_model.format_1 import with_confirmed_steps

            return with_confirmed_steps(episode)
        return episode

    def with_added_conditions(self) -> "Episode":
        """The form in which it is written down: a step holds only the conditions given with it."""
        if len(self.decisions) == 1:
            return self
        decisions = [self.decisions[0]]
        for step in self.decisions[1:]:
            added = step.added_conditions
            decisions.append(step.model_copy(update={"conditions": added, "retracted": False}))
        return self.model_copy(update={"decisions": tuple(decisions)})

    def with_known_conditions(self) -> "Episode":
        """The form in which it is used: a step holds all the conditions known by then."""
        if len(self.decisions) == 1:
            return self
        decisions = [self.decisions[0]]
        cancelled = set()
        known = known_at_first(self.conditions, self.decisions[0].telemetry)
        for step in self.decisions[1:]:
            if step.retracts:
                cancelled.add(step.retracts)
                standing = (each for each in decisions[1:] if each.id not in cancelled)
                known = _found_by(standing, self.decisions[0])
            known = known.after(step.added_conditions, step.telemetry)
            conditions = known.conditions | step.conditions
            decisions.append(step.model_copy(update={"conditions": conditions}))
        return self.with_decisions(decisions)

    def with_decisions(self, decisions: Iterable[Decision]) -> "Episode":
        """With these decisions, each marked as retracted only if one of them retracts it."""
        marked = list(decisions)
        cancelled = {step.retracts for step in marked}
        for position, step in enumerate(marked):
            if step.retracted != (step.id in cancelled):
                marked[position] = step.model_copy(update={"retracted": step.id in cancelled})
        return self.model_copy(update={"decisions": tuple(marked)})

    def to_networkx(self) -> "networkx.DiGraph[str]":
        """The trajectory with the labels, properties and weights that it has in Neo4j."""
        from casegraph.graph_model.graphs import to_networkx

        return to_networkx(self)

    def to_graphml(self) -> str:
        from casegraph.graph_model.graphs import to_graphml

        return to_graphml(self)


def may_have_contributing(record: bytes) -> bool:
    """Far quicker than parsing the record, and few episodes have contributing causes."""
    return b'"also":' in record


def _latest_reading(steps: list[Decision]) -> Telemetry | None:
    return next((step.telemetry for step in reversed(steps) if step.telemetry), None)


def _found_by(steps: Iterable[Decision], opening: Decision) -> Known:
    """The opening's conditions and those that these steps gave."""
    known = known_at_first(opening.conditions, opening.telemetry)
    for step in steps:
        known = known.after(step.added_conditions, step.telemetry)
    return known
