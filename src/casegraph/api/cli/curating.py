"""Commands by which a curator corrects an episode."""

from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import emit
from casegraph.api.cli.episode_views import show_episode
from casegraph.api.cli.options import AsJson, EpisodeId, Set, open_memory, parse_conditions

if TYPE_CHECKING:
    from casegraph.graph_model.models import Episode

By = Annotated[str | None, typer.Option(help="Who corrects it. The default is your login name.")]
Why = Annotated[str | None, typer.Option(help="Why, for the record.")]

commands = typer.Typer()


@commands.command()
def edit(
    context: typer.Context,
    id: EpisodeId,
    step: Annotated[
        str | None,
        typer.Argument(
            help="The step's id, which `casegraph show` gives. Omit it for the opening."
        ),
    ] = None,
    text: Annotated[str | None, typer.Option(help="The text that replaces the step's.")] = None,
    settings: Set = None,
    remove: Annotated[
        list[str] | None, typer.Option(help="A condition to take out. Repeat it for more.")
    ] = None,
    success: Annotated[
        bool | None, typer.Option("--worked/--failed", help="The outcome's right verdict.")
    ] = None,
    outcome: Annotated[
        str | None, typer.Option(help="The outcome's id or metric, if the step has several.")
    ] = None,
    reason: Why = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Correct a step's text, conditions or verdict. What it replaces is not kept."""
    conditions = parse_conditions(settings)
    with open_memory(context) as memory:
        episode = memory.episode(id).edit(
            step,
            text=text,
            conditions=conditions,
            remove=remove or (),
            success=success,
            outcome=outcome,
            reason=reason,
            by=by,
        )
    _answer(episode, as_json)


@commands.command()
def reopen(
    context: typer.Context,
    id: EpisodeId,
    reason: Why = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Withdraw an episode's confirmed cause. It teaches nothing until it is resolved again."""
    with open_memory(context) as memory:
        episode = memory.episode(id).reopen(reason=reason, by=by)
    _answer(episode, as_json)


@commands.command("merge-episodes")
def merge_episodes(
    context: typer.Context,
    duplicate: Annotated[str, typer.Argument(help="The id of the episode that gives way.")],
    into: Annotated[str, typer.Option(help="The id of the episode to keep.")],
    reason: Why = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Move a duplicate's steps into another episode of the same incident."""
    with open_memory(context) as memory:
        episode = memory.episode(into).merge(duplicate, reason=reason, by=by)
    _answer(episode, as_json)


def _answer(episode: "Episode", as_json: bool) -> None:
    if as_json:
        emit(episode)
    else:
        show_episode(episode)
