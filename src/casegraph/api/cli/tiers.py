"""Commands that move episodes between the tiers, and check what those hold."""

from typing import Annotated

import typer

from casegraph.api.cli.console import complain, emit, progress_bar, say, show_table
from casegraph.api.cli.options import AsJson, Scene, open_memory
from casegraph.core.wording import counted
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
    if as_json:
        emit(moved)
    else:
        say(f"Would move {counts}." if dry_run else f"Moved {counts}.")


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
    advice = "Pinned." if pin else "Use --pin to keep them hot."
    say(f"Restored {counted(count, 'episode')}. {advice}")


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
    rows = ((name, f"{each['hot']:,}", f"{each['cold']:,}") for name, each in found.scenes.items())
    show_table(("Scene", "Hot", "Cold"), rows)
    kept_hot = f"{found.open:,} open, {found.pinned:,} pinned"
    say(f"Hot: {found.hot:,} ({kept_hot}), {_megabytes(found.hot_bytes)}.")
    files = counted(found.cold_files, "file")
    say(f"Cold: {found.cold:,} in {files}, {_megabytes(found.cold_bytes)}.")
    say(f"Erased: {found.erased:,}.")


@commands.command()
def manifest(context: typer.Context) -> None:
    """Print each live cold file and its dead rows as a line of JSON, for DuckDB or Spark."""
    with open_memory(context) as memory:
        for file in memory.tiers.files():
            emit(file)


@commands.command()
def verify(context: typer.Context, as_json: AsJson = False) -> None:
    """Check that each episode exists once and whole, and each file matches its checksum.

    It exits with 1 if not.
    """
    with open_memory(context) as memory, progress_bar() as progress:
        found = memory.verify(progress)
    if as_json:
        emit(found)
    else:
        for note in found.notes:
            complain(f"Note: {note}")
        for problem in found.problems:
            complain(problem)
        if found.ok:
            episodes = f"{found.hot:,} hot and {found.cold:,} cold episodes"
            say(f"{episodes}, in {counted(found.files, 'file')}, are sound.")
        else:
            say(f"Found {counted(len(found.problems), 'problem')}.")
    if not found.ok:
        raise typer.Exit(1)


@commands.command()
def abandon(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="As `verify` names it.")],
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead.")] = False,
) -> None:
    """Give up a missing or corrupt cold file that has no backup.

    The rest can then be used and erased.
    """
    if not yes:
        raise InvalidInputError(
            "The file's episodes will be lost. Check CASEGRAPH_COLD_URL, then pass --yes."
        )
    with open_memory(context) as memory:
        lost = memory.tiers.abandon(file)
    say(f"Gave up {counted(lost, 'episode')}. An export of them can be imported again.")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
