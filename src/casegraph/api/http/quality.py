"""The route for how diagnoses have turned out."""

from casegraph.api.http.routing import Routes, Who
from casegraph.audit.quality_results import Quality

route = Routes("episodes")


@route("GET", "/quality", "reader")
def quality(
    who: Who, scene: str | None = None, days: int | None = None, misses: int = 20
) -> Quality:
    """Whether first diagnoses were right, their calibration, and the steps and time to a fix."""
    return who.memory.quality(scene, days=days, misses=misses)
