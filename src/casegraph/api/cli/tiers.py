"""Commands for the tiers, verification and erasure."""

import sys
from typing import Annotated

import typer

from casegraph.api.cli.console import complain, counted, emit, progress_bar, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.errors import InvalidInputError

commands = typer.Typer()
Ids = Annotated[list[str] | None, typer.Argument(metavar="ID", help="Episodes.")]
Since = Annotated[str | None, typer.Option(help="Episodes from this ISO time on.")]


@commands.command()
def rebalance(
    context: typer.Context,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would move, and move nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Move old episodes to the cold tier, and bring back those that are often used."""
    with open_memory(context) as memory, progress_bar() as progress:
        moved = memory.tiers.rebalance(dry_run=dry_run, progress=progress)
    counts = f"{moved.archived:,} to the cold tier and {moved.restored:,} back"
    emit(moved) if as_json else say(f"Would move {counts}." if dry_run else f"Moved {counts}.")


@commands.command()
def restore(
    context: typer.Context,
    ids: Ids = None,
    scene: Scene = None,
    since: Since = None,
    pin: Annotated[bool, typer.Option("--pin", help="Keep them hot until `unpin`.")] = False,
) -> None:
    """Bring cold episodes back to the hot store, to browse them in Neo4j."""
    with open_memory(context) as memory:
        count = memory.tiers.restore(ids or (), scene=scene, since=since, pin=pin)
    say(
        f"Restored {counted(count, 'episode')}. {'Pinned.' if pin else 'Use --pin to keep them hot.'}"
    )


@commands.command()
def unpin(
    context: typer.Context, ids: Ids = None, scene: Scene = None, since: Since = None
) -> None:
    """Let pinned episodes go cold again."""
    with open_memory(context) as memory:
        memory.tiers.unpin(ids or (), scene=scene, since=since)
    say("Unpinned.")


@commands.command()
def stats(context: typer.Context, as_json: AsJson = False) -> None:
    """Say how much each tier holds."""
    with open_memory(context) as memory:
        found = memory.tiers.stats()
    if as_json:
        emit(found)
        return
    show_table(
        ("Scene", "Hot", "Cold"),
        ((name, f"{each['hot']:,}", f"{each['cold']:,}") for name, each in found.scenes.items()),
    )
    say(
        f"Hot: {found.hot:,} ({found.open:,} open, {found.pinned:,} pinned), {found.hot_bytes / 1e6:,.1f} MB."
    )
    say(
        f"Cold: {found.cold:,} in {counted(found.cold_files, 'file')}, {found.cold_bytes / 1e6:,.1f} MB."
    )
    say(f"Erased: {found.erased:,}.")


@commands.command()
def manifest(context: typer.Context) -> None:
    """Print each live cold file and its dead rows as a line of JSON, for DuckDB or Spark."""
    with open_memory(context) as memory:
        for file in memory.tiers.files():
            emit(file)


@commands.command()
def verify(context: typer.Context, as_json: AsJson = False) -> None:
    """Check that each episode exists once and whole, and each file matches its checksum. It exits with 1 if not."""
    with open_memory(context) as memory, progress_bar() as progress:
        found = memory.verify(progress)
    if as_json:
        emit(found)
    else:
        for line in (*(f"Note: {note}" for note in found.notes), *found.problems):
            complain(line)
        sound = f"{found.hot:,} hot and {found.cold:,} cold episodes, in {counted(found.files, 'file')}, are sound."
        say(sound if found.ok else f"Found {counted(len(found.problems), 'problem')}.")
    if not found.ok:
        raise typer.Exit(1)


@commands.command()
def abandon(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="As `verify` names it.")],
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead.")] = False,
) -> None:
    """Give up a missing or corrupt cold file that has no backup, so that the rest can be used and erased."""
    if not yes:
        raise InvalidInputError(
            "The file's episodes will be lost. Check CASEGRAPH_COLD_URL, then pass --yes."
        )
    with open_memory(context) as memory:
        say(
            f"Gave up {counted(memory.tiers.abandon(file), 'episode')}. An export of them can be imported again."
        )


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
        if not (yes or resume):
            if not sys.stdin.isatty():
                raise InvalidInputError("Erasing cannot be undone. Pass --yes to go ahead.")
            what = (
                "everything"
                if everything
                else f"episode {episode!r}"
                if episode
                else f"all of owner {owner!r}"
            )
            typer.confirm(
                f"Erase {what} in tenant {memory.tenant!r}, for good?", abort=True, err=True
            )
        receipts = (
            memory.resume_erasures()
            if resume
            else [memory.erase(episode=episode, owner=owner, all=everything)]
        )
    for receipt in receipts:
        if as_json:
            emit(receipt)
        else:
            say(
                f"Erased {counted(receipt.episodes, 'episode')} and {counted(receipt.facts, 'fact')},"
                f" receipt {receipt.id}. No residue in: {', '.join(receipt.checked)}."
            )
        if not resume and not receipt.episodes + receipt.facts:
            complain(f"No episode or fact matched in tenant {memory.tenant!r}.")
        if receipt.unknown_files:
            complain(
                f"{counted(receipt.unknown_files, 'cold file')} unknown to the manifest stayed: see `verify`."
            )
