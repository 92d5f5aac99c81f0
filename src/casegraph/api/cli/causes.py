"""`causes list`, `causes suggest`, `causes merge`, `causes split` and `causes withdraw`."""

from typing import Annotated

import typer

from casegraph.api.cli.console import emit, say, show_table
from casegraph.api.cli.curating import By, Why
from casegraph.api.cli.merging import Apply, Into, Wordings, merged_into, suggest_merges
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.api.cli.views import first_few
from casegraph.core.wording import counted

commands = typer.Typer(help="List, merge and split causes.", no_args_is_help=True)


@commands.command("list")
def list_causes(context: typer.Context, scene: Scene = None, as_json: AsJson = False) -> None:
    """List the confirmed causes, commonest first."""
    with open_memory(context) as memory:
        known = memory.causes.list(scene)
    if as_json:
        emit({"causes": known})
    elif not known:
        say("No cause has been confirmed.")
    else:
        rows = ((each.scene, each.name, each.episodes, first_few(each.aliases)) for each in known)
        show_table(("Scene", "Cause", "Episodes", "Aliases"), rows, drop_empty=True)


@commands.command()
def suggest(
    context: typer.Context,
    scene: Scene = None,
    apply: Apply = False,
    as_json: AsJson = False,
) -> None:
    """Find wordings that look like one cause, and print the commands that merge them."""
    with open_memory(context) as memory:
        suggest_merges(memory, "causes", scene, apply=apply, as_json=as_json)


@commands.command()
def merge(
    context: typer.Context,
    wordings: Wordings,
    into: Into = None,
    scene: Scene = None,
) -> None:
    """Merge wordings into one cause. They stay as aliases, so later cases that use them join it."""
    wordings, into = merged_into(wordings, into)
    with open_memory(context) as memory:
        changed = memory.causes.merge(scene, wordings, into)
    say(f"Merged into {into}: {counted(changed, 'episode')} changed.")


@commands.command()
def split(
    context: typer.Context,
    wordings: Annotated[
        list[str] | None, typer.Argument(help="Merged wordings that are to be causes again.")
    ] = None,
    episodes: Annotated[
        list[str] | None, typer.Option("--episode", help="An episode to move. Repeat it for more.")
    ] = None,
    into: Annotated[str | None, typer.Option(help="The cause that the episodes move to.")] = None,
    scene: Scene = None,
    reason: Why = None,
    by: By = None,
) -> None:
    """Undo the merge of wordings, or move chosen episodes to another cause."""
    with open_memory(context) as memory:
        changed = memory.causes.split(
            scene, wordings or (), episodes=episodes or (), into=into, reason=reason, by=by
        )
    say(f"Split: {counted(changed, 'episode')} changed.")


@commands.command()
def withdraw(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(help="The causes. The default is all that mean not known, such as TBD."),
    ] = None,
    scene: Scene = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the episodes.")] = False,
    reason: Why = None,
    by: By = None,
) -> None:
    """Reopen every episode that has one of these causes, so that they are no longer learned."""
    from casegraph.case_files.unknown_causes import means_not_known
    from casegraph.core.names import name_key

    named = {name_key(name) for name in names or ()}

    def is_meant(cause: str) -> bool:
        return name_key(cause) in named if named else means_not_known(cause)

    with open_memory(context) as memory:
        causes = [each for each in memory.causes.list(scene) if is_meant(each.name)]
        for cause in causes:
            (held,) = memory.parts.index.view(cause.scene).scenes
            ids = [each.id for each in held.listing(causes=[cause.name])]
            if not dry_run:
                for id in ids:
                    memory.episode(id).reopen(reason=reason, by=by)
            verb = "Would reopen" if dry_run else "Reopened"
            say(f"{verb} {counted(len(ids), 'episode')} of {cause.name!r} in {cause.scene}.")
    if not causes:
        say("No episode has such a cause. `casegraph causes list` shows those that there are.")
