"""Routes for deleting, renaming, and moving an owner's data between memories."""

from fastapi.responses import StreamingResponse

from casegraph.api.http.bodies import Row, form
from casegraph.api.http.routing import Routes, Who, admitting, on_tenant_thread
from casegraph.api.http.upkeep import streamed
from casegraph.facade.moving import MergeReport
from casegraph.memory import Memory
from casegraph.upkeep.changes import Change

route = Routes("moving")

_Delete = form("Delete", Memory.delete, omit=["as_roles"])
_RenameScene = form("RenameScene", Memory.rename_scene)
_RenameCondition = form("RenameCondition", Memory.rename_condition, scene=(str | None, None))


@route("POST", "/delete", "curator")
def delete(who: Who, body: _Delete) -> Change:
    """Delete an episode, a scene or a fact. It may be imported again."""
    return who.memory.delete(**body.given(), as_roles=who.grant.roles)


@route("POST", "/scenes/rename", "curator")
def rename_scene(who: Who, body: _RenameScene) -> Change:
    """Rename a scene, or merge it into another."""
    return who.memory.rename_scene(body.old, body.new)


@route("POST", "/conditions/rename", "curator")
def rename_condition(who: Who, body: _RenameCondition) -> Change:
    """Rename a scene's condition, or merge it into another."""
    return who.memory.rename_condition(body.scene, body.old, body.new)


@route.router.get(
    "/owners/export",
    operation_id="export_owner",
    dependencies=[admitting("curator", ["owner"])],
    openapi_extra={"x-role": "curator"},
)
async def export_owner(who: Who, owner: str) -> StreamingResponse:
    """One owner's episodes, facts and preferences, as JSON Lines. Role: curator."""
    roles = who.grant.roles
    rows = await on_tenant_thread(who, lambda: who.memory.export(owner=owner, as_roles=roles))
    return await streamed(who, rows)


@route("POST", "/owners/merge", "curator")
def merge_export(who: Who, body: list[Row]) -> MergeReport:
    """Merge in the lines of an owner's export, sent as a list. The newer version wins."""
    return who.memory.merge_export(body, as_roles=who.grant.roles)


@route("GET", "/changes", "curator")
def list_changes(who: Who) -> list[Change]:
    """Who deleted, renamed, exported or merged what, and when."""
    return who.memory.changes()
