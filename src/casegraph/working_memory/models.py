"""A task as plain data, and what a caller may give."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from casegraph.core.validation import Model
from casegraph.core.values import GivenConditions, Id, Name, Time, json_value
from casegraph.graph_model.inputs import EvidenceList, Given
from casegraph.graph_model.models import Evidence
from casegraph.settings import Seconds
from casegraph.working_memory.store import TASK_FORMAT

# The limits were chosen by judgement. Each change rewrites a task whole, but for its older turns.
MAX_TASK_BYTES = 4_000_000
MAX_TURNS = 100_000
_MAX_CHARACTERS = 200_000

State = Literal["planning", "executing", "verifying", "completed", "aborted"]
FINAL_STATES: tuple[State, ...] = ("completed", "aborted")
GlossKind = Literal["intent", "section", "overview"]
Json = Annotated[Any, BeforeValidator(json_value)]
Words = Annotated[str, Field(min_length=1, max_length=_MAX_CHARACTERS)]


class Value(Model):
    value: Any
    time: Time
    expires: Time | None
    """None if it lasts as long as the task."""
    confirmed: bool = False

    @property
    def lands(self) -> bool:
        """Whether it joins the episode when the task ends."""
        return self.confirmed or self.expires is None


class TaskStep(Model):
    id: Id
    text: str
    time: Time
    new_evidence: int
    write_hash: str


class TaskAction(Model):
    """`unacknowledged` is the end of one that needed no confirmation and got none."""

    id: Id
    text: str
    expect: Any
    probe: Name | None = None
    ack_required: bool
    began: Time
    deadline: Time
    status: Literal["pending", "confirmed", "mismatched", "timed_out", "unacknowledged"] = "pending"
    observed: Any = None
    detail: str = ""
    checks: int = 0
    replanned: bool = False
    """Whether the task has gone back to planning since it failed."""
    set_aside: bool = False
    """Whether a later action was confirmed in its place: the same again, or any of a new plan."""
    write_hash: str

    @property
    def confirmed(self) -> bool:
        return self.status == "confirmed"

    @property
    def blocks_completion(self) -> bool:
        if self.status == "pending":
            return self.ack_required
        return self.failed and not self.set_aside

    @property
    def failed(self) -> bool:
        return self.status in ("mismatched", "timed_out")


class Turn(Model):
    role: Name
    text: str
    time: Time
    id: Id | None = None
    metadata: Any = None
    """Whatever else a framework's message holds, such as its tool calls."""


class Transcript(Model):
    """A conversation: its last turns, and how many before them are stored beside the task."""

    turns: tuple[Turn, ...]
    older_turns: int


class Gloss(Model):
    """What the LLM made of a task's intent or conversation, and the words that it rests on."""

    id: Id
    kind: GlossKind
    text: str
    quotes: tuple[str, ...]
    accepted_by: str | None = None


class Delivery(Model):
    """A write that the episode is still owed. It has an id, so a second delivery adds nothing."""

    decision: str | None = None
    """The decision whose outcome this is; None for a new decision."""
    fields: dict[str, Any]
    actor: str | None = None
    """Whose write it is, whoever comes to deliver it."""


class Task(Model):
    format: int = TASK_FORMAT
    id: Id
    run: str
    """Tells this task from an earlier one with the same id."""
    episode: Id
    scene: Name
    owner: Name | None = None
    actor: str | None = None
    """The token that last wrote it through a server."""
    intent: str = ""
    state: State = "planning"
    confidence: float = 1.0
    opened: Time
    updated: Time
    expires: Time
    values: dict[str, Value] = Field(default_factory=dict)
    steps: tuple[TaskStep, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    actions: tuple[TaskAction, ...] = ()
    turns: tuple[Turn, ...] = ()
    """Those in view."""
    older_turns: int = 0
    """How many have left the view, and are stored beside the task."""
    turn_ids: tuple[tuple[Id, str], ...] = ()
    """The latest turns' ids, each with a hash of its turn, so that a repeat is recognised."""
    clearings: int = 0
    """How often the conversation was cleared. Its turns are then counted from 0 again."""
    summary: str = ""
    summarised: int = 0
    """How many of the older turns the summary covers."""
    glosses: tuple[Gloss, ...] = ()
    turns_read: int = 0
    """How many turns the LLM has read for facts."""
    turns_in_sections: int = 0
    """How many it has summarised."""
    unread: Transcript | None = None
    """The conversation of a finished task, until the LLM has read it."""
    withheld: bool = False
    """Whether the LLM must leave the task alone."""
    owed: tuple[Delivery, ...] = ()

    @property
    def finished(self) -> bool:
        return self.state in FINAL_STATES


class Opening(Model):
    id: Id
    episode: Id | None = None
    intent: Annotated[str, Field(max_length=_MAX_CHARACTERS)] = ""


class Move(Model):
    state: State


class GivenValue(Model):
    name: Name
    value: Json = None
    ttl: Seconds | None = None
    confirmed: bool = False
    lasting: bool = False


class GivenTaskStep(Given):
    id: Id | None = None
    text: Words
    evidence: EvidenceList = ()


class GivenAction(Given):
    id: Id | None = None
    text: Words
    expect: Json
    timeout: Seconds = 60
    ack_required: bool = True
    probe: Name | None = None
    conditions: GivenConditions = Field(default_factory=dict)
    evidence: EvidenceList = ()


class Observation(Model):
    id: Id
    observed: Json = None


class GivenTurn(Given):
    id: Id | None = None
    role: Name
    text: Words
    metadata: Json = None
