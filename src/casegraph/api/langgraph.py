"""Tools and nodes for LangGraph. They work under `invoke` and `ainvoke`, and confirm no cause."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, TypedDict

from pydantic import BaseModel, Field, WithJsonSchema, create_model, model_validator

from casegraph.api import compact
from casegraph.api.asynchronous import AsyncMemory
from casegraph.api.compact import Reply
from casegraph.api.tools import state_steps
from casegraph.api.tools.asking import precedents_for, question_of, warnings_about
from casegraph.api.tools.forms import Fields, is_absent, step_of
from casegraph.api.tools.graph_steps import POSITION, add_steps, numbered
from casegraph.api.tools.recording import case_hash, content_hash, open_episode, read_case
from casegraph.api.tools.session import DEFAULT_BUDGET, Session, hashed_id
from casegraph.api.tools.table import TOOLS
from casegraph.api.tools.tool import MISTAKES, Tool, error_text
from casegraph.diagnosis.incident import incident_of
from casegraph.errors import (
    InvalidInputError,
    MissingExtraError,
    NotFoundError,
    StoreUnavailableError,
    did_you_mean,
)
from casegraph.graph_model import readings, steps
from casegraph.graph_model.inputs import Case, GivenFinding, GivenStep
from casegraph.graph_model.models import Episode
from casegraph.memory import Memory
from casegraph.telemetry.sources import KINDS

try:
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException
except ImportError as error:
    raise MissingExtraError.naming("langgraph", "casegraph.api.langgraph") from error

__all__ = ["IncidentState", "add_steps", "memory_tools", "recall_node", "record_node"]

# A graph makes the ids of writes and sets the budget, so the model is offered neither.
_TOOLS = (
    TOOLS["list_open_episodes"],
    replace(TOOLS["start"], name="start_episode", withheld=("id",)),
    TOOLS["diagnose"],
    TOOLS["recall"],
    replace(TOOLS["record_step"], withheld=("id",)),
    replace(TOOLS["attach"], withheld=("id",)),
    replace(TOOLS["attempt"], withheld=("id",)),
    replace(TOOLS["rule_out"], withheld=("id",)),
    TOOLS["retract"],
    TOOLS["propose_cause"],
    TOOLS["search_facts"],
    replace(TOOLS["resolve_fact"], withheld=("scenes",)),
    TOOLS["remember_fact"],
    replace(TOOLS["update_task"], withheld=("id",)),
    replace(TOOLS["context"], name="get_context", withheld=("budget",)),
)
_CALL_ID = "call_id"
_OPENING = {*Case.model_fields, *KINDS} - {"cause", *steps.ABOUT_THE_CAUSE}
"""The arguments of `memory.start`."""


class _PlacedStep(NamedTuple):
    position: int
    fields: Fields


class IncidentState(TypedDict, total=False):
    """The keys that the nodes read and write. A graph's state may extend it."""

    incident: Fields
    """The arguments of `memory.start`, or only the `id` of an episode that exists."""
    steps: Annotated[list[Fields], add_steps]
    """Each holds the arguments of `episode.decide`, and under `outcome` those of `observe`.

    Or it is `{"action": ..., "worked": ...}`, `{"rule_out": cause}` or `{"retract": id}`.
    """
    proposed_cause: str | None
    episode_id: str
    diagnosis: Reply
    precedents: list[Reply]


def memory_tools(
    memory: Memory | AsyncMemory,
    *,
    scene: str | None = None,
    agent: str | None = None,
    roles: Sequence[str] = (),
    budget: int = DEFAULT_BUDGET,
) -> list[BaseTool]:
    """Tools for `ToolNode` and `bind_tools`.

    `scene` is a default. The model cannot change the other arguments.
    """
    session = Session(_core(memory), agent=agent, roles=roles, scene=scene, budget=budget)
    return [_langchain_tool(tool, session) for tool in _TOOLS]


def recall_node(memory: Memory | AsyncMemory, *, k: int = 3) -> Runnable[Any, Any]:
    """Reads `incident` and `steps`, recorded or not; sets `diagnosis` and `precedents`."""
    session = Session(_core(memory))

    def recall(state: Any, config: RunnableConfig) -> IncidentState:
        incident, id = _incident(session, state, config)
        episode = _episode_so_far(session, incident, id, state)
        scene = episode.scene if incident.keys() == {"id"} else incident.get("scene")
        question = question_of(session, episode.text, scene, episode.decisions[-1].conditions)
        precedents = precedents_for(session, question, k, own=episode.id)
        diagnoser = session.memory.parts.diagnoser
        diagnosis = diagnoser.diagnose(lambda: incident_of(episode, **question))
        explained = diagnosis.causes or diagnosis.warnings
        warnings = [] if explained else warnings_about(session, question)
        return {
            "diagnosis": compact.diagnosis(diagnosis, warnings),
            "precedents": compact.precedents(precedents)["precedents"],
        }

    return RunnableLambda(recall)


def record_node(memory: Memory | AsyncMemory) -> Runnable[Any, Any]:
    """Records `incident`, `steps` and `proposed_cause`, each once; sets `episode_id`."""
    session = Session(_core(memory))

    def record(state: Any, config: RunnableConfig) -> IncidentState:
        incident, id = _incident(session, state, config)
        if incident.keys() != {"id"}:
            open_episode(session, incident, id)
        episode = session.memory.episode(id)
        for step in _steps(state):
            step_id, _ = _checked_step(session, id, step)
            state_steps.record(session, episode, step.fields, step_id)
        cause = _read(state, "proposed_cause")
        if not is_absent(cause):
            content = content_hash(session, GivenFinding, {"cause": cause})
            episode.propose(cause, id=hashed_id("p", content))
        return {"episode_id": id}

    return RunnableLambda(record)


def _langchain_tool(tool: Tool, session: Session) -> BaseTool:
    def run(config: RunnableConfig, **sent: Any) -> Reply:
        call_id = sent.pop(_CALL_ID, None)

        def write_id(kind: str, *content: str) -> str:
            return hashed_id(kind, _run_key(config), call_id, *content)

        with _mistakes_as_tool_errors():
            return tool.call(replace(session, write_id=write_id), sent)

    return StructuredTool.from_function(
        run,
        name=tool.name,
        description=tool.description,
        args_schema=_args_schema(tool),
        handle_tool_error=True,
    )


def _args_schema(tool: Tool) -> type[BaseModel]:
    """Shows the table's schema to LangChain, and leaves the checking of values to the table."""

    def check_names(sent: Fields) -> Fields:
        # LangChain drops an argument that it does not know, so it has to be caught here.
        with _mistakes_as_tool_errors():
            tool.check_names([name for name in sent if name != _CALL_ID])
        return dict.fromkeys(tool.schema["properties"]) | sent

    fields: Fields = {}
    for name, schema in tool.schema["properties"].items():
        # A factory keeps `default` out of the schema, where strict mode may refuse it.
        default = ... if name in tool.schema["required"] else Field(default_factory=lambda: None)
        fields[name] = (Annotated[Any, WithJsonSchema(schema)], default)
    if tool.writes:
        fields[_CALL_ID] = (Annotated[str, InjectedToolCallId], ...)
    validators: Fields = {"check_names": model_validator(mode="before")(check_names)}
    return create_model(tool.name, __validators__=validators, **fields)


@contextmanager
def _mistakes_as_tool_errors() -> Iterator[None]:
    """A model can mend these. A store's failure is raised, for the graph to retry."""
    try:
        yield
    except MISTAKES as error:
        raise ToolException(error_text(error)) from error


def _incident(session: Session, state: Any, config: RunnableConfig) -> tuple[Fields, str]:
    """The state's incident, and the id of its episode."""
    incident = step_of(_read(state, "incident"))
    if not isinstance(incident, Mapping):
        raise InvalidInputError(
            "incident: the state must hold one, such as {'text': 'Pump P-7 pressure low'}."
        )
    unknown = sorted(incident.keys() - _OPENING)
    if unknown:
        hint = did_you_mean(unknown[0], _OPENING)
        raise InvalidInputError(f"incident.{unknown[0]}: is not an argument of memory.start.{hint}")
    recorded = _read(state, "episode_id") or None
    # On a thread, the state's episode_id may be that of an earlier incident.
    carried = recorded if _thread(config) is None else None
    id = incident.get("id") or carried
    if id is None:
        id = hashed_id("ep", _run_key(config), case_hash(session, dict(incident)))
    has_findings = _read(state, "steps") or _read(state, "proposed_cause")
    if recorded not in (None, id) and has_findings:
        raise InvalidInputError(
            "incident: this thread holds another incident's steps. Use a new thread_id."
        )
    return dict(incident), id


def _episode_so_far(session: Session, incident: Fields, id: str, state: Any) -> Episode:
    """What is stored under `id`, if anything, with the state's steps. Nothing is written."""
    now = session.memory.parts.clock()
    try:
        episode = session.memory.parts.recorder.get_surviving(id)
    except (NotFoundError, StoreUnavailableError):
        if incident.keys() == {"id"}:
            raise
        case, brought = read_case(session, incident)
        episode = steps.open_episode(case, id, case.write_hash(), now)
        if brought:
            episode = readings.with_reading(episode, 0, brought.reading(episode.time))
    given = [_checked_step(session, id, step) for step in _steps(state)]
    return state_steps.with_steps(episode, given, now)


def _steps(state: Any) -> list[_PlacedStep]:
    listed = map(step_of, numbered(_read(state, "steps")))
    return [_PlacedStep(step.pop(POSITION), step) for step in listed]


def _checked_step(session: Session, episode_id: str, step: _PlacedStep) -> tuple[str, GivenStep]:
    """The id that it is recorded under, and its checked fields."""
    given = state_steps.read_step(session, step.fields)
    return given.id or hashed_id("d", episode_id, step.position, given.write_hash()), given


def _core(memory: Memory | AsyncMemory) -> Memory:
    return memory.sync if isinstance(memory, AsyncMemory) else memory


def _read(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _thread(config: RunnableConfig) -> Any:
    return config.get("configurable", {}).get("thread_id")


def _run_key(config: RunnableConfig) -> Any:
    """The same when a thread is replayed or a node is retried, and different in any other run."""
    thread = _thread(config)
    if thread is not None:
        return thread
    # The namespace starts with the outermost graph's task, whose id outlasts its retries.
    namespace = config.get("configurable", {}).get("checkpoint_ns", "")
    outermost_task, _, _ = namespace.partition("|")
    return outermost_task or uuid.uuid4()
