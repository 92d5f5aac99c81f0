"""Routes by which a curator corrects episodes and splits causes."""

from casegraph.api.http.bodies import Row, form
from casegraph.api.http.routing import Count, Routes, Who
from casegraph.facade.causes import Causes
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model.models import Episode

route = Routes("curating")

_Edit = form("Edit", EpisodeHandle.edit, omit=["by"])
_Reopen = form("Reopen", EpisodeHandle.reopen, omit=["by"])
_Merge = form("MergeEpisode", EpisodeHandle.merge, omit=["by"])
_Split = form(
    "SplitCauses",
    Causes.split,
    omit=["by"],
    scene=(str | None, None),
    wordings=(list[str], []),
    episodes=(list[str], []),
)


@route("POST", "/episodes/{id:path}/edit", "curator")
def edit(who: Who, id: str, body: _Edit) -> Episode:
    """Correct a step's text, conditions or verdict. Without `decision_id`, the opening's."""
    return who.memory.episode(id).edit(**body.given(), by=who.grant.name)


@route("POST", "/episodes/{id:path}/reopen", "curator")
def reopen(who: Who, id: str, body: _Reopen | None = None) -> Episode:
    """Withdraw the confirmed cause."""
    fields = body.given() if body else {}
    return who.memory.episode(id).reopen(**fields, by=who.grant.name)


@route("POST", "/episodes/{id:path}/merge", "curator")
def merge_episode(who: Who, id: str, body: _Merge) -> Episode:
    """Take in the steps of a duplicate."""
    return who.memory.episode(id).merge(**body.given(), by=who.grant.name)


@route("POST", "/causes/split", "curator")
def split_causes(who: Who, body: _Split) -> Count:
    """Undo the merge of wordings, or move episodes to another cause."""
    fields: Row = {"scene": None, **body.given()}
    return Count(count=who.memory.causes.split(**fields, by=who.grant.name))
