"""The names under which a scene can have a cost: its conditions, and its fixes."""

from casegraph.core.names import name_key
from casegraph.curation.action_wordings import KnownWordings
from casegraph.index.scene import SceneView

ESCALATE = "escalate"
"""The name under which a question or a scene gives the cost of escalating."""


def unrecorded_fix(cause: str) -> str:
    """What a plan calls the step for a cause that has no recorded fix."""
    return f"Fix {cause}"


class CostNames:
    def __init__(self, scene: SceneView, wordings: KnownWordings) -> None:
        self._scene = scene
        self._wordings = wordings
        unrecorded = [ESCALATE, *map(unrecorded_fix, scene.causes)]
        self._unrecorded = {wordings.names.key(name): name for name in unrecorded}

    def key(self, name: str) -> tuple[str, str]:
        """The same for two names of one check, or of one fix."""
        if self._condition(name):
            return "check", name_key(name)
        return "fix", self._wordings.names.key(name)

    def spelling(self, name: str) -> str | None:
        """In words that the scene holds now. None if it has no such check or fix."""
        if self._wordings.has(name) and not self._condition(name):
            return self._wordings.like(name)
        unrecorded = self._unrecorded.get(self._wordings.names.key(name))
        return self._condition(name) or self._wordings.name_of(name) or unrecorded

    def all(self) -> list[str]:
        return [*self._scene.names, *self._wordings.action_names()]

    def _condition(self, name: str) -> str | None:
        spelling = self._scene.kinds.spelling(name)
        return spelling if spelling in self._scene.names else None
