"""The routes for how diagnoses and fixes have turned out."""

from casegraph.api.http.routing import Routes, Who
from casegraph.audit.cause_profiles import CauseProfile
from casegraph.audit.quality_results import Quality

route = Routes("episodes")


@route("GET", "/quality", "reader")
def quality(
    who: Who, scene: str | None = None, days: int | None = None, misses: int = 20
) -> Quality:
    """Whether first diagnoses were right, their calibration, and the steps and time to a fix."""
    return who.memory.quality(scene, days=days, misses=misses)


@route("GET", "/causes/profile", "reader")
def cause_profile(
    who: Who, cause: str, scene: str | None = None, limit: int = 20, offset: int = 0
) -> CauseProfile:
    """A cause's trend, what fixes it and what does not, its usual path, and its episodes."""
    return who.memory.causes.profile(scene, cause, limit=limit, offset=offset)
