"""`llm run`, `llm review`, `llm accept`, `llm reject` and `llm erase-task`."""

from typing import Annotated, Any

import typer

from casegraph.api.cli.console import emit, progress_bar, say
from casegraph.api.cli.options import AsJson, open_memory
from casegraph.core.wording import counted

commands = typer.Typer(help="The optional LLM, and what it suggests.", no_args_is_help=True)
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="As `llm review` shows them.")]


@commands.command()
def run(
    context: typer.Context,
    uses: Annotated[
        list[str] | None,
        typer.Argument(help="conversations, postmortems, lessons or consolidation. Default: all."),
    ] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Ask again about what was given up.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Have the model read what is new. It exits with 1 if the model failed on anything."""
    chosen: Any = uses or ()
    with open_memory(context) as memory, progress_bar() as progress:
        report = memory.llm.run(chosen, retry=retry, progress=progress)
    if as_json:
        emit(report)
    else:
        say(report)
    if report.failed:
        raise typer.Exit(1)


@commands.command()
def review(context: typer.Context, as_json: AsJson = False) -> None:
    """List what the model wrote and nobody has reviewed, with the words that each rests on."""
    with open_memory(context) as memory:
        suggestions = memory.llm.pending()
    if as_json:
        emit({"suggestions": suggestions})
        return
    for suggestion in suggestions:
        origin = suggestion.task or suggestion.episode
        say(f"{suggestion.id}  {suggestion.kind}{f' from {origin}' if origin else ''}", "bold")
        for line in suggestion.text.splitlines():
            say(f"  {line}")
        for quote in suggestion.quotes:
            say(f"  > {quote}", "dim")
    say(f"{counted(len(suggestions), 'suggestion')} to review.")


@commands.command()
def accept(context: typer.Context, ids: Ids) -> None:
    """Confirm suggestions."""
    with open_memory(context) as memory:
        for id in ids:
            say(f"Accepted the {memory.llm.accept(id).kind} {id}.")


@commands.command()
def reject(context: typer.Context, ids: Ids) -> None:
    """Turn suggestions down."""
    with open_memory(context) as memory:
        for id in ids:
            say(f"Rejected the {memory.llm.reject(id).kind} {id}.")


@commands.command("erase-task")
def erase_task(
    context: typer.Context, id: Annotated[str, typer.Argument(help="The task's id.")]
) -> None:
    """Erase all that the model drew from a task, reviewed or not."""
    with open_memory(context) as memory:
        say(f"Erased {counted(memory.llm.erase_task(id), 'item')}.")
