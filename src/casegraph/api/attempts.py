"""An attempt for callers outside Python, who need its id in case they have to retract it."""

from typing import Any

from casegraph.core.ids import new_id
from casegraph.core.validation import Model
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model.models import Reflection


class Attempted(Model):
    id: str
    """Of the decision that was recorded."""
    reflections: list[Reflection]


def record_attempt(
    episode: EpisodeHandle, action: str, *, id: str | None = None, **fields: Any
) -> Attempted:
    """`episode.attempt`, under a new id if none is given."""
    if id is None:
        id = new_id("d")
    return Attempted(id=id, reflections=episode.attempt(action, id=id, **fields))
