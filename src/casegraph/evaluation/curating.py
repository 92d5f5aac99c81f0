"""Applies the user's aliases and ignored conditions to a history, as their own memory would."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from casegraph.errors import InvalidInputError, MissingExtraError, StoreError, did_you_mean
from casegraph.evaluation.history import Solved
from casegraph.graph_model.curation import Curation
from casegraph.memory import Memory
from casegraph.settings import Settings

_PATIENCE = 5


def stored_curation(settings: Settings, notes: list[str]) -> Curation:
    """Empty where the user has no memory. Opening an embedded one would create it."""
    if settings.graph_url is None and not (settings.home / "episodes.db").exists():
        return Curation()
    try:
        with Memory(
            settings=settings, bulk_timeout=min(settings.bulk_timeout, _PATIENCE)
        ) as memory:
            return memory.curation()
    except (StoreError, MissingExtraError) as error:
        notes.append(f"Your memory's aliases and ignored conditions were not applied: {error}")
        return Curation()


def matching(patterns: Sequence[str], names: set[str]) -> set[str]:
    """The conditions that `patterns` name. One that names none is a mistake that would leave a leak in."""
    found: set[str] = set()
    for pattern in patterns:
        own = {pattern} & names or {
            name for name in names if fnmatchcase(name.casefold(), pattern.casefold())
        }
        if not own:
            raise InvalidInputError(
                f"There is no condition {pattern!r} to ignore.{did_you_mean(pattern, names)}"
            )
        found |= own
    return found


def curated(cases: Sequence[Solved], ignored: set[str], curation: Curation) -> list[Solved]:
    return [
        case._replace(
            conditions={
                name: value for name, value in case.conditions.items() if name not in ignored
            },
            cause=curation.canonical(case.scene, case.cause),
        )
        for case in cases
    ]
