"""The conditions that were known at some attempts, as a matrix."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask, Rows
from casegraph.core.terms import read
from casegraph.index.attempts import Trial, Tried
from casegraph.index.table import Table, condition_key


class Feature(NamedTuple):
    """A condition as a number, or whether it holds a term."""

    name: str
    term: str | None


class Features(NamedTuple):
    features: list[Feature]
    values: Floats
    """By feature and then by attempt. A term is 1 or 0, and what was not known is NaN."""


def features_at(
    tried: Tried, trials: Sequence[Trial], ignored: Collection[str], least_held: int
) -> Features:
    """It leaves out a term that fewer than `least_held` of them hold."""
    gathered = _Gathered(len(trials))
    parts = np.array([trial.part for trial in trials])
    entries = np.array([trial.entry for trial in trials])
    for number in np.unique(parts).tolist():
        segment, places = tried.parts[number].segment, np.flatnonzero(parts == number)
        gathered.add(segment.table, segment.attempts.row[entries[places]], places)

    found = {Feature(name, None): values for name, values in gathered.numbers.items()}
    unnamed = {key for key, holders in gathered.holders.items() if len(holders) >= least_held}
    while unnamed:
        # The index holds only a term's hash. One episode names all that it has.
        key = unnamed.pop()
        for own_key, feature in _terms_at(tried, trials[gathered.holders[key][0]]).items():
            if own_key == key or own_key in unnamed:
                unnamed.discard(own_key)
                found[feature] = np.where(gathered.known[feature.name], 0.0, np.nan)
                found[feature][gathered.holders[own_key]] = 1.0
    features = sorted((each for each in found if each.name not in ignored), key=repr)
    values = np.array([found[each] for each in features]).reshape(len(features), len(trials))
    return Features(features, values)


class _Gathered:
    def __init__(self, size: int) -> None:
        self.known: dict[str, Mask] = defaultdict(lambda: np.zeros(size, bool))
        self.numbers: dict[str, Floats] = defaultdict(lambda: np.full(size, np.nan))
        self.holders: dict[int, list[int]] = defaultdict(list)
        """The attempts that hold each term."""

    def add(self, table: Table, rows: Rows, places: Longs) -> None:
        """The attempts at these places are at these rows of the table."""
        for name, column in table.columns.items():
            cells = column.rows.searchsorted(rows).clip(max=len(column.rows) - 1)
            held = column.rows[cells] == rows
            if held.any():
                self.known[name][places] = held
                self.numbers[name][places[held]] = column.numbers[cells[held]]

        places_at = defaultdict(list)
        for row, place in zip(rows.tolist(), places.tolist(), strict=True):
            places_at[row].append(place)
        is_wanted = np.zeros(table.size, bool)
        is_wanted[rows] = True
        terms = table.terms
        postings = np.flatnonzero(is_wanted[terms.rows])
        keys = terms.keys[terms.starts.searchsorted(postings, "right") - 1]
        for key, row in zip(keys.tolist(), terms.rows[postings].tolist(), strict=True):
            self.holders[key] += places_at[row]


def _terms_at(tried: Tried, trial: Trial) -> dict[int, Feature]:
    part = tried.parts[trial.part]
    step = part.segment.decision_at(part.segment.attempts.row.item(trial.entry))
    conditions = part.episode(trial.position).decisions[step].conditions
    return {
        condition_key(name, term): Feature(name, term)
        for name, value in conditions.items()
        for term in read(value).terms
    }
