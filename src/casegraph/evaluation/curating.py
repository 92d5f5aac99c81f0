"""Applies the user's aliases and ignored conditions to a history, as their own memory would."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from casegraph.errors import InvalidInputError, MissingExtraError, StoreError, did_you_mean
from casegraph.evaluation.solved import Solved
from casegraph.graph_model.curation import Curation
from casegraph.memory import Memory
from casegraph.settings import Settings

_PATIENCE_SECONDS = 5
"""By judgement: an evaluation does without a memory that is down, so it does not wait long."""


def stored_curation(settings: Settings, notes: list[str]) -> Curation:
    """Empty where the user has no memory. Opening an embedded one would create it."""
    if settings.graph_url is None and not (settings.home / "episodes.db").exists():
        return Curation()
    timeout = min(settings.bulk_timeout, _PATIENCE_SECONDS)
    try:
        with Memory(settings=settings, bulk_timeout=timeout, background=False) as memory:
            return memory.curation()
    except (StoreError, MissingExtraError) as error:
        notes.append(f"Your memory's aliases and ignored conditions were not applied: {error}")
        return Curation()


def matching(patterns: Sequence[str], names: set[str]) -> set[str]:
    """The conditions that `patterns` name. One that names none is refused: a leak would stay in."""
    found: set[str] = set()
    for pattern in patterns:
        if pattern in names:
            found.add(pattern)
            continue
        matches = {name for name in names if fnmatchcase(name.casefold(), pattern.casefold())}
        if not matches:
            raise InvalidInputError(
                f"There is no condition {pattern!r} to ignore.{did_you_mean(pattern, names)}"
            )
        found |= matches
    return found


def curated(case: Solved, ignored: set[str], curation: Curation) -> Solved:
    stages = tuple(stage.without(ignored) for stage in case.stages)
    return case._replace(stages=stages, cause=curation.canonical(case.scene, case.cause))
