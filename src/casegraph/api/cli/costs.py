"""`costs`."""

from typing import Annotated

import typer

from casegraph.api.cli.console import emit, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory, parse_costs

commands = typer.Typer()


@commands.command()
def costs(
    context: typer.Context,
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=COST]...",
            help="A condition or an action, and its cost; `inf` means never. With none, list them.",
        ),
    ] = None,
    scene: Scene = None,
    remove: Annotated[
        list[str] | None, typer.Option(help="A name whose cost goes back to the default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List or set what checks and fixes cost in a scene. The defaults are 1 and 10."""
    from casegraph.api.forms import SceneCosts

    changes = {**dict.fromkeys(remove or ()), **parse_costs(settings)}
    with open_memory(context) as memory:
        stored = memory.costs.set(scene, changes) if changes else memory.costs.get(scene)
    if as_json:
        emit(SceneCosts(costs=stored))
    elif not stored:
        say("No cost is stored: each check and each fix has the default.")
    else:
        show_table(("Check or fix", "Cost"), ((name, f"{cost:g}") for name, cost in stored.items()))
