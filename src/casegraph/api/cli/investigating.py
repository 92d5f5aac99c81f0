"""Commands that record an investigation. Each answers with the diagnosis that follows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from casegraph.api.cli.console import complain, emit, say
from casegraph.api.cli.curating import By
from casegraph.api.cli.diagnosis_views import show_diagnosis
from casegraph.api.cli.options import (
    AsJson,
    EpisodeId,
    Scene,
    Set,
    open_memory,
    parse_conditions,
    parse_value,
)
from casegraph.api.cli.telemetry_options import (
    AlertTime,
    Logs,
    Series,
    StepTime,
    Topology,
    Traces,
    telemetry_in,
)
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.facade.handles import EpisodeHandle
    from casegraph.graph_model.models import Reflection
    from casegraph.memory import Memory

commands = typer.Typer()
Agent = Annotated[str | None, typer.Option(help="Who did it.")]
StepId = Annotated[
    str | None, typer.Option("--id", help="Your own id for the step, so that a retry is harmless.")
]
Reason = Annotated[str | None, typer.Option(help="Why.")]


@commands.command()
def start(
    context: typer.Context,
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help="What is wrong.")] = "",
    scene: Scene = None,
    settings: Set = None,
    series: Series = None,
    logs: Logs = None,
    traces: Traces = None,
    topology: Topology = None,
    time: AlertTime = None,
    id: Annotated[str | None, typer.Option(help="Your own id for the episode.")] = None,
    agent: Agent = None,
    as_json: AsJson = False,
) -> None:
    """Open an investigation, and say what to do first."""
    from casegraph.api.tools.recording import open_with_checks
    from casegraph.api.tools.session import Session

    conditions = parse_conditions(settings)
    with open_memory(context) as memory:
        scene = scene or _implied_scene(memory)
        opening = {"text": text, "scene": scene, "conditions": conditions, "agent": agent}
        opening.update(telemetry_in(series, logs, traces, topology), time=time)
        episode = open_with_checks(Session(memory, reads_files=True), opening, id)
        _answer(episode, None, as_json)


@commands.command()
def attach(
    context: typer.Context,
    id: EpisodeId,
    series: Series = None,
    logs: Logs = None,
    traces: Traces = None,
    topology: Topology = None,
    time: StepTime = None,
    agent: Agent = None,
    step_id: StepId = None,
    as_json: AsJson = False,
) -> None:
    """Add telemetry to an episode. It is read together with what the episode has."""
    telemetry = telemetry_in(series, logs, traces, topology)
    if not any(telemetry.values()):
        raise InvalidInputError("Name a file, with --series, --logs, --traces or --topology.")
    with open_memory(context) as memory:
        episode = memory.episode(id)
        step = episode.attach(**telemetry, time=time, agent=agent, id=step_id)
        _answer(episode, step.id, as_json)


@commands.command()
def check(
    context: typer.Context,
    id: EpisodeId,
    condition: Annotated[str, typer.Argument(help="What you looked at.")],
    values: Annotated[
        list[str],
        typer.Argument(
            metavar="VALUE...",
            help="What you found, or 'nothing found'. Several are tags. Put `--` before -5.",
        ),
    ],
    how: Annotated[
        str | None, typer.Option(help="The query or command, for whoever checks it next.")
    ] = None,
    agent: Agent = None,
    step_id: StepId = None,
    as_json: AsJson = False,
) -> None:
    """Record what a look at one condition found."""
    from casegraph.api.tools.session import Session
    from casegraph.api.tools.values import read_conditions

    found = [parse_value(value) for value in values]
    given = {condition: found[0] if len(found) == 1 else found}
    with open_memory(context) as memory:
        episode = memory.episode(id)
        read = read_conditions(given, lambda: Session(memory).kinds(episode.get().scene))
        step = episode.check(condition, read.get(condition), how=how, agent=agent, id=step_id)
        _answer(episode, step.id, as_json)


@commands.command()
def attempt(
    context: typer.Context,
    id: EpisodeId,
    action: Annotated[str, typer.Argument(help="The fix that you tried.")],
    worked: Annotated[bool, typer.Option("--worked", help="It cured the incident.")] = False,
    failed: Annotated[bool, typer.Option("--failed", help="It did not.")] = False,
    agent: Agent = None,
    step_id: StepId = None,
    as_json: AsJson = False,
) -> None:
    """Record a fix that was tried, and whether it worked."""
    from casegraph.api.attempts import record_attempt

    if worked == failed:
        raise InvalidInputError("Say how it went, with either --worked or --failed.")
    with open_memory(context) as memory:
        episode = memory.episode(id)
        step = record_attempt(episode, action, worked=worked, agent=agent, id=step_id)
        _answer(episode, step.id, as_json, step.reflections)


@commands.command()
def note(
    context: typer.Context,
    id: EpisodeId,
    finding: Annotated[str, typer.Argument(help="Such as 'the strainer is clogged'.")],
    agent: Agent = None,
    step_id: StepId = None,
    as_json: AsJson = False,
) -> None:
    """Record something that you found, in words."""
    with open_memory(context) as memory:
        episode = memory.episode(id)
        step = episode.decide(finding, decision_type="finding", agent=agent, id=step_id)
        _answer(episode, step.id, as_json)


@commands.command()
def rule_out(
    context: typer.Context,
    id: EpisodeId,
    cause: Annotated[str, typer.Argument(help="The cause that it is not.")],
    reason: Reason = None,
    agent: Agent = None,
    step_id: StepId = None,
    as_json: AsJson = False,
) -> None:
    """Take a cause out of an episode's diagnoses."""
    with open_memory(context) as memory:
        episode = memory.episode(id)
        step = episode.rule_out(cause, reason=reason, agent=agent, id=step_id)
        _answer(episode, step.id, as_json)


@commands.command()
def retract(
    context: typer.Context,
    id: EpisodeId,
    mistaken: Annotated[
        str, typer.Argument(metavar="STEP", help="The step's id, which `casegraph show` gives.")
    ],
    reason: Reason = None,
    agent: Agent = None,
    step_id: StepId = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Take back a mistaken step. With --agent and no --by, what is confirmed stays as it is."""
    with open_memory(context) as memory:
        episode = memory.episode(id)
        step = episode.retract(mistaken, reason=reason, agent=agent, id=step_id, by=by)
        _answer(episode, step.id, as_json)


def _implied_scene(memory: "Memory") -> str:
    """The memory's only scene. An episode in a new one would have no history to go on."""
    from casegraph.facade.causes import one_scene
    from casegraph.graph_model.inputs import DEFAULT_SCENE

    if not memory.scenes() or memory.scenes(DEFAULT_SCENE):
        return DEFAULT_SCENE
    scene, _ = one_scene(memory.parts.index, None)
    return scene.name


def _answer(
    episode: "EpisodeHandle",
    step_id: str | None,
    as_json: bool,
    reflections: "Sequence[Reflection]" = (),
) -> None:
    """The write is done, so an outage now must not make the command look as if it had failed."""
    diagnosis = episode.diagnose()
    if as_json:
        recorded: dict[str, Any] = {"episode_id": episode.id, "step_id": step_id}
        emit({**recorded, "reflections": reflections, "diagnosis": diagnosis})
        return
    say(f"Recorded step {step_id}." if step_id else f"Started episode {episode.id}.", "dim")
    for reflection in reflections:
        say(f"Reflection, {reflection.tag_type}: {reflection.suggestion}")
    if diagnosis.degraded:
        complain(f"There is no diagnosis for now: {diagnosis.reason}")
    else:
        show_diagnosis(diagnosis, episode_id=episode.id)
