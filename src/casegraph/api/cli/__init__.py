"""The command line.

Modules here import the core inside their commands, so that `--help` starts at once.
"""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from casegraph.api.cli import (
    actions,
    asking,
    causes,
    costs,
    curating,
    demo,
    episodes,
    erasing,
    evaluate,
    facts,
    fetching,
    importing,
    investigating,
    jobs,
    labelling,
    llm,
    maintenance,
    moving,
    neo4j,
    notifying,
    rules,
    serving,
    tiers,
)
from casegraph.api.cli.console import complain
from casegraph.core.collector import collect_seldom
from casegraph.errors import CasegraphError

_OBJECTS_OF_START_UP = 250_000
"""A `recall` command keeps between 150,000 and 200,000, most of them from its imports."""

app = typer.Typer(
    help="The memory of a root-cause diagnosis agent. Try `casegraph demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for module in (
    demo,
    importing,
    asking,
    investigating,
    fetching,
    episodes,
    labelling,
    curating,
    costs,
    evaluate,
    tiers,
    erasing,
    moving,
    serving,
    maintenance,
):
    app.add_typer(module.commands)
app.add_typer(causes.commands, name="causes")
app.add_typer(actions.commands, name="actions")
app.add_typer(moving.rename, name="rename")
app.add_typer(facts.commands, name="facts")
app.add_typer(rules.commands, name="rules")
app.add_typer(jobs.commands, name="jobs")
app.add_typer(notifying.commands, name="notify")
app.add_typer(llm.commands, name="llm")
app.add_typer(serving.tokens, name="tokens")
app.add_typer(neo4j.commands, name="neo4j")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"casegraph {version('casegraph')}")
        raise typer.Exit


@app.callback()
def _global_options(
    context: typer.Context,
    home: Annotated[
        Path | None, typer.Option(help="The memory's folder, instead of CASEGRAPH_HOME.")
    ] = None,
    tenant: Annotated[
        str | None, typer.Option(help="The tenant, instead of CASEGRAPH_TENANT.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", is_eager=True, callback=_print_version
        ),
    ] = False,
) -> None:
    context.obj = {"home": home, "tenant": tenant}


def _collect_only_after_start_up() -> None:
    """What start-up makes lasts, so a short command has no use for a collection."""
    gc.set_threshold(_OBJECTS_OF_START_UP)
    gc.callbacks.append(lambda _phase, _details: collect_seldom())


def main() -> None:
    _collect_only_after_start_up()
    # Each command closes what it opened, so the last collection would only delay the exit.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows lacks most characters. Such a one is shown by its escape, as on stderr.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="casegraph")
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (CasegraphError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
