"""Routes for tasks and contexts."""

from casegraph.api.http.bodies import Form, form
from casegraph.api.http.routing import Routes, Who
from casegraph.context.results import Context, Phase
from casegraph.core.validation import Model
from casegraph.memory import Memory
from casegraph.working_memory.handle import CheckedAction, TaskHandle
from casegraph.working_memory.models import State, Task, TaskAction, Turn

route = Routes("tasks")
_Open = form("OpenTask", Memory.task, episode=(str | None, None))
_Move = form("Move", TaskHandle.move)
_Step = form("TakeStep", TaskHandle.step)
_Set = form("SetValue", TaskHandle.set, value=(object, None))
_AddTurn = form("AddTurn", TaskHandle.add_turn)
_Begin = form("BeginAction", TaskHandle.begin_action, omit=["probe"])
_Confirm = form("ConfirmAction", TaskHandle.confirm_action)


class AskContext(Form):
    """With both ids, the answer can still use the episode while the task's store is down."""

    task: str | None = None
    episode: str | None = None
    budget: int = 2000
    phase: Phase = "diagnosing"
    scenes: tuple[str, ...] = ()


class Progress(Model):
    state: State
    confidence: float


@route("POST", "/tasks", "agent")
def open_task(who: Who, body: _Open) -> Task:
    """Open a task on an episode."""
    return who.memory.task(**body.given()).snapshot()


@route("GET", "/tasks/{id:path}", "reader")
def get_task(who: Who, id: str) -> Task:
    """All of a task."""
    return who.memory.task(id).snapshot()


@route("POST", "/tasks/{id:path}/move", "agent")
def move_task(who: Who, id: str, body: _Move) -> Progress:
    """Change its state."""
    task = who.memory.task(id)
    task.move(body.state)
    return _progress(task)


@route("POST", "/tasks/{id:path}/values", "agent")
def set_value(who: Who, id: str, body: _Set) -> Progress:
    """Keep a value, or remove it with null."""
    task = who.memory.task(id)
    task.set(body.name, body.value, ttl=body.ttl, confirmed=body.confirmed)
    return _progress(task)


@route("POST", "/tasks/{id:path}/steps", "agent")
def take_step(who: Who, id: str, body: _Step) -> Progress:
    """Record a step of reasoning."""
    task = who.memory.task(id)
    task.step(**body.given())
    return _progress(task)


@route("POST", "/tasks/{id:path}/actions", "agent")
def begin_action(who: Who, id: str, body: _Begin) -> TaskAction:
    """Record an action, before doing it."""
    return who.memory.task(id).begin_action(**body.given())


@route("POST", "/tasks/{id:path}/confirm", "agent")
def confirm_action(who: Who, id: str, body: _Confirm) -> CheckedAction:
    """Compare an action's observed state with the expected one."""
    return who.memory.task(id).confirm_action(**body.given())


@route("POST", "/tasks/{id:path}/turns", "agent")
def add_turn(who: Who, id: str, body: _AddTurn) -> Progress:
    """Add to the conversation."""
    task = who.memory.task(id)
    task.add_turn(**body.given())
    return _progress(task)


@route("GET", "/turns/{id:path}", "reader")
def get_turns(who: Who, id: str, all: bool = False) -> list[Turn]:
    """A task's latest turns, or all of them."""
    return who.memory.task(id).turns(all=all)


@route("POST", "/context", "reader")
def context(who: Who, body: AskContext) -> Context:
    """What an agent needs for a task or an episode, within a budget."""
    return who.context(**body.given())


def _progress(handle: TaskHandle) -> Progress:
    task = handle.snapshot()
    return Progress(state=task.state, confidence=task.confidence)
