"""Judges first diagnoses by the causes as they now stand, and sums up the ways to a fix."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from casegraph.audit.first_diagnoses import FirstDiagnoses, cause_key
from casegraph.audit.periods import DAY, Periods
from casegraph.audit.quality_results import (
    Band,
    Figures,
    Miss,
    PeriodFigures,
    Quality,
    SceneFigures,
    Share,
)
from casegraph.core.postings import Longs, Mask
from casegraph.core.validation import Model
from casegraph.core.values import Clock, Name, microseconds
from casegraph.graph_model.curation import read_curation
from casegraph.index.resolutions import Resolutions, latest, resolutions_of
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index, View

MOST_MISSES = 1000
_MOST_DAYS = 36_500
_BANDS = 5
"""Live histories are small, and narrower bands would hold too few to tell anything."""
_MOST_REMEMBERED = 16
"""By judgement: the views of one screen."""
_MICROSECONDS_IN_A_SECOND = 1e6

_ROW = np.dtype(
    [
        ("time", np.int64),
        ("diagnosed", bool),
        ("answered", bool),
        ("right", bool),
        ("probability", float),
        ("steps_to_fix", np.int64),
        ("time_to_fix", np.int64),
    ]
)
"""A confirmed episode that was diagnosed or has a path to its fix.

Rows are chosen with `compress`, which copies records faster than indexing by a mask.
"""
Table = NDArray[np.void]


class QualityRequest(Model):
    scene: Name | None = None
    days: Annotated[int, Field(ge=1, le=_MOST_DAYS)] | None = None
    misses: Annotated[int, Field(ge=1, le=MOST_MISSES)] = 20


class _Judged(NamedTuple):
    batch: Resolutions
    positions: Longs
    rows: Table

    @property
    def missed(self) -> Longs:
        wrong: Mask = self.rows["answered"] & ~self.rows["right"]
        return self.positions[wrong]


class QualityReports:
    def __init__(self, index: Index, first: FirstDiagnoses, clock: Clock) -> None:
        self._index = index
        self._first = first
        self._clock = clock
        self._remembered: dict[tuple[Any, ...], Quality] = {}

    def report(self, request: QualityRequest) -> Quality:
        view = self._index.existing(request.scene)
        today = microseconds(self._clock()) // DAY
        key = view.head, today, request
        report = self._remembered.get(key)
        if report is None:
            report = self._report(view, request, today)
            still_current = {
                each: kept for each, kept in self._remembered.items() if view.head in each
            }
            has_room = len(still_current) < _MOST_REMEMBERED
            self._remembered = {**still_current, key: report} if has_room else {key: report}
        return report

    def _report(self, view: View, request: QualityRequest, today: int) -> Quality:
        first_day = None if request.days is None else today - request.days + 1
        names = {scene.name: _present_names(view, scene) for scene in view.scenes}
        self._first.load(batch for scene in view.scenes for batch in resolutions_of(scene))
        judged = {
            scene.name: [
                self._judged(batch, names[scene.name], first_day) for batch in resolutions_of(scene)
            ]
            for scene in view.scenes
        }
        tables = {name: _joined([each.rows for each in judged[name]]) for name in judged}
        table = _joined(list(tables.values()))
        missed = [(each.batch, each.missed) for batches in judged.values() for each in batches]
        return Quality(
            **dict(_figures(table)),
            periods=_periods(table, first_day, today),
            scenes=tuple(
                SceneFigures(scene=name, **dict(_figures(rows)))
                for name, rows in tables.items()
                if len(rows)
            ),
            calibration=_calibration(table.compress(table["answered"])),
            misses=tuple(
                self._miss(batch, position, names)
                for batch, position in latest(missed, request.misses)
            ),
        )

    def _judged(self, batch: Resolutions, names: dict[int, str], first_day: int | None) -> _Judged:
        guesses = self._first.of(batch)
        chosen = batch.counted & (guesses.diagnosed | (batch.steps_to_fix > 0))
        if first_day is not None:
            chosen &= batch.time >= first_day * DAY
        positions = np.flatnonzero(chosen)

        guessed, which = np.unique(guesses.cause[positions], return_inverse=True)
        named = [cause_key(names[key]) if key in names else key for key in guessed.tolist()]
        confirmed = np.array([cause_key(cause) for cause in batch.causes], np.int64)

        rows = np.zeros(len(positions), _ROW)
        rows["time"] = batch.time[positions]
        rows["diagnosed"] = guesses.diagnosed[positions]
        rows["answered"] = rows["diagnosed"] & ~guesses.abstained[positions]
        rows["right"] = np.array(named, np.int64)[which] == confirmed[batch.cause[positions]]
        rows["probability"] = guesses.probability[positions]
        rows["steps_to_fix"] = batch.steps_to_fix[positions]
        rows["time_to_fix"] = batch.time_to_fix[positions]
        return _Judged(batch, positions, rows)

    def _miss(self, batch: Resolutions, position: int, names: dict[str, dict[int, str]]) -> Miss:
        episode = batch.episode(position)
        guesses = self._first.of(batch)
        guessed = guesses.cause.item(position)
        return Miss(
            id=episode.id,
            scene=episode.scene,
            time=episode.time,
            text=episode.text,
            cause=episode.cause or "",
            named=names[episode.scene].get(guessed) or self._borrowed(guessed),
            probability=guesses.probability.item(position),
        )

    def _borrowed(self, key: int) -> str | None:
        """A young scene may have named a cause of another."""
        causes = (cause for scene in self._index.view().scenes for cause in scene.causes)
        return next((cause for cause in causes if cause_key(cause) == key), None)


def _present_names(view: View, scene: SceneView) -> dict[int, str]:
    """What each wording of a cause is called now, by its key."""
    aliases = read_curation(view.entries).aliases.get(scene.name, {})
    present = {cause: cause for cause in scene.causes} | aliases
    return {cause_key(wording): cause for wording, cause in present.items()}


def _joined(tables: Sequence[Table]) -> Table:
    return np.concatenate([np.zeros(0, _ROW), *tables])


def _figures(table: Table) -> Figures:
    answered = table.compress(table["answered"])
    fixed = table.compress(table["steps_to_fix"] > 0)
    diagnosed = int(table["diagnosed"].sum())
    return Figures(
        diagnosed=diagnosed,
        abstained=diagnosed - len(answered),
        right=_right(answered),
        stated=_stated(answered) if len(answered) else None,
        fixed=len(fixed),
        steps_to_fix=_median(fixed["steps_to_fix"]),
        seconds_to_fix=_median(fixed["time_to_fix"] / _MICROSECONDS_IN_A_SECOND),
    )


def _right(answered: Table) -> Share:
    return Share.of(int(answered["right"].sum()), len(answered))


def _stated(answered: Table) -> float:
    """Sorted first, so that its rounding does not depend on how the episodes lie in the index."""
    return float(np.sort(answered["probability"]).mean())


def _median(values: NDArray[Any]) -> float | None:
    return float(np.median(values)) if len(values) else None


def _periods(table: Table, first_day: int | None, today: int) -> tuple[PeriodFigures, ...]:
    if not len(table):
        return ()
    if first_day is None:
        days = table["time"] // DAY
        periods = Periods(int(days.min()), int(days.max()))
    else:
        periods = Periods(first_day, today)
    numbers = periods.of(table["time"])
    return tuple(
        PeriodFigures(since=since, until=until, **dict(_figures(table.compress(numbers == number))))
        for number, (since, until) in enumerate(periods.dates())
    )


def _calibration(answered: Table) -> tuple[Band, ...]:
    numbers = np.minimum((answered["probability"] * _BANDS).astype(int), _BANDS - 1)
    bands = {number: answered.compress(numbers == number) for number in range(_BANDS)}
    return tuple(
        Band(
            low=number / _BANDS,
            high=(number + 1) / _BANDS,
            stated=_stated(rows),
            right=_right(rows),
        )
        for number, rows in bands.items()
        if len(rows)
    )
