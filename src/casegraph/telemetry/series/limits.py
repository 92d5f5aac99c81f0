"""How much one window of series may hold. All are by judgement, to keep within about 1 GB."""

from casegraph.errors import InvalidInputError

MAX_SERIES = 20_000
MAX_POINTS = 10_000_000
"""Series times distinct times, gaps included."""
MAX_CELLS = 4 * MAX_POINTS
"""Of a table. A long one also has a time and labels for each point."""
MAX_BYTES = 256 * 2**20
"""Of one file, both as it is stored and decompressed."""

_ADVICE = "Give a shorter window, a longer step or fewer metrics."


def check_series(count: int) -> None:
    _check(count, MAX_SERIES, "series")


def check_points(count: int) -> None:
    _check(count, MAX_POINTS, "points (series times distinct times)")


def check_cells(count: int) -> None:
    _check(count, MAX_CELLS, "cells")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InvalidInputError(
            f"the size, decompressed, is over the limit of {MAX_BYTES // 2**20} MB. {_ADVICE}"
        )


def _check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidInputError(f"{count:,} {what} are over the limit of {limit:,}. {_ADVICE}")
