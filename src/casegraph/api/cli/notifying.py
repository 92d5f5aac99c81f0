"""`notify test` and `notify status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casegraph.api.cli.console import emit, say, show_table
from casegraph.api.cli.options import AsJson, open_memory
from casegraph.errors import NotFoundError, did_you_mean

if TYPE_CHECKING:
    from casegraph.notifications.status import RouteStatus
    from casegraph.notify_settings import Route
    from casegraph.settings import Settings

commands = typer.Typer(help="Notifications, which `serve` sends.", no_args_is_help=True)
RouteName = Annotated[str | None, typer.Argument(help="A route's name. Default: all the tenant's.")]


@commands.command()
def test(context: typer.Context, route: RouteName = None) -> None:
    """Send a test message to each route, at once. It exits with 1 if any fails."""
    from casegraph.notifications.messages import about_a_test
    from casegraph.notifications.target import Target

    with open_memory(context) as memory:
        targets = [Target(each, memory.settings) for each in _chosen(memory.settings, route)]
    errors = []
    for target in targets:
        error = target.send(about_a_test(target.route.name, target.console))
        say(f"{target.route.name} ({target.service}): {f'FAILED. {error}' if error else 'sent'}")
        errors.append(error)
    if any(errors):
        raise typer.Exit(1)


@commands.command()
def status(context: typer.Context, route: RouteName = None, as_json: AsJson = False) -> None:
    """Show each route, with the messages that are waiting or were given up."""
    from casegraph.notifications.status import status_of

    with open_memory(context) as memory:
        routes = _chosen(memory.settings, route)
        statuses = [status_of(each, memory.parts.outboxes) for each in routes]
    if as_json:
        emit({"routes": statuses})
        return
    show_table(("Route", "Scenes", "Last sent (UTC)", "Waiting", "Left out"), map(_row, statuses))
    rows = [
        (each.name, message.kind, message.episode, message.state, message.tries, message.error)
        for each in statuses
        for message in each.unsent
    ]
    if rows:
        say()
        show_table(("Route", "Message", "Episode", "State", "Tries", "Last error"), rows)
    for each in statuses:
        if not each.is_served:
            say(f"Nothing is queued for {each.name} until `casegraph serve` has run with it.")


def _row(status: "RouteStatus") -> tuple[object, ...]:
    last_sent = f"{status.last_sent:%Y-%m-%d %H:%M}" if status.last_sent else "never"
    scenes = ", ".join(status.scenes) or "all"
    return status.name, scenes, last_sent, len(status.waiting), status.left_out


def _chosen(settings: "Settings", name: str | None) -> "list[Route]":
    from casegraph.notifications.status import routes_of

    routes = {route.name: route for route in routes_of(settings)}
    if not routes:
        raise NotFoundError(
            f"No route names the tenant {settings.tenant!r}. "
            "Add a [[notify]] table to casegraph.toml, with a name, a url and the tenant."
        )
    if name is None:
        return list(routes.values())
    if name not in routes:
        raise NotFoundError(f"There is no route {name!r}.{did_you_mean(name, routes)}")
    return [routes[name]]
