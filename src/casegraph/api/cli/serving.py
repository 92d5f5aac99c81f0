"""`serve`, `console`, `mcp` and `tokens`."""

import os
import socket
import sys
import threading
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import complain, emit, say, show_table
from casegraph.api.cli.options import AsJson, Roles, open_memory
from casegraph.errors import InvalidInputError, MissingExtraError

if TYPE_CHECKING:
    from casegraph.api.tokens import Tokens
    from casegraph.memory import Memory

commands = typer.Typer()
tokens = typer.Typer(help="Bearer tokens for `serve`.", no_args_is_help=True)

_MOST_WORKERS = 64
"""By judgement: each holds the embedder and an index, so more is likely a slip."""
_FIRST_TOKEN_FILE = "first-token"
_LOOPBACK = "127.0.0.1"
_Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]


@commands.command()
def serve(
    context: typer.Context,
    port: _Port = 8377,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Put TLS in front of any other.")
    ] = _LOOPBACK,
    workers: Annotated[
        int,
        typer.Option(min=1, max=_MOST_WORKERS, help="Processes that answer. Give one a core."),
    ] = 1,
) -> None:
    """Serve the console at /, the API at /v1 and MCP at /mcp, for every tenant.

    The first start makes a curator's token.
    """
    require_console("serve")
    if workers > 1 and sys.platform == "win32":
        raise InvalidInputError("--workers needs Linux or macOS. Run several servers instead.")
    from casegraph.api.http.app import create_app
    from casegraph.api.http.listening import run
    from casegraph.api.http.supervisor import Supervisor
    from casegraph.memory import Memory

    with open_memory(context) as memory:
        # Also with workers, so that a bad setting is refused once, and before a token is made.
        app = create_app(memory)
        known = _tokens_of(memory)
        is_first_start = not known.all()
        listener = _listen(host, port)
        if is_first_start:
            _hand_over_first_token(known, memory.tenant, memory.settings.home)
        announce = partial(complain, f"Serving on {_url(host, listener)}")
        if workers == 1:
            run(app, listener, announce)
            return
    # A replacement has these settings too, even if their file has changed since.
    open_in_worker = partial(Memory, settings=memory.settings)
    Supervisor(open_in_worker, memory.settings, workers).run(listener, announce)


@commands.command()
def console(
    context: typer.Context,
    port: _Port = 0,
    browser: Annotated[bool, typer.Option(help="Open the link as well as print it.")] = True,
    role: Roles = None,
) -> None:
    """Open this memory in your browser, signed in as a curator, until Ctrl-C."""
    require_console()
    with open_memory(context) as memory:
        open_console(memory, port=port, browser=browser, fact_roles=role or ())


def require_console(command: str = "console") -> None:
    modules = ("fastapi", "uvicorn", "mcp", "prometheus_client", "python_multipart")
    _require("serve", *modules, command=command)


def open_console(
    memory: "Memory", *, port: int = 0, browser: bool = True, fact_roles: Sequence[str] = ()
) -> None:
    """Serves the console alone on loopback until Ctrl-C, and gives a link that signs in once."""
    require_console()
    from casegraph.api.console.app import Console
    from casegraph.api.console.entrance import Entrance
    from casegraph.api.http.listening import run

    entrance = Entrance.private(memory)
    listener = _listen(_LOOPBACK, port)
    link = _url(_LOOPBACK, listener) + entrance.invite(memory, fact_roles)

    def announce() -> None:
        complain("This link signs you in, and works once. Ctrl-C stops the console.")
        print(link, flush=True)
        if browser and _has_a_screen():
            import webbrowser

            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    run(Console(entrance), listener, announce)


def _has_a_screen() -> bool:
    """Without one, Python would start a text browser in this terminal, and spend the link."""
    signs = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform in ("darwin", "win32") or any(os.environ.get(name) for name in signs)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidInputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(host: str, listener: socket.socket) -> str:
    _address, port, *_ = listener.getsockname()
    if listener.family == socket.AF_INET6:
        return f"http://[{host}]:{port}"
    return f"http://{host}:{port}"


def _hand_over_first_token(known: "Tokens", tenant: str, home: Path) -> None:
    """Output that is no terminal is a log, which more people read than should be curators."""
    if sys.stdout.isatty():
        complain(f"A curator's token for tenant {tenant!r}. It is not shown again:")
        print(known.add(tenant, "curator", "first token"), flush=True)
        return
    path = home / _FIRST_TOKEN_FILE
    try:
        # The file is made first, so that no token is stored which nobody can get.
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.unlink(missing_ok=True)
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(known.add(tenant, "curator", "first token") + "\n", encoding="ascii")
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write the first token to {path}: {error.strerror}. "
            "Make one with `casegraph tokens add --role curator`, and start again."
        ) from None
    complain(
        f"A curator's token for tenant {tenant!r} is in {path}. Read it, then delete the file."
    )


@commands.command()
def mcp(context: typer.Context, role: Roles = None) -> None:
    """Serve the tenant over MCP on stdio, as an agent: it can propose a cause, but not confirm."""
    _require("mcp", "mcp", command="mcp")
    from casegraph.api.caller import Caller
    from casegraph.api.mcp import mcp_server
    from casegraph.api.tokens import Grant
    from casegraph.core.validation import checked
    from casegraph.core.values import system_clock

    with open_memory(context) as memory:
        fields = dict(
            id="stdio",
            tenant=memory.tenant,
            role="agent",
            name=memory.settings.actor or "mcp",
            fact_roles=role,
            made=system_clock(),
        )
        caller = Caller(memory, checked(Grant, fields))
        mcp_server(lambda _: caller).run()


@tokens.command()
def add(
    context: typer.Context,
    role: Annotated[str, typer.Option(help="reader, agent or curator.")],
    tenant: Annotated[str | None, typer.Option(help="The default is CASEGRAPH_TENANT.")] = None,
    name: Annotated[str | None, typer.Option(help="Recorded as who asked or confirmed.")] = None,
    fact_role: Annotated[
        list[str] | None, typer.Option(help="A further role, for facts that need it.")
    ] = None,
) -> None:
    """Make a token and print it. Only its hash is stored."""
    with open_memory(context) as memory:
        if tenant is None:
            tenant = memory.tenant
        print(_tokens_of(memory).add(tenant, role, name, tuple(fact_role or ())))


@tokens.command("list")
def list_tokens(context: typer.Context, as_json: AsJson = False) -> None:
    """List every tenant's tokens, by id."""
    with open_memory(context) as memory:
        grants = _tokens_of(memory).all()
    if as_json:
        emit({"tokens": grants})
        return
    rows = [
        (each.id, each.tenant, each.role, each.name, f"{each.made:%Y-%m-%d}", each.maker_id or "")
        for each in grants
    ]
    show_table(("Id", "Tenant", "Role", "Name", "Made", "Added by"), rows)


@tokens.command()
def revoke(
    context: typer.Context, id: Annotated[str, typer.Argument(help="As `tokens list` shows it.")]
) -> None:
    """Revoke a token, and those that it added. Every replica refuses them at once."""
    with open_memory(context) as memory:
        ended = _tokens_of(memory).revoke(id)
    say("Revoked.")
    for grant in ended:
        say(f"Also revoked {grant.id} ({grant.name}), which {grant.maker_id} added.")


def _tokens_of(memory: "Memory") -> "Tokens":
    from casegraph.api.tokens import Tokens

    return Tokens(memory.parts.store)


def _require(extra: str, *modules: str, command: str) -> None:
    if not all(find_spec(module) for module in modules):
        raise MissingExtraError.naming(extra, f"`casegraph {command}`")
