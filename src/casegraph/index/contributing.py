"""Which episodes may have contributing causes, known without reading their records."""

from casegraph.index.hits import Place
from casegraph.index.scene import SceneView, parts_of
from casegraph.index.segment import CONTRIBUTING_KEY


def may_have_contributing_at(scene: SceneView, place: Place) -> bool:
    """For a confirmed episode."""
    part = parts_of(scene)[place.part]
    held = part.remembered("contributing", lambda: frozenset(part.linked_to(CONTRIBUTING_KEY)))
    return place.position in held
