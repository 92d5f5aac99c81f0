"""A confirmed cause that is new, and nearly the name of a known one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from casegraph.errors import did_you_mean

if TYPE_CHECKING:
    from casegraph.facade.causes import KnownCause
    from casegraph.graph_model.models import Episode

_LIKENESS = 0.8
"""By judgement: "Memory leek" is that like "Memory leak", and "Memory limit" is not."""


def near_miss_hint(resolved: "Episode", causes: "Sequence[KnownCause]") -> str | None:
    """`causes` are those of its scene, which count this episode too."""
    cause = resolved.cause
    if cause is None or any(each.name == cause and each.episodes > 1 for each in causes):
        return None
    others = [each.name for each in causes if each.name != cause]
    question = did_you_mean(cause, others, _LIKENESS)
    if not question:
        return None
    return f"{cause!r} is a new cause in {resolved.scene}.{question} If so, resolve it again."
