"""`neo4j up`, `down` and `kit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from casegraph.api.cli.console import complain, emit, say
from casegraph.api.cli.options import AsJson

commands = typer.Typer(
    help="Run a real Neo4j on this machine, and set up its Browser.", no_args_is_help=True
)


@commands.command()
def up(
    context: typer.Context,
    bolt_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port for casegraph.")
    ] = None,
    http_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port for Neo4j Browser.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="The Neo4j version. The default is 5.26.30.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start Neo4j on loopback, and print the settings that point casegraph at it.

    It needs Java and Maven.
    """
    from casegraph.local_neo4j import DEFAULT_VERSION, LocalNeo4j

    server = LocalNeo4j(_folder(context), version=version or DEFAULT_VERSION)
    complain("Starting Neo4j. The first start downloads it.")
    running = server.up(bolt_port, http_port)
    if as_json:
        emit(asdict(running))
        return
    complain(f"Neo4j is up, with Browser at {running.browser_url}. To use it:")
    say(f"export CASEGRAPH_GRAPH_URL={running.url}")
    say(f"export CASEGRAPH_GRAPH_USER={running.user}")
    say(f"export CASEGRAPH_GRAPH_PASSWORD={running.password}")


@commands.command()
def down(context: typer.Context) -> None:
    """Stop the Neo4j that `up` started. Its data stays."""
    from casegraph.local_neo4j import LocalNeo4j

    say("Neo4j has stopped." if LocalNeo4j(_folder(context)).down() else "Neo4j was not running.")


@commands.command()
def kit(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(help="Where to write it. An earlier kit's files are replaced.")
    ] = Path("neo4j-kit"),
) -> None:
    """Write a style and saved queries for Neo4j Browser, with your tenant filled in."""
    from casegraph.cypher.kit import write_kit
    from casegraph.settings import load_settings

    for path in write_kit(folder, load_settings(**context.obj).tenant):
        say(path)
    complain("In Browser, run `:style` followed by the text of style.grass, then paste a query.")


def _folder(context: typer.Context) -> Path:
    from casegraph.settings import load_settings

    return load_settings(**context.obj).home / "neo4j"
