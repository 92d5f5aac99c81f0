"""Every error that casegraph raises on purpose. Each says what was wrong, and what to do next."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LEAST_LIKENESS = 0.5
"""Of difflib's ratio. By judgement, a little under its default of 0.6, as names are short."""


class CasegraphError(Exception):
    """The base of all casegraph errors."""


class InvalidInputError(CasegraphError, ValueError):
    """An argument, setting or file cannot be used. Nothing was written."""


class BadRowsError(InvalidInputError):
    """`count` rows of an import are bad, and `problems` names the first of them."""

    def __init__(self, problems: Sequence[str], count: int) -> None:
        super().__init__(problems, count)
        self.problems = tuple(problems)
        self.count = count

    def __str__(self) -> str:
        rows = "1 row is" if self.count == 1 else f"{self.count} rows are"
        listed = "".join(f"\n  {problem}" for problem in self.problems)
        advice = "Fix the file, or pass --skip-bad to import the rest."
        return f"{rows} bad, so nothing was imported:{listed}\n{advice}"


class BadRulesError(InvalidInputError):
    """Rules have faults, or fail their examples. Each of `problems` starts with a file and line."""

    def __init__(self, faults: Sequence[object]) -> None:
        super().__init__(faults)
        self.faults = tuple(faults)
        self.problems = tuple(map(str, faults))

    def __str__(self) -> str:
        return "\n".join(self.problems)


class NotFoundError(CasegraphError, LookupError):
    """This tenant has nothing with that id."""


class ForbiddenError(CasegraphError):
    """The caller's roles do not allow this."""


class ConflictError(CasegraphError):
    """The id is taken by different content. Nothing was written."""


class TaskStateError(ConflictError):
    """The task's state does not allow this. Nothing was changed."""


class MissingExtraError(CasegraphError, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def naming(cls, extra: str, purpose: str) -> "MissingExtraError":
        return cls(
            f"{purpose} needs the '{extra}' extra. "
            f"In casegraph's source folder run: pip install '.[{extra}]'"
        )


class EmbedderError(CasegraphError):
    """The embedder could not be loaded, failed, or did not return one vector for each text."""


class EmbedderMismatchError(EmbedderError):
    """The memory's vectors were made by another embedder."""


class StoreError(CasegraphError):
    """A store failed. A write was not applied, unless this is an `OutcomeUnknownError`."""


class StoreUnavailableError(StoreError):
    """A store cannot be reached, or did not answer in time."""


class OutcomeUnknownError(StoreUnavailableError):
    """The reply to a commit was lost. Repeating the write with the same id is safe."""


class ColdFileError(StoreError):
    """A cold file that the manifest names is missing or corrupt."""


class WrongStoreError(StoreError):
    """The tenant has moved out of a store that these settings name. Nothing was done."""


class FormatVersionError(StoreError):
    """The data was written by a newer casegraph."""


class StaleFactError(CasegraphError):
    """A fact is past its freshness window, and its live source gave no new value."""


class ProbeError(CasegraphError):
    """A probe could not read the state. The action stays as it was."""


class QueryError(CasegraphError):
    """A query of Prometheus gave nothing that can be used."""


class LauncherError(CasegraphError):
    """The local Neo4j could not be fetched, started or stopped."""


def did_you_mean(word: str, choices: Iterable[str], likeness: float = _LEAST_LIKENESS) -> str:
    """A sentence that suggests the nearest choice, after a space. Empty when none is near."""
    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=likeness)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
