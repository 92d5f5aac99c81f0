"""Tools and nodes for LangGraph. Both work under `invoke` and `ainvoke`, and neither can confirm a cause."""

import hashlib
import json
import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field

from casegraph.api import compact
from casegraph.api.asynchronous import AsyncMemory
from casegraph.api.compact import Reply
from casegraph.api.steps import Conditions, Fields, Outcome, Scene, Sources, Step, Where, record_step_in
from casegraph.errors import ConflictError, InvalidInputError, MissingExtraError, NotFoundError, StaleFactError
from casegraph.graph_model.inputs import Case, Given, GivenFinding, accept
from casegraph.memory import Memory

try:
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException
except ImportError as error:
    raise MissingExtraError.naming("langgraph", "casegraph.api.langgraph") from error

CallId = Annotated[str, InjectedToolCallId]
_OPENING = {"text", "scene", "conditions", "evidence", "owner", "agent", "url", "metadata", "time", "id"}


class IncidentState(TypedDict, total=False):
    """The keys that the nodes read and write. A graph's state may extend it."""

    incident: Fields
    """The arguments of `memory.start`, or only the `id` of an episode that exists."""
    steps: Annotated[list[Fields], operator.add]
    """Each holds the arguments of `episode.decide`, and under `outcome` those of `decision.observe`."""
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
    budget: int = 2000,
) -> list[BaseTool]:
    """Tools for `ToolNode` and `bind_tools`. `scene` is a default; the model cannot change the other arguments."""
    usual = scene

    def start_episode(
        text: str, config: RunnableConfig, call_id: CallId, scene: Scene = None, conditions: Conditions = None
    ) -> Reply:
        """Open an investigation of a new incident. Returns the episode_id that other tools take."""
        fields: Fields = dict(text=text, scene=scene or usual, conditions=conditions, agent=agent)
        id = _replayable("ep", config, call_id, _content(memory, Case, fields))
        return {"episode_id": _core(memory).start(**fields, id=id).id}

    def diagnose(
        episode_id: str | None = None, text: str = "", scene: Scene = None, conditions: Conditions = None
    ) -> Reply:
        """Likely causes and what to check next, for an episode or else for text and conditions.
        If abstained is true, the incident is unfamiliar and the causes are only guesses."""
        if not episode_id:
            return compact.diagnosis(_core(memory).diagnose(text, scene=scene or usual, conditions=conditions))
        if text or conditions:
            raise InvalidInputError("Give episode_id alone. To add conditions to an episode, call record_step first.")
        return compact.diagnosis(_core(memory).episode(episode_id).diagnose())

    def recall(
        text: str = "",
        scene: Scene = None,
        conditions: Conditions = None,
        where: Where = None,
        k: Annotated[int, Field(ge=1, le=compact.MAX_PRECEDENTS)] = 3,
    ) -> Reply:
        """Similar past incidents, with their causes and the conditions in which they differ."""
        found = _core(memory).recall(text, scene=scene or usual, conditions=conditions, where=where, k=k)
        return compact.precedents(found)

    def record_step(
        episode_id: str,
        text: str,
        config: RunnableConfig,
        call_id: CallId,
        conditions: Conditions = None,
        evidence: Sources = None,
        outcome: Outcome = None,
    ) -> Reply:
        """Record a check or an action, the conditions that it revealed, and its outcome. Returns any lessons."""
        step = dict(text=text, conditions=conditions, evidence=evidence, outcome=outcome, agent=agent)
        id = _replayable("d", config, call_id, episode_id, _content(memory, Step, step))
        return record_step_in(_core(memory), episode_id, step, id)

    def propose_cause(
        episode_id: str, cause: str, config: RunnableConfig, call_id: CallId, detail: str | None = None
    ) -> Reply:
        """Propose the root cause, as a short name. It stays a guess until a person confirms it."""
        id = _replayable("p", config, call_id, _content(memory, GivenFinding, dict(cause=cause, detail=detail)))
        _core(memory).episode(episode_id).propose(cause, detail=detail, by=agent, id=id)
        return {"episode_id": episode_id, "proposed": compact.clipped(cause), "confirmed": False}

    def resolve_fact(subject: str, predicate: str, scene: Scene = None) -> Reply:
        """The current value of a fact, such as subject "cooling pump" and predicate "pressure limit"."""
        scenes = [name] if (name := scene or usual) else []
        return compact.resolution(_core(memory).facts.resolve(subject, predicate, scenes=scenes, roles=roles))

    def get_context(
        episode_id: str | None = None, task_id: str | None = None, phase: Literal["diagnosing", "fixing"] = "diagnosing"
    ) -> Reply:
        """A briefing on an episode or a task: its state, likely causes, precedents, lessons and facts."""
        if not (subject := task_id or (episode_id and _core(memory).episode(episode_id))):
            raise InvalidInputError("Give episode_id or task_id.")
        found = _core(memory).context(subject, budget, phase=phase, roles=roles)
        return found.model_dump(include={"text", "omitted", "degraded", "reason", "advice"}, exclude_defaults=True)

    return [
        _tool(each) for each in (start_episode, diagnose, recall, record_step, propose_cause, resolve_fact, get_context)
    ]


def recall_node(memory: Memory | AsyncMemory, *, k: int = 3) -> Runnable[Any, Any]:
    """Reads `incident` and the conditions in `steps`; sets `diagnosis` and `precedents`. It records no episode."""

    def recall(state: Any, config: RunnableConfig) -> IncidentState:
        core, (incident, id) = _core(memory), _incident(memory, state, config)
        if incident.keys() == {"id"}:
            stored = core.get(id)
            incident = dict(text=stored.text, scene=stored.scene, conditions=stored.decisions[-1].conditions)
        case = accept(Case, incident, scrub_secrets=False)
        conditions = dict(case.conditions)
        for step in _read(state, "steps") or ():
            conditions |= accept(Step, step, scrub_secrets=False).conditions
        question: Fields = dict(text=case.text, scene=incident.get("scene"), conditions=conditions)
        # After a replay or a loop, the incident itself is in the memory.
        others = [each for each in core.recall(**question, k=k + 1) if each.id != id][:k]
        return {
            "diagnosis": compact.diagnosis(core.diagnose(**question)),
            "precedents": compact.precedents(others)["precedents"],
        }

    return RunnableLambda(recall)


def record_node(memory: Memory | AsyncMemory) -> Runnable[Any, Any]:
    """Records `incident`, `steps` and `proposed_cause`, each once however often it runs; sets `episode_id`."""

    def record(state: Any, config: RunnableConfig) -> IncidentState:
        core, (incident, id) = _core(memory), _incident(memory, state, config)
        opening: Fields = {**incident, "id": id}
        episode = core.episode(id) if incident.keys() == {"id"} else core.start(**opening)
        for position, step in enumerate(_read(state, "steps") or ()):
            record_step_in(core, id, step, _hashed("d", id, position, _content(core, Step, step)))
        if cause := _read(state, "proposed_cause"):
            episode.propose(cause, id=_hashed("p", _content(core, GivenFinding, {"cause": cause})))
        return {"episode_id": id}

    return RunnableLambda(record)


def _incident(memory: Memory | AsyncMemory, state: Any, config: RunnableConfig) -> tuple[Fields, str]:
    incident = _read(state, "incident")
    if not isinstance(incident, Mapping):
        raise InvalidInputError("incident: the state must hold one, such as {'text': 'Pump P-7 pressure low'}.")
    for name in sorted(incident.keys() - _OPENING):
        raise InvalidInputError(f"incident.{name}: is not an argument of memory.start.")
    # On a thread, the state's episode_id may be that of an earlier incident.
    carried = None if _thread(config) is not None else _read(state, "episode_id")
    id = incident.get("id") or carried or _replayable("ep", config, _content(memory, Case, incident))
    if _read(state, "episode_id") not in (None, id) and (_read(state, "steps") or _read(state, "proposed_cause")):
        raise InvalidInputError("incident: this thread holds another incident's steps. Use a new thread_id.")
    return dict(incident), id


def _content(memory: Memory | AsyncMemory, model: type[Given], fields: Mapping[str, Any]) -> str:
    """A hash that no secret went into."""
    return accept(model, fields, scrub_secrets=_core(memory).settings.scrub_secrets).write_hash()


def _tool(function: Callable[..., Reply]) -> BaseTool:
    @wraps(function)
    def guarded(*arguments: Any, **named: Any) -> Reply:
        try:
            return function(*arguments, **named)
        except (InvalidInputError, NotFoundError, ConflictError, StaleFactError) as error:
            raise ToolException(compact.clipped(str(error), 1000)) from error

    description = " ".join(str(function.__doc__).split())
    return StructuredTool.from_function(guarded, description=description, handle_tool_error=True)


def _core(memory: Memory | AsyncMemory) -> Memory:
    return memory.sync if isinstance(memory, AsyncMemory) else memory


def _read(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _thread(config: RunnableConfig) -> Any:
    return config.get("configurable", {}).get("thread_id")


def _replayable(kind: str, config: RunnableConfig, *parts: Any) -> str:
    """The same id when a thread is replayed. With no thread there is no replay, and equal incidents stay apart."""
    thread = _thread(config)
    return _hashed(kind, uuid.uuid4() if thread is None else thread, *parts)


def _hashed(kind: str, *parts: Any) -> str:
    return f"{kind}-{hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]}"
