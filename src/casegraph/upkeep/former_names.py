"""Former names, and the names in the list of changes, in an erasure."""

from casegraph.core.erasure import Erasure
from casegraph.graph_model.renames import Renames, read_renames
from casegraph.recording.writer import Writer
from casegraph.upkeep.changes import Change, ChangeLog
from casegraph.upkeep.renamer import change_renames


class FormerNameHolder:
    """A former name stays only while an episode has the name that replaced it."""

    part = "former names"

    def __init__(self, writer: Writer, log: ChangeLog) -> None:
        self._writer = writer
        self._log = log

    def erase(self, erasure: Erasure) -> None:
        stored = read_renames(self._writer.index.entries())
        if len(erasure.keys) and stored != Renames():
            names = {scene.name: scene.names for scene in self._writer.index.view().scenes}

            def is_held(scene: str, condition: str | None) -> bool:
                return scene in names and (condition is None or condition in names[scene])

            change_renames(self._writer, lambda renames: renames.retained(is_held))
        for change in self._covered(erasure):
            self._log.save(change.model_copy(update={"subject": None, "to": None, "scene": None}))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        if erasure.kind == "past" or not self._log.all():
            return None
        return ["The list of changes names what was erased." for _ in self._covered(erasure)]

    def _covered(self, erasure: Erasure) -> list[Change]:
        renames = read_renames(self._writer.index.entries())

        def is_covered(change: Change, subject: str) -> bool:
            if change.kind == "delete episode":
                return erasure.covers_episode(subject)
            if change.kind in ("export owner", "merge owner"):
                return erasure.covers_owner(subject)
            if change.kind == "rename scene" and len(erasure.keys):
                return not {subject, change.to} & renames.scenes.keys()
            if change.kind == "rename condition" and len(erasure.keys):
                former = renames.conditions.get(renames.scene(change.scene or ""), {})
                return not {subject, change.to} & former.keys()
            return False

        return [each for each in self._log.all() if each.subject and is_covered(each, each.subject)]
