"""Statistics of each row of a matrix in which NaN is a gap. A row with no sample gives NaN."""

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs

Mask = NDArray[np.bool_]


def counts(values: Floats) -> Longs:
    known: Longs = np.count_nonzero(~np.isnan(values), axis=1)
    return known


def ratio(top: Floats | Longs, bottom: Floats | Longs) -> Floats:
    """NaN where the bottom is 0."""
    quotient: Floats = top / np.where(bottom == 0, np.nan, bottom)
    return quotient


def mean(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=1), counts(values))


def deviation(values: Floats) -> Floats:
    return np.sqrt(mean((values - mean(values)[:, None]) ** 2))


def highest(values: Floats) -> Floats:
    found: Floats = np.fmax.reduce(values, axis=1, initial=np.nan)
    return found


def lowest(values: Floats) -> Floats:
    return -highest(-values)


def median(values: Floats) -> Floats:
    ordered = np.sort(values, axis=1)
    known = counts(values)
    return (at(ordered, (known - 1) // 2) + at(ordered, known // 2)) / 2


def at(values: Floats, columns: Longs) -> Floats:
    """One cell of each row."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    cells: Floats = values[np.arange(len(values)), columns.clip(0, values.shape[1] - 1)]
    return cells


def previous_columns(values: Floats) -> Longs:
    """For each cell, the column of the sample before it in its row. Without one, -1."""
    columns = np.where(np.isnan(values), -1, np.arange(values.shape[1]))
    previous = np.full(values.shape, -1)
    previous[:, 1:] = np.maximum.accumulate(columns, axis=1)[:, :-1]
    return previous


def steps(values: Floats) -> Floats:
    """Each sample less the one before it, across any gap."""
    previous = previous_columns(values)
    earlier = np.take_along_axis(values, previous, axis=1)
    return np.where(previous < 0, np.nan, values - earlier)


def final_run(holds: Mask) -> Longs:
    """For how many of its last columns each row is true."""
    run: Longs = np.logical_and.accumulate(holds[:, ::-1], axis=1).sum(axis=1)
    return run
