"""`to-confirm` and `confirm`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import emit, say, shortened
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.core.wording import counted

if TYPE_CHECKING:
    from casegraph.facade.labelling import ToConfirm

_LOOK_ALIKES_SHOWN = 10
"""Only those that a person has read go into the command that confirms them."""

commands = typer.Typer()


@commands.command("to-confirm")
def to_confirm(
    context: typer.Context,
    scene: Scene = None,
    limit: Annotated[int, typer.Option(help="How many to ask for.")] = 10,
    skip: Annotated[
        list[str] | None, typer.Option(help="An episode whose cause nobody knows. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the open episodes whose causes would teach most, with their look-alikes."""
    from casegraph.index.kernel_loading import exiting_after

    with open_memory(context) as memory, exiting_after(searches=limit):
        asked = memory.to_confirm(scene, limit=limit, skip=skip or ())
    if as_json:
        emit({"episodes": asked})
        return
    for each in asked:
        _show(each)
    if not asked:
        say("No episode is waiting for a cause.")


@commands.command()
def confirm(
    context: typer.Context,
    cause: Annotated[str, typer.Argument(help="A short name that recurs.")],
    ids: Annotated[list[str], typer.Argument(help="The open episodes that had it.")],
) -> None:
    """Confirm one cause for several open episodes."""
    with open_memory(context) as memory:
        count = memory.confirm(ids, cause)
    say(f"Confirmed {counted(count, 'episode')}.")
    if count < len(set(ids)):
        say("The others already have a cause, which `casegraph resolve` corrects.")


def _show(asked: "ToConfirm") -> None:
    say(f"{asked.id}: {shortened(asked.text)}", "bold")
    if asked.steps:
        say(f"  {counted(asked.steps, 'step')} will be confirmed with it: see `casegraph show`.")
    shown = asked.look_alikes[:_LOOK_ALIKES_SHOWN]
    for each in shown:
        say(f"  like {each.id}: {shortened(each.text)}")
    if asked.suggested:
        told = (f"{each.cause} ({each.probability:.0%})" for each in asked.suggested)
        say(f"  Perhaps: {', '.join(told)}")
    if asked.proposed:
        say(f"  Proposed, and unconfirmed: {shortened(asked.proposed)}")
    ids = shlex.join([asked.id, *(each.id for each in shown)])
    say(f"  casegraph confirm -- CAUSE {ids}\n", "dim")
