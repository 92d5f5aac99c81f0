"""`memory.ignore_conditions`: keeps conditions out of a scene's scores and learning."""

from collections.abc import Iterable

from casegraph.core.names import spelling_among
from casegraph.core.validation import Model, checked
from casegraph.core.values import Name, several
from casegraph.errors import NotFoundError, did_you_mean
from casegraph.facade.causes import one_scene
from casegraph.graph_model.curation import Curation
from casegraph.recording.curating import curate
from casegraph.recording.writer import Writer


class _ConditionNames(Model):
    names: tuple[Name, ...]


def ignore_conditions(
    writer: Writer, scene: str | None, names: Iterable[str], undo: bool
) -> tuple[str, ...]:
    """Returns all that the scene now ignores."""
    listed = list(several(names))
    given = checked(_ConditionNames, {"names": listed}).names
    held, curation = one_scene(writer.index, scene)
    known = held.names | set(curation.ignored.get(held.name, ()))
    meant = {spelling_among(name, known) for name in given}
    if not meant <= known:
        name = min(meant - known)
        raise NotFoundError(
            f"Scene {held.name!r} has no condition {name!r}.{did_you_mean(name, known)}"
        )

    def change(old: Curation) -> Curation:
        if not meant:
            return old
        ignored = set(old.ignored.get(held.name, ()))
        return old.ignoring(held.name, ignored - meant if undo else ignored | meant)

    return curate(writer, change).ignored.get(held.name, ())
