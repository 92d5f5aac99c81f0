"""`causes list`, `causes suggest` and `causes merge`."""

import shlex
from typing import Annotated

import typer

from casegraph.api.cli.console import counted, emit, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.api.cli.views import first_few
from casegraph.errors import InvalidInputError

commands = typer.Typer(help="Find and merge wordings of one cause.", no_args_is_help=True)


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
    apply: Annotated[bool, typer.Option("--apply", help="Carry out every suggestion.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find wordings that look like one cause, and print the commands that merge them."""
    with open_memory(context) as memory:
        scenes = [scene] if scene else [each.name for each in memory.scenes()]
        found = [(name, merge) for name in scenes for merge in memory.causes.suggest(name)]
        if apply:
            for name, merge in found:
                memory.causes.merge(name, merge.wordings, merge.into)
    if as_json:
        emit({"suggestions": [{"scene": name, **dict(merge)} for name, merge in found]})
        return
    for name, merge in found:
        say(f"# {counted(merge.episodes, 'episode')}, similarity {merge.similarity:.2f}", "dim")
        arguments = ["--scene", name, "--into", merge.into, "--", *merge.wordings]
        say(f"casegraph causes merge {shlex.join(arguments)}")
    say(f"# {counted(len(found), 'merge')} {'made' if apply else 'suggested'}.")


@commands.command()
def merge(
    context: typer.Context,
    wordings: Annotated[list[str], typer.Argument(help="The wordings to merge.")],
    into: Annotated[
        str | None, typer.Option(help="The name to keep. The default is the last wording.")
    ] = None,
    scene: Scene = None,
) -> None:
    """Merge wordings into one cause. They stay as aliases, so later cases that use them join it."""
    if into is None and len(wordings) < 2:
        raise InvalidInputError("Give at least two wordings, or the name to keep with --into.")
    if into is None:
        *wordings, into = wordings
    with open_memory(context) as memory:
        changed = memory.causes.merge(scene, wordings, into)
    say(f"Merged into {into}: {counted(changed, 'episode')} changed.")
