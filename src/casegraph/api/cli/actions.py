"""`actions list`, `actions suggest`, `actions merge` and `actions split`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import emit, say, show_table
from casegraph.api.cli.merging import Apply, Into, Wordings, merged_into, suggest_merges
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.api.cli.views import first_few

if TYPE_CHECKING:
    from casegraph.facade.actions import KnownAction

commands = typer.Typer(
    help="See how each fix has fared, and say which wordings are one action.", no_args_is_help=True
)


@commands.command("list")
def list_actions(context: typer.Context, scene: Scene = None, as_json: AsJson = False) -> None:
    """List the fixes in confirmed episodes, most tried first."""
    with open_memory(context) as memory:
        _show(memory.actions.list(scene), as_json)


@commands.command()
def suggest(
    context: typer.Context, scene: Scene = None, apply: Apply = False, as_json: AsJson = False
) -> None:
    """Find wordings that look like one action, and print the commands that merge them."""
    with open_memory(context) as memory:
        suggest_merges(memory, "actions", scene, apply=apply, as_json=as_json)


@commands.command()
def merge(
    context: typer.Context,
    wordings: Wordings,
    into: Into = None,
    scene: Scene = None,
    as_json: AsJson = False,
) -> None:
    """Count wordings as one action from now on. No episode changes."""
    wordings, into = merged_into(wordings, into)
    with open_memory(context) as memory:
        _show([memory.actions.merge(scene, wordings, into)], as_json)


@commands.command()
def split(
    context: typer.Context,
    wordings: Annotated[list[str], typer.Argument(help="The wordings to keep apart.")],
    scene: Scene = None,
    as_json: AsJson = False,
) -> None:
    """Make each wording an action of its own. This also undoes a merge."""
    with open_memory(context) as memory:
        _show(memory.actions.split(scene, wordings), as_json)


def _show(actions: "Sequence[KnownAction]", as_json: bool) -> None:
    if as_json:
        emit({"actions": actions})
    elif not actions:
        say("No confirmed episode records a fix.")
    else:
        headers = ("Scene", "Action", "Worked", "Failed", "Has cured", "Other wordings")
        show_table(headers, map(_row, actions), drop_empty=True)


def _row(action: "KnownAction") -> tuple[str, ...]:
    others = [wording for wording in action.wordings if wording != action.name]
    return (
        action.scene,
        action.name,
        str(action.worked),
        str(action.failed),
        first_few(action.causes),
        first_few(others),
    )
