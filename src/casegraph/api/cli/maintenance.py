"""`doctor`, `reembed` and `explain`."""

from typing import Annotated

import typer

from casegraph.api.cli.console import emit, progress_bar, say, show_table
from casegraph.api.cli.options import AsJson, Roles, open_memory
from casegraph.core.wording import counted
from casegraph.errors import CasegraphError

commands = typer.Typer()


@commands.command()
def doctor(
    context: typer.Context,
    accept_changes: Annotated[
        bool,
        typer.Option(
            "--accept-changes", help="Carry on after episodes were removed outside casegraph."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Try each part of the memory, and say what is wrong. It exits with 1 if anything is."""
    from casegraph.facade.health import HealthCheck

    try:
        memory = open_memory(context)
    except CasegraphError as error:
        checks = [HealthCheck(part="settings", ok=False, detail=str(error))]
    else:
        with memory:
            if accept_changes:
                memory.accept_changes()
            checks = memory.check()
    if as_json:
        emit({"checks": checks})
    else:
        rows = ((each.part, "ok" if each.ok else "FAILED", each.detail) for each in checks)
        show_table(("Part", "State", ""), rows)
    if not all(check.ok for check in checks):
        raise typer.Exit(1)


@commands.command()
def reembed(
    context: typer.Context,
    embedder: Annotated[
        str | None, typer.Option(help="The new embedder, instead of CASEGRAPH_EMBEDDER.")
    ] = None,
) -> None:
    """Switch the memory to another embedder. If it is interrupted, run it again."""
    from casegraph.embedding.embedders import BUILT_IN

    with open_memory(context, embedder=embedder) as memory, progress_bar() as progress:
        count = memory.reembed(lambda done: progress("Embedding", done, None))
    say(f"Re-embedded {counted(count, 'episode')} with {memory.settings.embedder}.")
    if embedder and memory.parts.space.embedder.name not in BUILT_IN:
        say(f"Every process that opens this memory now needs CASEGRAPH_EMBEDDER={embedder}.")


@commands.command()
def explain(
    context: typer.Context,
    query_id: Annotated[str, typer.Argument(help="As given with an answer.")],
    role: Roles = None,
    as_json: AsJson = False,
) -> None:
    """Say which memories an answer used, who asked, and how long it took."""
    with open_memory(context) as memory:
        found = memory.explain(query_id, roles=role or ())
    if as_json:
        emit(found)
        return
    for each in found.asked:
        time = f"{each.time:%Y-%m-%d %H:%M:%S} UTC"
        say(f"{found.operation} by {each.by} at {time}, in {each.milliseconds:.1f} ms")
    rows = ((used.kind, used.id, f"{used.score:.3f}", used.about) for used in found.used)
    show_table(("Memory", "Id", "Score", "About"), rows)
