"""What a scene's history says of each fix, for one incident."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.core.values import Conditions
from casegraph.diagnosis.fix_record import FixRecord, Method, Row
from casegraph.diagnosis.results import Action
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.entries import HasBody
from casegraph.index.attempts import action_key
from casegraph.index.scene import SceneView


class FixTable(NamedTuple):
    """The arrays are by action and then by cause."""

    keys: tuple[str, ...]
    names: tuple[str, ...]
    worked: Longs
    failed: Longs
    chance: Floats
    """That the action works, given the cause and the incident's conditions."""


class Fixes:
    def __init__(
        self, scene: SceneView, curation: Curation, conditions: Conditions, exclude: str | None
    ) -> None:
        self._scene = scene
        self._curation = curation
        self._conditions = conditions
        self._record = FixRecord(scene, curation.action_names(scene.name), exclude)

    def table(self, causes: Sequence[str]) -> FixTable:
        """Its actions are those that worked most for each cause, and those that failed most."""
        record = self._record
        actions = dict.fromkeys(each for cause in causes for each in record.actions_for(cause))
        rows = record.rows(list(actions))
        columns = [record.column(cause) for cause in causes]
        shape = len(rows), len(record.columns) + 1
        return FixTable(
            keys=tuple(row.key for row in rows),
            names=tuple(row.name for row in rows),
            worked=np.array([row.worked for row in rows], np.int64).reshape(shape)[:, columns],
            failed=np.array([row.failed for row in rows], np.int64).reshape(shape)[:, columns],
            chance=np.array([row.chance for row in rows]).reshape(shape)[:, columns],
        )

    def key(self, wording: str) -> str:
        """The same for all wordings of one action."""
        return self._record.names.key(wording)

    def knows(self, wording: str) -> bool:
        """Whether a confirmed episode has tried it."""
        return bool(self._row(self.key(wording)).name)

    def chances(self, wording: str, causes: Sequence[str]) -> Floats:
        """That it works for each cause. They are all near 0 for an action that is not known."""
        row = self._row(self.key(wording))
        return row.chance[[self._record.column(cause) for cause in causes]]

    def condition_for(self, key: str, cause: str) -> str | None:
        """When the action works for this cause, such as "load < 0.8", if that is known."""
        return None

    def episodes(self, key: str, cause: str | None, worked: bool, most: int) -> tuple[str, ...]:
        """The ids of those in which it worked, or failed, latest first."""
        return self._record.episodes(self._row(key), cause, worked)[:most]

    def actions(self, cause: str) -> tuple[Action, ...]:
        """Those that worked most come first."""
        record, column = self._record, self._record.column(cause)
        actions = [
            Action(
                action=row.name,
                worked=record.episodes(row, cause, worked=True)[::-1],
                failed=record.episodes(row, cause, worked=False)[::-1],
                times_worked=row.worked.item(column),
                times_failed=row.failed.item(column),
                chance=row.chance.item(column),
            )
            for row in record.rows(record.actions_for(cause))
        ]
        return tuple(sorted(actions, key=lambda each: each.times_failed - each.times_worked))

    def how_checked(self, condition: str) -> Method:
        """How confirmed episodes usually looked at it, and the latest that did it that way."""
        return self._record.method(condition)

    def cost(self, key: str, given: Mapping[str, float]) -> float | None:
        """Of an action: as the question gives it, or else as the scene has it stored."""
        for costs in (given, self._curation.costs.get(self._scene.name, {})):
            matching = [cost for name, cost in costs.items() if self.key(name) == key]
            if matching:
                return max(matching)
        return None

    def _row(self, key: str) -> Row:
        (row,) = self._record.rows([action_key(key)])
        return row


def fixes_of(
    scene: SceneView,
    entries: Mapping[str, HasBody],
    conditions: Conditions,
    exclude: str | None = None,
) -> Fixes:
    """`conditions` are in the scene's own terms. The episode `exclude` is left out."""
    return Fixes(scene, read_curation(entries), conditions, exclude)
