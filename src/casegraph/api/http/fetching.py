"""The route that asks Prometheus."""

from pydantic import Field

from casegraph.api.http.bodies import Form
from casegraph.api.http.routing import Routes, Who
from casegraph.facade.prometheus import Checked, Fetched

route = Routes("episodes")


class Fetch(Form):
    check: str | None = Field(None, description="A condition to check, such as `next_step.name`.")


@route("POST", "/episodes/{id:path}/fetch", "agent")
def fetch(who: Who, id: str, body: Fetch | None = None) -> Fetched | Checked:
    """Attach the series around the episode from Prometheus, or answer one check from there."""
    if body is None or body.check is None:
        return who.memory.prometheus.fetch(id)
    return who.memory.prometheus.check(id, body.check)
