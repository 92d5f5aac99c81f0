"""Commands about stored episodes."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from casegraph.api.cli.console import complain, emit, say, shortened, show_table
from casegraph.api.cli.diagnosis_views import cause_in_brief, show_live_diagnosis
from casegraph.api.cli.episode_views import report_late_steps, show_confirmation, show_episode
from casegraph.api.cli.near_misses import near_miss_hint
from casegraph.api.cli.options import AsJson, EpisodeId, Scene, open_memory
from casegraph.api.cli.views import first_few
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.diagnosis.results import Diagnosis
    from casegraph.graph_model.models import Episode

_CONDITIONS_LISTED = 8
"""About as many names as fit on a line."""
_PENDING_HEADERS = (
    "Episode",
    "Scene",
    "Time (UTC)",
    "Text",
    "Proposed cause",
    "Likely cause",
    "Next step",
)

commands = typer.Typer()


@commands.command()
def show(
    context: typer.Context,
    id: EpisodeId,
    graphml: Annotated[
        bool, typer.Option("--graphml", help="Print the trajectory as GraphML.")
    ] = False,
    html: Annotated[
        bool, typer.Option("--html", help="Print a self-contained page: graph and timeline.")
    ] = False,
    browser: Annotated[
        bool,
        typer.Option(
            "--browser", help="Print a link that opens it in Neo4j Browser. Restores it if cold."
        ),
    ] = False,
    browser_url: Annotated[
        str | None,
        typer.Option(help="Browser's address, if it is not the usual one. Implies --browser."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show one episode's trajectory and, while it is open, its diagnosis."""
    from casegraph.api.caller import diagnosis_or_reason

    browser = browser or browser_url is not None
    if [graphml, html, browser, as_json].count(True) > 1:
        raise InvalidInputError("Choose one of --graphml, --html, --browser and --json.")
    with open_memory(context) as memory:
        if browser:
            from casegraph.api.browser import browser_link

            say(browser_link(memory, id, browser_url))
            return
        episode = memory.get(id)
        is_diagnosed = episode.cause is None and not graphml
        diagnosis = diagnosis_or_reason(memory, id) if is_diagnosed else None
    if html:
        from casegraph.api.trajectory_page import to_html

        typer.echo(to_html(episode, diagnosis).encode(), nl=False)
    elif graphml:
        typer.echo(episode.to_graphml().encode())
    elif as_json:
        emit(_with_diagnosis(episode, diagnosis))
    else:
        show_episode(episode)
        if diagnosis:
            say()
            show_live_diagnosis(diagnosis, id)


@commands.command()
def pending(
    context: typer.Context,
    scene: Scene = None,
    limit: Annotated[int, typer.Option(help="How many to list.")] = 50,
    cursor: Annotated[str | None, typer.Option(help="Carry on from an earlier page.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the episodes that still need a confirmed cause, newest first, each diagnosed."""
    from casegraph.api.caller import diagnosis_or_reason
    from casegraph.index.kernel_loading import exiting_after

    with open_memory(context) as memory:
        page = memory.episodes(scene=scene, status="open", limit=limit, cursor=cursor)
        with exiting_after(searches=len(page.episodes)):
            diagnoses = [diagnosis_or_reason(memory, episode.id) for episode in page.episodes]
    if as_json:
        episodes = list(map(_with_diagnosis, page.episodes, diagnoses))
        emit({"episodes": episodes, "cursor": page.cursor})
    elif not page.episodes:
        say("No episode is waiting for a cause.")
    else:
        show_table(_PENDING_HEADERS, map(_pending_row, page.episodes, diagnoses), drop_empty=True)
        for reason in dict.fromkeys(each.reason for each in diagnoses if each.degraded):
            complain(f"No diagnosis: {reason}")
        if page.cursor:
            say(f"There are more: --cursor {page.cursor}")


@commands.command()
def resolve(
    context: typer.Context,
    id: EpisodeId,
    cause: Annotated[str, typer.Argument(help="A short name that recurs, such as 'sensor drift'.")],
    also: Annotated[
        list[str] | None, typer.Option(help="A cause that contributed. Repeat it for more.")
    ] = None,
    component: Annotated[str | None, typer.Option(help="Where the fault lay.")] = None,
    action: Annotated[str | None, typer.Option(help="What fixed it.")] = None,
    detail: Annotated[str | None, typer.Option(help="Free text about the cause.")] = None,
    by: Annotated[
        str | None, typer.Option(help="Who confirms it. The default is your login name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Confirm an episode's cause. Run it again to correct it, or to confirm later steps."""
    with open_memory(context) as memory:
        before = memory.get(id)
        memory.episode(id).resolve(
            cause, also=also, component=component, action=action, detail=detail, by=by
        )
        episode = memory.get(id)
        hint = near_miss_hint(episode, memory.causes.list(episode.scene))
    if as_json:
        emit(episode)
    else:
        show_confirmation(episode)
    if hint:
        complain(hint)
    report_late_steps(before, episode)


@commands.command()
def scenes(context: typer.Context, as_json: AsJson = False) -> None:
    """List the scenes, with their counts and conditions."""
    with open_memory(context) as memory:
        found = memory.scenes()
    if as_json:
        emit({"scenes": found})
    else:
        rows = []
        for scene in found:
            conditions = first_few(scene.conditions, _CONDITIONS_LISTED, ", ")
            if scene.read_conditions:
                conditions += f" ({len(scene.read_conditions):,} more are read in telemetry)"
            rows.append((scene.name, scene.episodes, scene.resolved, conditions))
        show_table(("Scene", "Episodes", "Resolved", "Conditions"), rows)


@commands.command()
def ignore(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(help="Conditions. With none, list those ignored.")
    ] = None,
    scene: Scene = None,
    undo: Annotated[bool, typer.Option("--undo", help="Use these conditions again.")] = False,
) -> None:
    """Keep conditions that give the cause away out of scores and learning. They stay stored."""
    with open_memory(context) as memory:
        ignored = memory.ignore_conditions(scene, names or (), undo=undo)
    say(f"Ignored: {', '.join(ignored) or 'nothing'}.")


def _with_diagnosis(episode: "Episode", diagnosis: "Diagnosis | None") -> dict[str, Any]:
    fields = episode.model_dump(mode="json")
    return {**fields, "diagnosis": diagnosis} if diagnosis else fields


def _pending_row(episode: "Episode", diagnosis: "Diagnosis") -> tuple[str, ...]:
    step = diagnosis.next_step
    return (
        episode.id,
        episode.scene,
        f"{episode.time:%Y-%m-%d %H:%M}",
        shortened(episode.text),
        episode.proposals[-1].cause if episode.proposals else "",
        cause_in_brief(diagnosis),
        shortened(step.headline) if step else "",
    )
