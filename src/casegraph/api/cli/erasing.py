"""`erase`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import complain, emit, say
from casegraph.api.cli.options import AsJson, open_memory
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.upkeep.receipts import Receipt

commands = typer.Typer()


@commands.command()
def erase(
    context: typer.Context,
    episode: Annotated[str | None, typer.Option(help="Erase this episode.")] = None,
    owner: Annotated[str | None, typer.Option(help="Erase all that this owner has.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Erase the whole tenant.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish erasures that were interrupted.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase from every store, tier, cache and model, and print a receipt. It cannot be undone."""
    if [episode is not None, owner is not None, everything, resume].count(True) != 1:
        raise InvalidInputError("Give one of --episode, --owner, --all and --resume.")
    if any(name is not None and not name.strip() for name in (episode, owner)):
        raise InvalidInputError(
            "A blank --episode or --owner names nothing, so nothing was erased."
        )
    with open_memory(context) as memory:
        if resume:
            receipts = memory.resume_erasures()
        else:
            if not yes:
                _ask_first(episode, owner, memory.tenant)
            receipts = [memory.erase(episode=episode, owner=owner, all=everything)]
    for receipt in receipts:
        if as_json:
            emit(receipt)
        else:
            _show_receipt(receipt)
        if not resume and receipt.episodes == 0 and receipt.facts == 0:
            complain(f"No episode or fact matched in tenant {memory.tenant!r}.")
        if receipt.unknown_files:
            files = counted(receipt.unknown_files, "cold file")
            complain(f"{files} unknown to the manifest stayed: see `verify`.")


def _ask_first(episode: str | None, owner: str | None, tenant: str) -> None:
    """Ends the command unless a person agrees."""
    if not sys.stdin.isatty():
        raise InvalidInputError("Erasing cannot be undone. Pass --yes to go ahead.")
    if episode:
        subject = f"episode {episode!r}"
    elif owner:
        subject = f"all of owner {owner!r}"
    else:
        subject = "everything"
    typer.confirm(f"Erase {subject} in tenant {tenant!r}, for good?", abort=True, err=True)


def _show_receipt(receipt: "Receipt") -> None:
    erased = f"{counted(receipt.episodes, 'episode')} and {counted(receipt.facts, 'fact')}"
    say(f"Erased {erased}, receipt {receipt.id}. No residue in: {', '.join(receipt.checked)}.")
