"""What `diagnose` returns."""

from casegraph.graph_model.validation import Model


class Action(Model):
    """Something that was done about a cause, with the episodes in which it worked and those in which it failed."""

    action: str
    worked: tuple[str, ...]
    failed: tuple[str, ...]


class LikelyCause(Model):
    cause: str
    probability: float
    precedents: tuple[str, ...]
    """The ids of the nearest stored episodes that had this cause."""
    actions: tuple[Action, ...]


class Diagnosis(Model):
    scene: str | None
    causes: tuple[LikelyCause, ...]
    abstained: bool
